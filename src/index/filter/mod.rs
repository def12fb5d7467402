//! Conditions on ids and attributes, and what they come to in each segment.
//!
//! A [`Filter`] holds `Conditions`. For each segment it works out a `Selection` once, and for each
//! commit it wraps that in a [`FilterSieve`], which a search asks about its candidates.

mod builder;
mod conditions;
mod entry_set;
mod id_range;
mod selection;

pub use builder::Filter;
pub(super) use id_range::IdRange;
pub(super) use selection::FilterSieve;
