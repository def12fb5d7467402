//! XOR, popcount and compare, once per instruction set.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod blocks;
mod dispatch;
mod matches;
#[cfg(target_arch = "aarch64")]
mod neon;
mod panel;
mod planes;
mod portable;
mod prefetch;
mod scanner;
#[cfg(test)]
mod tests;
#[cfg(feature = "text")]
mod text;

pub(crate) use blocks::{BLOCK, Comparisons, Meeting, Span};
pub use dispatch::Kernel;
pub(crate) use matches::{Near, Pattern, Survivor, set_bits};
pub(crate) use panel::{LANES, Panel, PanelBuf};
pub(crate) use prefetch::{prefer_huge_pages, prefetch_one};
pub(crate) use scanner::Scanner;
#[cfg(feature = "text")]
pub(crate) use text::MINHASH_LANES;
