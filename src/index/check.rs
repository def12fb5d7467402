//! Verifying a whole file.

use std::path::Path;
use std::sync::Arc;

use super::info::Info;
use super::read::entries::EntryCursor;
use super::state::live_segment::LiveSegment;
use super::state::open_file::OpenFile;
use super::state::options::Options;
use super::state::pinned::PinnedRevision;
use crate::Result;
use crate::item::Detail;
use crate::store::{Store, StoredCommit, check_legacy, verify_pages};
use crate::support::parallel;
use crate::support::progress::{Meter, Stage};

/// Verifies a whole index file: redb's checksums, hamdex's own, the order of every table, and
/// that all tables hold the same entries. Returns what it holds, or [`Error::Damaged`].
///
/// It changes nothing in a file that was closed cleanly, and can run beside a writer. Of the
/// options it uses the threads, the memory and the progress callback.
///
/// [`Error::Damaged`]: crate::Error::Damaged
pub fn check(path: impl AsRef<Path>, options: &Options) -> Result<Info> {
    let path = path.as_ref();
    let options = options.clone().map(false);
    let settings = options.settings();
    // This also tells a foreign file from a damaged one.
    Store::recover(path, &settings)?;
    verify_pages(path, &settings)?;

    let store = Store::open_read_only(path, &settings)?;
    let pinned = Arc::new(PinnedRevision::latest(OpenFile::new(store, &options)?)?);
    let header = pinned.header();
    let segments = if header.is_legacy() { &[] } else { pinned.segments()? };
    let total = header.entries + segments.iter().map(rows_in_all_tables).sum::<u64>();
    let meter = Meter::new(options.observer.as_deref(), Stage::Checking, Some(total));

    if header.is_legacy() {
        check_legacy(&pinned.stored, &meter)?;
    }
    check_entries(&pinned, &meter)?;
    for live in segments {
        check_segment(&pinned.stored, live, options.thread_count(), &meter)?;
    }
    Ok(Info::of(header))
}

fn rows_in_all_tables(live: &LiveSegment) -> u64 {
    u64::from(live.segment.rows()) * live.segment.tables.len() as u64
}

/// Reads every entry. The cursor itself verifies their order.
fn check_entries(pinned: &Arc<PinnedRevision>, meter: &Meter) -> Result<()> {
    let mut entries = EntryCursor::new(pinned.clone(), Detail::FirstFingerprint);
    let mut count = 0;
    while let Some(entry) = entries.next()? {
        if entry.id.number() > pinned.header().highest_id {
            return Err(pinned.stored.damaged("an id is higher than its metadata allows"));
        }
        meter.pulse_at(count)?;
        count += 1;
    }
    meter.advance(count as usize)
}

/// Verifies a segment's places and checksums, its count of removed entries, and then its tables.
fn check_segment(
    stored: &StoredCommit,
    live: &LiveSegment,
    threads: usize,
    meter: &Meter,
) -> Result<()> {
    let parts = live.listing().parts;
    parallel::map(threads, parts.len(), |number| {
        stored.check_places(parts[number].extent())?;
        parts[number].stream(|_, _| meter.advance(0))
    })?;

    let LiveSegment { segment, removed, .. } = live;
    if removed.count_in(0..segment.entries(), &segment.owners)? != removed.count {
        return Err(stored.damaged("its manifest counts different entries"));
    }
    segment.check_entries(meter)?;
    parallel::map(threads, segment.tables.len(), |table| segment.check_table(table, meter))?;
    Ok(())
}
