use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Info, Options};
use crate::id::plain_number;
use crate::progress::{Meter, Stage};
use crate::store::{Entry, Name, Posting, Record, Store, Table, View, verify_pages};
use crate::{IdKind, Result, parallel};

/// Verifies a whole index file: redb's checksums, hamdex's own, the order of every table, and
/// that all tables hold the same entries. Returns what it holds, or [`Error::Damaged`].
///
/// It changes nothing in a file that was closed cleanly, and can run beside a writer. Of the
/// options it uses the threads, the memory and the progress callback.
///
/// [`Error::Damaged`]: crate::Error::Damaged
pub fn check(path: impl AsRef<Path>, options: &Options) -> Result<Info> {
    let path = path.as_ref();
    // Opening first recovers from a crash, and tells a foreign file from a damaged one.
    Info::read(path)?;
    verify_pages(path, options.page_cache())?;
    let view = Store::open_read_only(path, options.page_cache())?.read()?;
    check_tables(&view, options)?;
    Ok(Info::of(&view.header))
}

/// A set's size and the sum of its members' hashes, whatever their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest(u64, u64);

impl Digest {
    fn add(&mut self, hash: u64) {
        *self = Self(self.0 + 1, self.1.wrapping_add(hash));
    }

    fn add_numbers(&mut self, numbers: &[u64]) {
        self.add(xxh3_64(bytemuck::cast_slice(numbers)));
    }
}

/// A claim that a table makes about a set that other tables hold too.
type Claim = (Table, Digest);

struct Checker<'a> {
    view: &'a View,
    meter: Meter<'a>,
}

pub(super) fn check_tables(view: &View, options: &Options) -> Result<()> {
    let tables: Vec<_> = Table::all(&view.header).collect();
    let total = view.header.entries * tables.len() as u64;
    let checker = Checker {
        view,
        meter: Meter::new(options.observer.as_ref(), Stage::Checking, Some(total)),
    };
    let claims =
        parallel::map(options.thread_count(), tables.len(), |unit| checker.claims(tables[unit]))?;
    let claims = claims.concat();
    for (set, digest) in &claims {
        if digest.0 != view.header.entries
            || claims.iter().any(|other| other.0 == *set && other.1 != *digest)
        {
            return Err(view.damaged("its tables hold different entries"));
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn claims(&self, table: Table) -> Result<Vec<Claim>> {
        match (table, self.view.header.words()) {
            (Table::Entries, 1) => self.entries::<2>(),
            (Table::Entries, 2) => self.entries::<3>(),
            (Table::Entries, _) => self.entries::<5>(),
            (Table::RowsByName, _) => self.names::<true>(table),
            (Table::NamesByRow, _) => self.names::<false>(table),
            _ => {
                let mut postings = Digest::default();
                self.for_each(table, |posting: &Posting| {
                    postings.add_numbers(&posting.0);
                    true
                })?;
                Ok(vec![(table, postings)])
            }
        }
    }

    fn entries<const N: usize>(&self) -> Result<Vec<Claim>> {
        let (header, ring) = (&self.view.header, self.view.header.ring());
        let (mut rows, mut rotations) = (Digest::default(), vec![Digest::default(); ring.tables()]);
        self.for_each(Table::Entries, |entry: &Entry<N>| {
            let (row, fingerprint) = (entry.0[0], entry.fingerprint());
            rows.add_numbers(&[row]);
            for (table, postings) in rotations.iter_mut().enumerate() {
                postings.add_numbers(&[ring.key(&fingerprint, table), row]);
            }
            match header.ids {
                IdKind::Number => Some(row) <= header.highest_id,
                IdKind::Text => row < header.next_row,
            }
        })?;
        let rotations = (0..).map(Table::Rotation).zip(rotations);
        Ok(rotations.chain([(Table::Entries, rows)]).collect())
    }

    fn names<const BY_TEXT: bool>(&self, table: Table) -> Result<Vec<Claim>> {
        let (mut rows, mut names) = (Digest::default(), Digest::default());
        self.for_each(table, |name: &Name<BY_TEXT>| {
            rows.add_numbers(&[name.row]);
            names.add(xxh3_64_with_seed(name.text.as_bytes(), name.row));
            plain_number(&name.text) <= self.view.header.highest_id
        })?;
        Ok(vec![(Table::Entries, rows), (Table::RowsByName, names)])
    }

    /// `visit` returns whether the record agrees with the metadata.
    fn for_each<R: Record>(&self, table: Table, mut visit: impl FnMut(&R) -> bool) -> Result<()> {
        for records in self.view.records::<R>(table) {
            let records = records?;
            if !records.iter().all(&mut visit) {
                return Err(self.view.damaged("an id is higher than its metadata allows"));
            }
            self.meter.advance(records.len())?;
        }
        Ok(())
    }
}
