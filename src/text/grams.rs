//! A text's units and its n-grams, in their order, each as a 64-bit hash.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::by::By;
use super::words::{Spelling, Splitter, for_each_piece};
use crate::fingerprint::simhash::stretch;

/// The golden ratio's first 64 binary digits after the point. It is odd, so a product with it loses nothing.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A word of up to this many bytes is hashed as one `u128`.
const SHORT_WORD_BYTES: usize = 16;

/// The text's units in order: a hash for each word, or the code point of each character.
pub(crate) fn units(text: &str, by: By, spelling: Spelling) -> Vec<u64> {
    match by {
        By::Symbols => word_hashes::<true>(text, spelling),
        By::Characters => characters(text, spelling),
        By::Words | By::Exact => word_hashes::<false>(text, spelling),
    }
}

/// Whether the text has at least `count` words.
#[cfg(feature = "dedup")]
pub(crate) fn has_words(text: &str, count: usize) -> bool {
    let has_enough = |text: &str| word_hashes::<false>(text, Spelling::Unified).len() >= count;

    // The start of a long text is nearly always enough.
    let start = (0..=16 * count).rev().find_map(|end| text.get(..end)).unwrap_or_default();
    has_enough(start) || has_enough(text)
}

/// Extends the rolling hash of a sequence by one unit. The hash is a polynomial in [`GOLDEN`].
#[inline]
pub(crate) fn append(hash: u64, unit: &u64) -> u64 {
    hash.wrapping_mul(GOLDEN).wrapping_add(*unit)
}

/// Replaces units by their n-grams. Fewer units than `ngram` have none.
pub(crate) fn join(units: &mut Vec<u64>, ngram: usize) {
    let count = (units.len() + 1).saturating_sub(ngram);
    let weight_of_first = GOLDEN.wrapping_pow(ngram as u32 - 1);

    let mut without_last = units.iter().take(ngram - 1).fold(0, append);
    for start in 0..count {
        let gram = append(without_last, &units[start + ngram - 1]);
        without_last = gram.wrapping_sub(units[start].wrapping_mul(weight_of_first));
        units[start] = stretch(gram)(0);
    }
    units.truncate(count);
}

/// Shows `visit` the hash of each word in its unified spelling, with the bytes that it came from.
/// Symbols count as words if `by` says so, as they do in [`units`].
#[cfg(feature = "dedup")]
pub(crate) fn for_each_with_span(text: &str, by: By, mut visit: impl FnMut(u64, Range<usize>)) {
    let keeps_symbols = by == By::Symbols;
    let mut splitter = Splitter::new(keeps_symbols, Spelling::Unified);
    let mut previous_end = 0;
    let mut take_piece = |piece: Range<usize>| {
        if keeps_symbols {
            for (at, hash) in symbols_in(text, previous_end..piece.start) {
                splitter.forget_syllables();
                visit(hash, at..at + 1);
            }
        }
        if !piece.is_empty() {
            let visit_word = &mut |word: &str, span| visit(word_hash(word), span);
            splitter.split_with_spans(text, piece.clone(), visit_word);
        }
        previous_end = piece.end;
    };
    for_each_piece(text, &mut take_piece);
    // An empty piece at the end brings in the symbols after the last word.
    take_piece(text.len()..text.len());
}

/// Sorts hashes and drops the repeated ones.
pub(crate) fn make_set(hashes: &mut Vec<u64>) {
    if (32..1 << 16).contains(&hashes.len()) {
        *hashes = presorted(hashes);
    }
    hashes.sort_unstable();
    hashes.dedup();
}

/// The hashes in order, or nearly so. They are spread evenly, so a counting sort by their first bits
/// leaves few in each bucket, and an insertion sort does the rest.
#[inline]
fn presorted(hashes: &[u64]) -> Vec<u64> {
    /// A bucket of this size makes the insertion sort too slow.
    const CROWDED: u32 = 64;

    let shift = 62 - hashes.len().ilog2();
    let bucket_of = |hash: u64| (hash >> shift) as usize;

    // Each bucket's size at first, and then where its next hash goes.
    let mut cursors = vec![0u32; 1 << (64 - shift)];
    for &hash in hashes {
        cursors[bucket_of(hash)] += 1;
    }
    let mut total = 0;
    let mut largest_bucket = 0;
    for cursor in &mut cursors {
        let size = *cursor;
        *cursor = total;
        total += size;
        largest_bucket = largest_bucket.max(size);
    }

    let mut sorted = vec![0; hashes.len()];
    for &hash in hashes {
        let cursor = &mut cursors[bucket_of(hash)];
        sorted[*cursor as usize] = hash;
        *cursor += 1;
    }

    if largest_bucket < CROWDED {
        for mut at in 1..sorted.len() {
            while at > 0 && sorted[at - 1] > sorted[at] {
                sorted.swap(at - 1, at);
                at -= 1;
            }
        }
    }
    sorted
}

/// The offset and the hash of each visible character in a gap between pieces, which is all ASCII.
#[inline]
fn symbols_in(text: &str, gap: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let bytes = gap.clone().zip(&text.as_bytes()[gap]);
    let visible = bytes.filter(|(_, byte)| byte.is_ascii_graphic());
    visible.map(|(at, &byte)| (at, short_word_hash(byte.into())))
}

fn word_hashes<const KEEPS_SYMBOLS: bool>(text: &str, spelling: Spelling) -> Vec<u64> {
    const EACH_BYTE: u128 = u128::MAX / 0xff;
    // This bit makes a letter lower case, and a digit has it already.
    let lower_case = if KEEPS_SYMBOLS { 0 } else { 0x20 * EACH_BYTE };

    let mut hashes = Vec::with_capacity((text.len() / 4).min(1 << 16));
    let mut splitter = Splitter::new(KEEPS_SYMBOLS, spelling);
    let mut previous_end = 0;
    for_each_piece(text, |piece| {
        if KEEPS_SYMBOLS {
            for (_, hash) in symbols_in(text, previous_end..piece.start) {
                splitter.forget_syllables();
                hashes.push(hash);
            }
            previous_end = piece.end;
        }

        // Nearly every word is short and ASCII, and then takes one load and no branch on its length.
        if piece.len() <= SHORT_WORD_BYTES
            && let Some(bytes) = text.as_bytes()[piece.start..].first_chunk()
        {
            let within_piece = u128::MAX >> (128 - 8 * piece.len());
            let word = (u128::from_le_bytes(*bytes) | lower_case) & within_piece;
            let is_ascii = word & (0x80 * EACH_BYTE) == 0;
            if is_ascii {
                splitter.forget_syllables();
                hashes.push(short_word_hash(word));
                return;
            }
        }
        splitter.split_piece(&text[piece], &mut |word, _| hashes.push(word_hash(word)));
    });
    if KEEPS_SYMBOLS {
        hashes.extend(symbols_in(text, previous_end..text.len()).map(|(_, hash)| hash));
    }
    hashes
}

/// The code points of the words, with one space between each two.
fn characters(text: &str, spelling: Spelling) -> Vec<u64> {
    let mut joined = Vec::with_capacity(text.len() + 1);
    spelling.for_each_word(text, |word| {
        if word.is_ascii() {
            joined.extend(word.bytes().map(u64::from));
        } else {
            joined.extend(word.chars().map(u64::from));
        }
        joined.push(b' '.into());
    });
    joined.pop();
    joined
}

fn word_hash(word: &str) -> u64 {
    if word.len() > SHORT_WORD_BYTES {
        return xxh3_64(word.as_bytes());
    }
    let mut padded = [0; SHORT_WORD_BYTES];
    padded[..word.len()].copy_from_slice(word.as_bytes());
    short_word_hash(u128::from_le_bytes(padded))
}

/// The hash of a word's bytes, padded with zeros and read as a little-endian number.
#[inline]
fn short_word_hash(word: u128) -> u64 {
    let folded_product = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    // Each constant has a byte that UTF-8 never has, so neither factor can be zero.
    let low = word as u64 ^ 0xff51_afd7_ed55_8ccd;
    let high = (word >> 64) as u64 ^ 0xc4ce_b9fe_1a85_ec53;
    folded_product(folded_product(low, high), GOLDEN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(text: &str, by: By) -> Vec<u64> {
        super::units(text, by, Spelling::Unified)
    }

    const ALPHABET: &str = "abzAZ09aaaaaaaaaaaa \n.@[`{/:=éeßΐ²½ﬁﷺ雨ｶﾞㄱㅏ\u{11a8}ฝั\u{301}\u{323}\u{338}\u{345}\u{ad}\u{200b}\u{9c7}\u{9be}\u{1faea}’😀ك\u{640}\u{64e}";

    fn texts() -> impl Iterator<Item = String> {
        let mut rng = fastrand::Rng::with_seed(27);
        let alphabet = Vec::from_iter(ALPHABET.chars());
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
    fn words_with_spans_are_the_same_and_lie_in_their_spans() {
        for (text, by) in texts().zip([By::Words, By::Symbols].into_iter().cycle()) {
            let mut hashes = Vec::new();
            for_each_with_span(&text, by, |hash, span| {
                hashes.push(hash);
                assert!(
                    units(&text[span.clone()], by).contains(&hash)
                        || text[span].contains(['½', 'ﷺ', 'ฝ']),
                    "{text:?}"
                );
            });
            assert_eq!(hashes, units(&text, by), "{text:?}");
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
