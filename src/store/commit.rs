//! The commits that change what readers see. The caller has the turn to write.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use redb::{TableHandle, WriteTransaction};
use xxhash_rust::xxh3::xxh3_64;

use super::boundary::Guarded;
use super::chain::{HEADER_TREES, write_header};
use super::database::Store;
use super::header::{Header, JournalMark, VERSION};
use super::manifest::{self, JOURNAL, Listing, MANIFEST};
use super::merge_failure::MERGE_FAILURE;
use super::part::Part;
use super::slab::TREE_PREFIX;
use super::view::StoredCommit;
use crate::Result;
use crate::support::parallel::lock;

type Redb<T> = Result<T, redb::Error>;

impl Store {
    /// Adds a record to the journal.
    pub fn append(&self, header: &mut Header, record: &[u8]) -> Result<()> {
        let transaction = self.begin_write()?;
        header.commit += 1;
        self.call(|| {
            add_record(&transaction, header, record)?;
            write_header(&transaction, header)
        })?;
        self.commit(transaction)
    }

    /// Makes these segments the index, with `record` as the whole journal. Deletes what is no longer
    /// needed, an older format's trees included.
    pub fn publish(
        &self,
        header: &mut Header,
        all: &[Listing<&Part>],
        record: &[u8],
    ) -> Result<()> {
        let listing = |Listing { numbers, parts }: &Listing<&Part>| Listing {
            numbers: numbers.clone(),
            parts: parts.iter().map(|part| part.extent().clone()).collect(),
        };
        let (listings, transaction) =
            (&Vec::from_iter(all.iter().map(listing)), self.begin_write()?);
        // No other commit can come between now, and take the parts for orphans.
        let holds = all.iter().flat_map(|own| &own.parts).flat_map(|part| &part.hold);
        holds.for_each(|hold| hold.release());
        (header.version, header.commit) = (VERSION, header.commit + 1);
        header.journal = JournalMark::start(header.commit);
        let kept = self.kept_seeds(listings);
        self.call(|| {
            delete_trees(&transaction, |name| match seed_of(name) {
                Some(seed) => !kept.contains(&seed),
                None if HEADER_TREES.contains(&name) || name == MERGE_FAILURE.name() => false,
                None => name.starts_with("hamdex/"),
            })?;
            if !record.is_empty() {
                add_record(&transaction, header, record)?;
            }
            write_manifest(&transaction, header, listings)
        })?;
        self.medium.forget_unless(|seed| kept.contains(&seed));
        self.commit(transaction)
    }

    fn kept_seeds(&self, listings: &[Listing]) -> HashSet<u64> {
        let listed = listings.iter().flat_map(|listing| &listing.parts).map(|part| part.seed);
        listed.chain(lock(&self.held).iter().copied()).collect()
    }

    /// Makes room of what a crash has left. That reads it all, so it waits until room is needed.
    pub(super) fn drop_earlier_orphans(self: &Arc<Self>) -> Result<()> {
        if self.is_swept.swap(true, Ordering::Relaxed) { Ok(()) } else { self.drop_orphans() }
    }

    /// Deletes the parts that are neither listed nor held. Writes nothing if there are none.
    pub(super) fn drop_orphans(self: &Arc<Self>) -> Result<()> {
        let transaction = self.begin_write()?;
        let kept = self.kept_seeds(&StoredCommit::latest(self)?.manifest()?);
        let is_orphan = |name: &str| seed_of(name).is_some_and(|seed| !kept.contains(&seed));
        if self.call(|| delete_trees(&transaction, is_orphan))? == 0 {
            return Ok(());
        }
        self.medium.forget_unless(|seed| kept.contains(&seed));
        self.commit(transaction)
    }
}

fn seed_of(tree: &str) -> Option<u64> {
    u64::from_str_radix(tree.strip_prefix(TREE_PREFIX)?, 16).ok()
}

fn delete_trees(transaction: &WriteTransaction, is_doomed: impl Fn(&str) -> bool) -> Redb<usize> {
    let doomed = Vec::from_iter(transaction.list_tables()?.filter(|tree| is_doomed(tree.name())));
    for tree in &doomed {
        transaction.delete_table(tree.clone())?;
    }
    Ok(doomed.len())
}

fn add_record(transaction: &WriteTransaction, header: &mut Header, record: &[u8]) -> Redb<()> {
    Guarded::new(transaction.open_table(JOURNAL)?).insert(header.journal.records, record)?;
    header.journal = header.journal.after(record);
    Ok(())
}

pub(super) fn write_manifest(
    transaction: &WriteTransaction,
    header: &mut Header,
    listings: &[Listing],
) -> Redb<()> {
    let bytes = manifest::encode(listings);
    (header.segments, header.manifest_digest) = (listings.len() as u64, xxh3_64(&bytes));
    Guarded::new(transaction.open_table(MANIFEST)?).insert(0, &*bytes)?;
    write_header(transaction, header)
}
