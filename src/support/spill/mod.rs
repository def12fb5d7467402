//! Sorting and paging within a memory budget, with temporary files for the rest.

#[cfg(feature = "dedup")]
mod blobs;
mod file;
mod merge;
mod paged;
mod piles;
mod radix;
mod ranked;
mod sortable;
mod sorter;

pub(crate) use file::Spill;
pub(crate) use paged::Paged;
pub(crate) use piles::Piles;
pub(crate) use ranked::RankedIds;
pub(crate) use sortable::Keyed;
pub(crate) use sorter::{Resources, Sorter};
#[cfg(feature = "dedup")]
pub(crate) use {blobs::Blobs, merge::Merge};
