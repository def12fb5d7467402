//! The entries that recent commits touched, so that another process can keep the rest of its cache.
//!
//! The log is only ever a shortcut. A reader that finds a record missing, or the digest wrong,
//! starts a new cache.

use redb::{ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::boundary::Guarded;
use super::header::{Header, Version};

/// By commit: the cells of the entries that it added or removed.
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("hamdex/log");
/// What redb spends on a record besides its value, and more.
const RECORD_OVERHEAD: u64 = 16;

/// Under a hundredth of a file of any size worth caching.
fn most_bytes(header: &Header) -> u64 {
    (header.entries / 2).clamp(16 << 10, 4 << 20)
}

/// Records the commit that `header` describes. One whose entries are not listed empties the log.
pub(super) fn append(
    transaction: &WriteTransaction,
    header: &mut Header,
    touched: Option<&[u64]>,
) -> Result<(), redb::Error> {
    let size = |bytes: usize| bytes as u64 + RECORD_OVERHEAD;
    if header.version == Version::One {
        return Ok(());
    }
    let Some(touched) = touched.filter(|cells| size(size_of_val(*cells)) <= most_bytes(header))
    else {
        if std::mem::take(&mut header.log.bytes) > 0 {
            transaction.delete_table(LOG)?;
        }
        return Ok(());
    };
    let record = Vec::from_iter(touched.iter().flat_map(|cell| cell.to_le_bytes()));
    let mut log = Guarded::new(transaction.open_table(LOG)?);
    header.log.bytes = header.log.bytes.saturating_add(size(record.len()));
    // Trimming a quarter at a time leaves most commits one page of the log to write.
    if header.log.bytes > most_bytes(header) {
        while header.log.bytes > most_bytes(header) / 4 * 3
            && let Some((_, oldest)) = log.pop_first()?
        {
            header.log.bytes = header.log.bytes.saturating_sub(size(oldest.value().len()));
        }
    }
    log.insert(header.commit, record.as_slice())?;
    header.log.digest = xxh3_64_with_seed(&record, header.log.digest);
    Ok(())
}

/// The cells of the entries that were touched after `earlier`, up to `latest`, if the log has all.
pub(super) fn touched_between(
    transaction: &ReadTransaction,
    earlier: &Header,
    latest: &Header,
) -> Result<Option<Vec<u64>>, redb::Error> {
    let log = match transaction.open_table(LOG) {
        Err(TableError::TableDoesNotExist(_)) => return Ok(None),
        log => log?,
    };
    let (mut digest, mut cells) = (earlier.log.digest, Vec::new());
    for commit in earlier.commit + 1..=latest.commit {
        let Some(record) = log.get(commit)? else { return Ok(None) };
        digest = xxh3_64_with_seed(record.value(), digest);
        cells.extend(record.value().as_chunks().0.iter().map(|&cell| u64::from_le_bytes(cell)));
    }
    Ok((earlier.commit < latest.commit && digest == latest.log.digest).then_some(cells))
}
