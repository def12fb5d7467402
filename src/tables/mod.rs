//! The index as searches see it: buckets, chunks and names, from the cache or else from the file.

mod bucket;
mod chunk;
mod names;
mod postings;
mod preload;
mod reader;
mod state;

pub(crate) use bucket::{Bucket, PartialKey};
pub(crate) use chunk::{Chunk, ChunkBuilder};
pub(crate) use names::NameReader;
pub(crate) use postings::Share;
pub(crate) use reader::{PinnedBucket, Reader};
pub(crate) use state::{Coldness, State};
