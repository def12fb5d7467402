//! Plain loops, shaped so that the compiler can vectorise them for any target.

use super::matches::{Near, Pattern, Survivor, push_near, push_survivors};
use super::panel::{LANES, Panel};

pub fn sift(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    for pattern in patterns {
        let matches = |tag: &u32| (tag ^ pattern.tag).count_ones() <= pattern.limit.into();
        for (chunk, tags) in tags.chunks(32).enumerate() {
            if tags.iter().fold(false, |any, tag| any | matches(tag)) {
                let mask = tags.iter().rfold(0, |mask, tag| mask << 1 | u64::from(matches(tag)));
                push_survivors(pattern, chunk * 32, mask, out);
            }
        }
    }
}

pub fn scan<const WORDS: usize>(panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
    let query = if WORDS == 0 { query } else { &query[..WORDS] };
    for (first, group) in panel.groups(query.len()) {
        let mut distances = [0; LANES];
        for (lanes, word) in group.iter().zip(query) {
            for (distance, stored) in distances.iter_mut().zip(lanes) {
                *distance += u64::from((stored ^ word).count_ones());
            }
        }
        // A difference that wraps has its top bit set, which needs no comparison of 64-bit lanes.
        let margin = |distance: &u64| distance.wrapping_sub(u64::from(radius) + 1);
        if distances.iter().fold(0, |any, distance| any | margin(distance)) >> 63 == 1 {
            let mask =
                distances.iter().rfold(0, |mask, distance| mask << 1 | margin(distance) >> 63);
            push_near(&distances, first, panel.len(), mask, out);
        }
    }
}
