//! Copies Arrow files without some of their rows, batch for batch.

use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, DataType};
use arrow_select::filter::filter_record_batch;

use super::kept::Part;
use super::sink::Out;
use crate::documents::read::arrow_file::ArrowFile;
use crate::documents::read::source::Source;
use crate::io::parquet_file::guard_as;
use crate::work::progress::Meter;
use crate::{Error, Result};

fn open(source: &Source) -> Result<ArrowFile> {
    ArrowFile::open(&source.place.path, source.open_seekable()?)
}

/// Writes the kept rows in the layout and compression of the first part. `failed` names an error of `out`.
pub fn copy(
    parts: &[Part],
    out: Out,
    failed: &dyn Fn(io::Error) -> Error,
    meter: &Meter,
) -> Result<()> {
    let written = |error| match error {
        ArrowError::IoError(_, cause) => failed(cause),
        other => failed(io::Error::other(format!("{other}; write to a folder"))),
    };
    let ArrowFile { schema, footer, compression, .. } = open(&parts[0].source)?;
    let options = IpcWriteOptions::default().try_with_compression(compression).map_err(written)?;
    let Some(footer) = footer else {
        let mut writer =
            StreamWriter::try_new_with_options(out, &schema, options).map_err(written)?;
        for_each_kept(parts, meter, |batch| writer.write(batch).map_err(written))?;
        return writer.finish().map_err(written);
    };
    let mut writer = FileWriter::try_new_with_options(out, &schema, options).map_err(written)?;
    footer.into_iter().for_each(|(key, value)| writer.write_metadata(key, value));
    for_each_kept(parts, meter, |batch| writer.write(batch).map_err(written))?;
    writer.finish().map_err(written)
}

fn for_each_kept(
    parts: &[Part],
    meter: &Meter,
    mut write: impl FnMut(&RecordBatch) -> Result<()>,
) -> Result<()> {
    for Part { source, keep } in parts {
        let (mut file, mut keep) = (open(source)?, *keep);
        while let Some(batch) = file.next(None)? {
            let keep = keep.split_off(..batch.num_rows()).ok_or_else(|| source.changed())?;
            if keep.contains(&true) {
                write(&guard_as("Arrow", &source.place.path, || kept_rows(&batch, keep))?)?;
            }
            meter.advance(keep.len())?;
        }
        if !keep.is_empty() {
            return Err(source.changed());
        }
    }
    Ok(())
}

fn kept_rows(batch: &RecordBatch, keep: &[bool]) -> Result<RecordBatch, ArrowError> {
    let kept = filter_record_batch(batch, &BooleanArray::from(keep.to_vec()))?;
    // Views would take the removed texts along in their buffers.
    let compact = |column: &ArrayRef| -> ArrayRef {
        match column.data_type() {
            DataType::Utf8View => Arc::new(column.as_string_view().gc()),
            DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
            _ => column.clone(),
        }
    };
    RecordBatch::try_new(kept.schema(), kept.columns().iter().map(compact).collect())
}
