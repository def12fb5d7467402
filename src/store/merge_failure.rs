//! Why the last automatic merge failed, kept in the file so that other processes can tell.
//!
//! ```text
//! checksum: u64 | is damage: u8 | cause
//! ```

use redb::{ReadableTable, TableDefinition};
use xxhash_rust::xxh3::xxh3_64;

use super::boundary::{Guarded, guard};
use super::bytes::take;
use super::database::Store;
use super::view::StoredCommit;
use crate::Result;

pub const MERGE_FAILURE: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/merge-failure");

#[derive(Clone)]
pub(crate) struct MergeFailure {
    pub is_damage: bool,
    pub cause: String,
}

impl Store {
    /// A commit of its own, which changes no entry.
    pub fn record_merge_failure(&self, failure: Option<&MergeFailure>) -> Result<()> {
        let transaction = self.begin_write()?;
        self.call(|| {
            transaction.delete_table(MERGE_FAILURE)?;
            if let Some(MergeFailure { is_damage, cause }) = failure {
                let body = [&[u8::from(*is_damage)], cause.as_bytes()].concat();
                let record = [&xxh3_64(&body).to_le_bytes(), &*body].concat();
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
        let mut body = &record[..];
        let checksum = u64::from_le_bytes(take(&mut body)?);
        let (&is_damage, cause) = body.split_first().filter(|_| xxh3_64(body) == checksum)?;
        Some(MergeFailure {
            is_damage: is_damage == 1,
            cause: String::from_utf8(cause.into()).ok()?,
        })
    }
}
