//! The rows of a Parquet file. Each value is spelt as a cell of text, and then read as in any table.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, RecordBatch};

use super::binary::Unpacked;
use super::extras::Extras;
use super::list::{List, RowFingerprints};
use super::options::ReadOptions;
use super::parquet_cells::{ValueKind, bytes_at, cells};
use super::parquet_schema::{BATCH_ROWS, ParquetSchema};
use super::schema::{GoodRow, ParsedRow, Schema, parse_id};
use super::source::Origin;
use crate::message::message;
use crate::patch::PatchBuf;
use crate::records::parquet_file::{Batches, ParquetFile};
use crate::{IdKind, Result};

pub struct ParquetRows {
    pub schema: Schema,
    origin: Origin,
    batches: Batches,
    fingerprint_column: String,
    id_column: Option<String>,
    extras: Extras<String>,
    /// Whether the fingerprints are bytes, whose number must then be right.
    holds_bytes: bool,
    /// It is kept until a fingerprint shows that its bytes are more than bits.
    unpacked: Option<Unpacked>,
    batch: Option<BatchCells>,
    /// The attributes and the data of that batch.
    extra_cells: Vec<ExtraCells>,
    /// How many rows of that batch have been read.
    taken: usize,
    /// How many rows of the file have been read.
    rows_read: u64,
}

/// The fingerprints and the ids of one batch, as text.
struct BatchCells {
    fingerprints: LargeStringArray,
    ids: Option<LargeStringArray>,
}

/// One attribute or the data of a batch: as text, but for data that is bytes.
struct ExtraCells {
    name: String,
    cells: ArrayRef,
}

impl ParquetRows {
    pub fn new(origin: &Origin, file: File, options: &ReadOptions) -> Result<Self> {
        let file = ParquetFile::open(origin.path(), file)?;
        let ParquetSchema { schema, columns, extras, holds_bytes, unpacked } =
            ParquetSchema::learn(origin, &file, options)?;

        let mut wanted = vec![columns.fingerprint];
        wanted.extend(columns.id);
        wanted.extend(extras.attribute_keys());
        wanted.extend(extras.data_key());

        let fields = file.schema().fields();
        let name_of = |column: usize| {
            fields.get(column).map(|field| field.name().clone()).unwrap_or_default()
        };
        Ok(Self {
            schema,
            origin: origin.clone(),
            batches: file.batches(wanted, BATCH_ROWS)?,
            fingerprint_column: name_of(columns.fingerprint),
            id_column: columns.id.map(name_of),
            extras: extras.with_keys(name_of),
            holds_bytes,
            unpacked,
            batch: None,
            extra_cells: Vec::new(),
            taken: 0,
            rows_read: 0,
        })
    }

    pub fn next(
        &mut self,
        ids: IdKind,
        fingerprints: &mut RowFingerprints,
    ) -> Result<Option<ParsedRow>> {
        while self.batch.as_ref().is_none_or(|batch| self.taken == batch.fingerprints.len()) {
            match (self.batches.next()?, self.unpacked) {
                (Some(batch), _) => self.start_batch(&batch),
                (None, Some(unpacked)) => return Err(unpacked.refusal(&self.origin)),
                (None, None) => return Ok(None),
            }
        }
        self.taken += 1;
        self.rows_read += 1;

        let parsed = self.parse(ids, fingerprints);
        if parsed.is_ok() {
            self.unpacked.take_if(|unpacked| !unpacked.fits(fingerprints.bytes()));
        }
        Ok(Some(parsed.map_err(|cause| message![self.row_prefix(), cause])))
    }

    /// Fills in the attributes and the data of the row that was read last.
    pub fn extras(&self, patch: &mut PatchBuf) -> Result<(), String> {
        let parsed = self.extras.parse(|name| self.extra_cell(name), patch);
        parsed.map_err(|cause| self.row_prefix() + &cause)
    }

    /// Starts the message about a bad row, since Parquet has no lines.
    fn row_prefix(&self) -> String {
        format!("in row {}, ", self.rows_read)
    }

    fn start_batch(&mut self, batch: &RecordBatch) {
        let data_name = self.extras.data_key();
        self.extra_cells.clear();
        for name in self.extras.attribute_keys().chain(data_name) {
            let Some(column) = batch.column_by_name(name) else { continue };
            let is_binary_data = Some(name) == data_name
                && ValueKind::of(column.data_type()) == Some(ValueKind::Bytes);
            let cells = if is_binary_data { column.clone() } else { Arc::new(cells(column)) };
            self.extra_cells.push(ExtraCells { name: name.clone(), cells });
        }

        let cells_of = |name: &String| batch.column_by_name(name).map(cells);
        let ids = self.id_column.as_ref().and_then(cells_of);
        let fingerprints = cells_of(&self.fingerprint_column);
        self.batch = fingerprints.map(|fingerprints| BatchCells { fingerprints, ids });
        self.taken = 0;
    }

    /// An attribute or the data of the row that was read last, unless it is null.
    fn extra_cell(&self, name: &str) -> Option<Vec<u8>> {
        let row = self.taken - 1;
        let has_value = |extra: &&ExtraCells| extra.name == name && extra.cells.is_valid(row);
        let cells = &self.extra_cells.iter().find(has_value)?.cells;
        match cells.as_string_opt::<i64>() {
            Some(texts) => Some(texts.value(row).into()),
            None => bytes_at(cells, row),
        }
    }

    fn parse(&self, ids: IdKind, fingerprints: &mut RowFingerprints) -> ParsedRow {
        let Some(batch) = &self.batch else { return Ok(GoodRow { id: None }) };
        let row = self.taken - 1;

        let cell =
            text_at(&batch.fingerprints, row).ok_or("the fingerprint is missing")?.as_bytes();
        if self.holds_bytes {
            check_byte_counts(cell, fingerprints.size)?;
        }
        self.schema.parse(cell, fingerprints)?;

        let id = match &batch.ids {
            Some(cells) => {
                let text = text_at(cells, row).ok_or("the id is missing")?;
                Some(parse_id(text.into(), ids)?)
            }
            None => None,
        };
        Ok(GoodRow { id })
    }
}

fn text_at(cells: &LargeStringArray, row: usize) -> Option<&str> {
    cells.is_valid(row).then(|| cells.value(row))
}

/// Checks that each value in a cell of hex has `wanted` bytes, since bytes lose no leading zeros.
fn check_byte_counts(cell: &[u8], wanted: usize) -> Result<(), String> {
    let check = |hex: &[u8]| match (hex.len() - "0x".len()) / 2 {
        bytes if bytes == wanted => Ok(()),
        bytes => Err(format!("the fingerprint has {bytes} bytes, not {wanted}")),
    };
    match List::parse(cell) {
        Some(list) => list.values().try_for_each(check),
        None => check(cell),
    }
}
