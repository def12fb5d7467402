//! XOR, popcount and compare, once for each instruction set.
//!
//! A [`Kernel`] does four jobs. It *sifts* a table's tags for those near some patterns, *scans* a panel of
//! fingerprints for those near one query, *screens* a tile for many queries at once, and *compares* lists
//! of words with each other for a join. `portable.rs` says each most plainly.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dispatch;
mod matches;
#[cfg(target_arch = "aarch64")]
mod neon;
mod octets;
mod panel;
mod planes;
mod portable;
mod prefetch;
mod scanner;
#[cfg(test)]
mod tests;
#[cfg(feature = "text")]
mod text;

pub use dispatch::Kernel;
pub(crate) use matches::{Near, Pattern, Survivor, set_bits};
pub(crate) use octets::{Comparisons, Meeting, OCTET, Span};
pub(crate) use panel::{LANES, Panel, PanelBuf};
pub(crate) use prefetch::{prefer_huge_pages, prefetch_one};
pub(crate) use scanner::Scanner;
#[cfg(feature = "text")]
pub(crate) use text::MINHASH_LANES;
