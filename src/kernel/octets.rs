//! Compares words with words, eight by eight. An instruction set brings three small tests.

use super::matches::set_bits;

/// The words on each side of one test.
pub const OCTET: usize = 8;
/// Tests whose outcomes are noted before any is looked into, which spares a branch for each.
const NOTED: usize = 256;

pub type Octet = [u64; OCTET];

/// The octet of left words that starts at `left`, and a stretch of right words to compare with it.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub left: u32,
    pub right_start: u32,
    pub right_end: u32,
}

/// A left and a right word within the radius, by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Meeting {
    pub left: u32,
    pub right: u32,
    pub distance: u32,
}

/// Both lists of words go on for a octet after the last one that a span names, and those may meet too.
#[derive(Clone, Copy)]
pub(crate) struct Comparisons<'a> {
    pub left: &'a [u64],
    pub right: &'a [u64],
    /// Whether both are one list. A span that starts with its own octet then has each pair of that once.
    pub is_one_list: bool,
    pub spans: &'a [Span],
    pub radius: u32,
}

/// What an instruction set brings to [`compare`].
pub struct Tests<Within, Between, Which> {
    /// Whether two words of a octet are near each other.
    pub any_within: Within,
    /// Whether a word of one octet is near a word of another.
    pub any_between: Between,
    /// Bit 8r + l says whether left word l is near right word r.
    pub which_between: Which,
}

/// Where two octets start whose words may meet.
#[derive(Clone, Copy)]
struct Starts {
    left: u32,
    right: u32,
}

/// Of the bits of `which_between`, those with l < r.
const LEFT_BEFORE_RIGHT: u64 = 0x7f3f_1f0f_0703_0100;

#[inline(always)]
fn octet(words: &[u64], start: u32) -> &Octet {
    let start = start as usize;
    words[start..start + OCTET].try_into().expect("the range is one octet long")
}

/// Appends the words that meet.
#[inline(always)]
pub fn compare(
    work: &Comparisons,
    tests: Tests<
        impl Fn(&Octet) -> bool,
        impl Fn(&Octet, &Octet) -> bool,
        impl Fn(&Octet, &Octet) -> u64,
    >,
    out: &mut Vec<Meeting>,
) {
    // Each pair of octets is written down, but counted only if its test passes.
    let mut noted = [Starts { left: 0, right: 0 }; 2 * NOTED];
    let mut count = 0;
    for span in work.spans {
        let left = octet(work.left, span.left);
        let mut start = span.right_start;
        if work.is_one_list && start == span.left {
            noted[count % (2 * NOTED)] = Starts { left: start, right: start };
            count += usize::from((tests.any_within)(left));
            start += OCTET as u32;
        }
        while start < span.right_end && count < NOTED {
            noted[count] = Starts { left: span.left, right: start };
            count += usize::from((tests.any_between)(left, octet(work.right, start)));
            start += OCTET as u32;
        }
        if count >= NOTED {
            let rest = (start..span.right_end)
                .step_by(OCTET)
                .map(|start| Starts { left: span.left, right: start });
            for starts in noted[..count].iter().copied().chain(rest) {
                look_into(work, starts, &tests.which_between, out);
            }
            count = 0;
        }
    }
    for &starts in &noted[..count] {
        look_into(work, starts, &tests.which_between, out);
    }
}

#[inline(always)]
fn look_into(
    work: &Comparisons,
    starts: Starts,
    which_between: impl Fn(&Octet, &Octet) -> u64,
    out: &mut Vec<Meeting>,
) {
    let left = octet(work.left, starts.left);
    let right = octet(work.right, starts.right);
    let is_same_block = work.is_one_list && starts.left == starts.right;
    let wanted = if is_same_block { LEFT_BEFORE_RIGHT } else { u64::MAX };
    for bit in set_bits(which_between(left, right) & wanted) {
        let in_left = bit % OCTET;
        let in_right = bit / OCTET % OCTET;
        let distance = (left[in_left] ^ right[in_right]).count_ones();
        out.push(Meeting {
            left: starts.left + in_left as u32,
            right: starts.right + in_right as u32,
            distance,
        });
    }
}
