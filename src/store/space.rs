//! The space that the file takes: whether it can grow, and giving back what is free.
//!
//! Shrinking moves slabs, so their places are withdrawn before and recorded after.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use redb::TableDefinition;

use super::boundary::Guarded;
use super::commit::write_manifest;
use super::database::Store;
use super::header::Header;
use super::locks::retry;
use super::manifest::Listing;
use super::pages::PAGE_BYTES;
use super::slab::Extent;
use super::stored_commit::StoredCommit;
use crate::{Error, Result};

/// The next manifest deletes it, after a crash too.
const FILLER: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/filler");
/// A value that takes one page.
const FILLER_VALUE: [u8; 4000] = [0; 4000];
/// Each try at shrinking has so many pages of filler more than the last.
const FILLER_STEP: u64 = 5;
const MAX_TRIES: u64 = 16;

impl Store {
    /// Fails unless the file, of which `used` bytes are in use, can take so many `more`.
    ///
    /// A merge asks first, because a write that fails would fail the handle, and so all small writes.
    pub fn check_room(&self, used: u64, more: u64) -> Result<()> {
        let Some(file) = &self.medium.file else { return Ok(()) };
        let Some(kind) = obstacle(file, used, more) else { return Ok(()) };
        let cause = format!("{kind}: merging needs room for {} MiB more", more.div_ceil(1 << 20));
        Err(Error::io(self.path(), io::Error::new(kind, cause)))
    }

    /// [Shrinks](Self::shrink) the file so that it is surely short once it is closed.
    ///
    /// Recording the places in a file without free pages doubles its length. Where redb then puts those
    /// few pages depends on the low bits of the length, and one at the new end keeps the file from being
    /// cut. So this tries again with some pages of filler.
    pub fn shrink_fully(self: &Arc<Self>, patience: Duration) -> Result<()> {
        for tries in 0..MAX_TRIES {
            match self.shrink(FILLER_STEP * tries, patience) {
                Ok(true) => break,
                Ok(false) => {}
                Err(Error::SnapshotOpen { .. }) if tries > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Moves the pages to the front of the file, and returns whether the places were recorded near the
    /// rest. It waits for readers for as long as `patience` allows.
    ///
    /// The caller has the turn and the right to merge, so no hold exists.
    pub fn shrink(self: &Arc<Self>, filler_pages: u64, patience: Duration) -> Result<bool> {
        self.drop_orphans()?;
        self.withdraw_places(filler_pages)?;

        let is_busy = |error: &Error| matches!(error, Error::SnapshotOpen { .. });
        let moved = retry(patience, is_busy, || self.move_pages());
        let pages = self.medium.length()? / PAGE_BYTES;
        // Readers need the places back even if nothing could be moved.
        let recorded = self.record_places();
        moved?;
        let last_page = recorded?;
        Ok(last_page <= pages + pages / 16 + 32)
    }

    fn withdraw_places(self: &Arc<Self>, filler_pages: u64) -> Result<()> {
        let stored = StoredCommit::latest(self)?;
        let mut header = stored.header.clone();
        let mut listings = stored.manifest()?;
        drop(stored);

        if !listings.is_empty() {
            extents_of(&mut listings).for_each(Extent::withdraw_places);
            self.write_places(&mut header, &listings, filler_pages)?;
        }
        Ok(())
    }

    /// Learns the places that are withdrawn, and returns the last page that it has written. Writes
    /// nothing if there are none. The caller has the turn, so no compaction is under way.
    pub fn record_places(self: &Arc<Self>) -> Result<u64> {
        let stored = StoredCommit::latest(self)?;
        let mut header = stored.header.clone();
        let mut listings = stored.manifest()?;
        if listings.iter().all(Listing::is_placed) {
            return Ok(0);
        }

        for extent in extents_of(&mut listings) {
            stored.learn_places(extent)?;
        }
        drop(stored);
        self.write_places(&mut header, &listings, 0)
    }

    /// Commits the manifest with a new filler, and returns the last page that it has written.
    fn write_places(
        &self,
        header: &mut Header,
        listings: &[Listing],
        filler_pages: u64,
    ) -> Result<u64> {
        let transaction = self.begin_write()?;
        header.commit += 1;
        self.medium.forget_writes();
        self.call(|| {
            transaction.delete_table(FILLER)?;
            for key in 0..filler_pages {
                Guarded::new(transaction.open_table(FILLER)?).insert(key, &FILLER_VALUE[..])?;
            }
            write_manifest(&transaction, header, listings)
        })?;
        self.commit(transaction)?;
        Ok(self.medium.written_end() / PAGE_BYTES)
    }
}

fn extents_of(listings: &mut [Listing]) -> impl Iterator<Item = &mut Extent> {
    listings.iter_mut().flat_map(|listing| &mut listing.parts)
}

/// What would keep the file from holding `used + more` bytes, if anything is known to.
#[cfg(target_os = "linux")]
fn obstacle(file: &std::fs::File, used: u64, more: u64) -> Option<ErrorKind> {
    use std::os::unix::fs::MetadataExt;

    use rustix::process::{Resource, getrlimit};

    let metadata = file.metadata().ok()?;
    let disk = rustix::fs::fstatvfs(file).ok()?;
    let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
    let room = free_bytes.saturating_add(512 * metadata.blocks());
    // Some file systems report no size at all.
    if disk.f_blocks > 0 && room < used + more {
        return Some(ErrorKind::StorageFull);
    }
    let length = grown_length(metadata.len(), used + more);
    let limit = getrlimit(Resource::Fsize).current?;
    (length > limit).then_some(ErrorKind::FileTooLarge)
}

/// The length that redb gives a file until it has room for so many bytes. It doubles the file up to
/// its first whole region, and from then on fills up or adds one region at a time.
#[cfg(target_os = "linux")]
pub(super) fn grown_length(length: u64, needed: u64) -> u64 {
    const REGION_BYTES: u64 = 4 << 30;

    let mut room = length.saturating_sub(PAGE_BYTES).max(1);
    while PAGE_BYTES + room < needed {
        room =
            if room < REGION_BYTES { 2 * room } else { (room + 1).next_multiple_of(REGION_BYTES) };
    }
    PAGE_BYTES + room
}

#[cfg(not(target_os = "linux"))]
fn obstacle(_: &std::fs::File, _: u64, _: u64) -> Option<ErrorKind> {
    None
}
