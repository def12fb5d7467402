//! The library, through its public API.

mod cases;
mod errors;
mod model;
mod pairs;
mod reference;
mod search;
