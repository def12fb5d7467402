//! A hash of each record of a file with all its fields, by which it is known in another file.

use std::io;
use std::sync::Arc;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::fields::Fields;
use super::lines::Lines;
use super::source::{Counter, Fault, Source, Splitting};
use super::unit::Role;
use crate::records::cells::without_break;
use crate::{Error, Result};

/// `None` if the file cannot be divided as its splitting says. `on_progress` can cancel.
pub fn of_records(
    source: &Source,
    fields: &Arc<Fields>,
    on_progress: &dyn Fn() -> Result<()>,
) -> Result<Option<Vec<u64>>> {
    let digests = match source.splitting {
        _ if source.size() == Some(0) => Ok(Vec::new()),
        Splitting::Whole => Ok(vec![of_file(source)?]),
        #[cfg(feature = "parquet")]
        Splitting::Parquet | Splitting::Arrow => of_rows(source, on_progress),
        _ => of_lines(source, fields, on_progress),
    };
    match digests {
        Ok(digests) => Ok(Some(digests)),
        Err(Fault::Unusable(_) | Fault::Damaged(..) | Fault::Fatal(Error::InvalidInput { .. })) => {
            Ok(None)
        }
        Err(Fault::Fatal(error)) => Err(error),
    }
}

pub fn of_file(source: &Source) -> Result<u64> {
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; 64 << 10];
    let mut digest = || -> io::Result<u64> {
        let mut stored = source.stored()?;
        while let count @ 1.. = stored.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        Ok(hasher.digest())
    };
    digest().map_err(|cause| source.failed(cause))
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
        match digests.last_mut() {
            Some(last) if matches!(unit.role, Role::Rest) => *last = last.rotate_left(1) ^ digest,
            _ => digests.extend(unit.is_document().then_some(digest)),
        }
        if digests.len().is_multiple_of(256) {
            on_progress()?;
        }
    }
    Ok(digests)
}

#[cfg(feature = "parquet")]
fn of_rows(source: &Source, on_progress: &dyn Fn() -> Result<()>) -> Result<Vec<u64>, Fault> {
    let mut rows = super::rows::Rows::open(source, None)?;
    let mut digests = Vec::new();
    while let Some(row) = rows.next(source)? {
        digests.push(xxh3_64(row.spelt().map_err(Fault::Unusable)?.as_bytes()));
        if digests.len().is_multiple_of(256) {
            on_progress()?;
        }
    }
    Ok(digests)
}
