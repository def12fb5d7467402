//! What can be sorted and spilled, and how each kind is sorted in memory.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::radix;
use crate::kernel::prefer_huge_pages;

/// What the allocator adds to each string, roughly.
const HEAP_OVERHEAD: usize = 24;

/// What the sorter can sort and spill. A record is `stride` items, of which the first is compared.
/// Records that compare equal are versions of one thing, and the last pushed wins.
pub trait Sortable: Clone + Ord + Send + Sync {
    /// Sorts stably. Only records of words have a stride above 1.
    fn sort(items: &mut Vec<Self>, _stride: usize, _spare: &mut Vec<Self>) {
        items.sort();
    }

    /// The memory that it takes.
    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }

    /// Appends the bytes of `items` to `out`.
    fn write(items: &[Self], out: &mut Vec<u8>);

    /// Appends to `out` the items that [`Self::write`] made these `bytes` of.
    fn read(bytes: &[u8], out: &mut Vec<Self>);
}

/// Writes and reads items as they lie in memory.
macro_rules! plain_bytes {
    () => {
        fn write(items: &[Self], out: &mut Vec<u8>) {
            out.extend_from_slice(cast_slice(items));
        }

        fn read(bytes: &[u8], out: &mut Vec<Self>) {
            let items = bytes.chunks_exact(size_of::<Self>());
            out.extend(items.map(bytemuck::pod_read_unaligned::<Self>));
        }
    };
}

impl Sortable for u128 {
    plain_bytes!();
}

/// A key, with the number of what has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Keyed {
    pub key: u64,
    pub serial: u64,
}

/// Sorts by the key alone, so postings must be pushed in the order of their serials.
impl Sortable for Keyed {
    fn sort(items: &mut Vec<Self>, _: usize, spare: &mut Vec<Self>) {
        let spare = sized(spare, items.len());
        radix::sort(cast_slice_mut(items), cast_slice_mut(spare));
    }

    plain_bytes!();
}

/// The words of records, each of which begins with its key.
impl Sortable for u64 {
    fn sort(words: &mut Vec<Self>, stride: usize, spare: &mut Vec<Self>) {
        let room = sized(spare, words.len());
        if stride == 2 {
            return radix::sort(cast_slice_mut(words), cast_slice_mut(room));
        }

        // The keys are sorted with where their records start, so that a wide record is moved only once.
        let starts = (0..words.len()).step_by(stride);
        let mut order: Vec<_> = starts.map(|start| [words[start], start as u64]).collect();
        let room = cast_slice_mut(&mut room[..2 * order.len()]);
        radix::sort(&mut order, room);
        for (record, [_, start]) in spare.chunks_exact_mut(stride).zip(order) {
            record.copy_from_slice(&words[start as usize..][..stride]);
        }
        std::mem::swap(words, spare);
    }

    plain_bytes!();
}

/// Keys that order as their bytes do.
impl Sortable for Box<[u8]> {
    fn bytes(&self) -> usize {
        size_of::<Self>() + HEAP_OVERHEAD + self.len()
    }

    // length: u64 | bytes
    fn write(items: &[Self], out: &mut Vec<u8>) {
        for key in items {
            out.extend((key.len() as u64).to_ne_bytes());
            out.extend_from_slice(key);
        }
    }

    fn read(mut bytes: &[u8], out: &mut Vec<Self>) {
        while let Some(length) = bytes.split_off(..8).map(bytemuck::pod_read_unaligned::<u64>) {
            out.extend(bytes.split_off(..length as usize).map(Box::from));
        }
    }
}

/// Gives `buffer` this `length`, and takes no more memory than that needs.
fn sized<T: Pod>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    buffer.reserve_exact(length.saturating_sub(buffer.len()));
    prefer_huge_pages(buffer);
    buffer.resize(length, T::zeroed());
    buffer
}

/// Sorts records of `stride` items. Of equal ones only the last stays, unless it `keeps_equals`.
pub fn sort_records<T: Sortable>(
    items: &mut Vec<T>,
    stride: usize,
    keeps_equals: bool,
    spare: &mut Vec<T>,
) {
    let ascend_strictly = |items: &[T]| items.iter().step_by(stride).is_sorted_by(|a, b| a < b);
    if ascend_strictly(items) {
        return;
    }
    T::sort(items, stride, spare);
    if !keeps_equals && !ascend_strictly(items) {
        keep_last_of_equals(items, stride);
    }
}

fn keep_last_of_equals<T: Sortable>(items: &mut Vec<T>, stride: usize) {
    let mut kept = 0;
    for start in (0..items.len()).step_by(stride) {
        let is_last = items.get(start + stride) != Some(&items[start]);
        if is_last {
            for offset in 0..stride {
                items.swap(kept + offset, start + offset);
            }
            kept += stride;
        }
    }
    items.truncate(kept);
}
