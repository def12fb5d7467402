//! The open file, which all handles, snapshots and writers of an index share.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::gate::{Gate, Mobility, Passage, Turn};
use super::live_segment::LiveSegment;
use super::merging::{MergeHealth, MergeSlot};
use super::options::Options;
use super::revision::Revision;
use crate::id::check_length;
use crate::item::Shape;
use crate::patch::{Patch, PatchBuf};
use crate::segment::Builder;
use crate::store::{Budget, Header, Listing, Patience, Store, StoredCommit};
use crate::support::draft::folder_of;
use crate::support::parallel::{lock, try_once};
use crate::support::progress::{Meter, Stage};
use crate::support::spill::Resources;
use crate::{Bits, Error, IdKind, IdRef, Item, Result, Width};

/// How long a reader waits for a compaction to record the places, before it finds them by itself.
const PLACES_PATIENCE: Duration = Duration::from_secs(5);
/// How often it looks meanwhile.
const PLACES_POLL: Duration = Duration::from_millis(7);

/// One commit, as all its snapshots share it.
pub struct SearchableRevision {
    pub revision: Revision,
    /// Whether its manifest has the places. If not, they were found by reading every slab.
    pub is_placed: bool,
    /// All its entries as segments, once a search has needed them.
    segments: OnceLock<Vec<LiveSegment>>,
    /// Locked while those are made, so that it happens once.
    making: Mutex<()>,
}

impl SearchableRevision {
    fn new(revision: Revision, is_placed: bool) -> Arc<Self> {
        Arc::new(Self { revision, is_placed, segments: OnceLock::new(), making: Mutex::new(()) })
    }

    /// All its entries as segments. The first caller makes them, and the others wait for that.
    #[inline]
    pub fn segments_or_make(
        &self,
        make: impl FnOnce() -> Result<Vec<LiveSegment>>,
    ) -> Result<&[LiveSegment]> {
        match self.segments.get() {
            Some(segments) => Ok(segments),
            None => self.make_segments(make),
        }
    }

    #[cold]
    fn make_segments(
        &self,
        make: impl FnOnce() -> Result<Vec<LiveSegment>>,
    ) -> Result<&[LiveSegment]> {
        let _making = lock(&self.making);
        Ok(try_once(&self.segments, make)?)
    }
}

/// How much of the [free memory](OpenFile::free_memory) a job may take.
#[derive(Clone, Copy)]
pub enum Allowance {
    Whole,
    /// For a job that other work may run beside.
    Half,
}

/// An index file with all that this process knows of it. It closes when the last user lets go.
pub struct OpenFile {
    pub store: Arc<Store>,
    pub options: Options,
    pub width: Width,
    pub ids: IdKind,
    pub shape: Arc<Shape>,
    /// The memory that `preload` may fill.
    pub budget: Arc<Budget>,
    pub gate: Arc<Gate>,
    pub merges: MergeSlot,
    pub merge_health: MergeHealth,
    /// The header of the commit at which the file was opened.
    pub first_header: Header,
    /// The latest commit that is known. It holds no stored commit, which would pin old pages.
    latest: Mutex<Option<Arc<SearchableRevision>>>,
    /// The store's count of changes when a writer last knew `latest` to be so.
    confirmed_at: AtomicU64,
}

/// Opening, and checking what callers ask of it.
impl OpenFile {
    pub fn new(store: Arc<Store>, options: &Options) -> Result<Arc<Self>> {
        let stored = StoredCommit::latest(&store)?;
        let header = stored.header.clone();
        header.check_comparable(store.path(), header.width, options.recipe.as_deref())?;
        let merge_failure = if store.is_writable() { stored.merge_failure() } else { None };
        drop(stored);

        let budget = match &options.shared_cache {
            Some(cache) => cache.0.clone(),
            None => Budget::new(options.working_memory()),
        };
        let file = Self {
            store,
            options: options.clone(),
            width: header.width,
            ids: header.ids,
            shape: header.shape.clone(),
            budget,
            gate: Arc::default(),
            merges: MergeSlot::default(),
            merge_health: MergeHealth::new(merge_failure),
            first_header: header,
            latest: Mutex::default(),
            confirmed_at: u64::MAX.into(),
        };
        file.reconsider_damage()?;
        Ok(Arc::new(file))
    }

    /// Damage that an earlier writer's merge has met may have been a passing fault of the disk.
    fn reconsider_damage(&self) -> Result<()> {
        if self.merge_health.refuse_if_damaged(&self.store).is_ok() {
            return Ok(());
        }
        let meter = Meter::new(self.options.observer.as_deref(), Stage::Checking, None);
        match self.store.verify_every_page(&meter) {
            Ok(()) => self.merge_health.recover(&self.store),
            Err(Error::Damaged { .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub fn check_writable(&self) -> Result<()> {
        self.store.check_writable()?;
        self.merge_health.refuse_if_damaged(&self.store)
    }

    #[inline]
    pub fn check_kind(&self, expected: IdKind) -> Result<()> {
        if self.ids == expected {
            return Ok(());
        }
        Err(Error::WrongIdKind { path: self.store.path().into(), found: self.ids, expected })
    }

    /// Fails unless the index can take this entry.
    #[inline]
    pub fn check_storable(&self, id: IdRef, patch: Patch) -> Result<()> {
        self.check_kind(id.kind())?;
        patch.check(&self.shape, self.width)?;
        let IdRef::Text(text) = id else { return Ok(()) };
        check_length(text).map_err(Error::invalid)
    }

    /// Converts a caller's item, with `room` for its words and attributes.
    pub fn patch_of<'a, F: Bits>(
        &self,
        item: &'a Item<F>,
        room: &'a mut PatchBuf,
    ) -> Result<Patch<'a>> {
        Patch::of(item, &self.shape, self.width, room)
    }

    /// Fails unless the file has this width and kind of id, where they are given.
    pub fn check_types(&self, width: Option<Width>, ids: Option<IdKind>) -> Result<()> {
        if let Some(width) = width {
            self.first_header.check_comparable(self.store.path(), width, None)?;
        }
        if let Some(ids) = ids {
            self.check_kind(ids)?;
        }
        Ok(())
    }
}

/// Taking the turn.
impl OpenFile {
    /// Waits for the writes of other threads and processes.
    pub fn take_turn(&self, mobility: Mobility, patience: &Patience) -> Result<Turn> {
        if !self.store.is_writable() {
            return Err(Error::ReadOnly { path: self.store.path().into() });
        }
        self.turn_from(self.gate.pass(mobility, &self.store, patience)?, patience)
    }

    /// [`Self::take_turn`] for a thread that is through the gate.
    pub fn turn_from(&self, passage: Passage, patience: &Patience) -> Result<Turn> {
        let turn = passage.into_turn(&self.store, patience)?;
        self.store.check_writable()?;
        if !self.is_up_to_date() {
            self.catch_up()?;
        }
        Ok(turn)
    }

    fn is_up_to_date(&self) -> bool {
        self.confirmed_at.load(Ordering::Relaxed) == self.store.known_changes()
    }

    /// Learns what other writers have done, and finishes a compaction in which one was killed.
    fn catch_up(&self) -> Result<()> {
        self.store.record_places()?;
        let (stored, _) = self.pin_latest()?;
        let recipe = self.options.recipe.as_deref();
        stored.header.check_comparable(self.store.path(), self.width, recipe)?;
        self.merge_health.adopt(stored.merge_failure());
        self.confirmed_at.store(self.store.known_changes(), Ordering::Relaxed);
        Ok(())
    }
}

/// Following the commits.
impl OpenFile {
    /// The latest commit as it is stored, which keeps its segments in place, and its revision.
    pub fn pin_latest(&self) -> Result<(StoredCommit, Arc<SearchableRevision>)> {
        let mut waiting_since = None;
        loop {
            // Held from the start, so that no older commit can displace a newer one.
            let mut latest = lock(&self.latest);
            let stored = StoredCommit::latest(&self.store)?;
            let earlier_header = match &*latest {
                Some(known) if known.revision.header == stored.header => {
                    return Ok((stored, known.clone()));
                }
                Some(known) => &known.revision.header,
                None => &self.first_header,
            };
            if !stored.header.can_follow(earlier_header) {
                return Err(self.store.found_overwritten());
            }

            // Mostly the journal has grown, and nothing else has changed.
            let placed = latest.as_ref().filter(|known| known.is_placed);
            let reusable = placed.map(|known| &known.revision);
            if let Some(earlier) = reusable
                && let Some(revision) = earlier.caught_up(&stored)?
            {
                let searchable = latest.insert(SearchableRevision::new(revision, true));
                return Ok((stored, searchable.clone()));
            }

            let manifest = stored.manifest()?;
            let is_placed = manifest.iter().all(Listing::is_placed);
            // Once a compaction has been killed, no page moves before the next commit.
            if is_placed || !self.may_be_compacting()? {
                let revision = Revision::read(&stored, manifest, reusable)?;
                let searchable = latest.insert(SearchableRevision::new(revision, is_placed));
                return Ok((stored, searchable.clone()));
            }

            // A compaction is moving pages. Places that are found now hold only while `stored`
            // keeps it from going on, so they are not remembered.
            drop(latest);
            if waiting_since.get_or_insert_with(Instant::now).elapsed() > PLACES_PATIENCE {
                let revision = Revision::read(&stored, manifest, None)?;
                return Ok((stored, SearchableRevision::new(revision, false)));
            }
            drop(stored);
            std::thread::sleep(PLACES_POLL);
        }
    }

    fn may_be_compacting(&self) -> Result<bool> {
        Ok(self.merges.is_claimed() || self.store.may_others_move_pages()?)
    }

    /// Passes what a writer has just committed to the readers.
    pub fn hand_over(&self, revision: Revision) {
        let outdated = lock(&self.latest).replace(SearchableRevision::new(revision, true));
        self.confirmed_at.store(self.store.known_changes(), Ordering::Relaxed);
        drop(outdated);
    }

    /// The latest commit, for the holder of the turn. It mostly need not look at the file.
    pub fn latest_for_writer(&self) -> Result<Arc<SearchableRevision>> {
        let known = lock(&self.latest).clone().filter(|_| self.is_up_to_date());
        match known {
            Some(searchable) => Ok(searchable),
            None => self.pin_latest().map(|(_, searchable)| searchable),
        }
    }
}

/// Memory, and building segments in it.
impl OpenFile {
    /// The memory that `preload` has left.
    pub fn free_memory(&self) -> usize {
        let memory = self.options.working_memory();
        let preloaded = if self.options.shared_cache.is_some() { 0 } else { self.budget.used() };
        memory.saturating_sub(preloaded).max(memory / 8)
    }

    /// What a job may use that writes to the file. Its temporary files lie beside that.
    pub fn resources(&self, allowance: Allowance) -> Resources {
        let memory = match allowance {
            Allowance::Whole => self.free_memory(),
            Allowance::Half => self.free_memory() / 2,
        };
        self.options.resources(folder_of(self.store.path()), memory)
    }

    /// Builds at most so many `rows` into the file.
    pub fn builder<'a>(&self, header: &Header, rows: u64, allowance: Allowance) -> Builder<'a> {
        let store = Some(self.store.clone());
        let mut builder = Builder::new(header, store, rows, self.resources(allowance));
        builder.most_rows = self.options.thresholds.segment_rows;
        builder
    }

    /// Builds segments that serve only this process's searches. They stay in memory if their `bytes`
    /// fit in half of the budget, and else go to a file in the system's temporary folder.
    pub fn scratch_builder<'a>(&self, header: &Header, bytes: u64) -> Result<Builder<'a>> {
        let memory = self.options.working_memory();
        let mut resources = self.options.resources(&std::env::temp_dir(), memory);
        let store = if bytes <= memory as u64 / 2 {
            resources.memory -= bytes as usize;
            None
        } else {
            Some(Store::for_scratch(&self.options.settings())?)
        };
        Ok(Builder::new(header, store, header.fingerprints, resources))
    }
}
