//! What any part of hamdex may need: spilling, threads, progress and new files.

pub mod bisect;
pub mod debug;
pub mod draft;
pub mod parallel;
#[cfg(feature = "text")]
pub mod pipeline;
pub mod progress;
pub mod spill;
