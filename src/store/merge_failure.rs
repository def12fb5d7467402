//! Why the last automatic merge failed, kept in the file so that other processes can tell.
//!
//! ```text
//! checksum: u64 | is damage: u8 | cause
//! ```

use redb::{ReadableTable, TableDefinition};
use xxhash_rust::xxh3::xxh3_64;

use super::boundary::{Guarded, guard};
use super::bytes::take_u64;
use super::database::Store;
use super::stored_commit::StoredCommit;
use crate::Result;

pub const MERGE_FAILURE: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/merge-failure");

#[derive(Clone)]
pub(crate) struct MergeFailure {
    pub is_damage: bool,
    pub cause: String,
}

impl MergeFailure {
    fn encode(&self) -> Vec<u8> {
        let body = [&[u8::from(self.is_damage)], self.cause.as_bytes()].concat();
        [&xxh3_64(&body).to_le_bytes(), &*body].concat()
    }

    fn decode(mut record: &[u8]) -> Option<Self> {
        let checksum = take_u64(&mut record)?;
        if xxh3_64(record) != checksum {
            return None;
        }
        let (&is_damage, cause) = record.split_first()?;
        Some(Self { is_damage: is_damage == 1, cause: String::from_utf8(cause.into()).ok()? })
    }
}

impl Store {
    /// Stores a failure, or clears it, in a commit that changes no entry.
    pub fn record_merge_failure(&self, failure: Option<&MergeFailure>) -> Result<()> {
        let transaction = self.begin_write()?;
        self.call(|| {
            transaction.delete_table(MERGE_FAILURE)?;
            if let Some(failure) = failure {
                let record = failure.encode();
                Guarded::new(transaction.open_table(MERGE_FAILURE)?).insert(0, &*record)?;
            }
            Ok(())
        })?;
        self.commit(transaction)
    }
}

impl StoredCommit {
    /// A record that is damaged counts as none, since the entries do not need it.
    pub fn merge_failure(&self) -> Option<MergeFailure> {
        let read = || {
            let tree = self.transaction.open_table(MERGE_FAILURE)?;
            Ok(tree.get(0)?.map(|record| record.value().to_vec()))
        };
        let record = guard(self.path(), read).ok()??;
        MergeFailure::decode(&record)
    }
}
