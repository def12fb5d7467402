//! The handle of one commit.

use std::fmt;
use std::marker::PhantomData;

use super::info::Info;
use super::query::Query;
#[cfg(feature = "dedup")]
use super::read::bands::Bands;
use super::read::entries::FingerprintCursor;
use super::read::pairs::Pairs;
use super::read::reader::Reader;
use crate::fingerprint::bits::{Argument, Bits};
use crate::item::{BodyBuf, Detail};
use crate::{Hit, Id, Item, Kernel, Plan, Result, Width};

/// One commit of an index, which never changes. Threads may share it, and clones are cheap.
///
/// Every query is exact. A radius includes its bound, and one above the width means the width.
/// Hits come by distance, then by id.
#[derive(Clone)]
pub struct Snapshot<F: Bits, I: Id = u64> {
    pub(crate) reader: Reader,
    types: PhantomData<fn() -> (F, I)>,
}

/// What it holds.
impl<F: Bits, I: Id> Snapshot<F, I> {
    pub(super) fn new(reader: Reader) -> Self {
        Self { reader, types: PhantomData }
    }

    /// The number of entries, which is that of ids.
    pub fn len(&self) -> u64 {
        self.reader.header().entries
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn width(&self) -> Width {
        self.reader.width()
    }

    /// What the index holds at this commit.
    pub fn info(&self) -> Info {
        Info::of(self.reader.header())
    }

    /// The fingerprint of an id; of [several](crate::Options::multi), the first.
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        let mut body = BodyBuf::default();
        let found = self.reader.read(id.into(), Detail::FirstFingerprint, &mut body)?;
        Ok(found.map(|_| F::unpack(&body.words, self.width())))
    }

    /// The whole item of an id.
    pub fn item(&self, id: I::Ref<'_>) -> Result<Option<Item<F>>> {
        let mut body = BodyBuf::default();
        let found = self.reader.read(id.into(), Detail::All, &mut body)?;
        let shape = &self.reader.header().shape;
        Ok(found.map(|_| shape.item_of(body.get(), self.width())))
    }

    /// One attribute of an id, without reading the rest of its item. An unknown name is an error.
    pub fn attribute(&self, id: I::Ref<'_>, name: &str) -> Result<Option<i64>> {
        self.reader.attribute(id.into(), name)
    }

    /// The data of an id, without reading the rest of its item. It is empty if there is none.
    pub fn data(&self, id: I::Ref<'_>) -> Result<Option<Vec<u8>>> {
        self.reader.data(id.into())
    }

    /// Every fingerprint with its id, in the order of the ids. It ends after an error.
    pub fn iter(&self) -> impl Iterator<Item = Result<(I, F)>> + Send + use<F, I> {
        let width = self.width();
        let mut cursor = FingerprintCursor::new(self.reader.pinned.clone());
        std::iter::from_fn(move || {
            cursor
                .next(|id, words| (I::from_any_id(id.into()), F::unpack(words, width)))
                .transpose()
        })
    }
}

/// Searching.
impl<F: Bits, I: Id> Snapshot<F, I> {
    /// Starts a query with any options. The methods below are shorthands for the common ones.
    pub fn query<'a>(&self) -> Query<'a, F, I> {
        Query::new(self.reader.clone())
    }

    /// Every entry within `radius` of `query`.
    pub fn within(&self, query: F::Ref<'_>, radius: u32) -> Result<Vec<Hit<I>>> {
        self.search(query, usize::MAX, radius)
    }

    /// The `k` entries nearest to `query`, or all if there are fewer.
    pub fn nearest(&self, query: F::Ref<'_>, k: usize) -> Result<Vec<Hit<I>>> {
        self.search(query, k, u32::MAX)
    }

    #[inline]
    fn search(&self, query: F::Ref<'_>, k: usize, radius: u32) -> Result<Vec<Hit<I>>> {
        query.as_words(self.width(), |words| self.reader.search(words, k, radius))
    }

    /// [`within`](Self::within) for each query, in parallel.
    pub fn within_batch(&self, queries: &[F::Element], radius: u32) -> Result<Vec<Vec<Hit<I>>>> {
        self.query().radius(radius).nested_hits(queries)
    }

    /// [`nearest`](Self::nearest) for each query, in parallel. Queries share the memory that they
    /// read, so a large batch is several times faster than a loop even on one thread.
    pub fn nearest_batch(&self, queries: &[F::Element], k: usize) -> Result<Vec<Vec<Hit<I>>>> {
        self.query().k(k).nested_hits(queries)
    }

    /// Every pair of entries within `radius`; see [`Query::pairs`].
    pub fn pairs(&self, radius: u32) -> Result<Pairs<I>> {
        self.query().radius(radius).pairs()
    }

    /// The groups of two or more entries that pairs within `radius` connect; see
    /// [`Query::clusters`].
    pub fn clusters(&self, radius: u32) -> Result<Vec<Vec<I>>> {
        self.query().radius(radius).clusters()
    }

    #[cfg(feature = "dedup")]
    pub(crate) fn bands(&self) -> Bands {
        Bands::new(&self.reader)
    }
}

/// How it is searched.
impl<F: Bits, I: Id> Snapshot<F, I> {
    /// Copies the index to the process's own memory, as far as the budget allows. Queries then never
    /// wait for the disk, and huge pages make them up to twice as fast. The copy serves later snapshots
    /// too, until its segment is merged.
    pub fn preload(&self) -> Result<()> {
        self.reader.preload()
    }

    /// How many bytes of address space the system has refused, as under `ulimit -v`, for the map or for
    /// [`preload`](Self::preload). Answers are the same, but slower. Usually 0.
    pub fn cache_shortfall(&self) -> usize {
        self.reader.cache_shortfall()
    }

    /// The same commit with other types. It fails if the file has another width or kind of id.
    pub fn cast<G: Bits, J: Id>(self) -> Result<Snapshot<G, J>> {
        self.reader.pinned.file.check_types(G::WIDTH, J::KIND)?;
        Ok(Snapshot::new(self.reader))
    }

    /// The same commit, searched by `plan`. For tests and measurements.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self::new(self.reader.with_plan(plan))
    }

    /// The same commit, searched with `kernel`. For tests and measurements.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        Self::new(self.reader.with_kernel(kernel))
    }

    /// The same commit, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self::new(self.reader.with_threads(threads))
    }
}

impl<F: Bits, I: Id> Query<'static, F, I> {
    /// Every pair within the radius of an entry of this snapshot and one of `other`. Conditions on
    /// ids apply to this snapshot alone.
    ///
    /// If both record a recipe it must be the same. The smaller side may first be copied, in memory or
    /// past the budget in the system's temporary folder.
    pub fn pairs_against<J: Id>(self, other: &Snapshot<F, J>) -> Result<Pairs<I, J>> {
        self.runner.pairs_against(&other.reader)
    }
}

impl<F: Bits, I: Id> fmt::Debug for Snapshot<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("info", &self.info()).finish_non_exhaustive()
    }
}
