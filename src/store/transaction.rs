//! Writing runs, and committing.

use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use redb::WriteTransaction;

use super::boundary::{Guarded, guard};
use super::chain::{Chain, Runs, Sums};
use super::codec::{Codec, Entries, Postings, encode_header};
use super::database::Store;
use super::header::Header;
use super::log;
use super::run::{self, Run};
use crate::Result;

/// Dropping it discards what it wrote. Threads may write to different chains at once.
pub(crate) struct Transaction {
    inner: Guarded<WriteTransaction>,
    pub(super) store: Arc<Store>,
}

impl Transaction {
    /// Blocks while another transaction is open, so the caller must rule that out.
    pub fn begin(store: &Arc<Store>) -> Result<Self> {
        Ok(Self { inner: store.begin_write()?, store: store.clone() })
    }

    pub fn path(&self) -> &Path {
        self.store.path()
    }

    pub(super) fn open(&self, chain: Chain) -> Result<OpenChain<'_>> {
        let (runs, sums) = chain.tree_names();
        let path = self.path();
        let runs = Guarded::new(guard(path, || Ok(self.inner.open_table(Runs::new(&runs))?))?);
        let sums = Guarded::new(guard(path, || Ok(self.inner.open_table(Sums::new(&sums))?))?);
        Ok(OpenChain { path, chain, runs, sums })
    }

    /// Gives each chain its first run, so that an empty chain differs from a lost one.
    pub(super) fn create_chains(&self, header: &Header) -> Result<()> {
        for chain in Chain::all(header) {
            let value = run::value(None, |out| match chain {
                Chain::Postings(_) => Postings.encode(&[], out),
                Chain::Entries => Entries::of(header).encode(&[], out),
                _ => {}
            });
            self.open(chain)?.replace(&[], &[(chain.first_fence().to_vec(), value)])?;
        }
        Ok(())
    }

    /// Notes in the log, and in `header`, what the commit changes.
    pub fn log(&self, header: &mut Header, touched: Option<&[u64]>) -> Result<()> {
        guard(self.path(), || log::append(&self.inner, header, touched))
    }

    pub fn commit(self, header: &Header) -> Result<()> {
        let value = run::value(None, |out| encode_header(header, out));
        self.open(Chain::Header)?.replace(&[], &[(Vec::new(), value)])?;
        let Self { inner, store } = self;
        let outcome = guard(store.path(), || Ok(inner.into_inner().commit()?));
        store.commits.fetch_add(1, Ordering::Release);
        outcome
    }
}

pub(super) struct OpenChain<'a> {
    pub path: &'a Path,
    pub chain: Chain,
    pub runs: Guarded<redb::Table<'a, &'static [u8], &'static [u8]>>,
    pub sums: Guarded<redb::Table<'a, &'static [u8], u64>>,
}

impl OpenChain<'_> {
    pub fn run(&self, key: &[u8]) -> Result<Run> {
        run::with_covering(self.path, self.chain, (&*self.runs, &*self.sums), (key, false), |run| {
            Ok(run.into_owned())
        })
    }

    /// Removes the runs at the `stale` fences and stores `fresh`, which are consecutive fences
    /// and values with no other run between them.
    pub fn replace(&mut self, stale: &[Vec<u8>], fresh: &[(Vec<u8>, Vec<u8>)]) -> Result<()> {
        let Self { path, chain, runs, sums } = self;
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
                    sums.insert(fence.as_slice(), chain.checksum(fence, value))?;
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
                sums.insert_before(fence.as_slice(), chain.checksum(fence, value))?;
            }
            runs.into_inner().close()?;
            Ok(sums.into_inner().close()?)
        })
    }
}
