//! The rows of a Parquet or Arrow file as documents.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::arrow_file::ArrowFile;
use super::arrow_value::ArrowValue;
use super::fields::{Fields, Found};
use super::node::Outcome;
use super::source::{Fault, Source, Splitting};
use crate::message::message;
use crate::records::parquet_file::{Batches, ParquetFile};
use crate::{Error, Result};

/// A batch has few rows, since a stretch of them may be far larger than the file's average.
const BATCH_ROWS: usize = 16;

/// A row of a batch that has only the wanted columns.
#[derive(Clone)]
pub struct TableRow {
    batch: Arc<RecordBatch>,
    position: usize,
}

impl TableRow {
    fn values(&self) -> impl Iterator<Item = ArrowValue<'_>> {
        self.batch.columns().iter().map(|column| ArrowValue::new(column, self.position))
    }

    /// Roughly its size in memory.
    pub fn bytes(&self) -> usize {
        self.values().map(ArrowValue::bytes).sum()
    }

    /// All its values, as text.
    pub fn spelt(&self) -> Outcome<String> {
        let cells = self.values().map(|value| value.spelt().map(|text| format!("{text:?}")));
        cells.collect()
    }

    pub fn find(&self, fields: &Fields) -> Found {
        let names = self.batch.schema_ref().fields().iter().map(|field| field.name().into());
        fields.find(&Vec::from_iter(names.zip(self.values())))
    }
}

enum BatchReader {
    Parquet(Batches),
    Arrow { file: Box<ArrowFile>, columns: Vec<usize> },
}

impl BatchReader {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        match self {
            Self::Parquet(batches) => batches.next(),
            Self::Arrow { file, columns } => file.next(Some(columns)),
        }
    }
}

/// An open Parquet or Arrow file, from which one row after another is taken.
pub struct TableRows {
    reader: BatchReader,
    /// The row to give next, unless it lies past the end of its batch.
    upcoming: Option<TableRow>,
    /// The rows given out so far.
    pub taken: u64,
    /// The rows in the file, if it says.
    pub total: Option<u64>,
}

impl TableRows {
    /// Opens it with the columns that `fields` need, or else with all.
    pub fn open(source: &Source, fields: Option<&Fields>) -> Result<Self, Fault> {
        let path = &source.location.path;
        let file = source.open_seekable()?;
        let as_fault = |error| fault_of(source, error);

        if source.splitting == Splitting::Arrow {
            let file = ArrowFile::open(path, file).map_err(as_fault)?;
            let columns = wanted_columns(source, &file.schema, fields)?;
            let reader = BatchReader::Arrow { file: Box::new(file), columns };
            return Ok(Self { reader, upcoming: None, taken: 0, total: None });
        }

        let file = ParquetFile::open(path, file).map_err(as_fault)?.for_documents();
        let columns = wanted_columns(source, file.schema(), fields)?;
        let reader = BatchReader::Parquet(file.batches(columns, BATCH_ROWS).map_err(as_fault)?);
        Ok(Self { reader, upcoming: None, taken: 0, total: Some(file.rows()) })
    }

    pub fn next(&mut self, source: &Source) -> Result<Option<TableRow>, Fault> {
        loop {
            if let Some(upcoming) = &mut self.upcoming
                && upcoming.position < upcoming.batch.num_rows()
            {
                let row = upcoming.clone();
                upcoming.position += 1;
                self.taken += 1;
                return Ok(Some(row));
            }

            // The last batch is let go first, so that two are not held at once.
            self.upcoming = None;
            let batch = self.reader.next().map_err(|error| fault_of(source, error))?;
            let Some(batch) = batch else { return Ok(None) };
            self.upcoming = Some(TableRow { batch: Arc::new(batch), position: 0 });
        }
    }
}

fn wanted_columns(source: &Source, schema: &Schema, fields: Option<&Fields>) -> Result<Vec<usize>> {
    let names = schema.fields().iter().map(|field| field.name().as_str());
    match fields {
        Some(fields) => {
            fields.columns(names).map_err(|lack| source.location.invalid(message!["it ", lack]))
        }
        None => Ok(Vec::from_iter(0..names.len())),
    }
}

/// What a reader finds invalid in a table is damage.
fn fault_of(source: &Source, error: Error) -> Fault {
    match error {
        Error::InvalidInput { cause, .. } => {
            Fault::Damaged { location: source.location.clone(), cause }
        }
        other => Fault::Fatal(other),
    }
}
