//! The rows of a Parquet file. Each value is spelt as a cell of text, so that columns are chosen
//! and ids are read by the same rules as in any table; a column's type settles its notation.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, RecordBatch};
use arrow_schema::{DataType, FieldRef, Fields};

use super::binary::Unpacked;
use super::columns::{Row, Sample, is_extra_name};
use super::declaration::{DATA_IN_PARQUET, Declaration, MULTI_IN_PARQUET};
use super::extras::Extras;
use super::list::{List, RowFingerprints};
use super::notation::Notation;
use super::options::ReadOptions;
use super::parquet_cells::{Kind, bytes_at, can_be_attribute, cells};
use super::schema::{Parsed, Schema, parse_id};
use super::source::{Origin, SAMPLE_ROWS, sampled};
use super::values::commonest;
use crate::item::{BodyBuf, Shape};
use crate::records::parquet_file::{Batches, ParquetFile};
use crate::{IdKind, Result, Width};

const BATCH_ROWS: usize = 1024;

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
        let declaration = declaration(&file);
        let completed =
            declaration.as_ref().map(|export| export.complete(options, DATA_IN_PARQUET));
        let options = completed.as_ref().unwrap_or(options);
        let kinds =
            Vec::from_iter(fields.iter().map(|field| Kind::of_fingerprints(field.data_type())));
        let names = Vec::from_iter(fields.iter().map(|field| field.name().as_bytes().to_vec()));
        let is_sampled =
            |column: usize| kinds[column].is_some() && !is_long_data(&fields[column], options);
        let cells = sample_cells(&file, is_sampled)?;
        let rows = Vec::from_iter((1..).zip(cells).map(|(line, cells)| Row { line, cells }));
        let learn = || {
            let sample =
                Sample { names: Some(&names), rows: &rows, column_count: names.len(), options };
            let (fingerprint, id) = sample.choose().map_err(|doubt| origin.invalid(None, doubt))?;
            let extras = Extras::find(&sample).map_err(|cause| origin.invalid(None, cause))?;
            check_types(fields, (fingerprint, id), &extras)
                .map_err(|cause| origin.invalid(None, cause))?;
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
            let is_signed = match item.data_type() {
                DataType::Int8 => true,
                DataType::UInt8 => false,
                _ => return None,
            };
            Unpacked::suspect(Width::new(bits).ok()?, options.bits, is_signed)
        });
        let (attributes, data) = extras.keys();
        let columns = Vec::from_iter(
            [fingerprint].into_iter().chain(id).chain(attributes.chain(data).copied()),
        );
        Ok(Self {
            unpacked,
            schema: schema.with_extras(&extras, declaration),
            origin: origin.clone(),
            batches: file.batches(columns, BATCH_ROWS)?,
            extras: extras.with_keys(name),
            extra_cells: Vec::new(),
            names: (name(fingerprint), id.map(name)),
            holds_bytes: kinds.get(fingerprint) == Some(&Some(Kind::Bytes)),
            current: None,
            taken: 0,
            row: 0,
        })
    }

    pub fn next(
        &mut self,
        ids: IdKind,
        fingerprint: &mut RowFingerprints,
    ) -> Result<Option<Parsed>> {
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
        self.unpacked.take_if(|unpacked| parsed.is_ok() && !unpacked.fits(fingerprint.bytes()));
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

    fn parse(&self, kind: IdKind, fingerprint: &mut RowFingerprints) -> Parsed {
        let Some((fingerprints, ids)) = &self.current else { return Ok(None) };
        let cell = |cells: &'_ LargeStringArray, what: &str| match cells.is_valid(self.taken - 1) {
            true => Ok(()),
            false => Err(format!("the {what} is missing")),
        };
        cell(fingerprints, "fingerprint")?;
        let value = fingerprints.value(self.taken - 1);
        if self.holds_bytes {
            let check = |hex: &[u8]| match hex.len() / 2 - 1 {
                bytes if bytes == fingerprint.size => Ok(()),
                bytes => {
                    Err(format!("the fingerprint has {bytes} bytes, not {}", fingerprint.size))
                }
            };
            match List::parse(value.as_bytes()) {
                Some(list) => list.values().try_for_each(check)?,
                None => check(value.as_bytes())?,
            }
        }
        self.schema.parse(value.as_bytes(), fingerprint)?;
        let id =
            |ids| cell(ids, "id").and_then(|()| parse_id(ids.value(self.taken - 1).into(), kind));
        ids.as_ref().map(id).transpose()
    }
}

/// An export's attributes are the columns of 64-bit integers that cannot be null.
fn declaration(file: &ParquetFile) -> Option<Declaration> {
    let [id, fingerprint, further @ ..] = &file.schema().fields()[..] else { return None };
    if id.name() != "id" || fingerprint.name() != "fingerprint" {
        return None;
    }
    let is_data = |field: &FieldRef| {
        field.name() == DATA_IN_PARQUET && *field.data_type() == DataType::Binary
    };
    let is_attribute =
        |field: &FieldRef| *field.data_type() == DataType::Int64 && !field.is_nullable();
    let others = || further.iter().filter(|field| !is_data(field));
    let mut shape = Shape {
        is_multi: file.has_key(MULTI_IN_PARQUET),
        attributes: others().map(|field| field.name().clone()).collect(),
    };
    if !others().all(is_attribute) || shape.check_names().is_err() {
        shape.attributes.clear();
    }
    Some(Declaration { shape, has_data: further.iter().any(is_data), spelling: None })
}

/// Such bytes would take twice their size as text, and have no say in how the file is read.
fn is_long_data(field: &FieldRef, options: &ReadOptions) -> bool {
    *field.data_type() == DataType::Binary && is_extra_name(field.name().as_bytes(), options)
}

/// The error is the cause, for a message.
fn check_types(
    fields: &Fields,
    (fingerprint, id): (usize, Option<usize>),
    extras: &Extras,
) -> Result<(), String> {
    let check = |column: usize, fits: fn(&DataType) -> bool, wanted: &str| {
        let (name, kind) = (fields[column].name(), fields[column].data_type());
        if fits(kind) {
            Ok(())
        } else {
            Err(format!("the column {name:?} holds {kind}, not {wanted}"))
        }
    };
    let (mut attributes, data) = extras.keys();
    check(fingerprint, |kind| Kind::of_fingerprints(kind).is_some(), "integers, bytes or text")?;
    for &column in id.iter().chain(data) {
        check(column, |kind| Kind::of(kind).is_some(), "integers, bytes or text")?;
    }
    attributes.try_for_each(|&column| check(column, can_be_attribute, "numbers, booleans or times"))
}

/// The first rows. A column that is not sampled has a cell that looks like nothing.
fn sample_cells(
    file: &ParquetFile,
    is_sampled: impl Fn(usize) -> bool,
) -> Result<Vec<Vec<Vec<u8>>>> {
    let column_count = file.schema().fields().len();
    let usable = Vec::from_iter((0..column_count).filter(|&column| is_sampled(column)));
    let (mut batches, mut rows) = (file.batches(usable.iter().copied(), BATCH_ROWS)?, Vec::new());
    while rows.len() < SAMPLE_ROWS
        && let Some(batch) = batches.next()?
    {
        let start = rows.len();
        rows.resize(start + RecordBatch::num_rows(&batch), vec![b"?".to_vec(); column_count]);
        for (&column, values) in usable.iter().zip(batch.columns()) {
            for (row, cell) in rows[start..].iter_mut().zip(&cells(values)) {
                row[column] = sampled(cell.unwrap_or_default().as_bytes());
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
