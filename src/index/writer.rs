use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::pending::Pending;
use super::queries;
use super::shared::{Shared, WriteTurn};
use crate::cache::{Cache, Tables};
use crate::fingerprint::Words;
use crate::id::{AnyId, check_length, plain_number};
use crate::load::{TextBatch, Touched, new_batch};
use crate::search::{Goal, Planner, Searcher, Seeker};
use crate::store::{Header, Transaction, View};
use crate::{Error, Fingerprint, Hit, Id, IdKind, Kernel, Plan, Result};

/// Writing one change to the tables takes about as long as comparing this many fingerprints...
const COMPARISONS_PER_CHANGE: u64 = 100_000;
/// ...and rewriting all tables, which is the most that it can come to, this many for each entry.
const COMPARISONS_PER_ENTRY: u64 = 1000;

/// A write transaction. Its queries see its own changes; nobody else does until
/// [`commit`](Self::commit), and dropping it discards them.
///
/// A commit waits for the disk, so gather many changes in one. For more than about a million,
/// [`Index::bulk_load`](crate::Index::bulk_load) is faster.
#[must_use = "changes are discarded unless the writer is committed"]
pub struct Writer<'a, F: Fingerprint, I: Id = u64> {
    shared: &'a Shared,
    /// `None` once an error has left the transaction half written.
    written: Option<Written>,
    pending: Pending<I>,
    highest_id: Option<u64>,
    /// Pending fingerprints that queries have compared since those were last written.
    compared: Cell<u64>,
    width: PhantomData<F>,
    /// Declared last, so that the transaction has ended when the next writer starts.
    _turn: WriteTurn<'a>,
}

/// The transaction, and the tables as it has left them so far.
struct Written {
    tables: Tables,
    planner: Planner,
    transaction: Arc<Transaction>,
}

impl Written {
    fn new(tables: Tables, transaction: Arc<Transaction>) -> Self {
        Self {
            planner: Planner::new(&tables, Kernel::default(), Plan::Auto, 1),
            tables,
            transaction,
        }
    }
}

impl<'a, F: Fingerprint, I: Id> Writer<'a, F, I> {
    pub(super) fn new(shared: &'a Shared) -> Result<Self> {
        let turn = shared.take_turn()?;
        let transaction = Arc::new(shared.store.write()?);
        let tables = shared.tables()?;
        Ok(Self {
            shared,
            pending: Pending::new(tables.ring().words()),
            highest_id: tables.view.header.highest_id,
            written: Some(Written::new(tables, transaction)),
            compared: Cell::new(0),
            width: PhantomData,
            _turn: turn,
        })
    }

    /// Adds an entry, or replaces the fingerprint of an id that is present.
    pub fn insert(&mut self, id: I::Ref<'_>, fingerprint: F) -> Result<()> {
        self.change(id, Some(fingerprint.to_words()))
    }

    /// Inserts unless an entry lies within `radius`, and then returns the nearest one instead.
    /// No other write can come between the search and the insertion.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let index = hamdex::Index::<u64>::create(folder.path().join("seen.hdx"))?;
    /// let mut tx = index.write()?;
    /// assert!(tx.insert_unless_near(1, 0xff00, 3)?.is_none());
    /// let earlier = tx.insert_unless_near(2, 0xff01, 3)?.unwrap();
    /// assert_eq!((earlier.id, earlier.distance), (1, 1));
    /// tx.commit()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn insert_unless_near(
        &mut self,
        id: I::Ref<'_>,
        fingerprint: F,
        radius: u32,
    ) -> Result<Option<Hit<I>>> {
        let nearest = self.nearest_within(fingerprint, 1, radius)?.pop();
        if nearest.is_none() {
            self.insert(id, fingerprint)?;
        }
        Ok(nearest)
    }

    /// Removes an entry, and returns whether it was present.
    pub fn remove(&mut self, id: I::Ref<'_>) -> Result<bool> {
        let is_present = self.get(id)?.is_some();
        if is_present {
            self.change(id, None)?;
        }
        Ok(is_present)
    }

    /// The fingerprint of an id.
    pub fn get(&self, id: I::Ref<'_>) -> Result<Option<F>> {
        let tables = &self.written()?.tables;
        let changed = self.pending.get(&I::from_ref(id));
        Ok(changed.map_or_else(|| queries::get(tables, id.into()), Ok)?.map(F::from_words))
    }

    /// As [`Snapshot::within`](crate::Snapshot::within).
    pub fn within(&self, query: F, radius: u32) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, usize::MAX, radius)
    }

    /// As [`Snapshot::nearest`](crate::Snapshot::nearest).
    pub fn nearest(&self, query: F, k: usize) -> Result<Vec<Hit<I>>> {
        self.nearest_within(query, k, F::BITS)
    }

    /// As [`Snapshot::nearest_within`](crate::Snapshot::nearest_within).
    pub fn nearest_within(&self, query: F, k: usize, radius: u32) -> Result<Vec<Hit<I>>> {
        let Written { tables, planner, .. } = self.written()?;
        let hidden_rows = &self.pending.hidden_rows;
        let is_hidden = |row| hidden_rows.contains(&row);
        let goal = Goal { skip: Some(&is_hidden), ..queries::goal::<I>(tables, k, radius) };
        let mut seeker = Seeker::new(query.to_words(), &goal);
        Searcher { tables, planner }.run(std::slice::from_mut(&mut seeker), &goal)?;

        let mut hits = queries::name_hits(&tables.view, seeker.hits, k)?;
        hits.extend(self.pending.nearest_within(planner.kernel, &query.to_words(), k, goal.radius));
        self.compared.set(self.compared.get() + self.pending.inserted() as u64);
        hits.sort();
        hits.truncate(k);
        Ok(hits)
    }

    /// Makes all changes durable and visible, or none.
    pub fn commit(mut self) -> Result<()> {
        let (transaction, header, cache, touched) = self.write_pending()?;
        let transaction = Arc::into_inner(transaction).ok_or(Error::WriteAborted)?;
        self.shared.commit(transaction, header, Some(cache), &touched)
    }

    fn written(&self) -> Result<&Written> {
        self.written.as_ref().ok_or(Error::WriteAborted)
    }

    fn change(&mut self, id: I::Ref<'_>, fingerprint: Option<Words>) -> Result<()> {
        let (number, text_bytes) = match id.into() {
            AnyId::Number(number) => (Some(number), 0),
            AnyId::Text(text) => check_length(text).map(|()| (plain_number(text), text.len()))?,
        };
        let tables = &self.written()?.tables;
        let (row, entries) = (queries::row_of(&tables.view, id.into())?, tables.entries());
        self.pending.hidden_rows.extend(row);
        self.pending.set(I::from_ref(id), text_bytes, fingerprint);
        self.highest_id = self.highest_id.max(number);

        // Queries scan what is pending, so it is written once that has cost as much as writing.
        let changes = self.pending.len() as u64;
        let writing =
            (changes * COMPARISONS_PER_CHANGE).min((changes + entries) * COMPARISONS_PER_ENTRY);
        if self.compared.get() > writing || self.pending.bytes > self.shared.options.memory / 4 {
            let (transaction, header, cache, touched) = self.write_pending()?;
            let cache = touched.and_then(|touched| cache.after(&touched));
            let cache = cache.unwrap_or_else(|| {
                self.shared.drop_cache();
                Cache::new(&header, &self.shared.allowance)
            });
            let tables = Tables::new(View::uncommitted(transaction.clone(), header), cache);
            self.written = Some(Written::new(tables, transaction));
        }
        Ok(())
    }

    /// Returns the transaction, its new header, and the old cache with what is outdated in it.
    fn write_pending(&mut self) -> Result<(Arc<Transaction>, Header, Arc<Cache>, Touched)> {
        let Written { tables, transaction, .. } = self.written.take().ok_or(Error::WriteAborted)?;
        let pending = std::mem::replace(&mut self.pending, Pending::new(tables.ring().words()));
        self.compared.set(0);
        let mut header = Header { highest_id: self.highest_id, ..tables.view.header.clone() };
        let mut resources = self.shared.resources(None);
        // The cache keeps its memory meanwhile.
        resources.memory /= 4;

        let (mut numbers, mut texts) = (new_batch(&header, &resources), TextBatch::new(&resources));
        for (id, fingerprint) in pending.iter() {
            match (id.to_ref().into(), fingerprint) {
                (AnyId::Number(row), Some(fingerprint)) => numbers.put(row, &fingerprint),
                (AnyId::Number(row), None) => numbers.delete(row),
                (AnyId::Text(text), _) => texts.push(text, fingerprint),
            }?;
        }
        drop(pending);
        let touched = match I::KIND {
            IdKind::Number => numbers.apply(&transaction, &mut header)?,
            IdKind::Text => texts.apply(&tables.view, &transaction, &mut header)?,
        };
        Ok((transaction, header, tables.cache, touched))
    }
}

impl<F: Fingerprint, I: Id> fmt::Debug for Writer<'_, F, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("path", &self.shared.store.path()).finish_non_exhaustive()
    }
}
