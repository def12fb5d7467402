//! The library, through its public API.

#[cfg(feature = "formats")]
mod arrays;
mod caching;
mod cases;
mod compatibility;
mod copies;
mod crowds;
mod damage;
#[cfg(feature = "dedup")]
mod dedup;
mod errors;
#[cfg(feature = "formats")]
mod formats;
mod handles;
mod items;
mod merging;
mod pairs;
#[cfg(feature = "formats")]
mod random_files;
mod reference;
mod search;
mod small_writes;
mod space;
#[cfg(unix)]
mod stress;
#[cfg(feature = "formats")]
mod tables;
#[cfg(feature = "text")]
mod text;
mod widths;
