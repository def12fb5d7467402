//! The rows of a Parquet or Arrow file as documents.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::arrow_file::ArrowFile;
use super::arrow_value::ArrowValue;
use super::fields::{Fields, Found};
use super::node::Outcome;
use super::source::{Fault, Source, Splitting};
use crate::Error;
use crate::records::parquet_file::{Batches, ParquetFile};

/// Few, since a stretch of rows may be far larger than the file's average.
const BATCH_ROWS: usize = 16;

/// A row of a batch that has only the wanted columns.
pub struct Row(Arc<RecordBatch>, usize);

impl Row {
    fn values(&self) -> impl Iterator<Item = ArrowValue<'_>> {
        self.0.columns().iter().map(|column| ArrowValue::new(column, self.1))
    }

    pub fn bytes(&self) -> usize {
        self.values().map(ArrowValue::bytes).sum()
    }

    /// All its values, as text.
    pub fn spelt(&self) -> Outcome<String> {
        let cells = self.values().map(|value| value.spelt().map(|text| format!("{text:?}")));
        cells.collect()
    }

    pub fn find(&self, fields: &Fields) -> Found {
        let names = self.0.schema_ref().fields().iter().map(|field| field.name().into());
        fields.find(&Vec::from_iter(names.zip(self.values())))
    }
}

enum Table {
    Parquet(Batches),
    /// With the wanted columns.
    Arrow(Box<ArrowFile>, Vec<usize>),
}

pub struct Rows {
    table: Table,
    /// A batch, and the next row's position in it.
    current: Option<Row>,
    /// The rows given out so far, and those in the file if it says.
    pub taken: u64,
    pub total: Option<u64>,
}

fn damaged(source: &Source, error: Error) -> Fault {
    match error {
        Error::InvalidInput { cause, .. } => {
            Fault::Damaged(source.place.clone(), cause.to_string())
        }
        other => other.into(),
    }
}

impl Rows {
    /// With the columns that `fields` need, or else with all.
    pub fn open(source: &Source, fields: Option<&Fields>) -> Result<Self, Fault> {
        let (path, file) = (&source.place.path, source.open_seekable()?);
        let damaged = |error| damaged(source, error);
        let wanted = |schema: &arrow_schema::Schema| {
            let names = schema.fields().iter().map(|field| field.name().as_str());
            let Some(fields) = fields else { return Ok(Vec::from_iter(0..names.len())) };
            fields.columns(names).map_err(|lack| source.place.invalid(format!("it {lack}")))
        };
        let (table, total) = if source.splitting == Splitting::Arrow {
            let file = ArrowFile::open(path, file).map_err(damaged)?;
            let columns = wanted(&file.schema)?;
            (Table::Arrow(Box::new(file), columns), None)
        } else {
            let file = ParquetFile::open(path, file).map_err(damaged)?.for_documents();
            let batches = file.batches(wanted(file.schema())?, BATCH_ROWS).map_err(damaged)?;
            (Table::Parquet(batches), Some(file.rows()))
        };
        Ok(Self { table, current: None, taken: 0, total })
    }

    pub fn next(&mut self, source: &Source) -> Result<Option<Row>, Fault> {
        loop {
            if let Some(Row(batch, row)) = &mut self.current
                && *row < batch.num_rows()
            {
                (*row, self.taken) = (*row + 1, self.taken + 1);
                return Ok(Some(Row(batch.clone(), *row - 1)));
            }
            self.current = None;
            let batch = match &mut self.table {
                Table::Parquet(batches) => batches.next(),
                Table::Arrow(file, columns) => file.next(Some(columns)),
            };
            match batch.map_err(|error| damaged(source, error))? {
                Some(batch) => self.current = Some(Row(Arc::new(batch), 0)),
                None => return Ok(None),
            }
        }
    }
}
