//! Copies Parquet files without some of their rows. It works on each column's stored values and
//! levels, so the schema and the writer's metadata carry over untouched, whatever the types.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::Type::BYTE_ARRAY;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};

use super::selection::Part;
use super::sink::Out;
use crate::documents::read::source::Source;
use crate::records::parquet_file::{guard, unknown_column};
use crate::support::progress::Meter;
use crate::{Error, Result};

/// About so much of one column is copied at once, going by its average row.
const STEP_BYTES: i64 = 1 << 20;
/// The most rows in a step: of numbers, and of strings, whose average says little.
const STEP_ROWS: [i64; 2] = [1024, 16];
/// A dictionary may grow to the size of the source's column, between these.
const DICTIONARY_BYTES: [i64; 2] = [1 << 20, 16 << 20];

pub fn open(source: &Source) -> Result<SerializedFileReader<File>> {
    let file = source.open_seekable()?;
    guard(&source.place.path, || SerializedFileReader::new(file))
}

/// The compression and dictionaries of the first row group, and the order that all of them state.
fn properties(parts: &[Part], first: &SerializedFileReader<File>) -> Result<WriterProperties> {
    let mut model: Option<RowGroupMetaData> = None;
    let mut is_sorted = true;
    for part in parts {
        for group in open(&part.source)?.metadata().row_groups() {
            let model = model.get_or_insert_with(|| group.clone());
            is_sorted &= model.sorting_columns() == group.sorting_columns();
        }
    }
    let order = model.as_ref().filter(|_| is_sorted).and_then(|model| model.sorting_columns());
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(first.metadata().file_metadata().key_value_metadata().cloned())
        .set_sorting_columns(order.cloned());
    for column in model.iter().flat_map(|model| model.columns()) {
        let (path, [least, most]) = (|| column.column_path().clone(), DICTIONARY_BYTES);
        let size = Some(column.uncompressed_size()).filter(|&size| size <= most).unwrap_or(0);
        properties = properties
            .set_column_compression(path(), column.compression())
            .set_column_dictionary_enabled(path(), column.dictionary_page_offset().is_some())
            .set_column_dictionary_page_size_limit(path(), size.max(least) as usize);
    }
    Ok(properties.build())
}

/// Writes the kept rows of each part, a row group for each of its own. `failed` names an error of `out`.
pub fn copy(
    parts: &[Part],
    out: Out,
    failed: &dyn Fn(io::Error) -> Error,
    meter: &Meter,
) -> Result<()> {
    let written = |error| match error {
        ParquetError::External(cause) => {
            failed(cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause))
        }
        other => failed(io::Error::other(other)),
    };
    let first = open(&parts[0].source)?;
    let schema = first.metadata().file_metadata().schema_descr().root_schema_ptr();
    if let Some(name) = unknown_column(&schema) {
        let cause = format!(
            "its column {name:?} has an unknown logical type, which cannot be written back"
        );
        return Err(parts[0].source.place.invalid(cause));
    }
    let mut writer = SerializedFileWriter::new(out, schema, Arc::new(properties(parts, &first)?))
        .map_err(written)?;

    for Part { source, keep } in parts {
        let (file, mut keep) = (open(source)?, *keep);
        for (position, group) in file.metadata().row_groups().iter().enumerate() {
            let keep =
                keep.split_off(..group.num_rows() as usize).ok_or_else(|| source.changed())?;
            if keep.contains(&true) {
                let reader = guard(&source.place.path, || file.get_row_group(position))?;
                let mut row_group = writer.next_row_group().map_err(written)?;
                for (column, chunk) in group.columns().iter().enumerate() {
                    let mut out = row_group
                        .next_column()
                        .map_err(written)?
                        .ok_or_else(|| source.changed())?;
                    StoredColumn {
                        source,
                        keep,
                        step: step(chunk, keep.len()),
                        written: &written,
                        meter,
                    }
                    .copy(&*reader, column, &mut out)?;
                    out.close().map_err(written)?;
                }
                row_group.close().map_err(written)?;
            }
            meter.advance(keep.len())?;
        }
        if !keep.is_empty() {
            return Err(source.changed());
        }
    }
    writer.close().map(drop).map_err(written)
}

fn step(chunk: &ColumnChunkMetaData, rows: usize) -> usize {
    // Encoding may hide how many values a row has.
    let row_bytes =
        chunk.uncompressed_size().max(chunk.num_values().saturating_mul(8)) / rows as i64;
    let most = STEP_ROWS[usize::from(chunk.column_type() == BYTE_ARRAY)];
    (STEP_BYTES / row_bytes.max(1)).clamp(1, most) as usize
}

struct StoredColumn<'a> {
    source: &'a Source,
    keep: &'a [bool],
    /// The rows that are copied at once.
    step: usize,
    written: &'a dyn Fn(ParquetError) -> Error,
    meter: &'a Meter<'a>,
}

impl StoredColumn<'_> {
    fn copy(
        &self,
        group: &dyn RowGroupReader,
        column: usize,
        out: &mut SerializedColumnWriter,
    ) -> Result<()> {
        match guard(&self.source.place.path, || group.get_column_reader(column))? {
            ColumnReader::BoolColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::Int32ColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::Int64ColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::Int96ColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::FloatColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::DoubleColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::ByteArrayColumnReader(reader) => self.copy_values(reader, out),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => self.copy_values(reader, out),
        }
    }

    fn copy_values<T: DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        out: &mut SerializedColumnWriter,
    ) -> Result<()> {
        let writer = out.typed::<T>();
        let (defined, repeats) =
            (writer.get_descriptor().max_def_level(), writer.get_descriptor().max_rep_level() > 0);
        for keep in self.keep.chunks(self.step) {
            let (mut definitions, mut repetitions, mut values) =
                (Vec::new(), Vec::new(), Vec::new());
            let read = || {
                reader.read_records(
                    keep.len(),
                    Some(&mut definitions),
                    Some(&mut repetitions),
                    &mut values,
                )
            };
            let (rows, _, levels) = guard(&self.source.place.path, read)?;
            // A row starts where the repetition level is 0, and only a fully defined level has a value.
            let starts_row =
                |level: usize| repetitions.get(level).is_none_or(|&repetition| repetition == 0);
            if rows != keep.len()
                || !starts_row(0)
                || (0..levels).filter(|&level| starts_row(level)).count() != rows
            {
                return Err(self
                    .source
                    .place
                    .invalid("its columns have different numbers of rows"));
            }
            let mut row = 0;
            let is_kept = Vec::from_iter((0..levels).map(|level| {
                row += usize::from(starts_row(level));
                keep[row - 1]
            }));
            let has_value = |level: &usize| {
                definitions.get(*level).is_none_or(|&definition| definition == defined)
            };
            retain(&mut values, (0..levels).filter(has_value).map(|level| is_kept[level]));
            retain(&mut definitions, is_kept.iter().copied());
            retain(&mut repetitions, is_kept.iter().copied());
            if is_kept.contains(&true) {
                let (definitions, repetitions) =
                    ((defined > 0).then_some(&*definitions), repeats.then_some(&*repetitions));
                writer.write_batch(&values, definitions, repetitions).map_err(self.written)?;
            }
            self.meter.advance(0)?;
        }
        Ok(())
    }
}

fn retain<T>(items: &mut Vec<T>, mut is_kept: impl Iterator<Item = bool>) {
    items.retain(|_| is_kept.next() == Some(true));
}
