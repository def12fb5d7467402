//! Compares words with words, eight by eight. An instruction set brings three small tests.

use super::matches::set_bits;

/// The words on each side of one test.
pub const BLOCK: usize = 8;
/// Tests whose outcomes are noted before any is looked into, which spares a branch for each.
const NOTED: usize = 256;

pub type Block = [u64; BLOCK];

/// The block of left words that starts at `left`, and a stretch of right words to compare with it.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub left: u32,
    pub right_start: u32,
    pub right_end: u32,
}

/// A left and a right word within the radius, by their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Meeting {
    pub left: u32,
    pub right: u32,
    pub distance: u32,
}

/// Both lists of words go on for a block after the last one that a span names, and those may meet too.
#[derive(Clone, Copy)]
pub(crate) struct Comparisons<'a> {
    pub left: &'a [u64],
    pub right: &'a [u64],
    /// Whether both are one list. A span that starts with its own block then has each pair of that once.
    pub is_one_list: bool,
    pub spans: &'a [Span],
    pub radius: u32,
}

pub struct Tests<Within, Between, Which> {
    /// Whether two words of a block are near each other.
    pub any_within: Within,
    pub any_between: Between,
    /// Bit 8r + l says whether left word l is near right word r.
    pub which_between: Which,
}

/// Of the bits of `which_between`, those with l < r.
const LEFT_BEFORE_RIGHT: u64 = 0x7f3f_1f0f_0703_0100;

#[inline(always)]
fn block(words: &[u64], start: u32) -> &Block {
    let start = start as usize;
    words[start..start + BLOCK].try_into().expect("the range is one block long")
}

#[inline(always)]
pub fn compare(
    work: &Comparisons,
    tests: Tests<
        impl Fn(&Block) -> bool,
        impl Fn(&Block, &Block) -> bool,
        impl Fn(&Block, &Block) -> u64,
    >,
    out: &mut Vec<Meeting>,
) {
    let mut noted = [(0, 0); 2 * NOTED];
    let mut count = 0;
    for span in work.spans {
        let left = block(work.left, span.left);
        let mut start = span.right_start;
        if work.is_one_list && start == span.left {
            noted[count % (2 * NOTED)] = (start, start);
            count += usize::from((tests.any_within)(left));
            start += BLOCK as u32;
        }
        while start < span.right_end && count < NOTED {
            noted[count] = (span.left, start);
            count += usize::from((tests.any_between)(left, block(work.right, start)));
            start += BLOCK as u32;
        }
        if count >= NOTED {
            let rest = (start..span.right_end).step_by(BLOCK).map(|start| (span.left, start));
            for blocks in noted[..count].iter().copied().chain(rest) {
                look_into(work, blocks, &tests.which_between, out);
            }
            count = 0;
        }
    }
    for &blocks in &noted[..count] {
        look_into(work, blocks, &tests.which_between, out);
    }
}

#[inline(always)]
fn look_into(
    work: &Comparisons,
    (left_start, right_start): (u32, u32),
    which_between: impl Fn(&Block, &Block) -> u64,
    out: &mut Vec<Meeting>,
) {
    let (left, right) = (block(work.left, left_start), block(work.right, right_start));
    let is_own_block = work.is_one_list && left_start == right_start;
    let wanted = if is_own_block { LEFT_BEFORE_RIGHT } else { u64::MAX };
    for bit in set_bits(which_between(left, right) & wanted) {
        let (l, r) = (bit % BLOCK, bit / BLOCK % BLOCK);
        let distance = (left[l] ^ right[r]).count_ones();
        out.push(Meeting { left: left_start + l as u32, right: right_start + r as u32, distance });
    }
}
