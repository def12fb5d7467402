/// Maps an input file for one pass from start to end.
pub(crate) fn map_input(file: &std::fs::File) -> std::io::Result<memmap2::Mmap> {
    // SAFETY: the bytes are only copied out, and `formats::Reader::open` documents that the file
    // must not change meanwhile.
    let map = unsafe { memmap2::Mmap::map(file)? };
    #[cfg(unix)]
    let _ = map.advise(memmap2::Advice::Sequential);
    Ok(map)
}
