//! Reading one commit: its header, its manifest, its journal and its parts.

use std::path::Path;
use std::sync::Arc;

use redb::{ReadTransaction, ReadableTable};
use xxhash_rust::xxh3::xxh3_64;

use super::boundary::Guarded;
use super::chain::read_header;
use super::database::Store;
use super::header::{Header, JournalMark};
use super::manifest::{self, JOURNAL, Listing, MANIFEST};
use super::part::Part;
use super::slab::{Extent, HEAD_BYTES, STORED_CHUNK_BYTES, Slabs, tree_name};
use crate::{Error, Result};

/// One commit of a file. While this lives, redb leaves every page of that commit in place.
pub(crate) struct StoredCommit {
    pub header: Header,
    pub(super) transaction: Guarded<ReadTransaction>,
    /// Declared last, so that the file is closed after the transaction.
    pub(super) store: Arc<Store>,
}

impl StoredCommit {
    pub fn latest(store: &Arc<Store>) -> Result<Self> {
        let read = |transaction: Guarded<ReadTransaction>| {
            let header = read_header(store.path(), &transaction)?;
            Ok(Self { header, transaction, store: store.clone() })
        };
        store.begin_read().and_then(read).map_err(|error| store.with_cause(error))
    }

    pub fn path(&self) -> &Path {
        self.store.path()
    }

    pub fn damaged(&self, detail: &str) -> Error {
        Error::damaged(self.path(), detail)
    }

    pub fn file_bytes(&self) -> Result<u64> {
        self.store.medium.length()
    }

    /// Empty in an older file.
    pub fn manifest(&self) -> Result<Vec<Listing>> {
        if self.header.is_legacy() {
            return Ok(Vec::new());
        }
        let bytes = self.store.call(|| {
            Ok(self.transaction.open_table(MANIFEST)?.get(0)?.map(|value| value.value().to_vec()))
        })?;
        let bytes = bytes.filter(|bytes| xxh3_64(bytes) == self.header.manifest_digest);
        let bytes = bytes.ok_or_else(|| self.damaged("its manifest fails its checksum"))?;
        match manifest::decode(&bytes) {
            Some(listings) if listings.len() as u64 == self.header.segments => Ok(listings),
            _ => Err(self.damaged("its manifest is malformed")),
        }
    }

    /// The journal's records after `mark`.
    pub fn journal(&self, mut mark: JournalMark) -> Result<Vec<Vec<u8>>> {
        let last = self.header.journal;
        let mut records = Vec::new();
        if mark.records < last.records {
            // A damaged tree could go round in circles.
            let mut room = self.file_bytes()?;
            self.store.call(|| {
                let journal = self.transaction.open_table(JOURNAL)?;
                for pair in journal.range(mark.records..last.records)? {
                    let (_, record) = pair?;
                    let record = record.value().to_vec();
                    let Some(left) = room.checked_sub(8 + record.len() as u64) else { break };
                    room = left;
                    mark = mark.after(&record);
                    records.push(record);
                }
                Ok(())
            })?;
        }
        if mark == last { Ok(records) } else { Err(self.damaged("its journal fails its checksum")) }
    }

    /// Finds the places of a part's slabs, by reading each through redb.
    pub fn learn_places(&self, extent: &mut Extent) -> Result<()> {
        for slab in 0..extent.slabs() {
            let length = self.store.call(|| {
                let tree = self.transaction.open_table(Slabs::new(&tree_name(extent.seed)))?;
                Ok(tree.get(slab as u64)?.map(|value| value.value().len()))
            })?;
            if length != Some(HEAD_BYTES + extent.chunks_in(slab) * STORED_CHUNK_BYTES) {
                return Err(self.damaged("a slab is missing"));
            }
        }
        self.store.fill_in_places(extent)
    }

    /// Fails unless redb has the slabs where the manifest says.
    pub fn check_places(&self, extent: &Extent) -> Result<()> {
        if extent.places.is_empty() {
            return Ok(());
        }
        let mut found = extent.clone();
        self.learn_places(&mut found)?;
        if found == *extent { Ok(()) } else { Err(self.damaged("a slab is not in its place")) }
    }

    /// Opens a part, which may be read only while some commit or hold keeps it in place.
    pub fn open(&self, mut extent: Extent, file_bytes: u64) -> Result<Part> {
        if !extent.is_placed() {
            self.learn_places(&mut extent)?;
        }
        Part::in_file(&self.store.medium, extent, file_bytes)
    }
}
