//! The changes in a record of the journal.
//!
//! ```text
//! put:    1 | id | the words of one fingerprint | attributes
//! forget: 2 | id
//! remove: 3 | segment: u32 | first entry: u32 | end: u32 | removed in all: entries: u32, rows: u32
//! put:    4 | id | fingerprints: u32 | bytes of data: u32 | their words | attributes | data
//! id:     u64, or length: u16 | text
//! ```

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::id::check_length;
use crate::item::{Body, BodyBuf};
use crate::segment::Tally;
use crate::store::{Header, put_counted, take, take_counted};
use crate::{IdKind, IdRef, Width};

/// A change counts once more for each so many of its bytes.
pub const BYTES_PER_WEIGHT: usize = 128;

#[derive(Clone)]
pub enum Change<'a> {
    /// An entry that is in no segment.
    Put(IdRef<'a>, Body<'a>),
    /// Takes back a put.
    Forget(IdRef<'a>),
    /// Leaves so many removed in all.
    Remove(u32, Range<u32>, Tally),
}

impl<'a> Change<'a> {
    /// How much it fills the journal.
    pub fn weight(&self, width: Width) -> usize {
        match self {
            Self::Put(id, body) => {
                body.words.len() / width.words()
                    + (id.text_bytes() + body.bytes()) / BYTES_PER_WEIGHT
            }
            Self::Forget(id) => 1 + id.text_bytes() / BYTES_PER_WEIGHT,
            Self::Remove(..) => 1,
        }
    }

    pub fn encode(&self, width: Width, out: &mut Vec<u8>) {
        let mut start = |kind: u8, id: &IdRef| {
            out.push(kind);
            match id {
                IdRef::Number(number) => out.extend(number.to_le_bytes()),
                IdRef::Text(text) => put_counted(text.as_bytes(), out),
            }
        };
        match self {
            Self::Put(id, Body { words, attributes, data }) => {
                let counts = [(words.len() / width.words()) as u32, data.len() as u32];
                start(if counts == [1, 0] { 1 } else { 4 }, id);
                let counts = if counts == [1, 0] { &[] } else { cast_slice(&counts) };
                out.extend([counts, cast_slice(words), cast_slice(attributes), data].concat());
            }
            Self::Forget(id) => start(2, id),
            Self::Remove(member, span, Tally { entries, rows }) => {
                out.push(3);
                out.extend_from_slice(cast_slice(&[
                    *member, span.start, span.end, *entries, *rows,
                ]));
            }
        }
    }

    /// Splits one off the front of `bytes`.
    pub fn decode<'b: 'a>(
        bytes: &mut &'b [u8],
        header: &Header,
        room: &'a mut BodyBuf,
    ) -> Option<Self> {
        let id = |bytes: &mut &'b [u8]| match header.ids {
            IdKind::Number => take(bytes).map(u64::from_le_bytes).map(IdRef::Number),
            IdKind::Text => {
                let text = str::from_utf8(take_counted(bytes)?).ok()?;
                check_length(text).is_ok().then_some(IdRef::Text(text))
            }
        };
        match take(bytes)? {
            [kind @ (1 | 4)] => {
                let id = id(bytes)?;
                let [count, data]: [u32; 2] =
                    if kind == 1 { [1, 0] } else { bytemuck::cast(take::<8>(bytes)?) };
                copy_words(bytes, count as usize * header.width.words(), &mut room.words)?;
                copy_words(bytes, header.shape.attributes.len(), &mut room.attributes)?;
                let body = Body { data: bytes.split_off(..data as usize)?, ..room.get() };
                header.shape.check(body, header.width).is_ok().then_some(Self::Put(id, body))
            }
            [2] => id(bytes).map(Self::Forget),
            [3] => {
                let [member, start, end, entries, rows]: [u32; 5] =
                    bytemuck::cast(take::<20>(bytes)?);
                Some(Self::Remove(member, start..end, Tally { entries, rows }))
            }
            _ => None,
        }
    }
}

fn copy_words<T: bytemuck::Pod>(bytes: &mut &[u8], count: usize, out: &mut Vec<T>) -> Option<()> {
    let words = bytes.split_off(..8 * count)?;
    out.resize(count, T::zeroed());
    cast_slice_mut(out).copy_from_slice(words);
    Some(())
}
