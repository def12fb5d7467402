//! Which of many entries at one distance can come first by their text ids.

use super::hits::Hit;
use crate::Result;
use crate::tables::Reader;

/// How many of the ascending `serials`, from the first on, are known to sort as their ids do.
pub(super) fn sorted_head(reader: &Reader, serials: &[u64]) -> usize {
    let end = reader.end_of_sorted(serials[0]);
    end.map_or(1, |end| serials.partition_point(|&serial| serial < end))
}

/// Moves to the front the `wanted` ties whose ids come first. There are at least so many.
pub(super) fn select_by_name(reader: &Reader, ties: &mut [Hit], wanted: usize) -> Result<()> {
    ties.sort();
    let serials = Vec::from_iter(ties.iter().map(|tie| tie.id));
    let (mut names, mut named, mut rest) = (reader.names(), Vec::new(), serials.as_slice());
    while !rest.is_empty() {
        let sorted = rest.split_off(..sorted_head(reader, rest)).unwrap_or_default();
        for &serial in sorted.iter().take(wanted) {
            named.push((names.text_of(serial)?.to_owned(), serial));
        }
    }
    named.select_nth_unstable(wanted - 1);
    ties.iter_mut().zip(named).take(wanted).for_each(|(tie, (_, serial))| tie.id = serial);
    Ok(())
}
