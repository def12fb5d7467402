//! Putting rows into an index, as items.

use std::collections::HashMap;
use std::mem::take;
use std::num::NonZeroUsize;

use hamdex::{AnyId, IdKind, IdRef, Item, MAX_FINGERPRINTS, Result};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::error::invalid;
use crate::extras::ExtraColumns;
use crate::filter::Filter;
use crate::job::Pulse;
use crate::opening::Shape;
use crate::rows::Rows;

pub type AnyWriter<'a> = hamdex::Writer<'a, Vec<u8>, AnyId>;
pub type AnyLoader = hamdex::Loader<Vec<u8>, AnyId>;

/// One item that is filled again and again, so that a row costs no allocation.
struct ItemBuffer {
    item: Item,
    /// For each attribute in the item's order, which is by name, its number in a row.
    columns: Vec<usize>,
    /// The fingerprints' buffers that an earlier, longer item has left.
    spare: Vec<Vec<u8>>,
}

impl ItemBuffer {
    fn new(names: &[String]) -> Self {
        let mut item = Item::new([]);
        item.attributes = names.iter().map(|name| (name.clone(), 0)).collect();
        let mut columns = Vec::from_iter(0..names.len());
        columns.sort_by_key(|&column| &names[column]);
        Self { item, columns, spare: Vec::new() }
    }

    /// Makes it the item of this row alone.
    fn start(&mut self, rows: &Rows, row: usize) {
        self.spare.append(&mut self.item.fingerprints);
        self.push_fingerprint(rows, row);
        self.set_extras(rows.extras, row);
    }

    fn set_extras(&mut self, extras: ExtraColumns, row: usize) {
        let values = extras.attributes(row);
        for (value, &column) in self.item.attributes.values_mut().zip(&self.columns) {
            *value = values[column];
        }

        // Only a new item has no data set.
        let mut item = Item::new([]);
        if let Some(data) = extras.data(row) {
            data.clone_into(&mut self.item.data);
            item = item.data(take(&mut self.item.data));
        }
        item.fingerprints = take(&mut self.item.fingerprints);
        item.attributes = take(&mut self.item.attributes);
        self.item = item;
    }

    /// Adds a later row of the same id.
    fn extend(&mut self, rows: &Rows, row: usize) -> Result<()> {
        let values = self.columns.iter().map(|&column| rows.extras.attributes(row)[column]);
        let data = rows.extras.data(row);
        let brings_only_a_fingerprint = self.item.attributes.values().copied().eq(values)
            && data.is_none_or(|data| !data.is_empty() && data == self.item.data);
        if brings_only_a_fingerprint && self.item.fingerprints.len() < MAX_FINGERPRINTS {
            self.push_fingerprint(rows, row);
            return Ok(());
        }

        let mut later = Item::new([rows.with_fingerprint(row, <[u8]>::to_vec)]);
        if let Some(data) = data {
            later = later.data(data);
        }
        for (name, &column) in self.item.attributes.keys().zip(&self.columns) {
            later = later.attribute(name, rows.extras.attributes(row)[column]);
        }
        self.item.add_row(later).map_err(|error| invalid(format!("{error}, in row {row}")))
    }

    fn push_fingerprint(&mut self, rows: &Rows, row: usize) {
        let mut buffer = self.spare.pop().unwrap_or_default();
        rows.with_fingerprint(row, |fingerprint| fingerprint.clone_into(&mut buffer));
        self.item.fingerprints.push(buffer);
    }
}

/// Gives a load the rows, which must have ids.
pub fn push_rows(loader: &mut AnyLoader, rows: &Rows) -> Result<()> {
    let ids = rows.ids.iter().flat_map(|ids| ids.iter());
    if rows.extras.is_empty() {
        return ids.enumerate().try_for_each(|(row, id)| {
            rows.with_fingerprint(row, |fingerprint| loader.push(id, fingerprint))
        });
    }
    let mut buffer = ItemBuffer::new(rows.extras.names);
    for (row, id) in ids.enumerate() {
        buffer.start(rows, row);
        loader.push_item(id, &buffer.item)?;
    }
    Ok(())
}

/// Which rows have the same id.
struct Repeats {
    /// For each row, the next one with its id. It is empty if there are no ids.
    next: Vec<Option<NonZeroUsize>>,
    /// The rows whose id an earlier one has.
    count: u64,
}

impl Repeats {
    fn among(rows: &Rows, pulse: Pulse) -> Result<Self> {
        let Some(ids) = rows.ids else { return Ok(Self { next: Vec::new(), count: 0 }) };
        let mut repeats = Self { next: vec![None; rows.count], count: 0 };
        let mut latest_rows = HashMap::new();
        for (row, id) in ids.iter().enumerate() {
            pulse()?;
            if let Some(earlier) = latest_rows.insert(id, row) {
                repeats.next[earlier] = NonZeroUsize::new(row);
                repeats.count += 1;
            }
        }
        Ok(repeats)
    }

    /// The later rows with this row's id.
    fn after(&self, row: usize) -> impl Iterator<Item = usize> {
        let next = |row: &usize| Some((*self.next.get(*row)?)?.get());
        std::iter::successors(next(&row), next)
    }
}

/// What became of the rows of one call.
pub struct Insertion {
    first_number: u64,
    are_added: Vec<bool>,
    repeated: u64,
}

/// [`Insertion`] for Python.
#[pyclass(frozen, get_all, module = "hamdex._native")]
pub struct Added {
    /// Where the numbers start that were given out as ids.
    first_number: u64,
    are_added: Py<PyArray1<bool>>,
    /// The rows that replace an earlier one.
    repeated: u64,
}

impl Insertion {
    pub fn into_python(self, py: Python) -> Added {
        let are_added = self.are_added.into_pyarray(py).unbind();
        Added { first_number: self.first_number, are_added, repeated: self.repeated }
    }
}

/// How a call adds its items.
#[derive(FromPyObject)]
pub struct Manner {
    appends: bool,
    /// An item is added only if no entry that passes the filter lies within it.
    radius: Option<u32>,
    filter: Option<Py<Filter>>,
}

/// A failure leaves some of the rows in `writer`, which must then not be committed.
pub fn insert_rows(
    writer: &mut AnyWriter,
    rows: &Rows,
    shape: &Shape,
    manner: &Manner,
    pulse: Pulse,
) -> Result<Insertion> {
    let repeats = Repeats::among(rows, pulse)?;
    let first_number = first_number(writer, rows)?;
    let mut buffer = ItemBuffer::new(rows.extras.names);
    let mut verdicts = vec![None; rows.count];
    let mut items_added = 0;

    for row in 0..rows.count {
        pulse()?;
        if verdicts[row].is_some() {
            continue;
        }
        let later_rows = || repeats.after(row).take_while(|_| shape.is_multi);
        buffer.start(rows, row);
        for later in later_rows() {
            buffer.extend(rows, later)?;
        }

        let is_added = match rows.id(row) {
            Some(id) => insert(writer, id, &buffer.item, manner)?,
            None => {
                let id = numbered(first_number + items_added, shape.ids);
                insert(writer, (&id).into(), &buffer.item, manner)?
            }
        };
        items_added += u64::from(is_added);
        for row_of_item in std::iter::once(row).chain(later_rows()) {
            verdicts[row_of_item] = Some(is_added);
        }
    }

    Ok(Insertion {
        first_number,
        are_added: verdicts.into_iter().map(|verdict| verdict == Some(true)).collect(),
        repeated: if shape.is_multi { 0 } else { repeats.count },
    })
}

/// Returns whether the item was added.
fn insert(writer: &mut AnyWriter, id: IdRef, item: &Item, manner: &Manner) -> Result<bool> {
    match (manner.radius, &manner.filter) {
        (Some(radius), Some(filter)) => {
            Ok(writer.insert_unless_near_among(id, item, radius, &filter.get().0)?.is_none())
        }
        (Some(radius), None) => Ok(writer.insert_unless_near(id, item, radius)?.is_none()),
        (None, _) if manner.appends => writer.append(id, item).map(|()| true),
        (None, _) => writer.insert_item(id, item).map(|()| true),
    }
}

/// Gives each id the extras of its row. If one is absent, it changes nothing and returns that one's row.
pub fn update_rows<'i>(
    writer: &mut AnyWriter,
    ids: impl Iterator<Item = IdRef<'i>> + Clone,
    extras: ExtraColumns,
    pulse: Pulse,
) -> Result<Option<usize>> {
    for (row, id) in ids.clone().enumerate() {
        pulse()?;
        if writer.get(id)?.is_none() {
            return Ok(Some(row));
        }
    }
    let mut buffer = ItemBuffer::new(extras.names);
    for (row, id) in ids.enumerate() {
        pulse()?;
        buffer.set_extras(extras, row);
        writer.update(id, &buffer.item)?;
    }
    Ok(None)
}

/// The extras of the first row, as an item without fingerprints.
pub fn first_change(extras: ExtraColumns) -> Item {
    let mut buffer = ItemBuffer::new(extras.names);
    buffer.set_extras(extras, 0);
    buffer.item
}

/// The number after the highest id. It fails if the rows have no ids, and too few numbers are left.
fn first_number(writer: &AnyWriter, rows: &Rows) -> Result<u64> {
    let highest = writer.highest_id()?;
    let needed = if rows.ids.is_none() { rows.count as u64 } else { 0 };
    match highest {
        None => Ok(0),
        Some(highest) if highest.checked_add(needed).is_some() => Ok(highest.wrapping_add(1)),
        Some(_) => {
            Err(invalid("a number id is from 0 to 2**64 - 1, and too few are left; pass ids"))
        }
    }
}

fn numbered(number: u64, kind: IdKind) -> AnyId {
    if kind == IdKind::Text { AnyId::Text(number.to_string()) } else { AnyId::Number(number) }
}
