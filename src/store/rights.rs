//! Rights that one process at a time has. Each is a lock on a byte far beyond the file's end, so the
//! system takes it back from a process that is killed.
//!
//! A handle's threads all count as one here, so they must first agree among themselves.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use redb::{BackendError, StorageBackend};

use super::database::Store;
use super::locks::{Patience, TRANSACTION_BYTE};
use super::medium::Medium;
use crate::Result;

/// The bytes of the rights start here. redb's own start at 2⁶².
const RIGHTS_START: u64 = 1 << 60;
/// The bytes of the [lines](Ticket) start here.
const LINES_START: u64 = 1 << 61;
const LINE_BYTES: u64 = 1 << 40;
const LINES: u64 = LINES_START / LINE_BYTES;
/// How long one line counts.
const PERIOD_MICROS: u64 = 50_000;
const SHORTEST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(crate) enum Right {
    /// To change the entries. It spans a whole edit, with the slabs that are not published yet.
    Turn,
    /// To merge segments or to compact.
    Merge,
    /// To add a batch of remembered documents, or to forget one.
    #[cfg(feature = "dedup")]
    Batch,
}

impl Right {
    fn byte(self) -> u64 {
        RIGHTS_START + self as u64
    }
}

/// A locked byte, which is unlocked when this is dropped.
pub(crate) struct HeldByte {
    medium: Arc<Medium>,
    byte: u64,
}

impl Drop for HeldByte {
    fn drop(&mut self) {
        let _ = self.medium.backend.unlock_range(Included(self.byte), Included(self.byte));
    }
}

/// A process's place among those that wait for the turn.
///
/// A *line* is a range of bytes, in which each waiter locks the byte of its time of arrival. Each short
/// period has a line of its own, and waiters move on from one to the next. So a process that is stopped
/// while it waits soon holds up nobody.
struct Ticket {
    arrival: u64,
    /// By their periods.
    places: BTreeMap<u64, HeldByte>,
}

impl Store {
    /// `None` if another handle has it.
    pub fn try_right(&self, right: Right) -> Result<Option<HeldByte>> {
        let byte = Included(right.byte());
        let is_taken = self.locking(true, |file| file.try_lock_range(byte, byte))?;
        Ok(is_taken.then(|| HeldByte { medium: self.medium.clone(), byte: right.byte() }))
    }

    /// For a right that is seldom asked for, and so needs no line.
    pub fn wait_for_right(&self, right: Right, patience: &Patience) -> Result<HeldByte> {
        loop {
            if let Some(held) = self.try_right(right)? {
                return Ok(held);
            }
            patience.check(self.path())?;
            std::thread::sleep(LONGEST_NAP);
        }
    }

    /// Waits for the turn, behind the processes that came earlier.
    pub fn wait_for_turn(&self, patience: &Patience) -> Result<HeldByte> {
        let start = Instant::now();
        let mut ticket = Ticket { arrival: micros_now() % LINE_BYTES, places: BTreeMap::new() };
        loop {
            let period = micros_now() / PERIOD_MICROS;
            if !self.is_anyone_ahead(&ticket, period)?
                && let Some(turn) = self.try_right(Right::Turn)?
            {
                return Ok(turn);
            }
            patience.check(self.path())?;
            self.stand_in_line(&mut ticket, period)?;
            std::thread::sleep((start.elapsed() / 32).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    fn is_anyone_ahead(&self, ticket: &Ticket, period: u64) -> Result<bool> {
        let front = front_of_line(period);
        let ahead = |file: &dyn StorageBackend| {
            file.query_lock_range(Included(front), Excluded(front + ticket.arrival))
        };
        Ok(ticket.arrival > 0 && self.locking(false, ahead)?)
    }

    /// Takes the ticket's place in the lines of this period and the next, and leaves all others.
    fn stand_in_line(&self, ticket: &mut Ticket, period: u64) -> Result<()> {
        let periods = period..=period + 1;
        ticket.places.retain(|period, _| periods.contains(period));
        for period in periods {
            if let Entry::Vacant(place) = ticket.places.entry(period) {
                let byte = front_of_line(period) + ticket.arrival;
                self.locking(true, |file| {
                    file.try_lock_shared_range(Included(byte), Included(byte))
                })?;
                place.insert(HeldByte { medium: self.medium.clone(), byte });
            }
        }
        Ok(())
    }

    fn is_held_elsewhere(&self, right: Right) -> Result<bool> {
        let byte = Included(right.byte());
        self.locking(false, |file| file.query_lock_range(byte, byte))
    }

    /// Whether another handle may have parts that no manifest lists. Only the holder of the turn and a
    /// merge make or hold such parts.
    pub(super) fn may_others_hold_parts(&self) -> Result<bool> {
        Ok(self.is_held_elsewhere(Right::Turn)? || self.is_held_elsewhere(Right::Merge)?)
    }

    /// Whether another handle may be compacting. A writer of an older release takes no right for that,
    /// but keeps redb's byte for as long as it is open.
    pub fn may_others_move_pages(&self) -> Result<bool> {
        let byte = Included(TRANSACTION_BYTE);
        Ok(self.is_held_elsewhere(Right::Merge)?
            || self.locking(false, |file| file.query_lock_range(byte, byte))?)
    }

    /// Removes the file if no other handle has it open for writing, and nothing has been put into it.
    #[cfg(feature = "dedup")]
    pub fn remove_if_unused(self: &Arc<Self>) -> Result<()> {
        let byte = Included(super::locks::WRITER_BYTE);
        // While this handle has the byte alone, no other writer is there or can come.
        if !self.locking(false, |file| file.try_lock_range(byte, byte))? {
            return Ok(());
        }
        let removed = super::StoredCommit::latest(self).and_then(|stored| {
            let is_unused = stored.header.entries == 0 && stored.header.highest_id.is_none();
            match self.name() {
                Some(path) if is_unused && !self.is_replaced() => {
                    std::fs::remove_file(path).map_err(|cause| crate::Error::io(path, cause))
                }
                _ => Ok(()),
            }
        });
        self.locking(true, |file| file.try_lock_shared_range(byte, byte))?;
        removed
    }

    /// Makes a call about locks. A file that nobody else can open has none, and answers `if_private`.
    fn locking(
        &self,
        if_private: bool,
        call: impl FnOnce(&dyn StorageBackend) -> Result<bool, BackendError>,
    ) -> Result<bool> {
        match call(&*self.medium.backend) {
            Err(BackendError::Unsupported) => Ok(if_private),
            outcome => outcome.map_err(|error| self.medium.translate(error)),
        }
    }
}

fn front_of_line(period: u64) -> u64 {
    LINES_START + period % LINES * LINE_BYTES
}

/// A clock that is set back or forth only changes the order of those who wait.
fn micros_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}
