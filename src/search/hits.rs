//! Hits, and one buffer for those of a whole batch.

/// An entry that a query found. Hits order by distance, then by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Hit<I = u64> {
    /// The number of bits in which its fingerprint differs from the query.
    pub distance: u32,
    /// The entry's id.
    pub id: I,
}

/// Leaves each id once, at its least distance, and returns how many those are.
pub(super) fn keep_nearest_of_each(hits: &mut [Hit]) -> usize {
    hits.sort_unstable_by_key(|hit| (hit.id, hit.distance));
    let mut kept = 0;
    for place in 0..hits.len() {
        if kept == 0 || hits[kept - 1].id != hits[place].id {
            hits[kept] = hits[place];
            kept += 1;
        }
    }
    kept
}

/// One search's stretch of a [`HitPool`].
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: usize,
    pub len: usize,
    capacity: usize,
}

/// Spares each search an allocation. A span that is full moves to the end, with twice the room.
#[derive(Default)]
pub(super) struct HitPool(Vec<Hit>);

impl HitPool {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&mut self, span: Span) -> &mut [Hit] {
        &mut self.0[span.start..][..span.len]
    }

    #[inline(always)]
    pub fn extend(&mut self, span: &mut Span, hits: impl ExactSizeIterator<Item = Hit>) {
        let (end, needed) = (span.start + span.len, span.len + hits.len());
        if needed <= span.capacity {
            self.0[end..].iter_mut().zip(hits).for_each(|(place, hit)| *place = hit);
        } else if span.start + span.capacity == self.0.len() {
            self.0.truncate(end);
            self.0.extend(hits);
            span.capacity = needed;
        } else {
            let start = self.0.len();
            self.0.extend_from_within(span.start..end);
            self.0.extend(hits);
            (span.start, span.capacity) = (start, needed.max(2 * span.capacity));
            self.0.resize(start + span.capacity, Hit { distance: 0, id: 0 });
        }
        span.len = needed;
    }

    /// Moves the hits of `later` to the end of `span`.
    pub fn append(&mut self, span: &mut Span, later: &mut Span) {
        if span.len == 0 {
            return std::mem::swap(span, later);
        }
        for place in later.start..later.start + std::mem::take(&mut later.len) {
            self.extend(span, [self.0[place]].into_iter());
        }
    }

    /// The hits of the only search that has used this pool.
    #[inline]
    pub fn into_hits(mut self, span: Span) -> Vec<Hit> {
        self.0.truncate(span.start + span.len);
        self.0.drain(..span.start);
        self.0
    }
}
