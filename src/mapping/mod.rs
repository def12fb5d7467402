//! Memory mappings: the cache's arena, and raw input files.
#![allow(unsafe_code)]

mod shelf;
mod slots;

pub(crate) use shelf::{Allowance, Shelf};

/// Zeroed memory that costs nothing until it is touched. Huge pages spare a query most of its TLB
/// misses.
fn map_zeros(bytes: usize) -> Option<memmap2::MmapRaw> {
    let map = memmap2::MmapMut::map_anon(bytes).ok()?;
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Some(map.into())
}

/// Maps an input file for one pass from start to end.
#[cfg(feature = "formats")]
pub(crate) fn map_input(file: &std::fs::File) -> std::io::Result<memmap2::Mmap> {
    // SAFETY: the bytes are only copied out, and `formats::Reader::open` documents that the file
    // must not change meanwhile.
    let map = unsafe { memmap2::Mmap::map(file)? };
    #[cfg(unix)]
    let _ = map.advise(memmap2::Advice::Sequential);
    Ok(map)
}
