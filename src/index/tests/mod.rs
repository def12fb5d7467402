//! Tests that need the thresholds of the index, or what only the command calls.

mod by_id;
mod crowded_item;
mod every_query;
mod item_filters;
mod item_model;
mod item_queries;
mod item_reference;
mod model;
#[allow(dead_code, reason = "the tests of the public API use the rest")]
#[path = "../../../tests/library/support/reference.rs"]
mod reference;
