use std::sync::{Arc, OnceLock};

use super::entries::{AnyEntries, FingerprintCursor};
use super::ids::{self, Explained};
use super::info::Info;
use super::member::Member;
use super::options::{Options, resolve_threads};
use super::shared::Shared;
use super::state::State;
use super::vouch::vouched;
use crate::id::FromAnyId;
use crate::item::{BodyBuf, Detail};
use crate::search::Position;
use crate::segment::{Buffers, Segment};
use crate::support::debug::debug_as;
use crate::support::parallel::try_once;
use crate::support::progress::{Meter, Observer, Stage};
use crate::{IdRef, Item, Kernel, Plan, Result, Width};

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

    /// The number of entries, which is that of ids.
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
        let meter = Meter::new(observer, Stage::Reading, None);
        vouched(self.state.members()?, || self.state.preload(self.threads, &meter))
    }

    /// As [`Snapshot::cache_shortfall`](crate::Snapshot::cache_shortfall).
    pub fn cache_shortfall(&self) -> usize {
        let Shared { store, budget, .. } = &*self.state.shared;
        store.refused_bytes() + budget.refused.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// As [`Snapshot::get`](crate::Snapshot::get).
    pub fn get<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        let body = &mut BodyBuf::default();
        Ok(self
            .read(id.into(), Detail::FirstFingerprint, body)?
            .map(|_| self.width().to_bytes(&body.words)))
    }

    /// The whole item of an id.
    pub fn item<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Item>> {
        self.item_of(id.into(), |words| self.width().to_bytes(words))
    }

    pub(crate) fn item_of<F>(
        &self,
        id: IdRef,
        make: impl Fn(&[u64]) -> F,
    ) -> Result<Option<Item<F>>> {
        let (body, shape) = (&mut BodyBuf::default(), &self.state.header().shape);
        Ok(self.read(id, Detail::All, body)?.map(|_| shape.item_of(body.get(), self.width(), make)))
    }

    /// As [`Snapshot::attribute`](crate::Snapshot::attribute).
    pub fn attribute<'i>(&self, id: impl Into<IdRef<'i>>, name: &str) -> Result<Option<i64>> {
        let column = self.state.header().shape.column(name)?;
        self.with_entry(id.into(), |segment, entry, buffers| {
            segment.attribute(column, entry, buffers)
        })
    }

    /// As [`Snapshot::data`](crate::Snapshot::data).
    pub fn data<'i>(&self, id: impl Into<IdRef<'i>>) -> Result<Option<Vec<u8>>> {
        self.with_entry(id.into(), |segment, entry, buffers| {
            Ok(segment.data(entry, buffers)?.to_vec())
        })
    }

    fn with_entry<T>(
        &self,
        id: IdRef,
        read: impl FnOnce(&Segment, u32, &mut Buffers) -> Result<T>,
    ) -> Result<Option<T>> {
        self.state.shared.check_kind(id.kind())?;
        let (members, buffers) = (self.members()?, &mut Buffers::default());
        vouched(members, || {
            let found = ids::find(members, id, buffers)?;
            found
                .map(|found| read(&members[found.segment()].segment, found.entry(), buffers))
                .transpose()
        })
    }

    /// As [`Snapshot::iter`](crate::Snapshot::iter).
    pub fn iter(&self) -> AnyEntries {
        AnyEntries(self.fingerprints())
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

    /// Copies so much of an id's item and returns its position, if it is present.
    pub(crate) fn read(
        &self,
        id: IdRef,
        detail: Detail,
        body: &mut BodyBuf,
    ) -> Result<Option<Position>> {
        self.state.shared.check_kind(id.kind())?;
        ids::read(self.members()?, id, detail, body)
    }

    pub(crate) fn options(&self) -> &Options {
        &self.state.shared.options
    }

    #[inline]
    pub(super) fn members(&self) -> Result<&[Member]> {
        let Some(replanned) = &self.replanned else { return self.state.members() };
        Ok(try_once(replanned, || self.state.replanned(self.kernel, self.plan))?)
    }

    pub(crate) fn fingerprints(&self) -> FingerprintCursor {
        FingerprintCursor::new(self.state.clone())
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
        ids::search(self.members()?, query, k, radius, self.threads)
    }
}

debug_as!(<> AnySnapshot, "Snapshot", |own| { info: own.info() });
