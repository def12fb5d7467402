//! The recipe of the PyPI package `simhash` 2.1.2.

use std::cell::RefCell;

use md5::{Digest, Md5};

use super::grams::GOLDEN;
use super::words::{assigned_or_space, is_letter_or_number};
use crate::fingerprint::simhash::Votes;
use crate::{Error, Result, Width};

/// The characters in a feature.
const WINDOW: usize = 4;
const MEMO_BITS: u32 = 15;

/// A window's bytes as one number, and their MD5.
#[derive(Clone, Copy)]
struct KnownWindow {
    key: u128,
    digest: u128,
}

thread_local! {
    /// Recent windows and their digests. A language has few enough that most are found here.
    static MEMO: RefCell<Vec<KnownWindow>> =
        RefCell::new(vec![KnownWindow { key: u128::MAX, digest: 0 }; 1 << MEMO_BITS]);
}

/// The window's MD5, from the memo if it is there.
fn digest(window: &[u8], memo: &mut [KnownWindow]) -> u128 {
    // A window has at most 16 bytes and none is 0 or 0xff, so this is one to one.
    let key = window.iter().fold(0, |key, &byte| key << 8 | u128::from(byte));
    let mixed = (key as u64 ^ (key >> 64) as u64).wrapping_mul(GOLDEN);
    let known = &mut memo[(mixed >> (64 - MEMO_BITS)) as usize];
    if known.key != key {
        *known = KnownWindow { key, digest: u128::from_be_bytes(Md5::digest(window).into()) };
    }
    known.digest
}

/// Whether Python's `\w` matches the character.
pub fn is_kept(character: char) -> bool {
    character == '_' || is_letter_or_number(character)
}

/// The 64-bit words of the fingerprint. The features are the windows of the kept characters.
pub fn fingerprint(text: &str, width: Width) -> Result<Vec<u64>> {
    if !matches!(width.bits(), 64 | 128) {
        return Err(Error::invalid("the recipe pypi-simhash has 64 or 128 bits only"));
    }
    // The whole text is lowered at once, because a final sigma depends on its neighbours.
    let mut kept = text.chars().map(assigned_or_space).collect::<String>().to_lowercase();
    kept.retain(is_kept);

    let starts = || kept.char_indices().map(|(start, _)| start);
    let mut votes = Votes::new(width);
    // Text shorter than a window, even empty, is one feature.
    let ends = starts().skip(WINDOW).chain([kept.len()]);
    MEMO.with_borrow_mut(|memo| {
        for (start, end) in starts().chain([0]).zip(ends) {
            let digest = digest(&kept.as_bytes()[start..end], memo);
            let halves = [(digest >> 64) as u64, digest as u64];
            // A fingerprint of 64 bits takes the digest's low half.
            votes.add(|word| halves[2 - width.words() + word]);
        }
    });
    Ok(votes.finish())
}
