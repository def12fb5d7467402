//! The changes in a record of the journal.
//!
//! ```text
//! put:    1 | id | the words of the fingerprint
//! forget: 2 | id
//! remove: 3 | segment: u32 | first row: u32 | end: u32 | removed rows in all: u32
//! id:     u64, or length: u16 | text
//! ```

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::id::check_length;
use crate::store::{put_counted, take, take_counted};
use crate::{IdKind, IdRef};

/// A change counts once more for each so many of its bytes.
const BYTES_PER_WEIGHT: usize = 128;

#[derive(Clone)]
pub enum Change<'a> {
    /// An entry that is in no segment.
    Put(IdRef<'a>, &'a [u64]),
    /// Takes back a put.
    Forget(IdRef<'a>),
    Remove {
        member: u32,
        rows: Range<u32>,
        count: u32,
    },
}

impl<'a> Change<'a> {
    /// How much it fills the journal.
    pub fn weight(&self) -> usize {
        1 + match self {
            Self::Put(id, fingerprint) => {
                (id.text_bytes() + 8 * fingerprint.len()) / BYTES_PER_WEIGHT
            }
            Self::Forget(id) => id.text_bytes() / BYTES_PER_WEIGHT,
            Self::Remove { .. } => 0,
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut start = |kind: u8, id: &IdRef| {
            out.push(kind);
            match id {
                IdRef::Number(number) => out.extend(number.to_le_bytes()),
                IdRef::Text(text) => put_counted(text.as_bytes(), out),
            }
        };
        match self {
            Self::Put(id, fingerprint) => {
                start(1, id);
                out.extend_from_slice(cast_slice(fingerprint));
            }
            Self::Forget(id) => start(2, id),
            Self::Remove { member, rows, count } => {
                out.push(3);
                out.extend_from_slice(cast_slice(&[*member, rows.start, rows.end, *count]));
            }
        }
    }

    /// Splits one off the front of `bytes`. `fingerprint` is room for one.
    pub fn decode<'b: 'a>(
        bytes: &mut &'b [u8],
        ids: IdKind,
        fingerprint: &'a mut [u64],
    ) -> Option<Self> {
        let id = |bytes: &mut &'b [u8]| match ids {
            IdKind::Number => take(bytes).map(u64::from_le_bytes).map(IdRef::Number),
            IdKind::Text => {
                let text = str::from_utf8(take_counted(bytes)?).ok()?;
                check_length(text).is_ok().then_some(IdRef::Text(text))
            }
        };
        match take(bytes)? {
            [1] => {
                let (id, words) = (id(bytes)?, bytes.split_off(..8 * fingerprint.len())?);
                cast_slice_mut(fingerprint).copy_from_slice(words);
                Some(Self::Put(id, fingerprint))
            }
            [2] => id(bytes).map(Self::Forget),
            [3] => {
                let [member, start, end, count]: [u32; 4] = bytemuck::cast(take::<16>(bytes)?);
                Some(Self::Remove { member, rows: start..end, count })
            }
            _ => None,
        }
    }
}
