//! The recipe of the PyPI package `simhash` 2.1.2.

use md5::{Digest, Md5};

use super::words::{assigned_or_space, is_letter_or_number};
use crate::fingerprint::Sealed;
use crate::{Error, Fingerprint, Result, SimHash};

const WINDOW: usize = 4;

/// What Python's `\w` matches.
pub fn is_kept(character: char) -> bool {
    character == '_' || is_letter_or_number(character)
}

pub fn fingerprint<F: Fingerprint>(text: &str) -> Result<F> {
    if F::BITS > 128 {
        return Err(Error::InvalidArgument(
            "the recipe pypi-simhash has 64 or 128 bits only".into(),
        ));
    }
    // The whole text is lowered at once, because a final sigma depends on its neighbours.
    let mut kept = text.chars().map(assigned_or_space).collect::<String>().to_lowercase();
    kept.retain(is_kept);

    let starts = || kept.char_indices().map(|(start, _)| start);
    let mut simhash = SimHash::new();
    // Text shorter than a window, even empty, is one feature.
    let ends = starts().skip(WINDOW).chain([kept.len()]);
    for (start, end) in starts().chain([0]).zip(ends) {
        let digest = u128::from_be_bytes(Md5::digest(&kept[start..end]).into());
        simhash.add_hash(F::from_words((digest << (128 - F::BITS)).to_words()));
    }
    Ok(simhash.finish())
}
