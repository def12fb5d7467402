//! Pairs among fingerprints that are in no index.

use std::sync::Mutex;

use super::options::Options;
use super::query::Pair;
use crate::fingerprint::typed::{width_of, with_words};
use crate::search::{JoinSource, Link, find_pairs};
use crate::support::parallel::lock;
use crate::support::progress::{Meter, Stage};
use crate::{Error, Fingerprint, Result, Width};

const MOST_FINGERPRINTS: usize = 1 << 30;

/// Every pair of positions whose fingerprints lie within `radius`, in no order. It needs no index.
///
/// Beside the memory budget it holds the pairs, and one copy of the fingerprints. It takes up to 2³⁰.
///
/// ```
/// let pairs = hamdex::pairs(&[0b0111u64, u64::MAX, 0b0110], 3, &hamdex::Options::new())?;
/// assert_eq!((pairs.len(), pairs[0].a, pairs[0].b, pairs[0].distance), (1, 0, 2, 1));
/// # Ok::<(), hamdex::Error>(())
/// ```
pub fn pairs<F: Fingerprint>(
    fingerprints: &[F],
    radius: u32,
    options: &Options,
) -> Result<Vec<Pair>> {
    pairs_among((width_of::<F>(), fingerprints.len()), radius, options, |push| {
        fingerprints.iter().try_for_each(|&fingerprint| with_words(fingerprint, &mut *push))
    })
}

/// `feed` shows its argument the words of each of `count` fingerprints.
pub(crate) fn pairs_among(
    (width, count): (Width, usize),
    radius: u32,
    options: &Options,
    feed: impl FnOnce(&mut dyn FnMut(&[u64]) -> Result<()>) -> Result<()>,
) -> Result<Vec<Pair>> {
    if count > MOST_FINGERPRINTS {
        return Err(Error::invalid(format!(
            "{count} fingerprints are over the limit of {MOST_FINGERPRINTS}; load them into an index"
        )));
    }
    let mut fingerprints = Vec::with_capacity(count * width.words());
    feed(&mut |words| {
        fingerprints.extend(words.iter().copied());
        Ok(())
    })?;
    let found = Mutex::new(Vec::new());
    let deliver = &|links: &[Link]| {
        let pair = |link: &Link| Pair {
            a: link.a.to_bits(),
            b: link.b.to_bits(),
            distance: link.distance,
        };
        lock(&found).extend(links.iter().map(pair));
        Ok(())
    };
    let meter = &Meter::new(options.observer.as_deref(), Stage::Pairing, Some(count as u64));
    let source = JoinSource::array(&fingerprints, width.words());
    let join_options = &options.for_join(options.working_memory());
    find_pairs(None, source, radius.min(width.bits()), join_options, meter, deliver)?;
    Ok(std::mem::take(&mut *lock(&found)))
}
