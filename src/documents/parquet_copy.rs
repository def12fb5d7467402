//! Copies Parquet files without some of their rows. It works on each column's stored values and
//! levels, so the schema and the writer's metadata carry over untouched, whatever the types.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};

use super::source::Source;
use crate::parquet_file::guard;
use crate::progress::Meter;
use crate::{Error, Result};

/// Rows of one column that are copied at once.
const STEP: usize = 256;

fn open(source: &Source) -> Result<SerializedFileReader<File>> {
    let file = source.open_seekable()?;
    guard(&source.place.path, || SerializedFileReader::new(file))
}

/// Refuses files that cannot be written as one.
pub fn check_alike(sources: &[&Source]) -> Result<()> {
    let columns = |source| {
        open(source).map(|file| file.metadata().file_metadata().schema().get_fields().to_vec())
    };
    let first = sources.first().map(|first| columns(first)).transpose()?;
    for source in sources.iter().skip(1) {
        if Some(columns(source)?) != first {
            return Err(source.place.invalid(format!(
                "its schema differs from that of {}; write to a folder",
                sources[0].place
            )));
        }
    }
    Ok(())
}

/// Writes the rows of each source that its list keeps, a row group for each of the source's.
/// `failed` names an error of `out`.
pub fn copy(
    parts: &[(&Source, &[bool])],
    out: &mut (dyn Write + Send),
    failed: &dyn Fn(io::Error) -> Error,
    meter: &Meter,
) -> Result<()> {
    let written = |error| match error {
        ParquetError::External(cause) => {
            failed(cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause))
        }
        other => failed(io::Error::other(other)),
    };
    let model = open(parts[0].0)?;
    let facts = model.metadata().file_metadata();
    let mut properties =
        WriterProperties::builder().set_key_value_metadata(facts.key_value_metadata().cloned());
    for column in model.metadata().row_groups().iter().take(1).flat_map(|group| group.columns()) {
        properties =
            properties.set_column_compression(column.column_path().clone(), column.compression());
    }
    let schema = facts.schema_descr().root_schema_ptr();
    let mut writer =
        SerializedFileWriter::new(out, schema, Arc::new(properties.build())).map_err(written)?;

    for &(source, mut keep) in parts {
        let file = open(source)?;
        for (position, group) in file.metadata().row_groups().iter().enumerate() {
            let keep =
                keep.split_off(..group.num_rows() as usize).ok_or_else(|| source.changed())?;
            if keep.contains(&true) {
                let reader = guard(&source.place.path, || file.get_row_group(position))?;
                let mut row_group = writer.next_row_group().map_err(written)?;
                for column in 0..group.num_columns() {
                    let mut out = row_group
                        .next_column()
                        .map_err(written)?
                        .ok_or_else(|| source.changed())?;
                    Column { source, keep, written: &written, meter }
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

struct Column<'a> {
    source: &'a Source,
    keep: &'a [bool],
    written: &'a dyn Fn(ParquetError) -> Error,
    meter: &'a Meter<'a>,
}

impl Column<'_> {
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
        for keep in self.keep.chunks(STEP) {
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
