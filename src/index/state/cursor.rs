//! The entries of several segments, in the order of their ids.

use super::live_segment::LiveSegment;
use crate::item::{Body, BodyBuf, Detail};
use crate::search::Position;
use crate::segment::{Buffers, Builder};
use crate::store::{Access, LegacyCursor, StoredCommit};
use crate::{AnyId, IdRef, Result};

pub(crate) struct Entry<'a> {
    pub id: IdRef<'a>,
    /// Among the members that the cursor was given.
    pub position: Position,
    pub body: Body<'a>,
}

/// One member's next entry.
struct Head {
    member: LiveSegment,
    number: usize,
    entry: u32,
    id: AnyId,
    buffers: Buffers,
}

impl Head {
    /// Moves to the first live entry from `entry` on, and returns whether there is one.
    fn move_to(&mut self, mut entry: u32, is_first: bool) -> Result<bool> {
        let LiveSegment { segment, removed, .. } = &self.member;
        while entry < segment.entries() && removed.contains(entry, &mut self.buffers)? {
            entry += 1;
        }
        if entry == segment.entries() {
            return Ok(false);
        }
        let id = segment.ids.get(entry, &mut self.buffers)?;
        if !is_first && id <= IdRef::from(&self.id) {
            return Err(segment.damaged("its ids are out of order"));
        }
        match (id, &mut self.id) {
            (IdRef::Text(text), AnyId::Text(own)) => text.clone_into(own),
            (id, own) => *own = id.into(),
        }
        self.entry = entry;
        Ok(true)
    }
}

pub struct SegmentCursor {
    /// In the order of their ids.
    heads: Vec<Head>,
    has_started: bool,
    detail: Detail,
    body: BodyBuf,
}

impl SegmentCursor {
    pub fn new(members: &[LiveSegment], detail: Detail) -> Result<Self> {
        let mut heads = Vec::new();
        for (number, member) in members.iter().cloned().enumerate().filter(|own| own.1.live() > 0) {
            let buffers = Buffers::new(Access::Stream);
            let mut head = Head { member, number, entry: 0, id: AnyId::Number(0), buffers };
            if head.move_to(0, true)? {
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
                let head = &mut self.heads[0];
                head.member.segment.read(
                    head.entry,
                    self.detail,
                    &mut self.body,
                    &mut head.buffers,
                )?;
                return Ok(Some(Entry { id: (&head.id).into(), position, body: self.body.get() }));
            }
        }
        Ok(None)
    }

    /// Brings the next entry to the first head, and returns its position.
    #[inline]
    fn advance(&mut self) -> Result<Option<Position>> {
        if std::mem::replace(&mut self.has_started, true)
            && let Some(head) = self.heads.first_mut()
        {
            if !head.move_to(head.entry + 1, false)? {
                self.heads.remove(0);
            }
            let mut place = 0;
            while self.heads.get(place + 1).is_some_and(|next| next.id < self.heads[place].id) {
                self.heads.swap(place, place + 1);
                place += 1;
            }
        }
        let Some((head, others)) = self.heads.split_first_mut() else { return Ok(None) };
        if others.first().is_some_and(|next| next.id == head.id) {
            return Err(head.member.segment.damaged("two segments hold the same id"));
        }
        Ok(Some(Position::new(head.number, head.entry)))
    }
}

/// The live entries of `members` as new segments.
pub fn rebuild(members: &[LiveSegment], mut builder: Builder) -> Result<Vec<LiveSegment>> {
    let mut rows = SegmentCursor::new(members, Detail::All)?;
    while let Some(entry) = rows.next()? {
        builder.push(entry.id, entry.body)?;
    }
    LiveSegment::built_by(builder)
}

/// The entries of an older file as segments.
pub fn convert(view: &StoredCommit, mut builder: Builder) -> Result<Vec<LiveSegment>> {
    let mut entries = LegacyCursor::new(view)?;
    while let Some((id, fingerprint)) = entries.next(view)? {
        builder.push(id, Body::bare(fingerprint))?;
    }
    LiveSegment::built_by(builder)
}
