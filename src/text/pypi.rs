//! The recipe of the PyPI package `simhash` 2.1.2.

use std::cell::RefCell;

use md5::{Digest, Md5};

use super::words::{assigned_or_space, is_letter_or_number};
use crate::fingerprint::simhash::Votes;
use crate::{Error, Result, Width};

const WINDOW: usize = 4;
const MEMO_BITS: u32 = 15;

thread_local! {
    /// Recent windows and their digests. A language has few enough that most are found here.
    static MEMO: RefCell<Vec<(u128, u128)>> = RefCell::new(vec![(u128::MAX, 0); 1 << MEMO_BITS]);
}

fn digest(window: &[u8], memo: &mut [(u128, u128)]) -> u128 {
    // A window has at most 16 bytes and none is 0 or 0xff, so this is one to one.
    let key = window.iter().fold(0, |key, &byte| key << 8 | u128::from(byte));
    let mixed = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let entry = &mut memo[(mixed >> (64 - MEMO_BITS)) as usize];
    if entry.0 != key {
        *entry = (key, u128::from_be_bytes(Md5::digest(window).into()));
    }
    entry.1
}

/// What Python's `\w` matches.
pub fn is_kept(character: char) -> bool {
    character == '_' || is_letter_or_number(character)
}

pub fn fingerprint(text: &str, width: Width) -> Result<Vec<u64>> {
    if !matches!(width.bits(), 64 | 128) {
        return Err(Error::invalid("the recipe pypi-simhash has 64 or 128 bits only"));
    }
    // The whole text is lowered at once, because a final sigma depends on its neighbours.
    let mut kept = text.chars().map(assigned_or_space).collect::<String>().to_lowercase();
    kept.retain(is_kept);

    let starts = || kept.char_indices().map(|(start, _)| start);
    let mut simhash = Votes::new(width);
    // Text shorter than a window, even empty, is one feature.
    let ends = starts().skip(WINDOW).chain([kept.len()]);
    MEMO.with_borrow_mut(|memo| {
        for (start, end) in starts().chain([0]).zip(ends) {
            let digest = digest(&kept.as_bytes()[start..end], memo);
            let halves = [(digest >> 64) as u64, digest as u64];
            simhash.add(|word| halves[2 - width.words() + word]);
        }
    });
    Ok(simhash.finish())
}
