//! Threads and progress.

pub mod bisect;
pub mod parallel;
#[cfg(feature = "dedup")]
pub mod pipeline;
pub mod progress;
