//! Reading one state of the index.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, TableError};

use super::boundary::{Guarded, guard};
use super::file::Store;
use super::header::Header;
use super::record::Record;
use super::rows::Columns;
use super::run::{Run, Runs, Sums, Table};
use super::transaction::Transaction;
use crate::{Error, Result};

type Trees = (ReadOnlyTable<&'static [u8], &'static [u8]>, ReadOnlyTable<&'static [u8], u64>);

pub(crate) struct View {
    pub header: Header,
    source: Source,
    /// Declared last, so that the file is closed after the transaction.
    store: Arc<Store>,
}

enum Source {
    Committed {
        trees: Vec<OnceLock<Trees>>,
        transaction: Guarded<ReadTransaction>,
    },
    /// For one thread only, since redb opens a table for writing once at a time.
    Uncommitted(Arc<Transaction>),
}

impl View {
    pub(super) fn committed(
        store: Arc<Store>,
        transaction: Guarded<ReadTransaction>,
    ) -> Result<Self> {
        let path = store.path();
        let (runs, sums) = open_trees(path, &transaction, Table::Header)?
            .ok_or_else(|| Error::NotAnIndex { path: path.to_owned() })?;
        let run = Run::covering(path, Table::Header, &runs, &sums, &[])?;
        let header = Header::decode(path, run.payload())?;
        let trees = (0..Table::Rotation(header.tables as usize).number()).map(|_| OnceLock::new());
        let source = Source::Committed { trees: trees.collect(), transaction };
        Ok(Self { header, source, store })
    }

    /// What `transaction` has written so far, which `header` must describe.
    pub fn uncommitted(transaction: Arc<Transaction>, header: Header) -> Self {
        let store = transaction.store.clone();
        Self { header, source: Source::Uncommitted(transaction), store }
    }

    pub fn path(&self) -> &Path {
        self.store.path()
    }

    pub fn damaged(&self, detail: &str) -> Error {
        Error::damaged(self.path(), detail)
    }

    fn trees<'a>(
        &self,
        table: Table,
        cell: &'a OnceLock<Trees>,
        transaction: &ReadTransaction,
    ) -> Result<&'a Trees> {
        if let Some(trees) = cell.get() {
            return Ok(trees);
        }
        let trees = open_trees(self.path(), transaction, table)?;
        let trees = trees.ok_or_else(|| self.damaged("a table is missing"))?;
        Ok(cell.get_or_init(|| trees))
    }

    /// The run whose range holds `key`.
    pub fn run(&self, table: Table, key: &[u8]) -> Result<Run> {
        match &self.source {
            Source::Committed { trees, transaction } => {
                let (runs, sums) = self.trees(table, &trees[table.number()], transaction)?;
                Run::covering(self.path(), table, runs, sums, key)
            }
            Source::Uncommitted(transaction) => transaction.open(table)?.run(key),
        }
    }

    /// A table's records, a run at a time, each checked for order. Ends after an error.
    pub fn records<R: Record>(&self, table: Table) -> impl Iterator<Item = Result<Vec<R>>> {
        let mut fence = Some(table.first_fence().to_vec());
        std::iter::from_fn(move || {
            Some(self.run(table, &fence.take()?).and_then(|run| {
                let records = run.records(self.path(), table)?;
                fence = run.next().map(<[u8]>::to_vec);
                Ok(records)
            }))
        })
    }

    /// The range scan: shows `visit` the rows whose first column is in `range`, as positions in
    /// each run that has some. For the entries table and the rotations.
    pub fn scan(
        &self,
        table: Table,
        range: RangeInclusive<u64>,
        mut visit: impl FnMut(&Columns, std::ops::Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (first, last) = range.into_inner();
        let (column_count, key_columns) = match table {
            Table::Rotation(_) => (2, 2),
            _ => (1 + self.header.words(), 1),
        };
        let key = [first.to_be_bytes(), [0; 8]];
        let mut run = self.run(table, key[..key_columns].as_flattened())?;
        loop {
            let columns = Columns::parse(run.payload(), column_count, key_columns)
                .ok_or_else(|| table.malformed(self.path()))?;
            let start = columns.partition_point(|value| value < first);
            visit(&columns, start..columns.partition_point(|value| value <= last))?;
            match run.next() {
                Some(next) if next[..next.len().min(8)] <= last.to_be_bytes()[..] => {
                    run = self.run(table, next)?;
                }
                _ => return Ok(()),
            }
        }
    }

    /// The first row of each run of the entries table. Unverified, so good only as a hint.
    pub fn entry_fences(&self) -> Result<Vec<u64>> {
        // A damaged tree could go round in circles.
        let most = usize::try_from(self.header.entries).unwrap_or(usize::MAX);
        match &self.source {
            Source::Committed { trees, transaction } => {
                let cell = &trees[Table::Entries.number()];
                fences(self.path(), &self.trees(Table::Entries, cell, transaction)?.1, most)
            }
            Source::Uncommitted(transaction) => {
                fences(self.path(), &*transaction.open(Table::Entries)?.sums, most)
            }
        }
    }
}

fn open_trees(path: &Path, transaction: &ReadTransaction, table: Table) -> Result<Option<Trees>> {
    let (runs, sums) = table.names();
    guard(path, || match transaction.open_table(Runs::new(&runs)) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        runs => Ok(Some((runs?, transaction.open_table(Sums::new(&sums))?))),
    })
}

fn fences(
    path: &Path,
    sums: &impl ReadableTable<&'static [u8], u64>,
    most: usize,
) -> Result<Vec<u64>> {
    guard(path, || {
        let mut fences = Vec::new();
        for pair in sums.iter()?.take(most) {
            fences.extend(pair?.0.value().try_into().map(u64::from_be_bytes));
        }
        Ok(fences)
    })
}
