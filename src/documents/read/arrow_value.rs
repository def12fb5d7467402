//! One value of an Arrow array, which is also how Parquet is read.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
use arrow_array::{Array, downcast_dictionary_array, downcast_primitive_array, downcast_run_array};
use arrow_schema::{DataType, TimeUnit};

use super::node::{Content, Node, Outcome, hex, untyped_id};
use crate::AnyId;
use crate::documents::notice::Problem;

#[derive(Clone, Copy)]
pub struct ArrowValue<'a> {
    array: &'a dyn Array,
    row: usize,
}

impl<'a> ArrowValue<'a> {
    /// Sees through dictionaries, runs and unions.
    pub fn new(array: &'a dyn Array, row: usize) -> Self {
        let own = Self { array, row };
        match array.data_type() {
            DataType::Dictionary(..) => downcast_dictionary_array! {
                array => array.key(row).map_or(own, |key| Self::new(array.values(), key)),
                _ => own
            },
            DataType::RunEndEncoded(..) => downcast_run_array! {
                array => Self::new(array.values(), array.get_physical_index(row)),
                _ => own
            },
            DataType::Union(..) => {
                let union = array.as_union();
                Self::new(union.child(union.type_id(row)), union.value_offset(row))
            }
            _ => own,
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

    /// The array that holds a list's items or a map's entries, and their rows in it.
    fn items(self) -> Option<(&'a dyn Array, Range<usize>)> {
        let Self { array, row } = self;
        let (items, start, count): (&dyn Array, i64, i64) = match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                (list.values(), list.value_offsets()[row].into(), list.value_length(row).into())
            }
            DataType::LargeList(_) => {
                let list = array.as_list::<i64>();
                (list.values(), list.value_offsets()[row], list.value_length(row))
            }
            DataType::ListView(_) => {
                let list = array.as_list_view::<i32>();
                (list.values(), list.value_offset(row).into(), list.value_size(row).into())
            }
            DataType::LargeListView(_) => {
                let list = array.as_list_view::<i64>();
                (list.values(), list.value_offset(row), list.value_size(row))
            }
            &DataType::FixedSizeList(_, count) => {
                (array.as_fixed_size_list().values(), row as i64 * i64::from(count), count.into())
            }
            DataType::Map(..) => {
                let map = array.as_map();
                (map.entries(), map.value_offsets()[row].into(), map.value_length(row).into())
            }
            _ => return None,
        };
        Some((items, start as usize..(start + count) as usize))
    }

    /// Roughly its size in memory.
    pub fn bytes(self) -> usize {
        if let Some(bytes) = self.string().map(str::as_bytes).or(self.binary()) {
            return bytes.len();
        }
        if let Some(members) = self.array.as_struct_opt() {
            return members.columns().iter().map(|own| Self::new(own, self.row).bytes()).sum();
        }
        self.items().map_or(8, |(items, rows)| match items.data_type().primitive_width() {
            Some(width) => width * rows.len(),
            None => rows.map(|row| Self::new(items, row).bytes()).sum(),
        })
    }

    /// A time as the number that is stored, and the nanoseconds that each counts for.
    fn ticks(self) -> Option<(i64, i128)> {
        let kind = self.array.data_type();
        let each = match kind {
            DataType::Date32 => 86_400_000_000_000,
            DataType::Date64 => 1_000_000,
            DataType::Timestamp(unit, _)
            | DataType::Duration(unit)
            | DataType::Time32(unit)
            | DataType::Time64(unit) => match unit {
                TimeUnit::Second => 1_000_000_000,
                TimeUnit::Millisecond => 1_000_000,
                TimeUnit::Microsecond => 1_000,
                TimeUnit::Nanosecond => 1,
            },
            _ => return None,
        };
        let data = self.array.to_data();
        Some(match kind.primitive_width() {
            Some(4) => (data.buffer::<i32>(0)[self.row].into(), each),
            _ => (data.buffer::<i64>(0)[self.row], each),
        })
    }

    /// As Parquet would store it, so that both formats show it alike. A time with a zone is in UTC.
    fn shown(self) -> Outcome<String> {
        let Self { array, row } = self;
        if let Some((ticks, each)) = self.ticks() {
            let (nanoseconds, second) = (i128::from(ticks) * each, 1_000_000_000);
            let moment = i64::try_from(nanoseconds.div_euclid(second))
                .ok()
                .and_then(timestamp_s_to_datetime);
            let moment =
                moment.map(|own| own + Duration::from_nanos(nanoseconds.rem_euclid(second) as u64));
            let is_in_day = (0..86_400 * second).contains(&nanoseconds);
            return Ok(match (array.data_type(), moment) {
                (DataType::Timestamp(_, zone), Some(own)) => {
                    format!("{own:?}{}", zone.as_ref().map_or("", |_| "Z"))
                }
                (DataType::Date32 | DataType::Date64, Some(own)) => own.date().to_string(),
                (DataType::Time32(_) | DataType::Time64(_), Some(own)) if is_in_day => {
                    own.time().to_string()
                }
                // A duration, or a time beyond the calendar's end.
                _ => ticks.to_string(),
            });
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
                kind if kind.is_nested() => self.shown_whole()?,
                kind => return Err(Problem::Malformed(format!("is unreadable: it holds {kind}")))
            },
        })
    }

    /// A list as `[a, b]`, and an object as `{key: value}`.
    fn shown_whole(self) -> Outcome<String> {
        let part = |own: Self| if own.is_null() { Ok(Cow::from("")) } else { own.label() };
        Ok(match (self.content()?, self.items()) {
            (Content::Object(members), _) => {
                let member = |(key, value)| Ok(format!("{key}: {}", part(value)?));
                format!(
                    "{{{}}}",
                    members.into_iter().map(member).collect::<Outcome<Vec<_>>>()?.join(", ")
                )
            }
            (_, Some((items, rows))) => {
                format!(
                    "[{}]",
                    rows.map(|row| part(Self::new(items, row)))
                        .collect::<Outcome<Vec<_>>>()?
                        .join(", ")
                )
            }
            _ => String::new(),
        })
    }

    /// `None` for a null.
    pub fn spelt(self) -> Outcome<Option<Cow<'a, str>>> {
        if self.is_null() { Ok(None) } else { self.label().map(Some) }
    }

    /// As an id, a key or a value to prefer by. Bytes that are not UTF-8 are in hex.
    fn label(self) -> Outcome<Cow<'a, str>> {
        Ok(match (self.string(), self.binary(), self.array.as_boolean_opt()) {
            (Some(text), ..) => text.into(),
            (_, Some(bytes), _) => {
                str::from_utf8(bytes).map_or_else(|_| hex(bytes).into(), Cow::from)
            }
            (.., Some(truths)) => if truths.value(self.row) { "1" } else { "0" }.into(),
            _ => self.shown()?.into(),
        })
    }
}

impl<'a> Node<'a> for ArrowValue<'a> {
    fn content(self) -> Outcome<Content<'a, Self>> {
        if self.is_null() {
            return Ok(Content::Null);
        }
        if let Some(text) = self.string().map(Cow::from).map(Content::Text) {
            return Ok(text);
        }
        Ok(match (self.array.data_type(), self.items()) {
            (DataType::Struct(fields), _) => {
                let values = self.array.as_struct().columns().iter();
                let names = fields.iter().map(|field| field.name().into());
                Content::Object(names.zip(values.map(|own| Self::new(own, self.row))).collect())
            }
            (DataType::Map(..), Some((entries, rows))) => {
                let part = |column, row| Self::new(entries.as_struct().column(column), row);
                let member = |row| Ok((part(0, row).label()?, part(1, row)));
                Content::Object(rows.rev().map(member).collect::<Outcome<_>>()?)
            }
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
        let Some((items, mut rows)) = self.items() else { return Ok(()) };
        rows.try_for_each(|row| visit(Self::new(items, row)))
    }

    fn id(self) -> Outcome<Option<AnyId>> {
        let kind = self.array.data_type();
        Ok(match self.ticks() {
            _ if self.is_null() => None,
            Some((ticks, _)) => Some(untyped_id(&ticks.to_string())),
            None if kind.is_numeric() || *kind == DataType::Boolean => {
                Some(untyped_id(&self.label()?))
            }
            None => Some(AnyId::Text(self.label()?.into())),
        })
    }

    fn preference(self) -> Outcome<Option<Cow<'a, str>>> {
        Ok(match self.ticks() {
            _ if self.is_null() || self.array.data_type().is_nested() => None,
            // Shards may count in different units.
            Some((ticks, each)) => Some((i128::from(ticks) * each).to_string().into()),
            None => Some(self.label()?),
        })
    }
}
