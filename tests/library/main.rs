//! The library, through its public API.

#[cfg(feature = "formats")]
mod arrays;
#[cfg(target_os = "linux")]
mod bookkeeping;
mod caching;
mod cases;
mod compatibility;
mod copies;
mod crowds;
mod damage;
#[cfg(feature = "dedup")]
mod dedup;
#[cfg(feature = "documents")]
mod documents;
mod errors;
#[cfg(feature = "formats")]
mod formats;
mod handles;
mod items;
mod joins;
mod merging;
mod observers;
#[cfg(unix)]
mod overwrites;
mod pairs;
mod partial;
#[cfg(feature = "formats")]
mod random_files;
#[cfg(unix)]
mod replacements;
mod reuse;
mod search;
mod small_writes;
mod space;
#[cfg(unix)]
mod stress;
#[cfg(feature = "text")]
mod text;
mod types;
mod unoptimised;
mod waiting;
mod widths;
mod writers;

mod support {
    pub mod reference;
    #[cfg(feature = "formats")]
    pub mod tables;
}
