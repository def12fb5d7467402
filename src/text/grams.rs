//! A text's units and its n-grams, in their order, each as a 64-bit hash.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::by::By;
use super::words::{Spelling, Splitter, for_each_piece};
use crate::fingerprint::simhash::stretch;

pub(super) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The words, or the characters.
pub(crate) fn units(text: &str, by: By, spelling: Spelling) -> Vec<u64> {
    match by {
        By::Symbols => word_hashes::<true>(text, spelling),
        By::Characters => characters(text, spelling),
        By::Words | By::Exact => word_hashes::<false>(text, spelling),
    }
}

/// Whether the text has at least so many words. Of a long one, the start is nearly always enough.
#[cfg(feature = "dedup")]
pub(crate) fn has_words(text: &str, count: usize) -> bool {
    let start = (0..=16 * count).rev().find_map(|end| text.get(..end)).unwrap_or_default();
    [start, text].iter().any(|part| word_hashes::<false>(part, Spelling::Unified).len() >= count)
}

/// Replaces units by their n-grams. Fewer units than `ngram` have none.
pub(crate) fn join(units: &mut Vec<u64>, ngram: usize) {
    let (count, weight) =
        ((units.len() + 1).saturating_sub(ngram), GOLDEN.wrapping_pow(ngram as u32 - 1));
    let push = |sum: u64, unit: &u64| sum.wrapping_mul(GOLDEN).wrapping_add(*unit);
    let mut sum = units.iter().take(ngram - 1).fold(0, push);
    for start in 0..count {
        let gram = push(sum, &units[start + ngram - 1]);
        sum = gram.wrapping_sub(units[start].wrapping_mul(weight));
        units[start] = stretch(gram)(0);
    }
    units.truncate(count);
}

/// Shows `visit` the unified [`units`] of `by` symbols, or else the words, each with the bytes that it came from.
#[cfg(feature = "dedup")]
pub(crate) fn for_each_placed(text: &str, by: By, mut visit: impl FnMut(u64, Range<usize>)) {
    let (mut splitter, mut end) = (Splitter::new(by == By::Symbols, Spelling::Unified), 0);
    let mut take = |piece: Range<usize>| {
        for (at, hash) in symbols_in(text, end..piece.start).filter(|_| by == By::Symbols) {
            splitter.forget_syllables();
            visit(hash, at..at + 1);
        }
        if !piece.is_empty() {
            splitter.split_placed(text, piece.clone(), &mut |word, at| visit(word_hash(word), at));
        }
        end = piece.end;
    };
    for_each_piece(text, &mut take);
    take(text.len()..text.len());
}

/// Sorts hashes and drops the repeated ones. They are spread evenly, so counting their first bits
/// puts nearly each in its place.
pub(crate) fn make_set(hashes: &mut Vec<u64>) {
    const CROWDED: u32 = 64;
    if (32..1 << 16).contains(&hashes.len()) {
        let shift = 62 - hashes.len().ilog2();
        let (mut ends, mut total, mut most) = (vec![0u32; 1 << (64 - shift)], 0, 0);
        hashes.iter().for_each(|hash| ends[(hash >> shift) as usize] += 1);
        for end in &mut ends {
            (most, *end, total) = (most.max(*end), total, total + *end);
        }
        let mut sorted = vec![0; hashes.len()];
        for &hash in hashes.iter() {
            let end = &mut ends[(hash >> shift) as usize];
            sorted[*end as usize] = hash;
            *end += 1;
        }
        for mut at in (1..sorted.len()).take_while(|_| most < CROWDED) {
            while at > 0 && sorted[at - 1] > sorted[at] {
                sorted.swap(at - 1, at);
                at -= 1;
            }
        }
        *hashes = sorted;
    }
    hashes.sort_unstable();
    hashes.dedup();
}

/// Between pieces there is only ASCII.
#[inline]
fn symbols_in(text: &str, gap: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let visible = gap.clone().zip(&text.as_bytes()[gap]).filter(|own| own.1.is_ascii_graphic());
    visible.map(|(at, &byte)| (at, short_word_hash(byte.into())))
}

fn word_hashes<const KEEPS_SYMBOLS: bool>(text: &str, spelling: Spelling) -> Vec<u64> {
    const EACH_BYTE: u128 = u128::MAX / 0xff;
    // This bit makes a letter small, and a digit has it.
    let small = if KEEPS_SYMBOLS { 0 } else { 0x20 * EACH_BYTE };
    let mut hashes = Vec::with_capacity((text.len() / 4).min(1 << 16));
    let (mut splitter, mut end) = (Splitter::new(KEEPS_SYMBOLS, spelling), 0);
    for_each_piece(text, |piece| {
        if KEEPS_SYMBOLS {
            for (_, hash) in symbols_in(text, end..piece.start) {
                splitter.forget_syllables();
                hashes.push(hash);
            }
            end = piece.end;
        }
        // Nearly every word is short and ASCII, and then takes one load and no branch on its length.
        if piece.len() <= 16
            && let Some(bytes) = text.as_bytes()[piece.start..].first_chunk()
        {
            let within = u128::MAX >> (128 - 8 * piece.len());
            let word = (u128::from_le_bytes(*bytes) | small) & within;
            if word & (0x80 * EACH_BYTE) == 0 {
                splitter.forget_syllables();
                return hashes.push(short_word_hash(word));
            }
        }
        splitter.split_piece(&text[piece], &mut |word, _| hashes.push(word_hash(word)));
    });
    if KEEPS_SYMBOLS {
        hashes.extend(symbols_in(text, end..text.len()).map(|(_, hash)| hash));
    }
    hashes
}

fn characters(text: &str, spelling: Spelling) -> Vec<u64> {
    let mut joined = Vec::with_capacity(text.len() + 1);
    spelling.for_each_word(text, |word| {
        match word.is_ascii() {
            true => joined.extend(word.bytes().map(u64::from)),
            false => joined.extend(word.chars().map(u64::from)),
        }
        joined.push(b' '.into());
    });
    joined.pop();
    joined
}

fn word_hash(word: &str) -> u64 {
    let mut padded = [0; 16];
    let Some(start) = padded.get_mut(..word.len()) else { return xxh3_64(word.as_bytes()) };
    start.copy_from_slice(word.as_bytes());
    short_word_hash(u128::from_le_bytes(padded))
}

#[inline]
fn short_word_hash(word: u128) -> u64 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    // Each constant has a byte that UTF-8 never has, so neither factor can be zero.
    let halves =
        fold(word as u64 ^ 0xff51_afd7_ed55_8ccd, (word >> 64) as u64 ^ 0xc4ce_b9fe_1a85_ec53);
    fold(halves, GOLDEN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(text: &str, by: By) -> Vec<u64> {
        super::units(text, by, Spelling::Unified)
    }

    const ALPHABET: &str = "abzAZ09aaaaaaaaaaaa \n.@[`{/:=éeßΐ²½ﬁﷺ雨ｶﾞㄱㅏ\u{11a8}ฝั\u{301}\u{323}\u{338}\u{345}\u{ad}\u{200b}\u{9c7}\u{9be}\u{1faea}’😀ك\u{640}\u{64e}";

    fn texts() -> impl Iterator<Item = String> {
        let (mut rng, alphabet) = (fastrand::Rng::with_seed(27), Vec::from_iter(ALPHABET.chars()));
        (0..5000).map(move |_| {
            let letters = &alphabet[..rng.usize(19..=2 * alphabet.len()).min(alphabet.len())];
            (0..rng.usize(..150)).map(|_| rng.choice(letters).unwrap()).collect()
        })
    }

    #[test]
    fn the_short_path_hashes_the_words_that_the_plain_one_finds() {
        for text in texts() {
            let mut expected = Vec::new();
            Spelling::Unified.for_each_word(&text, |word| expected.push(word_hash(word)));
            assert_eq!(units(&text, By::Words), expected, "{text:?}");
        }
    }

    #[test]
    #[cfg(feature = "dedup")]
    fn placed_words_are_the_same_and_lie_in_their_places() {
        for (text, by) in texts().zip([By::Words, By::Symbols].into_iter().cycle()) {
            let mut placed = Vec::new();
            for_each_placed(&text, by, |hash, place| {
                placed.push(hash);
                assert!(
                    units(&text[place.clone()], by).contains(&hash)
                        || text[place].contains(['½', 'ﷺ', 'ฝ']),
                    "{text:?}"
                );
            });
            assert_eq!(placed, units(&text, by), "{text:?}");
        }
    }

    #[test]
    fn symbols_are_words_and_case_counts() {
        let expected =
            ["If", "x²", "<", "=", "é", "_", "😀", "\u{1faea}", "雨", ";"].map(word_hash);
        assert_eq!(units("If  x²<=e\u{301}_😀\u{fe0f}\u{1faea}\u{a0}雨;\n", By::Symbols), expected);
    }

    #[test]
    fn a_set_is_what_sorting_gives() {
        let mut rng = fastrand::Rng::with_seed(28);
        for length in 0..700 {
            let pool = Vec::from_iter(
                (0..=rng.usize(..2000) >> rng.u32(..10)).map(|_| rng.u64(..) >> (length % 3 * 4)),
            );
            let mut hashes = Vec::from_iter((0..length).map(|_| pool[rng.usize(..pool.len())]));
            let expected = std::collections::BTreeSet::from_iter(hashes.clone());
            make_set(&mut hashes);
            assert!(hashes.iter().eq(&expected));
        }
    }
}
