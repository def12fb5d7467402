//! One commit, as a snapshot reads it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use crate::id::FromAnyId;
use crate::index::state::live_segment::{LiveSegment, Strategy};
use crate::index::state::lookup::{self, Limits};
use crate::index::state::open_file::OpenFile;
use crate::index::state::options::{Options, resolve_threads};
use crate::index::state::pinned::PinnedRevision;
use crate::index::state::vouch::vouched;
use crate::item::{BodyBuf, Detail};
use crate::search::Position;
use crate::store::Header;
use crate::support::parallel::try_once;
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{Hit, IdRef, Kernel, Plan, Result, Width};

/// A [`Snapshot`](crate::Snapshot) without its types.
#[derive(Clone)]
pub struct Reader {
    /// Its segments, if it has another strategy than the commit's other snapshots.
    replanned: Option<Arc<OnceLock<Vec<LiveSegment>>>>,
    pub pinned: Arc<PinnedRevision>,
    pub(super) threads: usize,
    pub(super) strategy: Strategy,
    pub observer: HandleObserver,
}

/// How it searches.
impl Reader {
    pub fn new(pinned: Arc<PinnedRevision>, observer: HandleObserver) -> Self {
        let threads = pinned.file.options.thread_count();
        Self { replanned: None, pinned, threads, strategy: Strategy::default(), observer }
    }

    /// The same commit, searched by `plan`.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        self.with_strategy(Strategy { plan, ..self.strategy })
    }

    /// The same commit, searched with `kernel`.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        self.with_strategy(Strategy { kernel, ..self.strategy })
    }

    fn with_strategy(&self, strategy: Strategy) -> Self {
        Self { replanned: Some(Arc::default()), strategy, ..self.clone() }
    }

    /// The same commit, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads: resolve_threads(threads), ..self.clone() }
    }

    /// As [`Snapshot::preload`](crate::Snapshot::preload).
    pub fn preload(&self) -> Result<()> {
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, None);
        vouched(self.pinned.segments()?, || self.pinned.preload(self.threads, &meter))
    }

    /// As [`Snapshot::cache_shortfall`](crate::Snapshot::cache_shortfall).
    pub fn cache_shortfall(&self) -> usize {
        let OpenFile { store, budget, .. } = &*self.pinned.file;
        store.refused_bytes() + budget.refused.load(Ordering::Relaxed)
    }
}

/// What it holds.
impl Reader {
    #[inline]
    pub fn header(&self) -> &Header {
        self.pinned.header()
    }

    /// The width of the fingerprints.
    pub fn width(&self) -> Width {
        self.header().width
    }

    pub(super) fn options(&self) -> &Options {
        &self.pinned.file.options
    }

    /// All entries as segments, which are planned for its strategy.
    #[inline]
    pub(super) fn segments(&self) -> Result<&[LiveSegment]> {
        let Some(replanned) = &self.replanned else { return self.pinned.segments() };
        Ok(try_once(replanned, || self.pinned.replanned(self.strategy))?)
    }

    /// Copies so much of an id's item and returns its position, if it is present.
    pub fn read(&self, id: IdRef, detail: Detail, body: &mut BodyBuf) -> Result<Option<Position>> {
        self.pinned.file.check_kind(id.kind())?;
        lookup::read(self.segments()?, id, detail, body)
    }

    /// As [`Snapshot::attribute`](crate::Snapshot::attribute).
    pub fn attribute(&self, id: IdRef, name: &str) -> Result<Option<i64>> {
        let column = self.header().shape.column(name)?;
        self.pinned.file.check_kind(id.kind())?;
        lookup::attribute(self.segments()?, id, column)
    }

    /// As [`Snapshot::data`](crate::Snapshot::data).
    pub fn data(&self, id: IdRef) -> Result<Option<Vec<u8>>> {
        self.pinned.file.check_kind(id.kind())?;
        lookup::data(self.segments()?, id)
    }

    /// Does what a query with only `k` and `radius` does. Building one would clone the reader, whose
    /// counters threads would contend for.
    #[inline]
    pub fn search<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<Vec<Hit<I>>> {
        let limits = Limits { k, radius, threads: self.threads };
        Ok(lookup::search(self.segments()?, query, limits)?.hits)
    }
}
