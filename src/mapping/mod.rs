//! The cache's memory.
#![allow(unsafe_code)]

mod arena;
mod atomics;
mod horizon;
mod zeros;

use std::sync;

pub(crate) use arena::{Arena, PinnedSlots, Slots};
pub(crate) use horizon::Admission;
