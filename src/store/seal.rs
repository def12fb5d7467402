//! Tells, after a read through the map, whether the file has been cut or overwritten under it.
//!
//! A chunk is not verified again at each use. But copying goes from front to back, so it changes the
//! first word of some parts before any other; cutting takes their last word; and a fault turns the
//! whole map into zeros. So two words vouch for all between them, with two exceptions:
//!
//! - A copy of the same index at another time differs in a few slabs only. It has another header,
//!   though, and that is reason to look at every slab that has been read.
//! - A bit that rots changes nothing else. For that, the marks of verified chunks lapse.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::mapping::FileMap;
use super::medium::{LastWriter, Medium};
use super::pages::SLOT_CHECKSUMS;
use super::part::Part;
use crate::support::parallel::lock;
use crate::{Error, Result};

/// How long a chunk counts as verified.
const MARK_SECONDS: u64 = 30;
/// A file that has not changed for so long is not being copied over any more.
const STILLNESS: Duration = Duration::from_secs(2);

/// A word of a map, with the value that it must keep.
struct Witness {
    map: Arc<FileMap>,
    offset: u64,
    value: u64,
}

impl Witness {
    /// The first and the last word of parts that lie in one map.
    fn ends_of(parts: &[&Part]) -> Option<[Self; 2]> {
        let map = parts.first()?.map()?;
        let extents = || parts.iter().map(|part| part.extent());
        let seeds = extents().filter_map(|extent| Some((extent.first_seed_offset()?, extent.seed)));
        let (first, seed) = seeds.min()?;
        let last = extents().filter_map(|extent| extent.end()?.checked_sub(8)).max()?;
        Some([
            Self { map: map.clone(), offset: first, value: seed },
            // This is a checksum. If it is wrong already, its chunk will fail.
            Self { map: map.clone(), offset: last, value: map.word_now(last) },
        ])
    }

    #[inline]
    fn holds(&self) -> bool {
        self.map.word_now(self.offset) == self.value
    }
}

/// A state of the file, and when it was first seen.
#[derive(Clone, Copy)]
struct FileState {
    header: u64,
    modified: Option<SystemTime>,
    since: Instant,
}

/// Vouches for what was read of some parts, which stay in the file together.
pub(crate) struct Seal {
    witnesses: Vec<Witness>,
    /// `None` for parts in memory.
    medium: Option<Arc<Medium>>,
    /// Whether the witnesses held from the start. If not, the file was damaged before it was opened.
    was_intact: bool,
    /// The digest of the last header under which its parts are known to have stayed as they are.
    harmless_header: AtomicU64,
    last_state: Mutex<Option<FileState>>,
    /// What was read meanwhile may have been kept, so it does not help if the old bytes come back.
    is_broken: AtomicBool,
    marks_lapse_at: AtomicU64,
}

impl Seal {
    pub fn around<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Self {
        // A file that has grown is mapped again.
        let map_of = |part: &Part| part.map().map(Arc::as_ptr);
        let mut parts = Vec::from_iter(parts);
        parts.sort_by_key(|part| map_of(part));
        let mut witnesses = Vec::new();
        for parts_in_one_map in parts.chunk_by(|a, b| map_of(a) == map_of(b)) {
            if let Some(ends) = Witness::ends_of(parts_in_one_map) {
                witnesses.extend(ends);
            }
        }

        Self {
            was_intact: witnesses.iter().all(Witness::holds),
            harmless_header: AtomicU64::new(header_digest(&witnesses)),
            last_state: Mutex::default(),
            witnesses,
            medium: parts.iter().find_map(|part| part.medium()).cloned(),
            is_broken: AtomicBool::new(false),
            marks_lapse_at: AtomicU64::new(seconds_now() + MARK_SECONDS),
        }
    }

    /// Fails unless all that has been read of its `parts` so far was as it is stored.
    #[inline]
    pub fn confirm<'a>(&self, parts: impl FnOnce() -> Vec<&'a Part>) -> Result<()> {
        let Some(medium) = &self.medium else { return Ok(()) };
        if self.witnesses.is_empty() {
            return Ok(());
        }
        fence(Ordering::Acquire);
        let header = header_digest(&self.witnesses);
        let is_intact = self.witnesses.iter().all(Witness::holds)
            && !self.is_broken.load(Ordering::Relaxed)
            && (header == self.harmless_header.load(Ordering::Relaxed)
                || self.holds_under(header, medium, parts));
        if is_intact { Ok(()) } else { Err(self.breach(medium)) }
    }

    /// Whether the parts are unchanged under a new header, which a commit may have written, or a copy.
    #[cold]
    fn holds_under<'a>(
        &self,
        header: u64,
        medium: &Medium,
        parts: impl FnOnce() -> Vec<&'a Part>,
    ) -> bool {
        let mut is_final = true;
        let holds = match medium.last_writer() {
            Err(_) => false,
            Ok(LastWriter::ThisHandle) => true,
            Ok(LastWriter::Another) if medium.has_other_writer() => true,
            Ok(LastWriter::Another) => {
                // A copy that is still under way may yet reach the slabs.
                is_final = self.has_been_still(header, medium.modified());
                parts().into_iter().all(Part::are_read_slabs_in_place)
            }
        };
        if holds && is_final {
            self.harmless_header.store(header, Ordering::Relaxed);
        }
        holds
    }

    /// Whether the file has been seen in this state for long enough that no copy is under way.
    fn has_been_still(&self, header: u64, modified: Option<SystemTime>) -> bool {
        let mut last = lock(&self.last_state);
        last.take_if(|last| last.header != header || last.modified != modified);
        let state = last.get_or_insert(FileState { header, modified, since: Instant::now() });
        state.since.elapsed() > STILLNESS
    }

    #[cold]
    fn breach(&self, medium: &Medium) -> Error {
        self.is_broken.store(true, Ordering::Relaxed);
        if self.was_intact {
            medium.found_overwritten()
        } else {
            Error::damaged(&medium.path, "a slab is not in its place")
        }
    }

    /// Has the chunks of its `parts` verified again at their next use, if that is due.
    #[inline]
    pub fn expire_verified_chunks<'a>(&self, now: u64, parts: impl FnOnce() -> Vec<&'a Part>) {
        if now >= self.marks_lapse_at.load(Ordering::Relaxed) {
            self.marks_lapse_at.store(now + MARK_SECONDS, Ordering::Relaxed);
            parts().into_iter().for_each(Part::drop_marks);
        }
    }
}

/// A digest of redb's header, which changes with every commit.
#[inline]
fn header_digest(witnesses: &[Witness]) -> u64 {
    let Some(Witness { map, .. }) = witnesses.first() else { return 0 };
    let [first, second] = SLOT_CHECKSUMS.map(|offset| map.word_now(offset));
    first ^ second.rotate_left(1)
}

#[cfg(test)]
thread_local! {
    /// Lets a test move the clock on.
    pub(crate) static SKIPPED_SECONDS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// A clock that is cheap enough for every query.
#[inline]
pub(crate) fn seconds_now() -> u64 {
    #[cfg(target_os = "linux")]
    let seconds = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse).tv_sec as u64;
    #[cfg(not(target_os = "linux"))]
    let seconds = {
        use std::{sync::LazyLock, time::Instant};
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_secs()
    };
    #[cfg(test)]
    let seconds = seconds + SKIPPED_SECONDS.get();
    seconds
}
