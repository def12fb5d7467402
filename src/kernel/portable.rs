//! Plain loops, shaped so that the compiler can vectorise them for any target.

use super::matches::{Near, Pattern, Survivor, push_near, push_survivors};
use super::octets::{self, Comparisons, Meeting, Octet, Tests};
use super::panel::{LANES, Panel};
use super::planes::{Passed, Screen};

pub fn sift(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    for pattern in patterns {
        let matches = |tag: &u32| (tag ^ pattern.tag).count_ones() <= pattern.tag_errors.into();
        for (group, tags) in tags.chunks(32).enumerate() {
            // Unlike `any`, a fold has no branch to keep it from being vectorised.
            if tags.iter().fold(false, |any, tag| any | matches(tag)) {
                let mask = tags.iter().rfold(0, |mask, tag| mask << 1 | u64::from(matches(tag)));
                push_survivors(pattern, group * 32, mask, out);
            }
        }
    }
}

pub fn scan<const WORDS: usize>(panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
    let query = if WORDS == 0 { query } else { &query[..WORDS] };
    for (first, first_line) in panel.groups(query.len()) {
        let mut distances = [0; LANES];
        for (line, word) in (first_line..).zip(query) {
            for (distance, stored) in distances.iter_mut().zip(panel.line(line)) {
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

pub fn screen(screen: &mut Screen, tile: Panel, out: &mut Vec<Passed>) {
    let add = |a: [u64; 2], b: [u64; 2], c: [u64; 2]| {
        let sum = |word: usize| a[word] ^ b[word] ^ c[word];
        let carry = |word: usize| b[word] & c[word] | a[word] & (b[word] ^ c[word]);
        ([sum(0), sum(1)], [carry(0), carry(1)])
    };
    screen.run::<[u64; 2], 2>(add, tile, out);
}

pub fn compare(work: &Comparisons, out: &mut Vec<Meeting>) {
    let is_near = |a: u64, b: u64| (a ^ b).count_ones() <= work.radius;
    let any_near = |words: &[u64], word: u64| {
        let least =
            words.iter().fold(u32::MAX, |least, other| least.min((other ^ word).count_ones()));
        least <= work.radius
    };
    let tests = Tests {
        any_within: |octet: &Octet| {
            (1..octet.len()).fold(false, |any, later| any | any_near(&octet[..later], octet[later]))
        },
        any_between: |left: &Octet, right: &Octet| {
            right.iter().fold(false, |any, &word| any | any_near(left, word))
        },
        which_between: |left: &Octet, right: &Octet| {
            let pairs = right.iter().flat_map(|&b| left.iter().map(move |&a| is_near(a, b)));
            pairs.rfold(0, |bits, is_near| bits << 1 | u64::from(is_near))
        },
    };
    octets::compare(work, tests, out);
}
