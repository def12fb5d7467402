//! One commit, as a snapshot reads it.

use std::sync::{Arc, OnceLock};

use crate::id::FromAnyId;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::lookup::{self, Explained};
use crate::index::state::open_file::OpenFile;
use crate::index::state::options::{Options, resolve_threads};
use crate::index::state::pinned::PinnedRevision;
use crate::index::state::vouch::vouched;
use crate::item::{BodyBuf, Detail};
use crate::search::Position;
use crate::segment::{Buffers, Segment};
use crate::support::parallel::try_once;
use crate::support::progress::{HandleObserver, Meter, Stage};
use crate::{IdRef, Kernel, Plan, Result, Width};

/// A [`Snapshot`](crate::Snapshot) without its types.
#[derive(Clone)]
pub struct Reader {
    /// Its members, if it has another kernel or plan than the commit's other snapshots.
    replanned: Option<Arc<OnceLock<Vec<LiveSegment>>>>,
    pub state: Arc<PinnedRevision>,
    pub threads: usize,
    pub kernel: Kernel,
    pub plan: Plan,
    pub observer: HandleObserver,
}

impl Reader {
    pub fn new(state: Arc<PinnedRevision>, observer: HandleObserver) -> Self {
        let threads = state.shared.options.thread_count();
        Self {
            replanned: None,
            state,
            threads,
            kernel: Kernel::default(),
            plan: Plan::Auto,
            observer,
        }
    }

    /// The width of the fingerprints.
    pub fn width(&self) -> Width {
        self.state.header().width
    }

    pub fn preload(&self) -> Result<()> {
        let meter = Meter::new(self.observer.as_deref(), Stage::Reading, None);
        vouched(self.state.members()?, || self.state.preload(self.threads, &meter))
    }

    /// As [`Snapshot::cache_shortfall`](crate::Snapshot::cache_shortfall).
    pub fn cache_shortfall(&self) -> usize {
        let OpenFile { store, budget, .. } = &*self.state.shared;
        store.refused_bytes() + budget.refused.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// As [`Snapshot::attribute`](crate::Snapshot::attribute).
    pub fn attribute(&self, id: IdRef, name: &str) -> Result<Option<i64>> {
        let column = self.state.header().shape.column(name)?;
        self.with_entry(id, |segment, entry, buffers| segment.attribute(column, entry, buffers))
    }

    /// As [`Snapshot::data`](crate::Snapshot::data).
    pub fn data(&self, id: IdRef) -> Result<Option<Vec<u8>>> {
        self.with_entry(id, |segment, entry, buffers| Ok(segment.data(entry, buffers)?.to_vec()))
    }

    fn with_entry<T>(
        &self,
        id: IdRef,
        read: impl FnOnce(&Segment, u32, &mut Buffers) -> Result<T>,
    ) -> Result<Option<T>> {
        self.state.shared.check_kind(id.kind())?;
        let (members, buffers) = (self.members()?, &mut Buffers::default());
        vouched(members, || {
            let Some(position) = lookup::find(members, id, buffers)? else { return Ok(None) };
            read(&members[position.segment()].segment, position.entry(), buffers).map(Some)
        })
    }

    /// The same commit, searched by `plan`.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self { replanned: Some(Arc::default()), plan, ..self.clone() }
    }

    /// The same commit, searched with `kernel`.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        Self { replanned: Some(Arc::default()), kernel, ..self.clone() }
    }

    /// The same commit, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads: resolve_threads(threads), ..self.clone() }
    }

    /// Copies so much of an id's item and returns its position, if it is present.
    pub fn read(&self, id: IdRef, detail: Detail, body: &mut BodyBuf) -> Result<Option<Position>> {
        self.state.shared.check_kind(id.kind())?;
        lookup::read(self.members()?, id, detail, body)
    }

    pub fn options(&self) -> &Options {
        &self.state.shared.options
    }

    #[inline]
    pub fn members(&self) -> Result<&[LiveSegment]> {
        let Some(replanned) = &self.replanned else { return self.state.members() };
        Ok(try_once(replanned, || self.state.replanned(self.kernel, self.plan))?)
    }

    /// What a query with only `k` and `radius` does. Building one clones the
    /// snapshot, whose counters threads would contend for.
    #[inline]
    pub fn explain<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<Explained<I>> {
        lookup::search(self.members()?, query, k, radius, self.threads)
    }
}
