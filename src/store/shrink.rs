//! Giving free space back. That moves slabs, so their places are withdrawn before and recorded after.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use redb::TableDefinition;

use super::boundary::{Guarded, retry};
use super::commit::write_manifest;
use super::database::Store;
use super::header::Header;
use super::manifest::Listing;
use super::pages::PAGE_BYTES;
use super::view::StoredCommit;
use crate::{Error, Result};

/// The next manifest deletes it, after a crash too.
const FILLER: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/filler");
/// A value that takes one page.
const FILLER_VALUE: [u8; 4000] = [0; 4000];
const MOST_TRIES: u64 = 16;

/// The caller has the turn to write, and no hold exists.
impl Store {
    /// [`Self::shrink`] so that the file is surely short once it is closed.
    ///
    /// Recording the places in a file without free pages doubles its length. Where redb then puts those
    /// few pages depends on the low bits of the length, and one at the new end keeps the file from being
    /// cut. So this tries again with some pages of filler.
    pub fn shrink_fully(self: &Arc<Self>, patience: Duration) -> Result<()> {
        for tries in 0..MOST_TRIES {
            match self.shrink(5 * tries, patience) {
                Ok(false) => {}
                Err(Error::SnapshotOpen { .. }) if tries > 0 => break,
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }

    /// Waits so long for all views to end. Returns whether the places were recorded near the rest.
    pub fn shrink(self: &Arc<Self>, filler: u64, patience: Duration) -> Result<bool> {
        self.drop_earlier_orphans()?;
        let view = StoredCommit::latest(self)?;
        let (mut header, mut listings) = (view.header.clone(), view.manifest()?);
        drop(view);
        if !listings.is_empty() {
            listings.iter_mut().flat_map(|own| &mut own.parts).for_each(|part| part.places.clear());
            self.write_places(&mut header, &listings, filler)?;
        }
        let is_busy = |error: &Error| matches!(error, Error::SnapshotOpen { .. });
        let moved = retry(patience, is_busy, || self.move_pages());
        let length = self.medium.length()? / PAGE_BYTES;
        moved.and(self.record_places()).map(|end| end <= length + length / 16 + 32)
    }

    /// Learns the places that are withdrawn, and returns the last page that it has written. Writes
    /// nothing if there are none.
    pub(super) fn record_places(self: &Arc<Self>) -> Result<u64> {
        let view = StoredCommit::latest(self)?;
        let (mut header, mut listings) = (view.header.clone(), view.manifest()?);
        if listings.iter().all(Listing::is_placed) {
            return Ok(0);
        }
        listings.iter_mut().flat_map(|own| &mut own.parts).try_for_each(|part| view.learn(part))?;
        drop(view);
        self.write_places(&mut header, &listings, 0)
    }

    /// Also replaces the filler by one of so many pages. Returns the last page that it has written.
    fn write_places(&self, header: &mut Header, listings: &[Listing], filler: u64) -> Result<u64> {
        let transaction = self.begin_write()?;
        header.commit += 1;
        self.medium.written_end.store(0, Ordering::Relaxed);
        self.call(|| {
            transaction.delete_table(FILLER)?;
            for key in 0..filler {
                Guarded::new(transaction.open_table(FILLER)?).insert(key, &FILLER_VALUE[..])?;
            }
            write_manifest(&transaction, header, listings)
        })?;
        self.commit(transaction)
            .map(|()| self.medium.written_end.load(Ordering::Relaxed) / PAGE_BYTES)
    }
}
