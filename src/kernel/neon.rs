//! NEON counts the ones of each byte, and pairwise additions sum those to a lane.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::matches::{Near, Pattern, Survivor, push_near, push_survivors};
use super::panel::{LANES, Panel};
use super::planes::{Passed, Screen};
use super::portable;

pub fn is_supported() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

#[target_feature(enable = "neon")]
pub fn sift(tags: &[u32], patterns: &[Pattern], out: &mut Vec<Survivor>) {
    let (groups, tail) = tags.as_chunks::<16>();
    for pattern in patterns {
        let tag = cast([pattern.tag; 4]);
        let ones = |tags| vcntq_u8(veorq_u8(tags, tag));
        for (group, tags) in groups.iter().enumerate() {
            let [a, b, c, d]: [uint8x16_t; 4] = cast(*tags);
            let errors = vpaddq_u8(vpaddq_u8(ones(a), ones(b)), vpaddq_u8(ones(c), ones(d)));
            if vminvq_u8(errors) <= pattern.tag_errors {
                let mask = within(&cast::<_, [u8; 16]>(errors), pattern.tag_errors);
                push_survivors(pattern, 16 * group, mask, out);
            }
        }
    }

    let earlier = out.len();
    portable::sift(tail, patterns, out);
    for survivor in &mut out[earlier..] {
        survivor.index += 16 * groups.len() as u32;
    }
}

#[target_feature(enable = "neon")]
pub fn scan<const WORDS: usize>(panel: Panel, query: &[u64], radius: u32, out: &mut Vec<Near>) {
    let query = if WORDS == 0 { query } else { &query[..WORDS] };
    for (first, first_line) in panel.groups(query.len()) {
        // Each fingerprint has four counters, which gain at most 16 for each word.
        let mut sums = [vdupq_n_u16(0); LANES / 2];
        for (line, &word) in (first_line..).zip(query) {
            for (sum, pair) in sums.iter_mut().zip(panel.line(line).as_chunks::<2>().0) {
                *sum = vpadalq_u8(*sum, vcntq_u8(veorq_u8(cast(*pair), cast([word; 2]))));
            }
        }
        let fours: [[uint16x8_t; 4]; LANES / 8] = cast(sums);
        let [a, b, c, d] = fours.map(|[a, b, c, d]| vpaddq_u16(vpaddq_u16(a, b), vpaddq_u16(c, d)));
        if u32::from(vminvq_u16(vminq_u16(vminq_u16(a, b), vminq_u16(c, d)))) <= radius {
            let distances = cast::<_, [u16; LANES]>([a, b, c, d]).map(u64::from);
            push_near(&distances, first, panel.len(), within(&distances, radius.into()), out);
        }
    }
}

/// A bit for each of `errors` that is at most `limit`.
#[inline]
fn within<T: PartialOrd>(errors: &[T], limit: T) -> u64 {
    errors.iter().rfold(0, |mask, errors| mask << 1 | u64::from(*errors <= limit))
}

#[target_feature(enable = "neon")]
pub fn screen(screen: &mut Screen, tile: Panel, out: &mut Vec<Passed>) {
    let add = |a, b, c| {
        let odd = veorq_u64(b, c);
        (veorq_u64(a, odd), vbslq_u64(odd, a, b))
    };
    screen.run::<uint64x2_t, 2>(add, tile, out);
}
