//! One value of an Arrow array, which is also how Parquet is read.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
use arrow_array::{Array, downcast_dictionary_array, downcast_primitive_array, downcast_run_array};
use arrow_schema::{DataType, TimeUnit};

use super::node::{Content, Member, Node, Outcome, hex, untyped_id};
use crate::AnyId;
use crate::documents::notice::Problem;

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
const NANOSECONDS_PER_DAY: i128 = 86_400 * NANOSECONDS_PER_SECOND;

/// The items of a list, or the keys and values of a map: some rows of another array.
struct Items<'a> {
    array: &'a dyn Array,
    rows: Range<usize>,
}

impl<'a> Items<'a> {
    fn new(array: &'a dyn Array, start: impl Into<i64>, count: impl Into<i64>) -> Self {
        let start = start.into();
        let end = start + count.into();
        Self { array, rows: start as usize..end as usize }
    }

    fn values(self) -> impl Iterator<Item = ArrowValue<'a>> {
        self.rows.map(move |row| ArrowValue::new(self.array, row))
    }
}

/// A date, a time or a duration, as it is stored.
#[derive(Clone, Copy)]
struct Time {
    ticks: i64,
    nanoseconds_per_tick: i128,
}

impl Time {
    fn nanoseconds(self) -> i128 {
        i128::from(self.ticks) * self.nanoseconds_per_tick
    }

    /// As ISO 8601 writes a value of this type. A time with a zone is in UTC.
    fn shown_as(self, kind: &DataType) -> String {
        let nanoseconds = self.nanoseconds();
        let seconds = i64::try_from(nanoseconds.div_euclid(NANOSECONDS_PER_SECOND));
        let Some(whole_second) = seconds.ok().and_then(timestamp_s_to_datetime) else {
            // It lies beyond the calendar's end.
            return self.ticks.to_string();
        };
        let fraction = nanoseconds.rem_euclid(NANOSECONDS_PER_SECOND) as u64;
        let moment = whole_second + Duration::from_nanos(fraction);

        let is_in_day = (0..NANOSECONDS_PER_DAY).contains(&nanoseconds);
        match kind {
            DataType::Timestamp(_, None) => format!("{moment:?}"),
            DataType::Timestamp(_, Some(_)) => format!("{moment:?}Z"),
            DataType::Date32 | DataType::Date64 => moment.date().to_string(),
            DataType::Time32(_) | DataType::Time64(_) if is_in_day => moment.time().to_string(),
            _ => self.ticks.to_string(),
        }
    }
}

/// The value in one row of an array.
#[derive(Clone, Copy)]
pub struct ArrowValue<'a> {
    array: &'a dyn Array,
    row: usize,
}

impl<'a> ArrowValue<'a> {
    /// Sees through dictionaries, runs and unions.
    pub fn new(array: &'a dyn Array, row: usize) -> Self {
        let plain = Self { array, row };
        match array.data_type() {
            DataType::Dictionary(..) => downcast_dictionary_array! {
                array => array.key(row).map_or(plain, |key| Self::new(array.values(), key)),
                _ => plain
            },
            DataType::RunEndEncoded(..) => downcast_run_array! {
                array => Self::new(array.values(), array.get_physical_index(row)),
                _ => plain
            },
            DataType::Union(..) => {
                let union = array.as_union();
                Self::new(union.child(union.type_id(row)), union.value_offset(row))
            }
            _ => plain,
        }
    }

    fn is_null(self) -> bool {
        self.array.is_null(self.row) || self.array.data_type().is_null()
    }

    fn string(self) -> Option<&'a str> {
        let Self { array, row } = self;
        Some(match array.data_type() {
            DataType::Utf8 => array.as_string::<i32>().value(row),
            DataType::LargeUtf8 => array.as_string::<i64>().value(row),
            DataType::Utf8View => array.as_string_view().value(row),
            _ => return None,
        })
    }

    fn binary(self) -> Option<&'a [u8]> {
        let Self { array, row } = self;
        Some(match array.data_type() {
            DataType::Binary => array.as_binary::<i32>().value(row),
            DataType::LargeBinary => array.as_binary::<i64>().value(row),
            DataType::BinaryView => array.as_binary_view().value(row),
            _ => return None,
        })
    }

    /// `None` if it is neither a list nor a map.
    fn items(self) -> Option<Items<'a>> {
        let Self { array, row } = self;
        Some(match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Items::new(list.values(), list.value_offsets()[row], list.value_length(row))
            }
            DataType::LargeList(_) => {
                let list = array.as_list::<i64>();
                Items::new(list.values(), list.value_offsets()[row], list.value_length(row))
            }
            DataType::ListView(_) => {
                let list = array.as_list_view::<i32>();
                Items::new(list.values(), list.value_offset(row), list.value_size(row))
            }
            DataType::LargeListView(_) => {
                let list = array.as_list_view::<i64>();
                Items::new(list.values(), list.value_offset(row), list.value_size(row))
            }
            &DataType::FixedSizeList(_, count) => {
                let start = row as i64 * i64::from(count);
                Items::new(array.as_fixed_size_list().values(), start, count)
            }
            DataType::Map(..) => {
                let map = array.as_map();
                Items::new(map.entries(), map.value_offsets()[row], map.value_length(row))
            }
            _ => return None,
        })
    }

    /// Roughly its size in memory.
    pub fn bytes(self) -> usize {
        if let Some(bytes) = self.string().map(str::as_bytes).or(self.binary()) {
            return bytes.len();
        }
        if let Some(members) = self.array.as_struct_opt() {
            let columns = members.columns().iter();
            return columns.map(|column| Self::new(column, self.row).bytes()).sum();
        }
        let Some(items) = self.items() else { return size_of::<u64>() };
        match items.array.data_type().primitive_width() {
            Some(width) => width * items.rows.len(),
            None => items.values().map(Self::bytes).sum(),
        }
    }

    fn time(self) -> Option<Time> {
        let kind = self.array.data_type();
        let nanoseconds_per_tick = match kind {
            DataType::Date32 => NANOSECONDS_PER_DAY,
            DataType::Date64 => 1_000_000,
            DataType::Timestamp(unit, _)
            | DataType::Duration(unit)
            | DataType::Time32(unit)
            | DataType::Time64(unit) => match unit {
                TimeUnit::Second => NANOSECONDS_PER_SECOND,
                TimeUnit::Millisecond => 1_000_000,
                TimeUnit::Microsecond => 1_000,
                TimeUnit::Nanosecond => 1,
            },
            _ => return None,
        };
        let data = self.array.to_data();
        let ticks = match kind.primitive_width() {
            Some(4) => data.buffer::<i32>(0)[self.row].into(),
            _ => data.buffer::<i64>(0)[self.row],
        };
        Some(Time { ticks, nanoseconds_per_tick })
    }

    /// The text of a value that is no string, written so that Parquet and Arrow show it alike.
    fn shown(self) -> Outcome<String> {
        let Self { array, row } = self;
        if let Some(time) = self.time() {
            return Ok(time.shown_as(array.data_type()));
        }
        Ok(match array.data_type() {
            DataType::Null => String::new(),
            DataType::Boolean => array.as_boolean().value(row).to_string(),
            DataType::FixedSizeBinary(_) => hex(array.as_fixed_size_binary().value(row)),
            DataType::Decimal32(..) => array.as_primitive::<Decimal32Type>().value_as_string(row),
            DataType::Decimal64(..) => array.as_primitive::<Decimal64Type>().value_as_string(row),
            DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value_as_string(row),
            DataType::Decimal256(..) => array.as_primitive::<Decimal256Type>().value_as_string(row),
            _ => downcast_primitive_array! {
                array => format!("{:?}", array.value(row)),
                kind if kind.is_nested() => self.shown_nested()?,
                kind => return Err(Problem::malformed(format!("is unreadable: it holds {kind}")))
            },
        })
    }

    /// A list as `[a, b]`, and an object as `{key: value}`.
    fn shown_nested(self) -> Outcome<String> {
        let mut shown = Vec::new();
        if let Content::Object(members) = self.content()? {
            for (key, value) in members {
                shown.push(format!("{key}: {}", value.spelt()?.unwrap_or_default()));
            }
            return Ok(format!("{{{}}}", shown.join(", ")));
        }

        let Some(items) = self.items() else { return Ok(String::new()) };
        for item in items.values() {
            shown.push(item.spelt()?.unwrap_or_default().into_owned());
        }
        Ok(format!("[{}]", shown.join(", ")))
    }

    /// Its text, or `None` for a null.
    pub fn spelt(self) -> Outcome<Option<Cow<'a, str>>> {
        if self.is_null() { Ok(None) } else { self.label().map(Some) }
    }

    /// Its text as an id, a key or a value to prefer by. Bytes that are not UTF-8 are in hex.
    fn label(self) -> Outcome<Cow<'a, str>> {
        if let Some(text) = self.string() {
            return Ok(text.into());
        }
        if let Some(bytes) = self.binary() {
            return Ok(str::from_utf8(bytes).map_or_else(|_| hex(bytes).into(), Cow::from));
        }
        if let Some(booleans) = self.array.as_boolean_opt() {
            let digit = if booleans.value(self.row) { "1" } else { "0" };
            return Ok(digit.into());
        }
        Ok(self.shown()?.into())
    }
}

/// The keys and values of a map, from the last to the first, since of two with one key the last counts.
fn members_of_map(items: Items<'_>) -> Outcome<Vec<Member<'_, ArrowValue<'_>>>> {
    let pairs = items.array.as_struct();
    let mut members = Vec::new();
    for row in items.rows.rev() {
        let key = ArrowValue::new(pairs.column(0), row);
        let value = ArrowValue::new(pairs.column(1), row);
        members.push((key.label()?, value));
    }
    Ok(members)
}

impl<'a> Node<'a> for ArrowValue<'a> {
    fn content(self) -> Outcome<Content<'a, Self>> {
        if self.is_null() {
            return Ok(Content::Null);
        }
        if let Some(text) = self.string() {
            return Ok(Content::Text(text.into()));
        }
        Ok(match (self.array.data_type(), self.items()) {
            (DataType::Struct(fields), _) => {
                let names = fields.iter().map(|field| field.name().into());
                let columns = self.array.as_struct().columns().iter();
                let values = columns.map(|column| Self::new(column, self.row));
                Content::Object(names.zip(values).collect())
            }
            (DataType::Map(..), Some(items)) => Content::Object(members_of_map(items)?),
            (_, Some(_)) => Content::List,
            (kind, _) if kind.is_numeric() => match self.shown()? {
                // JSON has no such numbers.
                number if matches!(&*number, "NaN" | "inf" | "-inf") => Content::Null,
                number => Content::Number(number.into()),
            },
            _ => match self.binary() {
                Some(bytes) => Content::Bytes(bytes),
                None => Content::Text(self.shown()?.into()),
            },
        })
    }

    fn for_each_item(self, visit: &mut dyn FnMut(Self) -> Outcome) -> Outcome {
        let Some(items) = self.items() else { return Ok(()) };
        items.values().try_for_each(visit)
    }

    fn id(self) -> Outcome<Option<AnyId>> {
        if self.is_null() {
            return Ok(None);
        }
        let kind = self.array.data_type();
        let id = if let Some(time) = self.time() {
            untyped_id(&time.ticks.to_string())
        } else if kind.is_numeric() || *kind == DataType::Boolean {
            untyped_id(&self.label()?)
        } else {
            AnyId::Text(self.label()?.into())
        };
        Ok(Some(id))
    }

    fn preference(self) -> Outcome<Option<Cow<'a, str>>> {
        if self.is_null() || self.array.data_type().is_nested() {
            return Ok(None);
        }
        match self.time() {
            // Shards may count in different units.
            Some(time) => Ok(Some(time.nanoseconds().to_string().into())),
            None => self.label().map(Some),
        }
    }
}
