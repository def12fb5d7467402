use std::sync::{Arc, OnceLock};

use super::entries::{AnyEntries, EntryCursor};
use super::ids::{self, Explained};
use super::info::Info;
use super::member::Member;
use super::options::{Options, resolve_threads};
use super::shared::Shared;
use super::state::State;
use crate::debug::debug_as;
use crate::id::FromAnyId;
use crate::work::parallel::try_once;
use crate::work::progress::{Meter, Observer, Stage};
use crate::{IdRef, Kernel, Plan, Result, Width};

/// One commit of an [`AnyIndex`](crate::AnyIndex); see [`Snapshot`](crate::Snapshot).
#[derive(Clone)]
pub struct AnySnapshot {
    /// Its members, if it has another kernel or plan than the commit's other snapshots.
    replanned: Option<Arc<OnceLock<Vec<Member>>>>,
    pub(super) state: Arc<State>,
    pub(super) threads: usize,
    pub(super) kernel: Kernel,
    pub(super) plan: Plan,
}

impl AnySnapshot {
    pub(super) fn new(shared: Arc<Shared>) -> Result<Self> {
        let (threads, state) = (shared.options.thread_count(), Arc::new(State::latest(shared)?));
        Ok(Self { replanned: None, state, threads, kernel: Kernel::default(), plan: Plan::Auto })
    }

    /// The number of entries.
    pub fn len(&self) -> u64 {
        self.state.header().entries
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The width of the fingerprints.
    pub fn width(&self) -> Width {
        self.state.header().width
    }

    /// What the index holds at this commit.
    pub fn info(&self) -> Info {
        Info::of(self.state.header())
    }

    /// As [`Snapshot::preload`](crate::Snapshot::preload).
    pub fn preload(&self) -> Result<()> {
        self.preload_observed(None)
    }

    pub(crate) fn preload_observed(&self, observer: Option<&Observer>) -> Result<()> {
        self.state.preload(self.threads, &Meter::new(observer, Stage::Reading, None))
    }

    /// As [`Snapshot::cache_shortfall`](crate::Snapshot::cache_shortfall).
    pub fn cache_shortfall(&self) -> usize {
        let Shared { store, budget, .. } = &*self.state.shared;
        store.refused_bytes() + budget.refused.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// The fingerprint of an id.
    pub fn get<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        let mut words = vec![0; self.width().words()];
        Ok(self.find(id.into(), &mut words)?.map(|_| self.width().to_bytes(&words)))
    }

    /// Every entry, in the order of the ids.
    pub fn iter(&self) -> AnyEntries {
        AnyEntries(self.cursor())
    }

    /// The same commit, searched by `plan`. For tests and measurements.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self { replanned: Some(Arc::default()), plan, ..self.clone() }
    }

    /// The same commit, searched with `kernel`. For tests and measurements.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        Self { replanned: Some(Arc::default()), kernel, ..self.clone() }
    }

    /// The same commit, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads: resolve_threads(threads), ..self.clone() }
    }

    /// Copies the id's fingerprint and returns its position, if it is present.
    pub(crate) fn find(&self, id: IdRef, fingerprint: &mut [u64]) -> Result<Option<u64>> {
        self.state.shared.check_kind(id.kind())?;
        ids::find(self.members()?, id, fingerprint)
    }

    pub(super) fn options(&self) -> &Options {
        &self.state.shared.options
    }

    #[inline]
    pub(super) fn members(&self) -> Result<&[Member]> {
        let Some(replanned) = &self.replanned else { return self.state.members() };
        Ok(try_once(replanned, || self.state.replanned(self.kernel, self.plan))?)
    }

    pub(crate) fn cursor(&self) -> EntryCursor {
        EntryCursor::new(self.state.clone(), false)
    }

    /// What a [query](Self::query) with only `k` and `radius` does. Building one clones the
    /// snapshot, whose counters threads would contend for.
    #[inline]
    pub(crate) fn explain<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<Explained<I>> {
        ids::search(self.members()?, query, k, radius)
    }
}

debug_as!(<> AnySnapshot, "Snapshot", |own| { info: own.info() });
