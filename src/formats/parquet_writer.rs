//! Entries as a Parquet file with the columns `id` and `fingerprint` and maybe others, a row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{
    ArrayRef, FixedSizeBinaryArray, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use super::declaration::{DATA_IN_PARQUET, Declaration, MULTI_IN_PARQUET};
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
    left: u64,
    numbers: Vec<u64>,
    texts: Vec<String>,
    fingerprints: Vec<u8>,
    attributes: Vec<(String, Vec<i64>)>,
    data: Option<BinaryBuilder>,
    bytes: usize,
}

impl ParquetWriter {
    /// The file is complete when `count` entries have been written.
    pub fn new(
        width: Width,
        declaration: &Declaration,
        is_signed: bool,
        count: u64,
        out: &mut dyn Write,
    ) -> io::Result<Self> {
        let (writer, numbers, texts, fingerprints, bytes) = Default::default();
        let attributes =
            declaration.shape.attributes.iter().map(|name| (name.clone(), Vec::new())).collect();
        let data = declaration.has_data.then(BinaryBuilder::new);
        let mut new = Self {
            writer,
            width,
            is_signed,
            is_multi: declaration.shape.is_multi,
            left: count,
            numbers,
            texts,
            fingerprints,
            attributes,
            data,
            bytes,
        };
        if count == 0 {
            new.write_row_group(out)?;
        }
        Ok(new)
    }

    pub fn write(
        &mut self,
        id: IdRef,
        fingerprint: &[u8],
        (attributes, data): (&[i64], &[u8]),
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let excess = || {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                "there are more entries than were announced",
            )
        };
        self.left = self.left.checked_sub(1).ok_or_else(excess)?;
        match id {
            IdRef::Number(number) => self.numbers.push(number),
            IdRef::Text(text) => self.texts.push(text.into()),
        }
        self.fingerprints.extend(fingerprint);
        self.attributes
            .iter_mut()
            .zip(attributes)
            .for_each(|(column, &value)| column.1.push(value));
        self.data
            .iter_mut()
            .for_each(|own| own.append_option(Some(data).filter(|data| !data.is_empty())));
        self.bytes += data.len() + 8 * attributes.len();
        self.bytes +=
            fingerprint.len() + if let IdRef::Text(text) = id { 32 + text.len() } else { 8 };
        if self.left == 0 || self.bytes >= ROW_GROUP_BYTES {
            self.write_row_group(out)
        } else {
            Ok(())
        }
    }

    fn take_batch(&mut self) -> Result<RecordBatch, arrow_schema::ArrowError> {
        let ids: ArrayRef = match self.texts.is_empty() {
            true => Arc::new(UInt64Array::from(std::mem::take(&mut self.numbers))),
            false => Arc::new(StringArray::from(std::mem::take(&mut self.texts))),
        };
        let bytes = std::mem::take(&mut self.fingerprints);
        let words = || bytes.as_chunks().0.iter().copied();
        let fingerprints: ArrayRef = match (self.width.bits(), self.is_signed) {
            (64, false) => Arc::new(UInt64Array::from_iter_values(words().map(u64::from_be_bytes))),
            (64, true) => Arc::new(Int64Array::from_iter_values(words().map(i64::from_be_bytes))),
            _ => Arc::new(FixedSizeBinaryArray::try_new(
                self.width.bytes() as i32,
                bytes.into(),
                None,
            )?),
        };
        self.bytes = 0;
        let mut columns = vec![("id", ids, false), ("fingerprint", fingerprints, false)];
        for (name, values) in &mut self.attributes {
            columns.push((name, Arc::new(Int64Array::from(std::mem::take(values))), false));
        }
        columns.extend(
            self.data
                .as_mut()
                .map(|data| (DATA_IN_PARQUET, Arc::new(data.finish()) as ArrayRef, true)),
        );
        RecordBatch::try_from_iter_with_nullable(columns)
    }

    fn write_row_group(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let batch = self.take_batch().map_err(io::Error::other)?;
        let marks =
            self.is_multi.then(|| vec![KeyValue::new(MULTI_IN_PARQUET.into(), "true".to_owned())]);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_key_value_metadata(marks)
            .set_dictionary_enabled(false);
        let new = || ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()));
        let writer = self.writer.take().map_or_else(new, Ok)?;
        let writer = self.writer.insert(writer);
        writer.write(&batch)?;
        if self.left == 0 { writer.finish().map(drop) } else { writer.flush() }?;
        writer.sync()?;
        out.write_all(&std::mem::take(writer.inner_mut()))
    }
}
