use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::options::resolve_threads;
use super::shared::Shared;
use super::{Info, queries};
use crate::cache::Tables;
use crate::fingerprint::Words;
use crate::search::{Planner, Searcher, Seeker};
use crate::store::{Name, Table};
use crate::{Fingerprint, Hit, Id, IdKind, Kernel, Plan, Result, Stats};

/// One commit of an index, which never changes. Threads may share it, and clones are cheap.
///
/// Every query is exact. A radius includes its bound, and one above the width means the width.
/// Hits come by distance, then by id.
#[derive(Clone)]
pub struct Snapshot<F: Fingerprint, I: Id = u64> {
    pub(super) shared: Arc<Shared>,
    pub(super) tables: Arc<Tables>,
    pub(super) threads: usize,
    plan: Plan,
    /// For single queries.
    planner: Arc<Planner>,
    types: PhantomData<fn() -> (F, I)>,
}

impl<F: Fingerprint, I: Id> Snapshot<F, I> {
    pub(super) fn new(shared: Arc<Shared>) -> Result<Self> {
        let (tables, threads) = (Arc::new(shared.tables()?), shared.options.thread_count());
        let planner = Arc::new(Planner::new(&tables, Kernel::default(), Plan::Auto, 1));
        Ok(Self { shared, tables, threads, plan: Plan::Auto, planner, types: PhantomData })
    }

    /// The number of entries.
    pub fn len(&self) -> u64 {
        self.tables.entries()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What the index holds at this commit.
    pub fn info(&self) -> Info {
        Info::of(&self.tables.view.header)
    }

    /// Fills the cache now, as far as the budget allows, rather than as queries come.
    pub fn preload(&self) -> Result<()> {
        self.tables.preload(self.threads)
    }

    /// The fingerprint of an id.
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        Ok(queries::get(&self.tables, id.into())?.map(F::from_words))
    }

    /// Every entry, in the order of the ids.
    pub fn iter(&self) -> Entries<'_, F, I> {
        let tables = &*self.tables;
        let chunks: Chunks<I> = match (I::KIND, tables.block_count()) {
            (_, Err(error)) => Box::new([Err(error)].into_iter()),
            (IdKind::Number, Ok(blocks)) => Box::new((0..blocks).map(|block| {
                let block = tables.block(block)?;
                let entry = |(index, &row)| {
                    Ok((I::of_row(row, || Ok(String::new()))?, block.fingerprint(index)))
                };
                block.rows().iter().enumerate().map(entry).collect()
            })),
            (IdKind::Text, _) => Box::new(tables.view.records(Table::RowsByName).map(|names| {
                let entry = |Name::<true> { text, row }| {
                    Ok((I::of_row(row, || Ok(text))?, tables.fingerprint_of(row)?))
                };
                names?.into_iter().map(entry).collect()
            })),
        };
        Entries { chunks: Some(chunks), chunk: Vec::new().into_iter(), width: PhantomData }
    }

    /// Every entry within `radius` of `query`.
    pub fn within(&self, query: F, radius: u32) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, usize::MAX, radius)
    }

    /// The `k` entries nearest to `query`, or all if there are fewer.
    pub fn nearest(&self, query: F, k: usize) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, k, F::BITS)
    }

    /// The `k` nearest of the entries within `radius` of `query`.
    pub fn nearest_within(&self, query: F, k: usize, radius: u32) -> Result<Vec<Hit<I>>> {
        Ok(self.explain(query, k, radius)?.0)
    }

    /// [`nearest_within`](Self::nearest_within), with a report of what the query did. Pass
    /// `usize::MAX` or `u32::MAX` to leave `k` or `radius` open.
    pub fn explain(&self, query: F, k: usize, radius: u32) -> Result<(Vec<Hit<I>>, Stats)> {
        let goal = queries::goal::<I>(&self.tables, k, radius);
        let mut seeker = Seeker::new(query.to_words(), &goal);
        let searcher = Searcher { tables: &self.tables, planner: &self.planner };
        searcher.run(std::slice::from_mut(&mut seeker), &goal)?;
        Ok((queries::name_hits(&self.tables.view, seeker.hits, k)?, seeker.stats))
    }

    /// The same commit and cache, searched by `plan`. For tests and measurements.
    #[must_use]
    pub fn with_plan(&self, plan: Plan) -> Self {
        Self { plan, ..self.clone() }.with_kernel(self.planner.kernel)
    }

    /// The same commit and cache, searched with `kernel`. For tests and measurements.
    #[must_use]
    pub fn with_kernel(&self, kernel: Kernel) -> Self {
        Self { planner: Arc::new(Planner::new(&self.tables, kernel, self.plan, 1)), ..self.clone() }
    }

    /// The same commit and cache, with another number of [threads](crate::Options::threads).
    #[must_use]
    pub fn with_threads(&self, threads: usize) -> Self {
        Self { threads: resolve_threads(threads), ..self.clone() }
    }

    pub(super) fn planner_for(&self, tables: &Tables, batch: usize) -> Planner {
        Planner::new(tables, self.planner.kernel, self.plan, batch)
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Snapshot<F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("info", &self.info()).finish_non_exhaustive()
    }
}

impl<'a, F: Fingerprint, I: Id> IntoIterator for &'a Snapshot<F, I> {
    type Item = Result<(I, F)>;
    type IntoIter = Entries<'a, F, I>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

type Chunks<'a, I> = Box<dyn Iterator<Item = Result<Vec<(I, Words)>>> + Send + 'a>;

/// The `(id, fingerprint)` entries of a snapshot, from [`Snapshot::iter`]. Ends after an error.
#[must_use]
pub struct Entries<'a, F: Fingerprint, I: Id = u64> {
    chunks: Option<Chunks<'a, I>>,
    chunk: std::vec::IntoIter<(I, Words)>,
    width: PhantomData<F>,
}

impl<F: Fingerprint, I: Id> Iterator for Entries<'_, F, I> {
    type Item = Result<(I, F)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some((id, fingerprint)) = self.chunk.next() {
                return Some(Ok((id, F::from_words(fingerprint))));
            }
            match self.chunks.as_mut()?.next()? {
                Ok(chunk) => self.chunk = chunk.into_iter(),
                Err(error) => {
                    self.chunks = None;
                    return Some(Err(error));
                }
            }
        }
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Entries<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entries").finish_non_exhaustive()
    }
}
