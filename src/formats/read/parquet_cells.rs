//! Parquet's values, spelt as cells of text.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int8Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType, UInt8Type,
};
use arrow_array::{Array, ArrayRef, LargeStringArray, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};

use crate::formats::notation::Notation;

const SECONDS_IN_A_DAY: i64 = 86_400;
/// Up to here a float of 32 bits holds every whole number.
const EXACT_IN_SHORT_FLOATS: f32 = (1 << 24) as f32;

/// The kinds of value that can be an id or a fingerprint.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueKind {
    /// With its width, if it is wide enough to be a fingerprint.
    Integer(Option<u32>),
    Bytes,
    Text,
}

impl ValueKind {
    pub fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Int64 | DataType::UInt64 => Some(Self::Integer(Some(64))),
            DataType::Int32 | DataType::UInt32 => Some(Self::Integer(Some(32))),
            DataType::Decimal128(_, 0) | DataType::Decimal256(_, 0) => Some(Self::Integer(None)),
            other if other.is_integer() => Some(Self::Integer(None)),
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

    /// The kind in a column of fingerprints, which may have a list of them in each row.
    pub fn of_fingerprints(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::List(item) => Self::of(data_type).or(Self::of(item.data_type())),
            _ => Self::of(data_type),
        }
    }
}

pub fn can_be_attribute(data_type: &DataType) -> bool {
    use DataType::{Boolean, Date32, Date64, Decimal128, Decimal256, Float32, Float64, Timestamp};
    let is_time = matches!(data_type, Date32 | Date64 | Timestamp(..));
    let is_fraction = matches!(data_type, Float32 | Float64 | Decimal128(..) | Decimal256(..));
    let is_plain =
        matches!(ValueKind::of(data_type), Some(ValueKind::Integer(_) | ValueKind::Text));
    *data_type == Boolean || is_time || is_fraction || is_plain
}

/// A value from a column of [`ValueKind::Bytes`], or `None` for a list with nulls in it.
pub fn bytes_at(column: &ArrayRef, row: usize) -> Option<Vec<u8>> {
    if let Some(lists) = column.as_list_opt::<i32>() {
        let list = lists.value(row);
        if list.null_count() > 0 {
            return None;
        }
        return Some(match list.as_primitive_opt::<UInt8Type>() {
            Some(bytes) => bytes.values().to_vec(),
            None => bytemuck::cast_slice(list.as_primitive::<Int8Type>().values()).to_vec(),
        });
    }
    let bytes = match column.as_fixed_size_binary_opt() {
        Some(fixed) => fixed.value(row),
        None => column.as_binary::<i32>().value(row),
    };
    Some(bytes.to_vec())
}

/// Each value as text; null in a column of a type that has no spelling here.
pub fn cells(column: &ArrayRef) -> LargeStringArray {
    (0..column.len()).map(|row| cell_at(column, row)).collect()
}

/// One value as text. Bytes are in hex after `0x`, and times in Unix seconds.
fn cell_at(column: &ArrayRef, row: usize) -> Option<String> {
    if column.is_null(row) {
        return None;
    }
    Some(match column.data_type() {
        data_type if ValueKind::of(data_type) == Some(ValueKind::Bytes) => {
            let mut cell = b"0x".to_vec();
            Notation::Hex.write(&bytes_at(column, row)?, &mut cell);
            String::from_utf8(cell).ok()?
        }
        DataType::List(_) => {
            let list = column.as_list::<i32>().value(row);
            let values = (0..list.len()).map(|element| cell_at(&list, element));
            format!("[{}]", values.collect::<Option<Vec<_>>>()?.join(","))
        }
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::Boolean => column.as_boolean().value(row).to_string(),
        DataType::Decimal128(..) => column.as_primitive::<Decimal128Type>().value_as_string(row),
        DataType::Decimal256(..) => column.as_primitive::<Decimal256Type>().value_as_string(row),
        // `Debug` keeps it a float, and so open to the doubt that it is rounded.
        DataType::Float64 => format!("{:?}", column.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => match column.as_primitive::<Float32Type>().value(row) {
            value if value.abs() < EXACT_IN_SHORT_FLOATS => value.to_string(),
            value => format!("about {value}"),
        },
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
            unix_seconds(column, row)?.to_string()
        }
        _ => downcast_integer_array! {
            column => column.value(row).to_string(),
            _ => return None
        },
    })
}

fn unix_seconds(column: &ArrayRef, row: usize) -> Option<i64> {
    Some(match column.data_type() {
        DataType::Date32 => {
            i64::from(column.as_primitive::<Date32Type>().value(row)) * SECONDS_IN_A_DAY
        }
        DataType::Date64 => column.as_primitive::<Date64Type>().value(row).div_euclid(1_000),
        DataType::Timestamp(TimeUnit::Second, _) => {
            column.as_primitive::<TimestampSecondType>().value(row)
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            column.as_primitive::<TimestampMillisecondType>().value(row).div_euclid(1_000)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            column.as_primitive::<TimestampMicrosecondType>().value(row).div_euclid(1_000_000)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            column.as_primitive::<TimestampNanosecondType>().value(row).div_euclid(1_000_000_000)
        }
        _ => return None,
    })
}
