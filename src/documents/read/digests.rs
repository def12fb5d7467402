//! A hash of each record of a file with all its fields, by which it is known in another file.

use std::io::{self, Read};
use std::sync::Arc;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::fields::Fields;
use super::lines::Lines;
use super::source::{Counter, Fault, Source, Splitting};
use super::unit::Role;
use crate::records::cells::without_break;
use crate::{Error, Result};

/// Progress is reported after so many records.
const REPORT_EVERY: usize = 256;
const BUFFER_BYTES: usize = 64 << 10;

/// The digest of each record, or `None` if the file cannot be divided as its splitting says.
/// `on_progress` can cancel.
pub fn of_records(
    source: &Source,
    fields: &Arc<Fields>,
    on_progress: &dyn Fn() -> Result<()>,
) -> Result<Option<Vec<u64>>> {
    let digests = match source.splitting {
        _ if source.is_empty() => Ok(Vec::new()),
        Splitting::Whole => Ok(vec![of_file(source)?]),
        #[cfg(feature = "parquet")]
        Splitting::Parquet | Splitting::Arrow => of_rows(source, on_progress),
        _ => of_lines(source, fields, on_progress),
    };
    match digests {
        Ok(digests) => Ok(Some(digests)),
        Err(
            Fault::Unusable(_) | Fault::Damaged { .. } | Fault::Fatal(Error::InvalidInput { .. }),
        ) => Ok(None),
        Err(Fault::Fatal(error)) => Err(error),
    }
}

/// The digest of a file's bytes as they are stored.
pub fn of_file(source: &Source) -> Result<u64> {
    source.stored().and_then(of_bytes).map_err(|cause| source.failed(cause))
}

fn of_bytes(mut input: impl Read) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        match input.read(&mut buffer)? {
            0 => return Ok(hasher.digest()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn of_lines(
    source: &Source,
    fields: &Arc<Fields>,
    on_progress: &dyn Fn() -> Result<()>,
) -> Result<Vec<u64>, Fault> {
    let mut lines = Lines::open(source, fields, &Counter::default())?;
    let mut digests: Vec<u64> = Vec::new();
    while let Some(unit) = lines.next(on_progress)? {
        let digest = xxh3_64(without_break(&unit.encoding.to_utf8(unit.content())));
        if unit.is_document() {
            digests.push(digest);
        } else if let Role::Rest = unit.role
            && let Some(long_line) = digests.last_mut()
        {
            *long_line = long_line.rotate_left(1) ^ digest;
        }
        if digests.len().is_multiple_of(REPORT_EVERY) {
            on_progress()?;
        }
    }
    Ok(digests)
}

#[cfg(feature = "parquet")]
fn of_rows(source: &Source, on_progress: &dyn Fn() -> Result<()>) -> Result<Vec<u64>, Fault> {
    let mut rows = super::rows::TableRows::open(source, None)?;
    let mut digests = Vec::new();
    while let Some(row) = rows.next(source)? {
        digests.push(xxh3_64(row.spelt().map_err(Fault::Unusable)?.as_bytes()));
        if digests.len().is_multiple_of(REPORT_EVERY) {
            on_progress()?;
        }
    }
    Ok(digests)
}
