//! Sorting and paging within a memory budget, with temporary files for the rest.

#[cfg(feature = "documents")]
mod blobs;
mod entries;
mod file;
mod item;
mod paged;
mod radix;
mod ranked;
mod resources;
mod sorter;

#[cfg(feature = "documents")]
pub(crate) use blobs::Blobs;
pub(crate) use entries::EntrySorter;
pub(crate) use item::Posting;
pub(crate) use paged::Paged;
pub(crate) use ranked::RankedIds;
pub(crate) use resources::Resources;
pub(crate) use sorter::Sorter;
#[cfg(feature = "dedup")]
pub(crate) use {file::Spill, sorter::Merge};
