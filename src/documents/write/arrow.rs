//! Copies Arrow files without some of their rows, batch for batch.

use std::io;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::ArrowError;
use arrow_select::filter::filter_record_batch;

use super::pruning::{Pruner, has_dictionary};
use super::selection::Portion;
use super::sink::Out;
use crate::documents::read::arrow_file::ArrowFile;
use crate::documents::read::source::Source;
use crate::records::parquet_file::guard_as;
use crate::support::progress::{Meter, Stage};
use crate::{Error, Result};

pub fn open(source: &Source) -> Result<ArrowFile> {
    ArrowFile::open(&source.location.path, source.open_seekable()?)
}

/// Writes the kept rows in the layout and compression of the first portion. `failed` names an error of `out`.
pub fn copy(
    portions: &[Portion],
    out: Out,
    failed: &dyn Fn(io::Error) -> Error,
    meter: &Meter,
) -> Result<()> {
    let write_failed = |error| match error {
        ArrowError::IoError(_, cause) => failed(cause),
        other => failed(io::Error::other(format!("{other}; write to a folder"))),
    };
    let ArrowFile { schema, footer, compression, .. } = open(&portions[0].source)?;
    let options =
        IpcWriteOptions::default().try_with_compression(compression).map_err(write_failed)?;

    let mut pruner = Pruner::default();
    if schema.fields().iter().any(|field| has_dictionary(field.data_type())) {
        // The survey can be cancelled, but does not count as progress.
        let silent = Meter::new(None, Stage::Writing, None);
        for_each_kept(portions, &silent, |batch| pruner.survey(batch), |()| meter.advance(0))?;
    }

    let prune = |batch: &RecordBatch| pruner.prune(batch);
    // Arrow has two layouts: a stream has no footer, and a file has one.
    let Some(footer) = footer else {
        let mut writer =
            StreamWriter::try_new_with_options(out, &schema, options).map_err(write_failed)?;
        for_each_kept(portions, meter, prune, |batch| writer.write(&batch).map_err(write_failed))?;
        return writer.finish().map_err(write_failed);
    };
    let mut writer =
        FileWriter::try_new_with_options(out, &schema, options).map_err(write_failed)?;
    for (key, value) in footer {
        writer.write_metadata(key, value);
    }
    for_each_kept(portions, meter, prune, |batch| writer.write(&batch).map_err(write_failed))?;
    writer.finish().map_err(write_failed)
}

/// Shows `take` the result of `work` on the kept rows of each batch.
fn for_each_kept<T>(
    portions: &[Portion],
    meter: &Meter,
    mut work: impl FnMut(&RecordBatch) -> Result<T, ArrowError>,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    for Portion { source, keep } in portions {
        let mut file = open(source)?;
        let mut rest = *keep;
        while let Some(batch) = file.next(None)? {
            let keep = rest.split_off(..batch.num_rows()).ok_or_else(|| source.changed())?;
            if keep.contains(&true) {
                let kept =
                    || work(&filter_record_batch(&batch, &BooleanArray::from(keep.to_vec()))?);
                take(guard_as("Arrow", &source.location.path, kept)?)?;
            }
            meter.advance(keep.len())?;
        }
        if !rest.is_empty() {
            return Err(source.changed());
        }
    }
    Ok(())
}
