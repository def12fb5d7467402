//! Conditions on ids and attributes, and what they come to in each segment.

mod builder;
mod conditions;
mod entry_set;
mod id_range;
mod selection;

pub use builder::Filter;
pub(super) use id_range::IdRange;
pub(super) use selection::Sifter;
