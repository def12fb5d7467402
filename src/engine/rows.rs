//! The entries of several segments, in the order of their ids.

use super::member::Member;
use crate::search::position;
use crate::segment::{Buffers, Builder};
use crate::store::{Access, LegacyCursor, View};
use crate::{AnyId, IdRef, Result};

pub(crate) struct Entry<'a> {
    pub id: IdRef<'a>,
    /// Among the members that the cursor was given.
    pub position: u64,
    pub fingerprint: &'a [u64],
}

/// One member's next entry.
struct Head {
    member: Member,
    number: usize,
    row: u32,
    id: AnyId,
    buffers: Buffers,
}

impl Head {
    /// Moves to the first live row from `row` on, and returns whether there is one.
    fn move_to(&mut self, mut row: u32, is_first: bool) -> Result<bool> {
        let Member { segment, removed, .. } = &self.member;
        while row < segment.rows() && removed.contains(row, &mut self.buffers)? {
            row += 1;
        }
        if row == segment.rows() {
            return Ok(false);
        }
        let id = segment.ids.get(row, &mut self.buffers)?;
        if !is_first && id <= IdRef::from(&self.id) {
            return Err(segment.damaged("its ids are out of order"));
        }
        match (id, &mut self.id) {
            (IdRef::Text(text), AnyId::Text(own)) => text.clone_into(own),
            (id, own) => *own = id.into(),
        }
        self.row = row;
        Ok(true)
    }
}

pub struct RowCursor {
    /// In the order of their ids.
    heads: Vec<Head>,
    has_started: bool,
    fingerprint: Vec<u64>,
}

impl RowCursor {
    pub fn new(members: &[Member]) -> Result<Self> {
        let mut heads = Vec::new();
        for (number, member) in members.iter().cloned().enumerate().filter(|own| own.1.live() > 0) {
            let buffers = Buffers::new(Access::Stream);
            let mut head = Head { member, number, row: 0, id: AnyId::Number(0), buffers };
            if head.move_to(0, true)? {
                heads.push(head);
            }
        }
        heads.sort_by(|a, b| a.id.cmp(&b.id));
        let words = members.first().map_or(0, |member| member.segment.column.words);
        Ok(Self { heads, has_started: false, fingerprint: vec![0; words] })
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        if std::mem::replace(&mut self.has_started, true)
            && let Some(head) = self.heads.first_mut()
        {
            if !head.move_to(head.row + 1, false)? {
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
        head.member.segment.column.read(head.row, &mut self.fingerprint, &mut head.buffers)?;
        let (id, position) = ((&head.id).into(), position(head.number, head.row));
        Ok(Some(Entry { id, position, fingerprint: &self.fingerprint }))
    }
}

/// The live rows of `members` as new segments.
pub fn rebuild(members: &[Member], mut builder: Builder) -> Result<Vec<Member>> {
    let mut rows = RowCursor::new(members)?;
    while let Some(entry) = rows.next()? {
        builder.push(entry.id, entry.fingerprint)?;
    }
    Member::built_by(builder)
}

/// The entries of an older file as segments.
pub fn convert(view: &View, mut builder: Builder) -> Result<Vec<Member>> {
    let mut entries = LegacyCursor::new(view)?;
    while let Some((id, fingerprint)) = entries.next(view)? {
        builder.push(id, fingerprint)?;
    }
    Member::built_by(builder)
}
