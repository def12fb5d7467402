//! What the sorter needs to know of its records.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::radix;
use crate::kernel::prefer_huge_pages;

/// What the allocator adds to each string, roughly.
const HEAP_OVERHEAD: usize = 24;

/// What the sorter can sort and spill. A record is `stride` items, of which the first is compared.
/// Records that compare equal are versions of one thing, and the last pushed wins.
pub trait Item: Clone + Ord + Send + Sync {
    /// Sorts stably. Only entries have a stride above 1.
    fn sort(items: &mut Vec<Self>, _stride: usize, _spare: &mut Vec<Self>) {
        items.sort();
    }

    /// The memory that it takes.
    #[inline]
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }

    fn write(items: &[Self], out: &mut Vec<u8>);

    fn read(bytes: &[u8], out: &mut Vec<Self>);
}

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

impl Item for u128 {
    plain_bytes!();
}

/// A key, with the number of what has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Posting {
    pub key: u64,
    pub serial: u64,
}

/// Sorts by the key alone, so postings must be pushed in the order of their serials.
impl Item for Posting {
    fn sort(items: &mut Vec<Self>, _: usize, spare: &mut Vec<Self>) {
        let spare = sized(spare, items.len());
        radix::sort(cast_slice_mut(items), cast_slice_mut(spare));
    }

    plain_bytes!();
}

/// The cells of entries.
impl Item for u64 {
    fn sort(cells: &mut Vec<Self>, stride: usize, spare: &mut Vec<Self>) {
        let room = sized(spare, cells.len());
        if stride == 2 {
            return radix::sort(cast_slice_mut(cells), cast_slice_mut(room));
        }
        // A wide entry is moved once, when its place is known.
        let starts = (0..cells.len()).step_by(stride);
        let mut order: Vec<_> = starts.map(|start| [cells[start], start as u64]).collect();
        let room = cast_slice_mut(&mut room[..2 * order.len()]);
        radix::sort(&mut order, room);
        for (entry, [_, start]) in spare.chunks_exact_mut(stride).zip(order) {
            entry.copy_from_slice(&cells[start as usize..][..stride]);
        }
        std::mem::swap(cells, spare);
    }

    plain_bytes!();
}

/// Keys that order as their bytes do.
impl Item for Box<[u8]> {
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

/// Takes no more memory than `length` needs.
fn sized<T: Pod>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    buffer.reserve_exact(length.saturating_sub(buffer.len()));
    prefer_huge_pages(buffer);
    buffer.resize(length, T::zeroed());
    buffer
}
