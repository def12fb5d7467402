use std::fmt;
use std::sync::Arc;

use super::entries::{AnyEntries, EntryCursor};
use super::ids;
use super::info::Info;
use super::options::resolve_threads;
use super::shared::Shared;
use crate::id::FromAnyId;
use crate::search::{Planner, Planners, Searcher, Workload};
use crate::tables::{Reader, State};
use crate::work::progress::{Meter, Observer, Stage};
use crate::{Error, Hit, IdRef, Kernel, Plan, Result, Stats, Width};

/// One commit of an [`AnyIndex`](crate::AnyIndex); see [`Snapshot`](crate::Snapshot).
#[derive(Clone)]
pub struct AnySnapshot {
    pub(super) shared: Arc<Shared>,
    pub(super) state: Arc<State>,
    pub(super) threads: usize,
    /// For single queries without a filter.
    pub(super) planners: Arc<Planners>,
}

fn single_planners(state: &State, kernel: Kernel, plan: Plan) -> Arc<Planners> {
    Arc::new(Planners::unfiltered(&Reader::new(state), kernel, plan))
}

impl AnySnapshot {
    pub(super) fn new(shared: Arc<Shared>) -> Result<Self> {
        let (state, threads) = (Arc::new(shared.state()?), shared.options.thread_count());
        let planners = single_planners(&state, Kernel::default(), Plan::Auto);
        Ok(Self { shared, state, threads, planners })
    }

    /// The number of entries.
    pub fn len(&self) -> u64 {
        self.state.entries()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The width of the fingerprints.
    pub fn width(&self) -> Width {
        self.state.width()
    }

    /// What the index holds at this commit.
    pub fn info(&self) -> Info {
        Info::of(&self.state.view.header)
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
        self.state.cache.slots.arena().refused_bytes
    }

    /// The fingerprint of an id.
    pub fn get<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        let mut words = vec![0; self.width().words()];
        Ok(self.read(id.into(), &mut words)?.then(|| self.width().to_bytes(&words)))
    }

    /// Every entry, in the order of the ids.
    pub fn iter(&self) -> AnyEntries {
        AnyEntries(self.cursor())
    }

    /// The same commit and cache, searched by `plan`. For tests and measurements.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self { planners: single_planners(&self.state, self.planners.kernel, plan), ..self.clone() }
    }

    /// The same commit and cache, searched with `kernel`. For tests and measurements.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        Self { planners: single_planners(&self.state, kernel, self.planners.plan), ..self.clone() }
    }

    /// The same commit and cache, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads: resolve_threads(threads), ..self.clone() }
    }

    /// Copies the id's fingerprint, and returns whether it is present.
    pub(crate) fn read(&self, id: IdRef, fingerprint: &mut [u64]) -> Result<bool> {
        Ok(ids::find(&self.state, id, fingerprint)?.is_some())
    }

    pub(crate) fn cursor(&self) -> EntryCursor {
        EntryCursor::new(self.state.clone())
    }

    /// What a [query](Self::query) with only `k` and `radius` does. Building one clones the
    /// snapshot, whose counters threads would contend for.
    #[inline]
    pub(crate) fn explain<I: FromAnyId>(
        &self,
        query: &[u64],
        k: usize,
        radius: u32,
    ) -> Result<(Vec<Hit<I>>, Stats)> {
        let reader = &Reader::new(&self.state);
        let searcher = Searcher {
            reader,
            planner: self.planners.current(reader),
            goal: &ids::goal(&self.state, k, radius),
            meter: &Meter::new(None, Stage::Searching, None),
        };
        let (hits, stats) = searcher.answer(query)?;
        Ok((ids::name_hits(&self.state, hits, k)?, stats))
    }

    pub(super) fn planner_for(&self, reader: &Reader, workload: Workload) -> Planner {
        Planner::new(reader, self.planners.kernel, self.planners.plan, workload)
    }

    /// Whether its fingerprints can be compared with others of this width and recipe. A recipe
    /// that is not recorded agrees with any.
    pub(super) fn check_comparable(&self, width: Width, recipe: Option<&str>) -> Result<()> {
        let (header, path) = (&self.state.view.header, self.state.view.path().to_owned());
        match (&header.recipe, recipe) {
            _ if header.width != width => {
                Err(Error::WrongWidth { path, found: header.width.bits(), expected: width.bits() })
            }
            (Some(found), Some(expected)) if found != expected => {
                Err(Error::WrongRecipe { path, found: found.clone(), expected: expected.into() })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for AnySnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("info", &self.info()).finish_non_exhaustive()
    }
}
