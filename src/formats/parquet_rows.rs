//! The rows of a Parquet file. Each value is spelt as a cell of text, so that columns are chosen
//! and ids are read by the same rules as in any table; a column's type settles its notation.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, Int8Type, UInt8Type};
use arrow_array::{Array, ArrayRef, LargeStringArray, RecordBatch, downcast_integer_array};
use arrow_schema::DataType;

use super::binary::Unpacked;
use super::columns::{Row, Sample};
use super::extras::Extras;
use super::notation::Notation;
use super::options::ReadOptions;
use super::schema::{Parsed, Schema, parse_id};
use super::source::{Origin, SAMPLE_ROWS};
use super::values::commonest;
use crate::item::BodyBuf;
use crate::records::parquet_file::{Batches, ParquetFile};
use crate::{IdKind, Result, Width};

const BATCH_ROWS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// With its width, if it is wide enough to be a fingerprint.
    Integer(Option<u32>),
    Bytes,
    Text,
}

impl Kind {
    fn of(kind: &DataType) -> Option<Self> {
        match kind {
            DataType::Int64 | DataType::UInt64 => Some(Self::Integer(Some(64))),
            DataType::Int32 | DataType::UInt32 => Some(Self::Integer(Some(32))),
            DataType::Decimal128(_, 0) | DataType::Decimal256(_, 0) => Some(Self::Integer(None)),
            kind if kind.is_integer() => Some(Self::Integer(None)),
            DataType::Binary | DataType::FixedSizeBinary(_) => Some(Self::Bytes),
            DataType::List(item)
                if matches!(item.data_type(), DataType::UInt8 | DataType::Int8) =>
            {
                Some(Self::Bytes)
            }
            DataType::Utf8 => Some(Self::Text),
            _ => None,
        }
    }
}

fn bytes_at(column: &ArrayRef, row: usize) -> Option<Vec<u8>> {
    if let Some(lists) = column.as_list_opt::<i32>() {
        let list = Some(lists.value(row)).filter(|list| list.null_count() == 0)?;
        return Some(match list.as_primitive_opt::<UInt8Type>() {
            Some(bytes) => bytes.values().to_vec(),
            None => bytemuck::cast_slice(list.as_primitive::<Int8Type>().values()).to_vec(),
        });
    }
    let fixed = column.as_fixed_size_binary_opt().map(|bytes| bytes.value(row));
    Some(fixed.unwrap_or_else(|| column.as_binary::<i32>().value(row)).to_vec())
}

/// Each value as text; null in a column of another [`Kind`].
fn cells(column: &ArrayRef) -> LargeStringArray {
    let hex = |bytes: Vec<u8>| {
        let mut cell = b"0x".to_vec();
        Notation::Hex.write(&bytes, &mut cell);
        String::from_utf8(cell).ok()
    };
    let cell = |row| match column.data_type() {
        kind if Kind::of(kind) == Some(Kind::Bytes) => bytes_at(column, row).and_then(hex),
        DataType::Utf8 => Some(column.as_string::<i32>().value(row).into()),
        DataType::Decimal128(..) => {
            Some(column.as_primitive::<Decimal128Type>().value_as_string(row))
        }
        DataType::Decimal256(..) => {
            Some(column.as_primitive::<Decimal256Type>().value_as_string(row))
        }
        _ => downcast_integer_array! {
            column => Some(column.value(row).to_string()),
            _ => None
        },
    };
    (0..column.len()).map(|row| column.is_valid(row).then(|| cell(row))?).collect()
}

pub struct ParquetRows {
    pub schema: Schema,
    origin: Origin,
    batches: Batches,
    /// The names of the fingerprints' column and the ids'.
    names: (String, Option<String>),
    extras: Extras<String>,
    /// Their columns in the current batch, as text or bytes.
    extra_cells: Vec<(String, ArrayRef)>,
    holds_bytes: bool,
    unpacked: Option<Unpacked>,
    /// Their cells in the current batch.
    current: Option<(LargeStringArray, Option<LargeStringArray>)>,
    taken: usize,
    /// Of the last row, from 1.
    row: u64,
}

impl ParquetRows {
    pub fn new(origin: &Origin, file: File, options: &ReadOptions) -> Result<Self> {
        let file = ParquetFile::open(origin.path(), file)?;
        let fields = file.schema().fields();
        let kinds = Vec::from_iter(fields.iter().map(|field| Kind::of(field.data_type())));
        let names = Vec::from_iter(fields.iter().map(|field| field.name().as_bytes().to_vec()));
        let cells = sample_cells(&file, &kinds)?;
        let rows = Vec::from_iter((1..).zip(cells).map(|(line, cells)| Row { line, cells }));
        let learn = || {
            let sample =
                Sample { names: Some(&names), rows: &rows, column_count: names.len(), options };
            let (fingerprint, id) = sample.choose().map_err(|doubt| origin.invalid(None, doubt))?;
            let extras = Extras::find(&sample).map_err(|cause| origin.invalid(None, cause))?;
            if let Some(odd) = [fingerprint]
                .into_iter()
                .chain(id)
                .chain(extras.columns())
                .find(|&column| kinds[column].is_none())
            {
                let (name, kind) = (fields[odd].name(), fields[odd].data_type());
                return Err(origin.invalid(
                    None,
                    format!("the column {name:?} holds {kind}, not integers, bytes or text"),
                ));
            }
            let told = with_types(origin, &sample, (fingerprint, id), &kinds)?;
            let mut schema =
                Schema::new(origin, &Sample { options: &told, ..sample }, fingerprint, id)?;
            schema.description = Some(sample.describe(fingerprint, id));
            Ok((schema, (fingerprint, id), extras))
        };
        let (schema, (fingerprint, id), extras): (_, _, Extras) =
            if rows.is_empty() { Default::default() } else { learn()? };
        let name = |column: usize| {
            fields.get(column).map(|field| field.name().clone()).unwrap_or_default()
        };
        let unpacked = schema.bits.and_then(|bits| {
            let DataType::List(item) = fields[fingerprint].data_type() else { return None };
            let is_signed = *item.data_type() == DataType::Int8;
            Unpacked::suspect(Width::new(bits).ok()?, options.bits, is_signed)
        });
        Ok(Self {
            unpacked,
            schema,
            origin: origin.clone(),
            batches: file
                .batches([fingerprint].into_iter().chain(id).chain(extras.columns()), BATCH_ROWS)?,
            extras: extras.with_keys(name),
            extra_cells: Vec::new(),
            names: (name(fingerprint), id.map(name)),
            holds_bytes: kinds.get(fingerprint) == Some(&Some(Kind::Bytes)),
            current: None,
            taken: 0,
            row: 0,
        })
    }

    pub fn next(&mut self, ids: IdKind, fingerprint: &mut [u8]) -> Result<Option<Parsed>> {
        while self.current.as_ref().is_none_or(|(fingerprints, _)| self.taken == fingerprints.len())
        {
            let Some(batch) = self.batches.next()? else {
                return self.unpacked.map_or(Ok(None), |bits| Err(bits.refusal(&self.origin)));
            };
            let of = |name: &String| batch.column_by_name(name).map(cells);
            let (attributes, data) = self.extras.keys();
            self.extra_cells.clear();
            for name in attributes.chain(data) {
                let Some(column) = batch.column_by_name(name) else { continue };
                let cells: ArrayRef =
                    match Kind::of(column.data_type()) == Some(Kind::Bytes) && Some(name) == data {
                        true => column.clone(),
                        false => std::sync::Arc::new(cells(column)),
                    };
                self.extra_cells.push((name.clone(), cells));
            }
            let id_cells = self.names.1.as_ref().and_then(of);
            (self.current, self.taken) = (of(&self.names.0).map(|cells| (cells, id_cells)), 0);
        }
        (self.taken, self.row) = (self.taken + 1, self.row + 1);
        let parsed = self.parse(ids, fingerprint);
        self.unpacked.take_if(|unpacked| parsed.is_ok() && !unpacked.fits(fingerprint));
        Ok(Some(parsed.map_err(|cause| format!("in row {}, {cause}", self.row))))
    }

    /// Of the row that was read last.
    pub fn extras(&self, body: &mut BodyBuf) -> Result<(), String> {
        let row = self.taken - 1;
        let cell = |name: &String| {
            let (_, cells) =
                self.extra_cells.iter().find(|own| own.0 == *name && own.1.is_valid(row))?;
            cells
                .as_string_opt::<i64>()
                .map_or_else(|| bytes_at(cells, row), |texts| Some(texts.value(row).into()))
        };
        let parsed = self.extras.parse(|name| cell(name).unwrap_or_default(), body);
        parsed.map_err(|cause| format!("in row {}, {cause}", self.row))
    }

    fn parse(&self, kind: IdKind, fingerprint: &mut [u8]) -> Parsed {
        let Some((fingerprints, ids)) = &self.current else { return Ok(None) };
        let cell = |cells: &'_ LargeStringArray, what: &str| match cells.is_valid(self.taken - 1) {
            true => Ok(()),
            false => Err(format!("the {what} is missing")),
        };
        cell(fingerprints, "fingerprint")?;
        let value = fingerprints.value(self.taken - 1);
        if self.holds_bytes && value.len() != 2 + 2 * fingerprint.len() {
            return Err(format!(
                "the fingerprint has {} bytes, not {}",
                value.len() / 2 - 1,
                fingerprint.len()
            ));
        }
        self.schema.parse(value.as_bytes(), fingerprint)?;
        let id =
            |ids| cell(ids, "id").and_then(|()| parse_id(ids.value(self.taken - 1).into(), kind));
        ids.as_ref().map(id).transpose()
    }
}

/// The first rows. A column of another type has a cell that looks like nothing.
fn sample_cells(file: &ParquetFile, kinds: &[Option<Kind>]) -> Result<Vec<Vec<Vec<u8>>>> {
    let usable = Vec::from_iter((0..kinds.len()).filter(|&column| kinds[column].is_some()));
    let (mut batches, mut rows) = (file.batches(usable.iter().copied(), BATCH_ROWS)?, Vec::new());
    while rows.len() < SAMPLE_ROWS
        && let Some(batch) = batches.next()?
    {
        let start = rows.len();
        rows.resize(start + RecordBatch::num_rows(&batch), vec![b"?".to_vec(); kinds.len()]);
        for (&column, values) in usable.iter().zip(batch.columns()) {
            for (row, cell) in rows[start..].iter_mut().zip(&cells(values)) {
                // Enough for the longest fingerprint, where the column may hold whole documents.
                let cell = cell.unwrap_or_default().as_bytes();
                row[column] = cell[..cell.len().min(4200)].to_vec();
            }
        }
    }
    Ok(rows)
}

/// `options`, with what the types of the two columns settle.
fn with_types(
    origin: &Origin,
    sample: &Sample,
    (fingerprint, id): (usize, Option<usize>),
    kinds: &[Option<Kind>],
) -> Result<ReadOptions> {
    let (options, mut told) = (sample.options, sample.options.clone());
    let own_bits = match kinds[fingerprint] {
        Some(Kind::Integer(bits)) => {
            told.notation = Some(Notation::Decimal);
            bits
        }
        Some(Kind::Bytes) => {
            told.notation = Some(Notation::Hex);
            commonest(sample.values(fingerprint).numbers().map(|digits| 4 * digits.len() as u32))
        }
        _ => None,
    };
    if let Some(own) = own_bits {
        Width::new(own).map_err(|error| origin.invalid(None, error.to_string()))?;
        // Data frames hold 32-bit values in 64-bit columns.
        let is_narrowed = told.notation == Some(Notation::Decimal) && options.bits < Some(own);
        match options.bits {
            Some(bits) if bits != own && !is_narrowed => {
                return Err(
                    origin.invalid(None, format!("its fingerprints have {own} bits, not {bits}"))
                );
            }
            bits => told.bits = bits.or(Some(own)),
        }
    }
    told.ids = told.ids.or(id
        .is_some_and(|id| matches!(kinds[id], Some(Kind::Text | Kind::Bytes)))
        .then_some(IdKind::Text));
    Ok(told)
}
