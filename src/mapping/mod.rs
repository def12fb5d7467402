//! Memory mappings: the cache's arena, and raw input files.
#![allow(unsafe_code)]

mod arena;
mod atomics;
mod horizon;
#[cfg(feature = "formats")]
mod input;
mod zeros;

use std::sync;

pub(crate) use arena::{Arena, PinnedSlots, Slots};
pub(crate) use horizon::Admission;
#[cfg(feature = "formats")]
pub(crate) use input::map_input;
