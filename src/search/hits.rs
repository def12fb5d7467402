//! Hits on positions, and one buffer for those of a whole batch.

use super::position::Position;

/// An entry that a search found, before its id is looked up. Hits order by distance, then by position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RawHit {
    pub distance: u32,
    pub position: Position,
}

/// Moves each position to the front once, at its least distance, and returns how many those are.
pub(super) fn keep_nearest_of_each(hits: &mut [RawHit]) -> usize {
    hits.sort_unstable_by_key(|hit| (hit.position, hit.distance));
    let mut kept = 0;
    for index in 0..hits.len() {
        if kept == 0 || hits[kept - 1].position != hits[index].position {
            hits[kept] = hits[index];
            kept += 1;
        }
    }
    kept
}

/// One search's stretch of a [`HitPool`].
#[derive(Clone, Copy, Default)]
pub(super) struct HitSpan {
    start: usize,
    len: usize,
    capacity: usize,
}

impl HitSpan {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Keeps the first `len` hits, which it must have, and all of its room.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        debug_assert!(len <= self.len);
        self.len = len;
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }
}

/// Spares each search an allocation. A span that is full moves to the end, with twice the room.
#[derive(Default)]
pub(super) struct HitPool(Vec<RawHit>);

impl HitPool {
    /// The hits that it takes memory for, including the room that spans have left behind.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&mut self, span: HitSpan) -> &mut [RawHit] {
        &mut self.0[span.start..][..span.len]
    }

    #[inline(always)]
    pub fn extend(&mut self, span: &mut HitSpan, hits: impl ExactSizeIterator<Item = RawHit>) {
        let end = span.start + span.len;
        let needed = span.len + hits.len();
        if needed <= span.capacity {
            self.0[end..].iter_mut().zip(hits).for_each(|(slot, hit)| *slot = hit);
        } else if span.start + span.capacity == self.0.len() {
            // The last span can grow where it is.
            self.0.truncate(end);
            self.0.extend(hits);
            span.capacity = needed;
        } else {
            let start = self.0.len();
            self.0.extend_from_within(span.start..end);
            self.0.extend(hits);
            span.start = start;
            span.capacity = needed.max(2 * span.capacity);
            self.0.resize(start + span.capacity, RawHit::default());
        }
        span.len = needed;
    }

    /// Moves the hits of `later` to the end of `span`.
    pub fn append(&mut self, span: &mut HitSpan, later: &mut HitSpan) {
        if span.len == 0 {
            std::mem::swap(span, later);
            return;
        }
        for index in later.start..later.start + later.len {
            self.extend(span, [self.0[index]].into_iter());
        }
        later.clear();
    }

    /// The hits of the only search that has used this pool.
    #[inline]
    pub fn into_hits(mut self, span: HitSpan) -> Vec<RawHit> {
        self.0.truncate(span.start + span.len);
        self.0.drain(..span.start);
        self.0
    }
}
