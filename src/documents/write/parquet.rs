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

use super::selection::Portion;
use super::sink::Out;
use crate::documents::read::source::Source;
use crate::records::parquet_file::{guard, unknown_column};
use crate::support::progress::Meter;
use crate::{Error, Result};

/// About so much of one column is copied at once, going by its average row.
const STEP_BYTES: i64 = 1 << 20;
/// The most rows in a step.
const STEP_ROWS: i64 = 1024;
/// The same for strings, whose average size says little.
const STEP_ROWS_OF_STRINGS: i64 = 16;
/// A dictionary may always grow to this size.
const MIN_DICTIONARY_BYTES: i64 = 1 << 20;
/// It may grow to the size of the source's column, if that is no more than this.
const MAX_DICTIONARY_BYTES: i64 = 16 << 20;

pub fn open(source: &Source) -> Result<SerializedFileReader<File>> {
    let file = source.open_seekable()?;
    guard(&source.location.path, || SerializedFileReader::new(file))
}

/// Writes the kept rows of each portion, with a row group for each of the source's. `failed` names an
/// error of `out`.
pub fn copy(
    portions: &[Portion],
    out: Out,
    failed: &dyn Fn(io::Error) -> Error,
    meter: &Meter,
) -> Result<()> {
    let write_failed = |error| match error {
        ParquetError::External(cause) => {
            failed(cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause))
        }
        other => failed(io::Error::other(other)),
    };
    let first = open(&portions[0].source)?;
    let schema = first.metadata().file_metadata().schema_descr().root_schema_ptr();
    if let Some(name) = unknown_column(&schema) {
        let cause = format!(
            "its column {name:?} has an unknown logical type, which cannot be written back"
        );
        return Err(portions[0].source.location.invalid(cause));
    }
    let properties = Arc::new(properties(portions, &first)?);
    let mut writer = SerializedFileWriter::new(out, schema, properties).map_err(write_failed)?;

    for Portion { source, keep } in portions {
        let file = open(source)?;
        let mut rest = *keep;
        for (number, group) in file.metadata().row_groups().iter().enumerate() {
            let keep =
                rest.split_off(..group.num_rows() as usize).ok_or_else(|| source.changed())?;
            if keep.contains(&true) {
                let reader = guard(&source.location.path, || file.get_row_group(number))?;
                let copy = RowGroupCopy { source, keep, write_failed: &write_failed, meter };
                copy.copy(group, &*reader, &mut writer)?;
            }
            meter.advance(keep.len())?;
        }
        if !rest.is_empty() {
            return Err(source.changed());
        }
    }
    writer.close().map(drop).map_err(write_failed)
}

/// The compression and dictionaries of the first row group, and the order that all of them state.
fn properties(
    portions: &[Portion],
    first: &SerializedFileReader<File>,
) -> Result<WriterProperties> {
    let mut model: Option<RowGroupMetaData> = None;
    let mut is_sorted = true;
    for portion in portions {
        for group in open(&portion.source)?.metadata().row_groups() {
            let model = model.get_or_insert_with(|| group.clone());
            is_sorted &= model.sorting_columns() == group.sorting_columns();
        }
    }

    let order = model.as_ref().filter(|_| is_sorted).and_then(|model| model.sorting_columns());
    let mut properties = WriterProperties::builder()
        .set_key_value_metadata(first.metadata().file_metadata().key_value_metadata().cloned())
        .set_sorting_columns(order.cloned());
    for column in model.iter().flat_map(|model| model.columns()) {
        let path = || column.column_path().clone();
        let dictionary_bytes = match column.uncompressed_size() {
            size @ MIN_DICTIONARY_BYTES..=MAX_DICTIONARY_BYTES => size,
            _ => MIN_DICTIONARY_BYTES,
        };
        properties = properties
            .set_column_compression(path(), column.compression())
            .set_column_dictionary_enabled(path(), column.dictionary_page_offset().is_some())
            .set_column_dictionary_page_size_limit(path(), dictionary_bytes as usize);
    }
    Ok(properties.build())
}

/// How many of a column's `rows` are copied at once.
fn rows_per_step(column: &ColumnChunkMetaData, rows: usize) -> usize {
    // Encoding may hide how many values a row has.
    let bytes = column.uncompressed_size().max(column.num_values().saturating_mul(8));
    let row_bytes = bytes / rows as i64;
    let most = if column.column_type() == BYTE_ARRAY { STEP_ROWS_OF_STRINGS } else { STEP_ROWS };
    (STEP_BYTES / row_bytes.max(1)).clamp(1, most) as usize
}

/// The copying of one row group, column by column.
struct RowGroupCopy<'a> {
    source: &'a Source,
    /// Whether each of its rows is written.
    keep: &'a [bool],
    write_failed: &'a dyn Fn(ParquetError) -> Error,
    meter: &'a Meter<'a>,
}

impl RowGroupCopy<'_> {
    fn copy(
        &self,
        group: &RowGroupMetaData,
        reader: &dyn RowGroupReader,
        writer: &mut SerializedFileWriter<Out>,
    ) -> Result<()> {
        let mut group_writer = writer.next_row_group().map_err(self.write_failed)?;
        for (number, column) in group.columns().iter().enumerate() {
            let out = group_writer.next_column().map_err(self.write_failed)?;
            let mut out = out.ok_or_else(|| self.source.changed())?;
            let step = rows_per_step(column, self.keep.len());
            let column_reader =
                guard(&self.source.location.path, || reader.get_column_reader(number))?;
            self.copy_column(column_reader, step, &mut out)?;
            out.close().map_err(self.write_failed)?;
        }
        group_writer.close().map(drop).map_err(self.write_failed)
    }

    fn copy_column(
        &self,
        reader: ColumnReader,
        step: usize,
        out: &mut SerializedColumnWriter,
    ) -> Result<()> {
        match reader {
            ColumnReader::BoolColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::Int32ColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::Int64ColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::Int96ColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::FloatColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::DoubleColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::ByteArrayColumnReader(reader) => self.copy_values(reader, step, out),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.copy_values(reader, step, out)
            }
        }
    }

    /// Copies a column, `step` rows at a time.
    fn copy_values<T: DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        step: usize,
        out: &mut SerializedColumnWriter,
    ) -> Result<()> {
        let location = &self.source.location;
        let writer = out.typed::<T>();
        let max_definition = writer.get_descriptor().max_def_level();
        let has_repetitions = writer.get_descriptor().max_rep_level() > 0;

        for keep in self.keep.chunks(step) {
            let mut stored = guard(&location.path, || StoredRows::read(&mut reader, keep.len()))?;
            if !stored.has_whole_rows(keep.len()) {
                return Err(location.invalid("its columns have different numbers of rows"));
            }
            let is_level_kept = stored.spread_over_levels(keep);
            stored.retain(&is_level_kept, max_definition);
            if is_level_kept.contains(&true) {
                let definitions = (max_definition > 0).then_some(&*stored.definitions);
                let repetitions = has_repetitions.then_some(&*stored.repetitions);
                let written = writer.write_batch(&stored.values, definitions, repetitions);
                written.map_err(self.write_failed)?;
            }
            self.meter.advance(0)?;
        }
        Ok(())
    }
}

/// Some rows of one column as Parquet stores them. A row is one or more levels: it starts at one whose
/// repetition is 0, and only a fully defined level has a value.
struct StoredRows<T: DataType> {
    rows: usize,
    levels: usize,
    /// It is empty for a column in which nothing can be null.
    definitions: Vec<i16>,
    /// It is empty for a column without lists.
    repetitions: Vec<i16>,
    values: Vec<T::T>,
}

impl<T: DataType> StoredRows<T> {
    fn read(reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<Self, ParquetError> {
        let mut definitions = Vec::new();
        let mut repetitions = Vec::new();
        let mut values = Vec::new();
        let (rows, _, levels) = reader.read_records(
            rows,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        Ok(Self { rows, levels, definitions, repetitions, values })
    }

    fn starts_row(&self, level: usize) -> bool {
        self.repetitions.get(level).is_none_or(|&repetition| repetition == 0)
    }

    /// Whether the levels make up exactly so many rows, which in a damaged file they may not.
    fn has_whole_rows(&self, expected: usize) -> bool {
        self.rows == expected
            && self.starts_row(0)
            && (0..self.levels).filter(|&level| self.starts_row(level)).count() == expected
    }

    /// Gives each level the decision on its row.
    fn spread_over_levels(&self, keep: &[bool]) -> Vec<bool> {
        let mut rows_begun = 0;
        let decision = |level| {
            rows_begun += usize::from(self.starts_row(level));
            keep[rows_begun - 1]
        };
        (0..self.levels).map(decision).collect()
    }

    /// Drops the levels that are not kept, with their values.
    fn retain(&mut self, is_level_kept: &[bool], max_definition: i16) {
        let has_value = |level: &usize| {
            self.definitions.get(*level).is_none_or(|&definition| definition == max_definition)
        };
        let is_value_kept = (0..self.levels).filter(has_value).map(|level| is_level_kept[level]);
        retain(&mut self.values, is_value_kept);
        retain(&mut self.definitions, is_level_kept.iter().copied());
        retain(&mut self.repetitions, is_level_kept.iter().copied());
    }
}

fn retain<T>(elements: &mut Vec<T>, mut is_kept: impl Iterator<Item = bool>) {
    elements.retain(|_| is_kept.next() == Some(true));
}
