//! How an edit adds items and changes them. A changed item is stored anew, whole.

use std::sync::Arc;

use super::edit::Edit;
use super::staging::{Drained, Staging};
use crate::index::state::journal::Change;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::open_file::Allowance;
use crate::index::state::revision::Whereabouts;
use crate::item::{Body, BodyBuf, Detail};
use crate::patch::Patch;
use crate::segment::Buffers;
use crate::store::Access;
use crate::support::progress::{Observer, Stage};
use crate::{IdRef, Result};

/// As a number of fingerprints that a write replaces.
pub const ALL: usize = usize::MAX;

/// How far a load, whose ids ascend, has looked through one segment.
struct Seeker {
    near: Option<u32>,
    buffers: Buffers,
}

impl Edit {
    /// Adds an item, or changes that of an id which is present. The patch's fingerprints follow the former
    /// ones, of which the first so many are `replaced`. Returns how many there were.
    ///
    /// [`InvalidArgument`](crate::Error::InvalidArgument) means that nothing has changed.
    pub fn put(
        &mut self,
        id: IdRef,
        patch: Patch,
        replaced: usize,
        room: &mut BodyBuf,
    ) -> Result<usize> {
        // The journal needs whole items. Without it, adding frames one at a time can be linear.
        if replaced == 0
            && !self.is_journalled()
            && let Some(slot) = self.revision.pending.find(id)
        {
            return self.amend(slot, patch);
        }

        let Some(whereabouts) = self.revision.read_item(id, Detail::All, room)? else {
            self.put_whole(id, patch.to_new_body(id, &self.file.shape, room)?);
            return Ok(0);
        };
        let former_count = room.words.len() / self.file.width.words();
        if patch.apply_to(room, replaced, self.file.width)? {
            // A put replaces a pending entry by itself.
            if let Whereabouts::InSegment(position) = whereabouts {
                self.remove_entry(position.segment(), position.entry(), &mut Buffers::default())?;
            }
            self.put_whole(id, room.get());
        }
        Ok(former_count)
    }

    fn put_whole(&mut self, id: IdRef, body: Body) {
        self.revision.header.has_data |= !body.data.is_empty();
        self.apply(Change::Put(id, body));
    }

    fn amend(&mut self, slot: u32, patch: Patch) -> Result<usize> {
        let former_count = self.revision.pending.rows_of(slot);
        patch.check_fits_after(former_count, self.file.width)?;
        self.revision.header.has_data |= patch.has_data();
        Arc::make_mut(&mut self.revision.pending).amend(slot, patch);
        Ok(former_count)
    }

    /// [Puts](Self::put) the items of a load: a few in the journal, and more in a new segment.
    pub fn load(
        &mut self,
        staging: Staging,
        replaced: usize,
        observer: Option<&Observer>,
    ) -> Result<Drained> {
        let builder = self.file.builder(&self.revision.header, staging.rows(), Allowance::Whole);
        let mut builder = builder.observed(observer, Stage::Writing);
        let mut room = BodyBuf::default();
        if self.fits_journal(staging.rows(), staging.bytes()) {
            let drained = staging.drain(|id, patch| {
                // What the items keep may be far more than the load brings.
                if self.is_overfull() {
                    self.flush()?;
                }
                self.put(id, patch, replaced, &mut room).map(drop)
            })?;
            builder.meter.complete()?;
            return Ok(drained);
        }

        if replaced != ALL {
            builder.allow_for(self.revision.fingerprints());
        }
        let new_seeker = |_| Seeker { near: None, buffers: Buffers::new(Access::Pass) };
        let mut seekers = Vec::from_iter(self.revision.segments.iter().map(new_seeker));
        let mut count = 0;
        let drained = staging.drain(|id, patch| {
            builder.meter.pulse_at(count)?;
            count += 1;
            if let Some(body) = self.make_way(id, patch, replaced, &mut seekers, &mut room)? {
                self.revision.header.has_data |= !body.data.is_empty();
                builder.push(id, body)?;
            }
            Ok(())
        })?;
        self.add_segments(LiveSegment::built_by(builder)?);
        Ok(drained)
    }

    /// Removes the entry that a loaded patch changes, and returns the item to store. Returns `None` if that
    /// is there already, and stays.
    #[inline(always)]
    fn make_way<'a>(
        &mut self,
        id: IdRef,
        patch: Patch<'a>,
        replaced: usize,
        seekers: &mut [Seeker],
        room: &'a mut BodyBuf,
    ) -> Result<Option<Body<'a>>> {
        let width = self.file.width;
        if let Some(slot) = self.revision.pending.find(id) {
            self.revision.pending.copy(slot, Detail::All, room);
            if !patch.apply_to(room, replaced, width)? {
                return Ok(None);
            }
            self.apply(Change::Forget(id));
            return Ok(Some(room.get()));
        }
        for (number, Seeker { near, buffers }) in seekers.iter_mut().enumerate() {
            let live = &self.revision.segments[number];
            let Some(entry) = live.find(id, near, buffers)? else { continue };
            live.segment.read(entry, Detail::All, room, buffers)?;
            if !patch.apply_to(room, replaced, width)? {
                return Ok(None);
            }
            self.remove_entry(number, entry, buffers)?;
            return Ok(Some(room.get()));
        }
        patch.to_new_body(id, &self.file.shape, room).map(Some)
    }
}
