//! Reading one state of the index.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, TableError};

use super::boundary::{Guarded, guard};
use super::chain::{Chain, Runs, Sums};
use super::codec::{Codec, Columns, Entries, MAX_RUN_RECORDS, Postings, decode_header, take_name};
use super::database::Store;
use super::directory::Directory;
use super::header::Header;
use super::log;
use super::run::{Run, with_covering, with_listed};
use super::transaction::Transaction;
use crate::{Error, IdKind, Result};

/// A fence in each of its trees, a checksum and the footers.
const LEAST_RUN_BYTES: u64 = 32;

type Trees =
    (ReadOnlyTable<&'static [u8], &'static [u8]>, ReadOnlyTable<&'static [u8], u64>, Directory);

pub(crate) struct View {
    pub header: Header,
    source: Source,
    /// Declared last, so that the file is closed after the transaction.
    store: Arc<Store>,
}

enum Source {
    Committed(Committed),
    /// For one thread only, since redb opens a tree for writing once at a time.
    Uncommitted(Arc<Transaction>),
}

struct Committed {
    trees: Vec<OnceLock<Trees>>,
    transaction: Guarded<ReadTransaction>,
    /// What each chain may spend on a copy of its fences.
    directory_bytes: u64,
}

impl View {
    /// The latest commit.
    pub fn latest(store: &Arc<Store>) -> Result<Self> {
        let (store, transaction) = (store.clone(), store.begin_read()?);
        let path = store.path();
        let (runs, sums, _) = open_trees(path, &transaction, Chain::Header)?
            .ok_or_else(|| Error::NotAnIndex { path: path.to_owned() })?;
        let decode = |run: Run<&[u8]>| decode_header(path, run.payload());
        let header = with_covering(path, Chain::Header, (&runs, &sums), (&[], true), decode)?;
        let trees = (0..Chain::Postings(header.tables as usize).number()).map(|_| OnceLock::new());
        let directory_bytes = (store.directory_bytes / Chain::all(&header).count()) as u64;
        let source =
            Source::Committed(Committed { trees: trees.collect(), transaction, directory_bytes });
        Ok(Self { header, source, store })
    }

    /// Refuses a count that a file of this size cannot hold, since it sizes the cache.
    pub fn check_count(&self) -> Result<()> {
        let bytes = self.path().metadata().map_or(u64::MAX, |file| file.len());
        if self.header.entries / MAX_RUN_RECORDS as u64 > bytes / LEAST_RUN_BYTES {
            return Err(self.damaged("its metadata claims more entries than it can hold"));
        }
        Ok(())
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

    /// Every read of a commit passes through here, so that its errors name their first cause.
    fn with_trees<T>(
        &self,
        committed: &Committed,
        chain: Chain,
        read: impl FnOnce(&Trees) -> Result<T>,
    ) -> Result<T> {
        let cell = &committed.trees[chain.number()];
        let open = || {
            let trees = open_trees(self.path(), &committed.transaction, chain)?;
            let trees = trees.ok_or_else(|| self.damaged("a chain is missing"))?;
            Ok(cell.get_or_init(|| trees))
        };
        cell.get()
            .map_or_else(open, Ok)
            .and_then(read)
            .map_err(|error| self.store.with_cause(error))
    }

    fn with_run<T>(
        &self,
        chain: Chain,
        key: (&[u8], bool),
        visit: impl FnOnce(Run<&[u8]>) -> Result<T>,
    ) -> Result<T> {
        match &self.source {
            Source::Committed(committed) => self.with_trees(committed, chain, |(runs, sums, _)| {
                with_covering(self.path(), chain, (runs, sums), key, visit)
            }),
            Source::Uncommitted(transaction) => {
                let open = transaction.open(chain)?;
                with_covering(self.path(), chain, (&*open.runs, &*open.sums), key, visit)
            }
        }
    }

    /// [`Self::with_run`] for queries, on a chain whose fences are numbers.
    fn with_numbered_run<T>(
        &self,
        chain: Chain,
        key: (&[u8], bool),
        visit: impl FnOnce(Run<&[u8]>) -> Result<T>,
    ) -> Result<T> {
        let Source::Committed(committed) = &self.source else {
            return self.with_run(chain, key, visit);
        };
        self.with_trees(committed, chain, |(runs, sums, directory)| {
            match directory.covering(self.path(), sums, key.0, committed.directory_bytes)? {
                Some(fence) => {
                    let listed = (&fence.bytes()[..key.0.len()], fence.sum);
                    with_listed(self.path(), chain, runs, key.0, listed, visit)
                }
                None => with_covering(self.path(), chain, (runs, sums), key, visit),
            }
        })
    }

    /// The run whose range holds `key`.
    pub fn run(&self, chain: Chain, key: &[u8]) -> Result<Run> {
        self.with_run(chain, (key, false), |run| Ok(run.into_owned()))
    }

    /// The cells of the entries that commits have touched since `earlier`, if the file knows them.
    pub fn touched_since(&self, earlier: &Header) -> Result<Option<Vec<u64>>> {
        let Source::Committed(Committed { transaction, .. }) = &self.source else {
            return Ok(None);
        };
        guard(self.path(), || log::touched_between(transaction, earlier, &self.header))
    }

    /// The records of the run that holds `place`, checked for order; `None` after the last run.
    /// Moves `place` to the next run, or to the end on an error.
    pub fn next_records<C: Codec>(
        &self,
        chain: Chain,
        codec: C,
        place: &mut Option<Vec<u8>>,
    ) -> Result<Option<Vec<C::Cell>>> {
        let Some(key) = place.take() else { return Ok(None) };
        let run = self.run(chain, &key)?;
        let records = run.records(self.path(), chain, codec)?;
        *place = run.next().map(<[u8]>::to_vec);
        Ok(Some(records))
    }

    /// Shows `visit` the records of each run of a chain.
    pub fn for_each_run<C: Codec>(
        &self,
        chain: Chain,
        codec: C,
        mut visit: impl FnMut(&[C::Cell]) -> Result<()>,
    ) -> Result<()> {
        self.walk(chain, |run| visit(&run.records(self.path(), chain, codec)?))
    }

    /// Shows `visit` each run of a chain, which must begin where the last one ended.
    pub(super) fn walk(
        &self,
        chain: Chain,
        mut visit: impl FnMut(Run) -> Result<()>,
    ) -> Result<()> {
        let mut next = Some(chain.first_fence().to_vec());
        while let Some(fence) = next {
            let run = self.with_run(chain, (&fence, true), |run| Ok(run.into_owned()))?;
            next = run.next().map(<[u8]>::to_vec);
            visit(run)?;
        }
        Ok(())
    }

    /// The range scan: shows `visit` the postings whose keys are in `range`, as positions in each
    /// run that may have some.
    pub fn scan_postings(
        &self,
        table: usize,
        range: RangeInclusive<u64>,
        mut visit: impl FnMut(&Columns, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (chain, (first, last)) = (Chain::Postings(table), range.into_inner());
        self.scan(chain, [first.to_be_bytes(), [0; 8]].as_flattened(), last, |payload| {
            let columns = Postings::parse(payload).ok_or_else(|| chain.malformed(self.path()))?;
            visit(&columns, columns.positions(first, last))
        })
    }

    /// Shows `visit` the entries whose serials are in `range`, as the cells of a run at a time.
    pub fn scan_entries(
        &self,
        range: RangeInclusive<u64>,
        mut visit: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        let (range, mut cells) = (range.into_inner(), Vec::new());
        self.scan(Chain::Entries, &range.0.to_be_bytes(), range.1, |payload| {
            cells.clear();
            let decoded = Entries::of(&self.header).decode_range(payload, range, &mut cells);
            decoded.ok_or_else(|| Chain::Entries.malformed(self.path()))?;
            visit(&cells)
        })
    }

    /// Shows `visit` the text ids whose serials are in `range`.
    pub fn scan_names(
        &self,
        range: RangeInclusive<u64>,
        mut visit: impl FnMut(u64, &[u8]),
    ) -> Result<()> {
        let chain = Chain::NamesBySerial;
        self.scan(chain, &range.start().to_be_bytes(), *range.end(), |mut payload| {
            while !payload.is_empty() {
                match take_name(&mut payload).ok_or_else(|| chain.malformed(self.path()))? {
                    (serial, _) if serial > *range.end() => break,
                    (serial, text) if serial >= *range.start() => visit(serial, text),
                    _ => {}
                }
            }
            Ok(())
        })
    }

    /// Visits the payloads from the run that holds `start` to the last whose fence starts with a
    /// number up to `last`.
    fn scan(
        &self,
        chain: Chain,
        start: &[u8],
        last: u64,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        // These chains' fences are one number or two.
        let (mut key, mut is_fence) = ([0; 16], false);
        let key = &mut key[..start.len()];
        key.copy_from_slice(start);
        loop {
            let mut next = [0; 16];
            let goes_on = self.with_numbered_run(chain, (key, is_fence), |run| {
                visit(run.payload())?;
                let Some(fence) = run.next() else { return Ok(false) };
                if fence.len() != start.len() {
                    return Err(chain.malformed(self.path()));
                }
                next[..fence.len()].copy_from_slice(fence);
                Ok(fence[..8] <= last.to_be_bytes()[..])
            })?;
            if !goes_on {
                return Ok(());
            }
            key.copy_from_slice(&next[..start.len()]);
            is_fence = true;
        }
    }

    /// The mean length of a few text ids, as a hint; 0 with number ids.
    pub fn usual_name_bytes(&self) -> Result<usize> {
        let (mut count, mut bytes) = (0, 0);
        for quarter in (0..4).filter(|_| self.header.ids == IdKind::Text) {
            let serial = self.header.next_serial / 3 * quarter;
            let run = self.run(Chain::NamesBySerial, &serial.to_be_bytes())?;
            let mut payload = run.payload();
            while let Some((_, text)) = take_name(&mut payload) {
                (count, bytes) = (count + 1, bytes + text.len());
            }
        }
        Ok(bytes / count.max(1))
    }

    /// The first serial of each run of the entries chain. Unverified, so good only as a hint.
    pub fn entry_fences(&self) -> Result<Vec<u64>> {
        // A damaged tree could go round in circles.
        let most = usize::try_from(self.header.entries).unwrap_or(usize::MAX);
        match &self.source {
            Source::Committed(committed) => self
                .with_trees(committed, Chain::Entries, |trees| fences(self.path(), &trees.1, most)),
            Source::Uncommitted(transaction) => {
                fences(self.path(), &*transaction.open(Chain::Entries)?.sums, most)
            }
        }
    }
}

fn open_trees(path: &Path, transaction: &ReadTransaction, chain: Chain) -> Result<Option<Trees>> {
    let (runs, sums) = chain.tree_names();
    guard(path, || match transaction.open_table(Runs::new(&runs)) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        runs => Ok(Some((runs?, transaction.open_table(Sums::new(&sums))?, Directory::default()))),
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
