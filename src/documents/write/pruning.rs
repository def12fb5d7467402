//! Takes what no kept row uses out of a filtered Arrow batch. Views, list views and dictionaries would
//! carry the removed texts along in their buffers.
//!
//! A file has one dictionary for all its batches, so those are surveyed first, and then pruned in the same order.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{
    Array, ArrayRef, BooleanArray, DictionaryArray, GenericListViewArray, OffsetSizeTrait,
    RecordBatch, UInt64Array, downcast_dictionary_array, make_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{ArrowError, DataType};
use arrow_select::filter::filter;
use arrow_select::take::take;

type Outcome<T = ArrayRef> = Result<T, ArrowError>;

/// The values of a dictionary that some batches in a row share.
struct SharedDictionary {
    values: ArrayRef,
    /// How many of those batches are yet to be pruned.
    batches: usize,
    is_used: Vec<bool>,
    /// It is made for the first of those batches.
    pruned: Option<PrunedDictionary>,
}

struct PrunedDictionary {
    used_values: ArrayRef,
    /// The new key of each old one.
    new_keys: Vec<usize>,
}

/// Prunes the batches of one output. If they have a dictionary, it must survey them all first.
#[derive(Default)]
pub struct Pruner {
    /// For each dictionary of the schema, in the order in which they are met.
    dictionaries: Vec<VecDeque<SharedDictionary>>,
    next_dictionary: usize,
    is_surveying: bool,
}

pub fn has_dictionary(kind: &DataType) -> bool {
    use DataType::*;
    match kind {
        Dictionary(..) => true,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            has_dictionary(item.data_type())
        }
        FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => {
            has_dictionary(item.data_type())
        }
        Struct(fields) => fields.iter().any(|field| has_dictionary(field.data_type())),
        Union(fields, _) => fields.iter().any(|(_, field)| has_dictionary(field.data_type())),
        _ => false,
    }
}

impl Pruner {
    /// Notes which values of its dictionaries a batch uses.
    pub fn survey(&mut self, batch: &RecordBatch) -> Outcome<()> {
        self.is_surveying = true;
        self.prune_columns(batch).map(drop)
    }

    pub fn prune(&mut self, batch: &RecordBatch) -> Outcome<RecordBatch> {
        self.is_surveying = false;
        RecordBatch::try_new(batch.schema(), self.prune_columns(batch)?)
    }

    fn prune_columns(&mut self, batch: &RecordBatch) -> Outcome<Vec<ArrayRef>> {
        self.next_dictionary = 0;
        batch.columns().iter().map(|column| self.prune_array(column)).collect()
    }

    fn prune_array(&mut self, array: &ArrayRef) -> Outcome {
        let plain = array.as_ref();
        match array.data_type() {
            DataType::Utf8View => Ok(Arc::new(array.as_string_view().gc())),
            DataType::BinaryView => Ok(Arc::new(array.as_binary_view().gc())),
            DataType::ListView(_) => self.prune_list_view(array.as_list_view::<i32>()),
            DataType::LargeListView(_) => self.prune_list_view(array.as_list_view::<i64>()),
            DataType::Dictionary(..) => downcast_dictionary_array! {
                plain => self.prune_dictionary(plain),
                _ => Ok(array.clone())
            },
            _ if array.to_data().child_data().is_empty() => Ok(array.clone()),
            _ => self.prune_nested(array),
        }
    }

    /// Prunes the children of a list, a struct or the like.
    fn prune_nested(&mut self, array: &ArrayRef) -> Outcome {
        let data = array.to_data();
        let mut children = Vec::new();
        for child in data.child_data() {
            children.push(self.prune_array(&make_array(child.clone()))?.to_data());
        }
        Ok(make_array(data.into_builder().child_data(children).build()?))
    }

    /// Keeps only the items that some list refers to, in the order of the lists.
    fn prune_list_view<O: OffsetSizeTrait>(&mut self, lists: &GenericListViewArray<O>) -> Outcome {
        let (field, offsets, sizes, items, nulls) = lists.clone().into_parts();
        let mut rows = Vec::new();
        let mut new_offsets = Vec::new();
        for (offset, size) in offsets.iter().zip(&sizes) {
            new_offsets.push(O::usize_as(rows.len()));
            rows.extend((0..size.as_usize()).map(|item| (offset.as_usize() + item) as u64));
        }
        let items = self.prune_array(&take(&items, &UInt64Array::from(rows), None)?)?;
        Ok(Arc::new(GenericListViewArray::try_new(field, new_offsets.into(), sizes, items, nulls)?))
    }

    fn prune_dictionary<K: ArrowDictionaryKeyType>(
        &mut self,
        array: &DictionaryArray<K>,
    ) -> Outcome {
        if self.next_dictionary == self.dictionaries.len() {
            self.dictionaries.push(VecDeque::new());
        }
        let queue = &mut self.dictionaries[self.next_dictionary];
        self.next_dictionary += 1;
        if self.is_surveying {
            note_use(queue, array);
            return Ok(Arc::new(array.clone()));
        }

        let changed =
            || ArrowError::InvalidArgumentError("it changed while it was being read".into());
        let shared =
            queue.front_mut().filter(|shared| shared.is_used.len() == array.values().len());
        let shared = shared.ok_or_else(changed)?;
        let PrunedDictionary { used_values, new_keys } = match &mut shared.pruned {
            Some(pruned) => pruned,
            empty => empty.insert(prune_values(&shared.values, &shared.is_used)?),
        };
        let new_key = |key: K::Native| {
            K::Native::usize_as(new_keys.get(key.as_usize()).copied().unwrap_or(0))
        };
        let pruned =
            DictionaryArray::<K>::try_new(array.keys().unary(new_key), used_values.clone())?;

        shared.batches -= 1;
        if shared.batches == 0 {
            queue.pop_front();
        }
        Ok(Arc::new(pruned))
    }
}

/// Marks the values that `array` uses, in the latest dictionary of `queue` or in a new one.
fn note_use<K: ArrowDictionaryKeyType>(
    queue: &mut VecDeque<SharedDictionary>,
    array: &DictionaryArray<K>,
) {
    let values = array.values();
    let is_same = |shared: &SharedDictionary| {
        shared.values.to_data().ptr_eq(&values.to_data()) || *shared.values == **values
    };
    if !queue.back().is_some_and(is_same) {
        let is_used = vec![false; values.len()];
        queue.push_back(SharedDictionary {
            values: values.clone(),
            batches: 0,
            is_used,
            pruned: None,
        });
    }
    if let Some(shared) = queue.back_mut() {
        shared.values = values.clone();
        shared.batches += 1;
        for key in array.keys_iter().flatten() {
            shared.is_used[key] = true;
        }
    }
}

fn prune_values(values: &ArrayRef, is_used: &[bool]) -> Outcome<PrunedDictionary> {
    let used = filter(values, &BooleanArray::from(is_used.to_vec()))?;
    let used = if has_dictionary(used.data_type()) {
        used
    } else {
        Pruner::default().prune_array(&used)?
    };
    let mut count = 0;
    let new_keys = is_used.iter().map(|&is_used| {
        count += usize::from(is_used);
        count.saturating_sub(1)
    });
    Ok(PrunedDictionary { used_values: used, new_keys: new_keys.collect() })
}
