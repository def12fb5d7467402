//! The rows of a Parquet file as documents.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeBinaryArray, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, Fields as Columns};

use super::fields::{Fields, Found, position_of, untyped_id};
use super::notice::{MAX_DOCUMENT_BYTES, Problem};
use super::source::Source;
use crate::parquet_file::{Batches, ParquetFile, guard};
use crate::{AnyId, Result};

/// The way to a field: a column's position, then those within structs.
fn path_to(name: &str, columns: &Columns) -> Option<Vec<usize>> {
    let position = |name| position_of(name, columns.iter().map(|column| column.name().as_str()));
    position(name).map(|own| vec![own]).or_else(|| {
        let (outer, inner) = name.split_once('.')?;
        let DataType::Struct(within) = columns[position(outer)?].data_type() else { return None };
        Some([vec![position(outer)?], path_to(inner, within)?].concat())
    })
}

/// One field of a batch's rows.
struct Column {
    values: LargeBinaryArray,
    is_number: bool,
}

impl Column {
    fn new(batch: &RecordBatch, name: &str) -> Result<Option<Self>, ArrowError> {
        let Some(path) = path_to(name, batch.schema_ref().fields()) else { return Ok(None) };
        let inner = |outer: ArrayRef, &position: &usize| outer.as_struct().column(position).clone();
        let mut array = path[1..].iter().fold(batch.column(path[0]).clone(), inner);
        if array.data_type().is_temporal() || *array.data_type() == DataType::Boolean {
            // Times compare as their ticks do.
            let ticks = if array.data_type().primitive_width() == Some(4) {
                DataType::Int32
            } else {
                DataType::Int64
            };
            array = arrow_cast::cast(&array, &ticks)?;
        }
        let values = match array.data_type() {
            DataType::Utf8 | DataType::Binary => {
                arrow_cast::cast(&array, &DataType::LargeBinary)?.as_binary().clone()
            }
            // A list or a struct counts by its keys and values.
            _ => {
                let (formatter, nulls) = (
                    ArrayFormatter::try_new(&array, &FormatOptions::new())?,
                    array.logical_nulls(),
                );
                let text = |row| {
                    nulls
                        .as_ref()
                        .is_none_or(|nulls| nulls.is_valid(row))
                        .then(|| formatter.value(row).try_to_string())
                        .transpose()
                };
                (0..array.len()).map(text).collect::<Result<_, _>>()?
            }
        };
        Ok(Some(Self { values, is_number: array.data_type().is_numeric() }))
    }

    fn get(&self, row: usize) -> Option<&[u8]> {
        self.values.is_valid(row).then(|| self.values.value(row))
    }
}

/// The wanted fields of some rows.
pub struct Rows {
    texts: Vec<Column>,
    id: Option<Column>,
    preferred: Option<Column>,
}

impl Rows {
    fn new(path: &Path, batch: &RecordBatch, fields: &Fields) -> Result<Self> {
        guard(path, || {
            let texts = fields.texts.iter().filter_map(|name| Column::new(batch, name).transpose());
            let preferred =
                fields.preferred.as_ref().map_or(Ok(None), |name| Column::new(batch, name))?;
            Ok::<_, ArrowError>(Self {
                texts: texts.collect::<Result<_, _>>()?,
                id: Column::new(batch, &fields.id)?,
                preferred,
            })
        })
    }

    pub fn bytes(&self, row: usize) -> usize {
        self.texts.iter().filter_map(|column| column.get(row)).map(<[u8]>::len).sum()
    }

    pub fn find(&self, row: usize, fields: &Fields) -> Found<'_> {
        let cell = |column: &'_ Option<Column>| {
            let column = column.as_ref()?;
            let bytes = column.get(row)?;
            let text = str::from_utf8(bytes).map_or_else(
                |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
                str::to_owned,
            );
            Some((text, column.is_number))
        };
        let id = cell(&self.id)
            .map(|(id, is_number)| if is_number { untyped_id(&id) } else { AnyId::Text(id) });
        let value = cell(&self.preferred).map(|(text, _)| text);
        let texts = self.texts.iter().map(|column| match column.get(row) {
            _ if self.bytes(row) > MAX_DOCUMENT_BYTES => Err(Problem::TooLarge),
            Some(bytes) => fields.decoder.record(bytes).map(Some),
            None => Ok(Some(Cow::from(""))),
        });
        let present = u64::MAX >> (64 - self.texts.len() - usize::from(self.preferred.is_some()));
        fields.found(id, texts, value.as_deref(), present)
    }
}

pub struct ParquetRecords {
    batches: Batches,
    current: Option<(Arc<Rows>, std::ops::Range<usize>)>,
    /// The rows given out so far, and those in the file.
    pub taken: u64,
    pub total: u64,
}

impl ParquetRecords {
    pub fn open(source: &Source, fields: &Fields) -> Result<Self> {
        let file = ParquetFile::open(&source.place.path, source.open_seekable()?)?;
        let columns = file.schema().fields();
        let texts = fields.texts.iter().map(|name| (name, "`DocumentOptions::text_fields`"));
        let mut required = texts
            .chain(fields.is_id_required.then_some((&fields.id, "`DocumentOptions::id_field`")));
        if let Some((name, option)) = required.find(|(name, _)| path_to(name, columns).is_none()) {
            let names = Vec::from_iter(columns.iter().take(12).map(|column| column.name()));
            return Err(source.place.invalid(format!(
                "it has no column {name:?}, only {names:?}; name the right one with {option}"
            )));
        }
        let wanted = fields
            .named()
            .chain([&fields.id])
            .filter_map(|name| path_to(name, columns))
            .map(|path| path[0]);
        Ok(Self { batches: file.batches(wanted)?, current: None, taken: 0, total: file.rows() })
    }

    /// A batch, and the next row's position in it.
    pub fn next(&mut self, fields: &Fields) -> Result<Option<(Arc<Rows>, usize)>> {
        loop {
            if let Some((rows, left)) = &mut self.current
                && let Some(row) = left.next()
            {
                self.taken += 1;
                return Ok(Some((rows.clone(), row)));
            }
            let Some(batch) = self.batches.next()? else { return Ok(None) };
            self.current = Some((
                Arc::new(Rows::new(&self.batches.path, &batch, fields)?),
                0..batch.num_rows(),
            ));
        }
    }
}
