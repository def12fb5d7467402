//! Reading the columns of a Parquet file, for documents and for fingerprints.

use std::fmt::Display;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeStringArray, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};

use crate::{Error, Result};

/// A batch has about this many bytes, going by the file's average row.
const BATCH_BYTES: i64 = 1 << 20;

/// Calls into the Parquet and Arrow crates, which panic on some damaged files.
pub(crate) fn guard<T, E: Display>(path: &Path, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => format!("it cannot be read as Parquet ({error})"),
        Err(_) => "it cannot be read as Parquet, and is probably damaged".into(),
    };
    Err(Error::InvalidInput { path: path.into(), line: None, cause })
}

pub(crate) struct ParquetFile {
    path: PathBuf,
    file: File,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(path: &Path, file: File) -> Result<Self> {
        // Without the writer's Arrow schema, dictionaries and views come as plain arrays.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = guard(path, || ArrowReaderMetadata::load(&file, options))?;
        Ok(Self { path: path.into(), file, metadata })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    #[cfg(feature = "documents")]
    pub fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The rows of the outermost columns at these positions.
    pub fn batches(&self, columns: impl IntoIterator<Item = usize>) -> Result<Batches> {
        let groups = self.metadata.metadata().row_groups().iter();
        let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
        let rows = (BATCH_BYTES / row_bytes.unwrap_or(1).max(1)).clamp(1, 1024) as usize;
        let file = self.file.try_clone().map_err(|cause| Error::io(&self.path, cause))?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns);
        let reader =
            guard(&self.path, || builder.with_projection(mask).with_batch_size(rows).build())?;
        Ok(Batches { path: self.path.clone(), reader })
    }
}

pub(crate) struct Batches {
    pub path: PathBuf,
    reader: ParquetRecordBatchReader,
}

impl Batches {
    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        guard(&self.path, || self.reader.next().transpose())
    }
}

/// Each value as text. Bytes that are not UTF-8 become null.
pub(crate) fn as_texts(path: &Path, column: &ArrayRef) -> Result<LargeStringArray> {
    guard(path, || arrow_cast::cast(column, &DataType::LargeUtf8))
        .map(|texts| texts.as_string().clone())
}
