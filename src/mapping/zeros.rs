/// Zeroed memory that costs nothing until it is touched. Huge pages spare a query most of its TLB
/// misses.
pub fn map_zeros(bytes: usize) -> Option<memmap2::MmapRaw> {
    let map = memmap2::MmapOptions::new().len(bytes).no_reserve_swap().map_anon().ok()?;
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Some(map.into())
}
