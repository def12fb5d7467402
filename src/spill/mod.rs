//! Work that may outgrow the memory budget: sorting, and turning unsorted changes into merges of
//! every chain.

#[cfg(feature = "documents")]
mod blobs;
mod changes;
mod entries;
mod file;
mod item;
mod paged;
mod radix;
mod ranked;
mod resources;
mod sorter;
mod texts;

#[cfg(feature = "documents")]
pub(crate) use blobs::Blobs;
pub(crate) use changes::Changes;
pub(crate) use entries::Touched;
pub(crate) use paged::Paged;
pub(crate) use ranked::RankedIds;
pub(crate) use resources::Resources;
#[cfg(feature = "dedup")]
pub(crate) use {
    file::Spill,
    sorter::{Merge, Sorter},
};
