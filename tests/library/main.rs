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
mod errors;
#[cfg(feature = "formats")]
mod formats;
mod handles;
mod items;
mod joins;
mod merging;
#[cfg(unix)]
mod overwrites;
mod pairs;
#[cfg(feature = "formats")]
mod random_files;
#[cfg(unix)]
mod replacements;
mod search;
mod small_writes;
mod space;
#[cfg(unix)]
mod stress;
#[cfg(feature = "text")]
mod text;
mod widths;

mod support {
    pub mod reference;
    #[cfg(feature = "formats")]
    pub mod tables;
}
