//! Entries as a Parquet file with the columns `id` and `fingerprint` and maybe others, a row group at a time.

use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{
    ArrayRef, FixedSizeBinaryArray, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use arrow_schema::ArrowError;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::formats::declaration::{DATA_IN_PARQUET, Declaration, MULTI_IN_PARQUET};
use crate::{IdRef, Width};

const ROW_GROUP_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct ParquetWriter {
    /// Made with the first row group, which shows the kind of id. Its output is passed on after
    /// each, since it must be `Send` and the caller's need not be.
    writer: Option<ArrowWriter<Vec<u8>>>,
    width: Width,
    is_signed: bool,
    is_multi: bool,
    rows_left: u64,

    // The columns of the current row group. Only one of the two kinds of id is ever filled.
    number_ids: Vec<u64>,
    text_ids: Vec<String>,
    fingerprints: Vec<u8>,
    attributes: Vec<AttributeColumn>,
    data: Option<BinaryBuilder>,
    /// About how much memory those columns take.
    group_bytes: usize,
}

#[derive(Debug)]
struct AttributeColumn {
    name: String,
    values: Vec<i64>,
}

impl ParquetWriter {
    /// The file is complete when `count` rows have been written.
    pub fn new(
        width: Width,
        declaration: &Declaration,
        is_signed: bool,
        count: u64,
        out: &mut dyn Write,
    ) -> io::Result<Self> {
        let empty_column =
            |name: &String| AttributeColumn { name: name.clone(), values: Vec::new() };
        let mut writer = Self {
            writer: None,
            width,
            is_signed,
            is_multi: declaration.shape.is_multi,
            rows_left: count,
            number_ids: Vec::new(),
            text_ids: Vec::new(),
            fingerprints: Vec::new(),
            attributes: declaration.shape.attributes.iter().map(empty_column).collect(),
            data: declaration.has_data.then(BinaryBuilder::new),
            group_bytes: 0,
        };
        if count == 0 {
            writer.write_row_group(out)?;
        }
        Ok(writer)
    }

    pub fn write(
        &mut self,
        id: IdRef,
        fingerprint: &[u8],
        attributes: &[i64],
        data: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.rows_left == 0 {
            let cause = "there are more entries than were announced";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        self.rows_left -= 1;

        match id {
            IdRef::Number(number) => {
                self.number_ids.push(number);
                self.group_bytes += 8;
            }
            IdRef::Text(text) => {
                self.text_ids.push(text.into());
                self.group_bytes += 32 + text.len();
            }
        }
        self.fingerprints.extend(fingerprint);
        for (column, &value) in self.attributes.iter_mut().zip(attributes) {
            column.values.push(value);
        }
        if let Some(column) = &mut self.data {
            // A null would let a load keep the data that the id has by then.
            column.append_value(data);
        }
        self.group_bytes += fingerprint.len() + 8 * attributes.len() + data.len();

        if self.rows_left == 0 || self.group_bytes >= ROW_GROUP_BYTES {
            self.write_row_group(out)?;
        }
        Ok(())
    }

    /// After the last row group this ends the file too.
    fn write_row_group(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let batch = self.take_batch().map_err(io::Error::other)?;
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => ArrowWriter::try_new(Vec::new(), batch.schema(), Some(self.properties()))?,
        };
        let writer = self.writer.insert(writer);

        writer.write(&batch)?;
        if self.rows_left == 0 {
            writer.finish()?;
        } else {
            writer.flush()?;
        }
        writer.sync()?;
        out.write_all(&take(writer.inner_mut()))
    }

    fn properties(&self) -> WriterProperties {
        let marks =
            self.is_multi.then(|| vec![KeyValue::new(MULTI_IN_PARQUET.into(), "true".to_owned())]);
        WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_key_value_metadata(marks)
            .set_dictionary_enabled(false)
            .build()
    }

    /// Empties the columns into a batch.
    fn take_batch(&mut self) -> Result<RecordBatch, ArrowError> {
        let ids = self.take_ids();
        let fingerprints = self.take_fingerprints()?;
        self.group_bytes = 0;

        let mut columns = vec![("id", ids), ("fingerprint", fingerprints)];
        for AttributeColumn { name, values } in &mut self.attributes {
            columns.push((name, Arc::new(Int64Array::from(take(values)))));
        }
        if let Some(data) = &mut self.data {
            columns.push((DATA_IN_PARQUET, Arc::new(data.finish())));
        }
        let without_nulls = |(name, values)| (name, values, false);
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(without_nulls))
    }

    fn take_ids(&mut self) -> ArrayRef {
        if self.text_ids.is_empty() {
            Arc::new(UInt64Array::from(take(&mut self.number_ids)))
        } else {
            Arc::new(StringArray::from(take(&mut self.text_ids)))
        }
    }

    fn take_fingerprints(&mut self) -> Result<ArrayRef, ArrowError> {
        let bytes = take(&mut self.fingerprints);
        if self.width.bits() != 64 {
            let size = self.width.bytes() as i32;
            return Ok(Arc::new(FixedSizeBinaryArray::try_new(size, bytes.into(), None)?));
        }
        let (words, _) = bytes.as_chunks();
        let words = words.iter().copied();
        Ok(if self.is_signed {
            Arc::new(Int64Array::from_iter_values(words.map(i64::from_be_bytes)))
        } else {
            Arc::new(UInt64Array::from_iter_values(words.map(u64::from_be_bytes)))
        })
    }
}
