//! Which segments to merge.
//!
//! Every query visits every segment, so they are kept few: each is several times as large as all
//! smaller ones together. An entry is then rewritten a few times for each such step up.

use std::ops::Range;

use crate::index::state::live_segment::{LiveSegment, live_rows_in};
use crate::index::state::options::Thresholds;

/// The most that is due and that `has_room` accepts. `members` has the largest first.
pub fn choose(
    members: &[LiveSegment],
    thresholds: &Thresholds,
    mut has_room: impl FnMut(&[LiveSegment]) -> bool,
) -> Option<Range<usize>> {
    let candidates = members.iter().enumerate().flat_map(|(first, member)| {
        let smaller = &members[first + 1..];
        let is_outgrown = !smaller.is_empty()
            && member.live_rows() <= thresholds.merge_ratio * live_rows_in(smaller);
        let is_wasteful = member.removed.count.rows > member.segment.rows() / 4
            || member.removed.count.entries > member.segment.entries() / 4;
        let with_smaller = (is_outgrown || is_wasteful).then_some(first..members.len());
        [with_smaller, is_wasteful.then_some(first..first + 1)]
    });
    candidates.flatten().find(|chosen| {
        let chosen = &members[chosen.clone()];
        live_rows_in(chosen) <= thresholds.segment_rows.into() && has_room(chosen)
    })
}
