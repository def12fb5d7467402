//! Reading the columns of a Parquet file, for documents and for fingerprints.

use std::fmt::Display;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
#[cfg(feature = "documents")]
use arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::LogicalType;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::Type;

use crate::{Error, Result};

/// A batch has about this many bytes, going by the file's average row.
const BATCH_BYTES: i64 = 1 << 20;

/// Calls into the Parquet and Arrow crates, which panic on some damaged files.
pub(crate) fn guard<T, E: Display>(path: &Path, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    guard_as("Parquet", path, call)
}

/// [`guard`] for a file in the named format.
pub(crate) fn guard_as<T, E: Display>(
    format: &str,
    path: &Path,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => format!("it cannot be read as {format} ({error})"),
        Err(_) => format!("it cannot be read as {format}, and is probably damaged"),
    };
    Err(Error::InvalidInput { path: path.into(), line: None, cause: cause.into() })
}

/// The name of a column within `group` whose logical type is newer than the Parquet crate.
pub(crate) fn unknown_column(group: &Type) -> Option<String> {
    for field in group.get_fields() {
        if let Some(LogicalType::_Unknown { .. }) = field.get_basic_info().logical_type_ref() {
            return Some(field.name().into());
        }
        if field.is_group()
            && let Some(inner) = unknown_column(field)
        {
            return Some(format!("{}.{inner}", field.name()));
        }
    }
    None
}

/// The field with the types that [`ParquetFile::for_documents`] gives. `are_int96` has an answer for
/// each leaf in turn.
#[cfg(feature = "documents")]
fn with_document_types(field: &FieldRef, are_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(with_document_types(item, are_int96)),
        DataType::Map(pair, is_sorted) => {
            DataType::Map(with_document_types(pair, are_int96), *is_sorted)
        }
        DataType::Struct(members) => {
            let members = members.iter().map(|member| with_document_types(member, are_int96));
            DataType::Struct(members.collect())
        }
        leaf => {
            let is_int96 = are_int96.next() == Some(true);
            match leaf {
                DataType::Timestamp(..) if is_int96 => {
                    DataType::Timestamp(TimeUnit::Microsecond, None)
                }
                DataType::Utf8 => DataType::Utf8View,
                DataType::Binary => DataType::BinaryView,
                _ => leaf.clone(),
            }
        }
    };
    field.as_ref().clone().with_data_type(data_type).into()
}

/// The row groups say how many rows there are. Some writers leave the footer's total at 0.
fn with_counted_rows(metadata: ParquetMetaData) -> ParquetMetaData {
    let footer = metadata.file_metadata();
    let groups = metadata.row_groups();
    let rows = groups.iter().fold(0i64, |sum, group| sum.saturating_add(group.num_rows()));
    if rows == footer.num_rows() {
        return metadata;
    }
    let footer =
        FileMetaData::new(footer.version(), rows, None, None, footer.schema_descr_ptr(), None);
    ParquetMetaData::new(footer, groups.to_vec())
}

/// An open file whose footer has been read.
pub(crate) struct ParquetFile {
    path: PathBuf,
    file: File,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(path: &Path, file: File) -> Result<Self> {
        // Without the writer's Arrow schema, dictionaries and views come as plain arrays.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let footer = guard(path, || ParquetMetaDataReader::new().parse_and_finish(&file))?;
        let footer = Arc::new(with_counted_rows(footer));
        let metadata = guard(path, || {
            ArrowReaderMetadata::try_new(footer.clone(), options).map_err(|error| {
                match unknown_column(footer.file_metadata().schema()) {
                    Some(name) => format!("the column {name:?} has an unknown type"),
                    None => error.to_string(),
                }
            })
        })?;
        Ok(Self { path: path.into(), file, metadata })
    }

    /// Gives strings and bytes as views, so that a long value in a dictionary is not copied for each
    /// row, and INT96 times in microseconds, since nanoseconds end in the year 2262.
    #[cfg(feature = "documents")]
    pub fn for_documents(self) -> Self {
        use parquet::basic::Type::INT96;

        let leaves = self.metadata.parquet_schema().columns().iter();
        let mut are_int96 = leaves.map(|leaf| leaf.physical_type() == INT96);
        let fields = self.schema().fields().iter();
        let fields = Vec::from_iter(fields.map(|field| with_document_types(field, &mut are_int96)));

        let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
        let adapted = ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options);
        Self { metadata: adapted.unwrap_or(self.metadata), ..self }
    }

    /// Whether its metadata has this key.
    pub fn has_key(&self, key: &str) -> bool {
        let pairs = self.metadata.metadata().file_metadata().key_value_metadata();
        pairs.is_some_and(|pairs| pairs.iter().any(|pair| pair.key == key))
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    #[cfg(feature = "documents")]
    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The rows of the outermost columns at these positions, at most so many at once.
    pub fn batches(
        &self,
        columns: impl IntoIterator<Item = usize>,
        most_rows: usize,
    ) -> Result<Batches> {
        let groups = self.metadata.metadata().row_groups().iter();
        let row_bytes_by_group =
            groups.map(|group| group.total_byte_size() / group.num_rows().max(1));
        let row_bytes = row_bytes_by_group.max().unwrap_or(1).max(1);
        let rows = (BATCH_BYTES / row_bytes).clamp(1, most_rows as i64) as usize;

        let file = self.file.try_clone().map_err(|cause| Error::io(&self.path, cause))?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns);
        let reader =
            guard(&self.path, || builder.with_projection(mask).with_batch_size(rows).build())?;
        Ok(Batches { path: self.path.clone(), reader })
    }
}

/// Some columns of a file, a batch of rows at a time.
pub(crate) struct Batches {
    pub path: PathBuf,
    reader: ParquetRecordBatchReader,
}

impl Batches {
    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        guard(&self.path, || self.reader.next().transpose())
    }
}
