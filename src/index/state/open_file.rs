//! What an index's snapshots and writers have in common.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::gate::Gate;
use super::live_segment::LiveSegment;
use super::merge_health::MergeHealth;
use super::merge_slot::MergeSlot;
use super::options::Options;
use super::revision::Revision;
use crate::id::check_length;
use crate::item::{Body, Shape};
use crate::segment::Builder;
use crate::store::{Budget, Header, Listing, Store, StoredCommit};
use crate::support::draft::folder_of;
use crate::support::parallel::lock;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::Resources;
use crate::{Error, IdKind, IdRef, Result, Width};

/// How long a reader lets a compaction keep the places, before it finds them by itself.
const PLACES_PATIENCE: Duration = Duration::from_secs(5);

/// One commit, as all its snapshots share it.
pub struct SearchableRevision {
    pub contents: Revision,
    /// Whether its manifest has the places. If not, they were found by reading every slab.
    pub is_placed: bool,
    /// All its entries as segments, once a search has needed them.
    pub searchable: OnceLock<Vec<LiveSegment>>,
    /// Locked while those are made, so that it happens once.
    pub making: Mutex<()>,
}

impl SearchableRevision {
    fn new(contents: Revision, is_placed: bool) -> Arc<Self> {
        Arc::new(Self { contents, is_placed, searchable: OnceLock::new(), making: Mutex::new(()) })
    }
}

pub struct OpenFile {
    pub store: Arc<Store>,
    pub options: Options,
    pub width: Width,
    pub ids: IdKind,
    pub shape: Arc<Shape>,
    /// For `preload`.
    pub budget: Arc<Budget>,
    pub gate: Arc<Gate>,
    pub merges: MergeSlot,
    pub merge_health: MergeHealth,
    /// That of the commit at which the file was opened.
    pub first_header: Header,
    /// It holds no view, which would pin old pages.
    latest: Mutex<Option<Arc<SearchableRevision>>>,
    /// The store's count of commits when a writer last set that.
    handed_at: AtomicU64,
}

impl OpenFile {
    pub fn new(store: Arc<Store>, options: &Options) -> Result<Arc<Self>> {
        let view = StoredCommit::latest(&store)?;
        let header = view.header.clone();
        header.check_comparable(store.path(), header.width, options.recipe.as_deref())?;
        let merge_failure = store.is_writable().then(|| view.merge_failure()).flatten();
        drop(view);
        let shared_budget = options.shared_cache.as_ref().map(|cache| cache.0.clone());
        let shared = Self {
            store,
            options: options.clone(),
            width: header.width,
            ids: header.ids,
            shape: header.shape.clone(),
            budget: shared_budget.unwrap_or_else(|| Budget::new(options.working_memory())),
            gate: Arc::default(),
            merges: MergeSlot::default(),
            merge_health: MergeHealth::new(merge_failure),
            first_header: header,
            latest: Mutex::default(),
            handed_at: u64::MAX.into(),
        };
        shared.reconsider_damage()?;
        Ok(Arc::new(shared))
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
        match self.ids {
            found if found == expected => Ok(()),
            found => Err(Error::WrongIdKind { path: self.store.path().into(), found, expected }),
        }
    }

    #[inline]
    pub fn check_storable(&self, id: IdRef, body: Body) -> Result<()> {
        self.check_kind(id.kind())?;
        self.shape.check(body, self.width)?;
        let IdRef::Text(text) = id else { return Ok(()) };
        check_length(text).map_err(Error::invalid)
    }

    /// Fails unless the file has this width and kind of id, where they are given.
    pub fn check_types(&self, width: Option<Width>, ids: Option<IdKind>) -> Result<()> {
        if let Some(width) = width {
            self.first_header.check_comparable(self.store.path(), width, None)?;
        }
        ids.map_or(Ok(()), |ids| self.check_kind(ids))
    }

    /// The latest commit, and the view that keeps its segments in place.
    pub fn latest(&self) -> Result<(StoredCommit, Arc<SearchableRevision>)> {
        let mut waiting_since = None;
        loop {
            // Held from the start, so that no older commit can displace a newer one.
            let mut latest = lock(&self.latest);
            let view = StoredCommit::latest(&self.store)?;
            if let Some(known) = latest.as_ref().filter(|own| own.contents.header == view.header) {
                return Ok((view, known.clone()));
            }
            let earlier =
                latest.as_ref().map_or(&self.first_header, |known| &known.contents.header);
            if !view.header.can_follow(earlier) {
                return Err(self.store.found_overwritten());
            }
            let known =
                latest.as_ref().filter(|known| known.is_placed).map(|known| &known.contents);
            if let Some(contents) = known.map_or(Ok(None), |known| known.caught_up(&view))? {
                return Ok((view, latest.insert(SearchableRevision::new(contents, true)).clone()));
            }
            let manifest = view.manifest()?;
            let is_placed = manifest.iter().all(Listing::is_placed);
            // Once a compaction has been killed, no page moves before the next commit.
            if is_placed || !self.store.has_writer() {
                let contents = Revision::read(&view, manifest, known)?;
                return Ok((
                    view,
                    latest.insert(SearchableRevision::new(contents, is_placed)).clone(),
                ));
            }
            drop(latest);
            // These places hold only while this view keeps the compaction from going on.
            if waiting_since.get_or_insert_with(Instant::now).elapsed() > PLACES_PATIENCE {
                let contents = Revision::read(&view, manifest, None)?;
                return Ok((view, SearchableRevision::new(contents, false)));
            }
            drop(view);
            std::thread::sleep(Duration::from_millis(7));
        }
    }

    /// Passes what a writer has just committed to the readers.
    pub fn hand_over(&self, contents: Revision) {
        let outdated = lock(&self.latest).replace(SearchableRevision::new(contents, true));
        self.handed_at.store(self.store.commits(), Ordering::Relaxed);
        drop(outdated);
    }

    /// The latest commit, for the holder of the turn. It mostly need not look at the file.
    pub fn current(&self) -> Result<Arc<SearchableRevision>> {
        let is_known = self.handed_at.load(Ordering::Relaxed) == self.store.commits();
        let known = lock(&self.latest).clone().filter(|_| is_known);
        known.map_or_else(|| self.latest().map(|latest| latest.1), Ok)
    }

    /// The memory that `preload` has left.
    pub fn free_memory(&self) -> usize {
        let memory = self.options.working_memory();
        let preloaded = if self.options.shared_cache.is_some() { 0 } else { self.budget.used() };
        memory.saturating_sub(preloaded).max(memory / 8)
    }

    /// For writing to the file, with one part in so many `parts` of the memory.
    pub fn resources(&self, parts: usize) -> Resources {
        self.options.resources(folder_of(self.store.path()), self.free_memory() / parts)
    }

    /// Builds at most so many `rows` into the file, with one part in so many `parts` of the memory.
    pub fn builder<'a>(&self, header: &Header, rows: u64, parts: usize) -> Builder<'a> {
        let mut builder =
            Builder::new(header, Some(self.store.clone()), rows, self.resources(parts));
        builder.most_rows = self.options.thresholds.segment_rows;
        builder
    }

    /// For segments that serve only this process's searches. They stay in memory if their `bytes` fit
    /// in half of `memory`, and else go to a file in the system's temporary folder.
    pub fn aside<'a>(&self, header: &Header, bytes: u64, memory: usize) -> Result<Builder<'a>> {
        let (mut room, mut store) = (self.options.resources(&std::env::temp_dir(), memory), None);
        if bytes <= memory as u64 / 2 {
            room.memory -= bytes as usize;
        } else {
            store = Some(Store::for_scratch(&self.options.settings())?);
        }
        Ok(Builder::new(header, store, header.fingerprints, room))
    }
}
