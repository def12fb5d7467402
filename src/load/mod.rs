//! Turns unsorted changes into merges of every chain, within a memory budget.

mod changes;
mod entries;
mod item;
mod radix;
mod resources;
mod sorter;
mod spill;
mod texts;

pub(crate) use changes::Changes;
pub(crate) use entries::Touched;
pub(crate) use resources::Resources;
#[cfg(feature = "dedup")]
pub(crate) use {
    sorter::{Merge, Sorter},
    spill::Spill,
};
