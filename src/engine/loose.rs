//! Pairs among fingerprints that are in no index.

use std::sync::Mutex;

use super::options::Options;
use super::query::Pair;
use crate::fingerprint::typed::{width_of, with_words};
use crate::item::Body;
use crate::search::{Join, Link, Pairing, Planner, Side, Target, Workload};
use crate::segment::{Builder, MAX_ROWS};
use crate::store::Header;
use crate::work::parallel::lock;
use crate::work::progress::{Meter, Stage};
use crate::{Error, Fingerprint, IdKind, Kernel, Plan, Result, Width};

/// Every pair of positions whose fingerprints lie within `radius`, in no order. It needs no file.
///
/// It builds in memory only the tables that this radius needs, which takes about as much as an
/// index of them would on disk, whatever the budget. It takes up to 2³⁰ fingerprints.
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
        fingerprints.iter().try_for_each(|&own| with_words(own, &mut *push))
    })
}

/// `feed` shows its argument the words of each of `count` fingerprints.
pub(crate) fn pairs_among(
    (width, count): (Width, usize),
    radius: u32,
    options: &Options,
    feed: impl FnOnce(&mut dyn FnMut(&[u64]) -> Result<()>) -> Result<()>,
) -> Result<Vec<Pair>> {
    if count > MAX_ROWS as usize {
        return Err(Error::InvalidArgument(format!(
            "{count} fingerprints are over the limit of {MAX_ROWS}; load them into an index"
        )));
    }
    let (radius, observer, found) =
        (radius.min(width.bits()), options.observer.as_deref(), Mutex::new(Vec::new()));
    // With one table more than the radius, each is looked up once.
    let header = Header::new(
        width,
        (radius + 1).clamp(2, (width.bits() / 16).min(32)),
        IdKind::Number,
        None,
    );
    let room = options.resources(&std::env::temp_dir(), options.working_memory());
    let (mut builder, mut positions) = (
        Builder::new(&header, None, count as u64, room).observed(observer, Stage::Reading),
        0u64..,
    );
    feed(&mut |words| {
        builder.push(positions.next().unwrap_or_default().into(), Body::bare(words))
    })?;
    let Some(segment) = &builder.finish()?.pop() else { return Ok(Vec::new()) };

    let deliver = &|links: Vec<Link>| {
        lock(&found).extend(links.iter().map(|&Link { a, b, distance }| Pair {
            a: a.min(b),
            b: a.max(b),
            distance,
        }));
        Ok(())
    };
    let (meter, threads) =
        (&Meter::new(observer, Stage::Pairing, Some(count as u64)), options.thread_count());
    let all = Pairing {
        radius,
        connect_only: false,
        threads,
        memory: options.working_memory(),
        meter,
        deliver,
    };
    let planner =
        &Planner::new(segment, Kernel::default(), Plan::Auto, Workload::unfiltered(segment, count));
    let right = Side::original(Target { number: 0, segment, filter: None });
    Join { all, left: None, right, planner, weight: count as u64 }.run()?;
    Ok(std::mem::take(&mut *lock(&found)))
}
