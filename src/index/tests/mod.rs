mod every_query;
mod item_model;
mod model;
#[allow(dead_code, reason = "the tests of the public API use the rest")]
#[path = "../../../tests/library/support/reference.rs"]
mod reference;
