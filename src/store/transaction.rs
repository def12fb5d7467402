//! Writing runs, and committing.

use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;

use redb::WriteTransaction;

use super::boundary::{Guarded, guard};
use super::file::Store;
use super::header::Header;
use super::record::Record;
use super::rows::{Entry, Posting};
use super::run::{self, Run, Runs, Sums, Table};
use crate::Result;

/// Dropping it discards what it wrote. Threads may write to different tables at once.
pub(crate) struct Transaction {
    inner: Guarded<WriteTransaction>,
    pub(super) store: Arc<Store>,
}

impl Transaction {
    pub(super) fn new(store: Arc<Store>, inner: WriteTransaction) -> Self {
        Self { inner: Guarded::new(inner), store }
    }

    pub fn path(&self) -> &Path {
        self.store.path()
    }

    pub(super) fn open(&self, table: Table) -> Result<OpenTable<'_>> {
        let (runs, sums) = table.names();
        let path = self.path();
        let runs = Guarded::new(guard(path, || Ok(self.inner.open_table(Runs::new(&runs))?))?);
        let sums = Guarded::new(guard(path, || Ok(self.inner.open_table(Sums::new(&sums))?))?);
        Ok(OpenTable { path, table, runs, sums })
    }

    /// Gives each table its first run, so that an empty table differs from a lost one.
    pub(super) fn create_tables(&self, header: &Header) -> Result<()> {
        for table in Table::all(header) {
            let value = run::value(None, |out| match (table, header.words()) {
                (Table::Rotation(_), _) => Posting::encode(&[], out),
                (Table::Entries, 1) => Entry::<2>::encode(&[], out),
                (Table::Entries, 2) => Entry::<3>::encode(&[], out),
                (Table::Entries, _) => Entry::<5>::encode(&[], out),
                _ => {}
            });
            self.open(table)?.replace(&[], &[(table.first_fence().to_vec(), value)])?;
        }
        Ok(())
    }

    pub fn commit(self, header: &Header) -> Result<()> {
        let value = run::value(None, |out| header.encode(out));
        self.open(Table::Header)?.replace(&[], &[(Vec::new(), value)])?;
        let Self { inner, store } = self;
        guard(store.path(), || Ok(inner.into_inner().commit()?))
    }
}

pub(super) struct OpenTable<'a> {
    pub path: &'a Path,
    pub table: Table,
    pub runs: Guarded<redb::Table<'a, &'static [u8], &'static [u8]>>,
    pub sums: Guarded<redb::Table<'a, &'static [u8], u64>>,
}

impl OpenTable<'_> {
    pub fn run(&self, key: &[u8]) -> Result<Run> {
        Run::covering(self.path, self.table, &*self.runs, &*self.sums, key)
    }

    /// Removes the runs at the `stale` fences and stores `fresh`, which are consecutive fences
    /// and values with no other run between them.
    pub fn replace(&mut self, stale: &[Vec<u8>], fresh: &[(Vec<u8>, Vec<u8>)]) -> Result<()> {
        let Self { path, table, runs, sums } = self;
        // Overwriting is cheapest for a run or two; the cursor is for many, and fills its pages.
        let overwrite = fresh.len() <= 2;
        guard(path, || {
            for fence in stale {
                if !(overwrite && fresh.iter().any(|(kept, _)| kept == fence)) {
                    runs.remove(fence.as_slice())?;
                    sums.remove(fence.as_slice())?;
                }
            }
            if overwrite {
                for (fence, value) in fresh {
                    runs.insert(fence.as_slice(), value.as_slice())?;
                    sums.insert(fence.as_slice(), table.checksum(fence, value))?;
                }
                return Ok(());
            }
            let start = Bound::Included(fresh[0].0.as_slice());
            // A cursor writes when it is dropped. If one panics on damage, the other may panic as
            // the first unwinds, which unguarded would abort the process.
            let mut runs = Guarded::new(runs.lower_bound_mut(start)?);
            let mut sums = Guarded::new(sums.lower_bound_mut(start)?);
            for (fence, value) in fresh {
                runs.insert_before(fence.as_slice(), value.as_slice())?;
                sums.insert_before(fence.as_slice(), table.checksum(fence, value))?;
            }
            runs.into_inner().close()?;
            Ok(sums.into_inner().close()?)
        })
    }
}
