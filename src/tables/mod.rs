//! The index as searches see it: buckets and chunks, from the cache or else from the file.

mod bucket;
mod chunk;
mod postings;
mod preload;
mod reader;
mod state;

pub(crate) use bucket::{Bucket, PartialKey};
pub(crate) use chunk::{Chunk, ChunkBuilder};
pub(crate) use reader::{PinnedBucket, Reader};
pub(crate) use state::State;
