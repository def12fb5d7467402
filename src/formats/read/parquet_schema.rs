//! How a Parquet file is read. Its first rows are spelt as cells of text, so that columns are chosen
//! by the same rules as in any table; a column's type then settles its notation.

use arrow_schema::{DataType, FieldRef, Fields};

use super::binary::Unpacked;
use super::columns::{MainColumns, is_extra_name};
use super::declared;
use super::extras::Extras;
use super::options::ReadOptions;
use super::parquet_cells::{ValueKind, can_be_attribute, cells};
use super::sample::{Sample, SampleRow};
use super::schema::Schema;
use super::source::{Origin, SAMPLE_ROWS, sampled};
use super::values::commonest;
use crate::formats::declaration::{DATA_IN_PARQUET, Declaration, MULTI_IN_PARQUET};
use crate::formats::notation::Notation;
use crate::item::Shape;
use crate::records::parquet_file::ParquetFile;
use crate::{IdKind, Result, Width};

/// So many rows are decoded at a time.
pub const BATCH_ROWS: usize = 1024;

/// What the types and the first rows of a Parquet file say about all of it.
#[derive(Default)]
pub struct ParquetSchema {
    pub schema: Schema,
    pub columns: MainColumns,
    pub extras: Extras,
    /// Whether the fingerprints are bytes, whose number must then be right.
    pub holds_bytes: bool,
    pub unpacked: Option<Unpacked>,
}

impl ParquetSchema {
    pub fn learn(origin: &Origin, file: &ParquetFile, options: &ReadOptions) -> Result<Self> {
        let fields = file.schema().fields();
        let declaration = declaration(file);
        let options = &declared::complete(options, declaration.as_ref(), DATA_IN_PARQUET);
        let rows = sample_rows(file, options)?;
        let names = Vec::from_iter(fields.iter().map(|field| field.name().as_bytes().to_vec()));
        let sample =
            Sample { names: Some(&names), rows: &rows, column_count: names.len(), options };

        let mut learned = if rows.is_empty() {
            Self::default()
        } else {
            Self::of_sample(origin, &sample, fields)?
        };
        learned.schema = learned.schema.with_extras(&learned.extras, declaration);
        Ok(learned)
    }

    fn of_sample(origin: &Origin, sample: &Sample, fields: &Fields) -> Result<Self> {
        let columns = MainColumns::choose(sample).map_err(|doubt| origin.invalid(None, doubt))?;
        let extras = Extras::find(sample).map_err(|cause| origin.invalid(None, cause))?;
        check_types(fields, columns, &extras).map_err(|cause| origin.invalid(None, cause))?;

        let typed = with_types(origin, sample, columns, fields)?;
        let schema = Schema::new(origin, &Sample { options: &typed, ..*sample }, columns)?
            .described_as(columns.describe(sample));

        let data_type = fields[columns.fingerprint].data_type();
        let holds_bytes = ValueKind::of_fingerprints(data_type) == Some(ValueKind::Bytes);
        let unpacked = suspect_unpacked(data_type, schema.bits, sample.options);
        Ok(Self { schema, columns, extras, holds_bytes, unpacked })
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

/// The first rows. A column that is not sampled has a cell that looks like nothing.
fn sample_rows(file: &ParquetFile, options: &ReadOptions) -> Result<Vec<SampleRow>> {
    let fields = file.schema().fields();
    let columns =
        Vec::from_iter((0..fields.len()).filter(|&column| is_sampled(&fields[column], options)));
    let mut batches = file.batches(columns.iter().copied(), BATCH_ROWS)?;

    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS
        && let Some(batch) = batches.next()?
    {
        let start = rows.len();
        for row in start..start + batch.num_rows() {
            rows.push(SampleRow { line: row as u64 + 1, cells: vec![b"?".to_vec(); fields.len()] });
        }
        for (&column, values) in columns.iter().zip(batch.columns()) {
            for (row, cell) in rows[start..].iter_mut().zip(&cells(values)) {
                row.cells[column] = sampled(cell.unwrap_or_default().as_bytes());
            }
        }
    }
    Ok(rows)
}

fn is_sampled(field: &FieldRef, options: &ReadOptions) -> bool {
    // Such bytes would take twice their size as text, and have no say in how the file is read.
    let is_long_data =
        *field.data_type() == DataType::Binary && is_extra_name(field.name().as_bytes(), options);
    ValueKind::of_fingerprints(field.data_type()).is_some() && !is_long_data
}

/// Checks that each chosen column has a type that suits it. The error is the cause, for a message.
fn check_types(fields: &Fields, columns: MainColumns, extras: &Extras) -> Result<(), String> {
    const PLAIN_TYPES: &str = "integers, bytes or text";
    let check = |column: usize, fits: fn(&DataType) -> bool, wanted: &str| {
        let name = fields[column].name();
        let data_type = fields[column].data_type();
        if fits(data_type) {
            Ok(())
        } else {
            Err(format!("the column {name:?} holds {data_type}, not {wanted}"))
        }
    };

    check(columns.fingerprint, |held| ValueKind::of_fingerprints(held).is_some(), PLAIN_TYPES)?;
    for &column in columns.id.iter().chain(extras.data_key()) {
        check(column, |held| ValueKind::of(held).is_some(), PLAIN_TYPES)?;
    }
    for &column in extras.attribute_keys() {
        check(column, can_be_attribute, "numbers, booleans or times")?;
    }
    Ok(())
}

/// The sample's options, with what the types of the two columns settle.
fn with_types(
    origin: &Origin,
    sample: &Sample,
    columns: MainColumns,
    fields: &Fields,
) -> Result<ReadOptions> {
    let kind_of = |column: usize| ValueKind::of_fingerprints(fields[column].data_type());
    let mut options = sample.options.clone();

    let stored_bits = match kind_of(columns.fingerprint) {
        Some(ValueKind::Integer(bits)) => {
            options.notation = Some(Notation::Decimal);
            bits
        }
        Some(ValueKind::Bytes) => {
            options.notation = Some(Notation::Hex);
            let values = sample.values(columns.fingerprint);
            commonest(values.numbers().map(|digits| 4 * digits.len() as u32))
        }
        _ => None,
    };
    if let Some(stored_bits) = stored_bits {
        Width::new(stored_bits).map_err(|error| origin.invalid(None, error.message()))?;
        let bits = *options.bits.get_or_insert(stored_bits);
        // Data frames hold 32-bit values in 64-bit columns.
        let is_narrowed = options.notation == Some(Notation::Decimal) && bits < stored_bits;
        if bits != stored_bits && !is_narrowed {
            return Err(origin.wrong_width(stored_bits, bits));
        }
    }

    if matches!(columns.id.and_then(kind_of), Some(ValueKind::Text | ValueKind::Bytes)) {
        options.ids.get_or_insert(IdKind::Text);
    }
    Ok(options)
}

/// Lists of bytes may have just one bit in each byte.
fn suspect_unpacked(
    data_type: &DataType,
    bits: Option<u32>,
    options: &ReadOptions,
) -> Option<Unpacked> {
    let DataType::List(element) = data_type else { return None };
    let is_signed = match element.data_type() {
        DataType::Int8 => true,
        DataType::UInt8 => false,
        _ => return None,
    };
    Unpacked::suspect(Width::new(bits?).ok()?, options.bits, is_signed)
}
