//! The entries of several segments in the order of their ids, and new segments made of them.

use super::live_segment::LiveSegment;
use crate::item::{Body, BodyBuf, Detail};
use crate::search::Position;
use crate::segment::{Buffers, Builder};
use crate::store::{Access, LegacyCursor, StoredCommit};
use crate::{AnyId, IdRef, Result};

/// The entry that a cursor is at.
pub struct Entry<'a> {
    pub id: IdRef<'a>,
    /// Its position among the segments that the cursor was given.
    pub position: Position,
    pub body: Body<'a>,
}

/// One segment's next entry.
struct Head {
    live: LiveSegment,
    segment_number: usize,
    entry: u32,
    id: AnyId,
    buffers: Buffers,
}

impl Head {
    /// Moves to the first live entry from `entry` on, and returns whether there is one.
    fn move_to(&mut self, mut entry: u32) -> Result<bool> {
        let LiveSegment { segment, removed, .. } = &self.live;
        let has_earlier_id = entry > 0;
        while entry < segment.entries() && removed.contains(entry, &mut self.buffers)? {
            entry += 1;
        }
        if entry == segment.entries() {
            return Ok(false);
        }

        let id = segment.ids.get(entry, &mut self.buffers)?;
        if has_earlier_id && id <= IdRef::from(&self.id) {
            return Err(segment.damaged("its ids are out of order"));
        }
        match (id, &mut self.id) {
            // This spares an allocation for each entry.
            (IdRef::Text(text), AnyId::Text(kept)) => text.clone_into(kept),
            (id, kept) => *kept = id.into(),
        }
        self.entry = entry;
        Ok(true)
    }
}

/// Goes through the live entries of several segments, and fails if their ids do not ascend.
pub struct SegmentCursor {
    /// These are in the order of their ids, so the first is the current entry.
    heads: Vec<Head>,
    has_started: bool,
    detail: Detail,
    body: BodyBuf,
}

impl SegmentCursor {
    pub fn new(segments: &[LiveSegment], detail: Detail) -> Result<Self> {
        let mut heads = Vec::new();
        for (segment_number, live) in segments.iter().enumerate() {
            if live.live_entries() == 0 {
                continue;
            }
            let mut head = Head {
                live: live.clone(),
                segment_number,
                entry: 0,
                id: AnyId::Number(0),
                buffers: Buffers::new(Access::Stream),
            };
            if head.move_to(0)? {
                heads.push(head);
            }
        }
        heads.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { heads, has_started: false, detail, body: BodyBuf::default() })
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        self.next_where(|_| Ok(true))
    }

    /// The next entry whose position `is_wanted` accepts.
    #[inline]
    pub fn next_where(
        &mut self,
        mut is_wanted: impl FnMut(Position) -> Result<bool>,
    ) -> Result<Option<Entry<'_>>> {
        while let Some(position) = self.advance()? {
            if is_wanted(position)? {
                let Head { live, entry, id, buffers, .. } = &mut self.heads[0];
                live.segment.read(*entry, self.detail, &mut self.body, buffers)?;
                return Ok(Some(Entry { id: IdRef::from(&*id), position, body: self.body.get() }));
            }
        }
        Ok(None)
    }

    /// Brings the next entry to the first head, and returns its position.
    #[inline]
    fn advance(&mut self) -> Result<Option<Position>> {
        if self.has_started {
            self.move_first_head()?;
        }
        self.has_started = true;

        let Some((head, others)) = self.heads.split_first() else { return Ok(None) };
        if others.first().is_some_and(|next| next.id == head.id) {
            return Err(head.live.segment.damaged("two segments hold the same id"));
        }
        Ok(Some(Position::new(head.segment_number, head.entry)))
    }

    /// Moves the first head on by an entry, and then back among the others until they are in order.
    #[inline]
    fn move_first_head(&mut self) -> Result<()> {
        let Some(head) = self.heads.first_mut() else { return Ok(()) };
        if !head.move_to(head.entry + 1)? {
            self.heads.remove(0);
        }
        let mut rank = 0;
        while self.heads.get(rank + 1).is_some_and(|next| next.id < self.heads[rank].id) {
            self.heads.swap(rank, rank + 1);
            rank += 1;
        }
        Ok(())
    }
}

/// The live entries of `segments` as new segments.
pub fn rebuild(segments: &[LiveSegment], mut builder: Builder) -> Result<Vec<LiveSegment>> {
    let mut entries = SegmentCursor::new(segments, Detail::All)?;
    while let Some(entry) = entries.next()? {
        builder.push(entry.id, entry.body)?;
    }
    LiveSegment::built_by(builder)
}

/// The entries of a file of an older format as segments.
pub fn convert_legacy(stored: &StoredCommit, mut builder: Builder) -> Result<Vec<LiveSegment>> {
    let mut entries = LegacyCursor::new(stored)?;
    while let Some((id, fingerprint)) = entries.next(stored)? {
        builder.push(id, Body::bare(fingerprint))?;
    }
    LiveSegment::built_by(builder)
}
