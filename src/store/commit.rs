//! The commits that change what readers see. The caller has the turn to write.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use redb::{TableHandle, WriteTransaction};
use xxhash_rust::xxh3::xxh3_64;

use super::boundary::Guarded;
use super::chain::{HEADER_TREES, write_header};
use super::database::Store;
use super::header::Header;
use super::manifest::{self, JOURNAL, Listing, MANIFEST};
use super::merge_failure::MERGE_FAILURE;
use super::part::Part;
use super::slab::seed_of_tree;
use super::stored_commit::StoredCommit;
use crate::Result;
use crate::support::parallel::lock;

type RedbResult<T> = Result<T, redb::Error>;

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
        segments: &[Listing<&Part>],
        record: &[u8],
    ) -> Result<()> {
        let listings: Vec<Listing> = segments.iter().map(with_extents).collect();
        let transaction = self.begin_write()?;
        // No other commit can now come between, and take the parts for orphans.
        for part in segments.iter().flat_map(|segment| &segment.parts) {
            part.release_hold();
        }

        header.start_journal();
        let kept = self.kept_seeds(&listings);
        // Another's merge deletes them when it is published.
        let must_leave_parts = self.may_others_hold_parts()?;
        self.call(|| {
            delete_trees(&transaction, |name| match seed_of_tree(name) {
                Some(seed) => !kept.contains(&seed) && !must_leave_parts,
                None if HEADER_TREES.contains(&name) || name == MERGE_FAILURE.name() => false,
                None => name.starts_with("hamdex/"),
            })?;
            if !record.is_empty() {
                add_record(&transaction, header, record)?;
            }
            write_manifest(&transaction, header, &listings)
        })?;
        self.medium.forget_unless(|seed| kept.contains(&seed));
        self.commit(transaction)
    }

    /// The seeds of the parts that are listed or held.
    fn kept_seeds(&self, listings: &[Listing]) -> HashSet<u64> {
        let listed = listings.iter().flat_map(|listing| &listing.parts).map(|part| part.seed);
        listed.chain(lock(&self.held).iter().copied()).collect()
    }

    /// Deletes the parts that a crash has left, once for each handle. That reads them whole, so it is
    /// put off until room is needed.
    pub(super) fn drop_earlier_orphans(self: &Arc<Self>) -> Result<()> {
        let was_swept = self.is_swept.swap(true, Ordering::Relaxed);
        if was_swept { Ok(()) } else { self.drop_orphans() }
    }

    /// Deletes the parts that are neither listed nor held. Writes nothing if there are none, or
    /// if they may be another's.
    pub(super) fn drop_orphans(self: &Arc<Self>) -> Result<()> {
        let transaction = self.begin_write()?;
        if self.may_others_hold_parts()? {
            return Ok(());
        }
        let kept = self.kept_seeds(&StoredCommit::latest(self)?.manifest()?);
        let is_orphan = |name: &str| seed_of_tree(name).is_some_and(|seed| !kept.contains(&seed));
        let deleted = self.call(|| delete_trees(&transaction, is_orphan))?;
        if deleted == 0 {
            return Ok(());
        }
        self.medium.forget_unless(|seed| kept.contains(&seed));
        self.commit(transaction)
    }
}

/// A segment as the manifest lists it.
fn with_extents(segment: &Listing<&Part>) -> Listing {
    Listing {
        numbers: segment.numbers.clone(),
        parts: segment.parts.iter().map(|part| part.extent().clone()).collect(),
    }
}

/// Returns how many it has deleted.
fn delete_trees(
    transaction: &WriteTransaction,
    is_doomed: impl Fn(&str) -> bool,
) -> RedbResult<usize> {
    let doomed = Vec::from_iter(transaction.list_tables()?.filter(|tree| is_doomed(tree.name())));
    for tree in &doomed {
        transaction.delete_table(tree.clone())?;
    }
    Ok(doomed.len())
}

fn add_record(
    transaction: &WriteTransaction,
    header: &mut Header,
    record: &[u8],
) -> RedbResult<()> {
    Guarded::new(transaction.open_table(JOURNAL)?).insert(header.journal.records, record)?;
    header.journal = header.journal.after(record);
    Ok(())
}

/// Writes the manifest, and the header that vouches for it.
pub(super) fn write_manifest(
    transaction: &WriteTransaction,
    header: &mut Header,
    listings: &[Listing],
) -> RedbResult<()> {
    let bytes = manifest::encode(listings);
    header.segments = listings.len() as u64;
    header.manifest_digest = xxh3_64(&bytes);
    Guarded::new(transaction.open_table(MANIFEST)?).insert(0, &*bytes)?;
    write_header(transaction, header)
}
