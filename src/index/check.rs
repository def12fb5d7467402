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
    let (path, options) = (path.as_ref(), &options.clone().map(false));
    let settings = &options.settings();
    // This also tells a foreign file from a damaged one.
    Store::recover(path, settings)?;
    verify_pages(path, settings)?;
    let store = Store::open_read_only(path, settings)?;
    let state = Arc::new(PinnedRevision::latest(OpenFile::new(store, options)?)?);
    let header = state.header();
    let members = if header.is_legacy() { &[] } else { state.members()? };
    let of_tables =
        |own: &LiveSegment| u64::from(own.segment.rows()) * own.segment.tables.len() as u64;
    let total = header.entries + members.iter().map(of_tables).sum::<u64>();
    let meter = Meter::new(options.observer.as_deref(), Stage::Checking, Some(total));
    if header.is_legacy() {
        check_legacy(&state.view, &meter)?;
    }
    check_entries(&state, &meter)?;
    for member in members {
        check_member(&state.view, member, options.thread_count(), &meter)?;
    }
    Ok(Info::of(header))
}

/// The cursor itself verifies their order.
fn check_entries(state: &Arc<PinnedRevision>, meter: &Meter) -> Result<()> {
    let (mut entries, mut count) =
        (EntryCursor::new(state.clone(), Detail::FirstFingerprint, false), 0);
    while let Some(entry) = entries.next()? {
        if entry.id.number() > state.header().highest_id {
            return Err(state.view.damaged("an id is higher than its metadata allows"));
        }
        meter.pulse_at(count).map(|()| count += 1)?;
    }
    meter.advance(count as usize)
}

fn check_member(
    view: &StoredCommit,
    member: &LiveSegment,
    threads: usize,
    meter: &Meter,
) -> Result<()> {
    let (LiveSegment { segment, removed, .. }, parts) = (member, member.listing().parts);
    parallel::map(threads, parts.len(), |part| {
        view.check_places(parts[part].extent())?;
        parts[part].stream(|_, _| meter.advance(0))
    })?;
    if removed.count_in(0..segment.entries(), &segment.owners)? != removed.count {
        return Err(view.damaged("its manifest counts different entries"));
    }
    segment.check_entries(meter)?;
    parallel::map(threads, segment.tables.len(), |at| segment.check_table(at, meter)).map(drop)
}
