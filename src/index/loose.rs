//! Pairs among fingerprints that are in no index.

use std::sync::Mutex;

use super::read::pairs::Pair;
use super::state::options::Options;
use crate::fingerprint::bits::Element;
use crate::search::{JoinSource, Link, find_pairs};
use crate::support::parallel::lock;
use crate::support::progress::{Meter, Stage};
use crate::{Error, Result};

const MOST_FINGERPRINTS: usize = 1 << 30;

/// Every pair of positions whose fingerprints lie within `radius`, in no order. It needs no index.
/// They are any [`Fingerprint`](crate::Fingerprint)s, or bytes one after another with [`Options::width`].
///
/// Beside the memory budget it holds the pairs, and one copy of the fingerprints. It takes up to 2³⁰.
///
/// ```
/// let pairs = hamdex::pairs(&[0b0111u64, u64::MAX, 0b0110], 3, &hamdex::Options::new())?;
/// assert_eq!((pairs.len(), pairs[0].a, pairs[0].b, pairs[0].distance), (1, 0, 2, 1));
/// # Ok::<(), hamdex::Error>(())
/// ```
pub fn pairs<E: Element>(fingerprints: &[E], radius: u32, options: &Options) -> Result<Vec<Pair>> {
    let width = options.width_for(E::WIDTH)?;
    let count = size_of_val(fingerprints) / width.bytes();
    if count > MOST_FINGERPRINTS {
        return Err(Error::invalid(format!(
            "{count} fingerprints are over the limit of {MOST_FINGERPRINTS}; load them into an index"
        )));
    }
    let fingerprints = E::batch_words(fingerprints, width)?;

    let found = Mutex::new(Vec::new());
    // The positions of an array are its indices.
    let deliver = |links: &[Link]| {
        let pair = |link: &Link| Pair {
            a: link.a.to_bits(),
            b: link.b.to_bits(),
            distance: link.distance,
        };
        lock(&found).extend(links.iter().map(pair));
        Ok(())
    };

    let meter = Meter::new(options.observer.as_deref(), Stage::Pairing, Some(count as u64));
    let source = JoinSource::array(&fingerprints, width.words());
    let join_options = options.for_join(options.working_memory());
    find_pairs(None, source, radius.min(width.bits()), &join_options, &meter, &deliver)?;
    Ok(std::mem::take(&mut *lock(&found)))
}
