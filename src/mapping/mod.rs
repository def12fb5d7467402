//! Memory mappings: the cache's arena, and raw input files.
#![allow(unsafe_code)]

mod arena;
#[cfg(feature = "formats")]
mod input;
mod slots;
mod zeros;

pub(crate) use arena::{Allowance, SlotArena};
#[cfg(feature = "formats")]
pub(crate) use input::map_input;
