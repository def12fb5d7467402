//! The changes in a record of the journal, and their bytes.
//!
//! ```text
//! bare put: 1 | id | the words of one fingerprint | attributes
//! forget:   2 | id
//! remove:   3 | segment: u32 | first entry: u32 | end: u32 | removed in all: entries: u32, rows: u32
//! full put: 4 | id | fingerprints: u32 | bytes of data: u32 | their words | attributes | data
//! id:       u64, or length: u16 | text
//! ```

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, cast_slice_mut};

use crate::id::check_length;
use crate::item::{Body, BodyBuf};
use crate::segment::Tally;
use crate::store::{Header, put_counted, take, take_counted};
use crate::{IdKind, IdRef, Width};

/// A change counts once more for each so many of its bytes.
pub const BYTES_PER_WEIGHT: usize = 128;

// The first byte of a change says its kind.
const BARE_PUT: u8 = 1;
const FORGET: u8 = 2;
const REMOVE: u8 = 3;
const FULL_PUT: u8 = 4;

#[derive(Clone)]
pub enum Change<'a> {
    /// Adds an entry that is in no segment.
    Put(IdRef<'a>, Body<'a>),
    /// Takes back a put.
    Forget(IdRef<'a>),
    /// Marks entries of a segment as removed.
    Remove { segment: u32, entries: Range<u32>, removed_in_all: Tally },
}

/// What a full put says before its body.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct PutCounts {
    fingerprints: u32,
    data_bytes: u32,
}

impl PutCounts {
    /// A put with these counts leaves them out.
    const BARE: Self = Self { fingerprints: 1, data_bytes: 0 };
}

impl<'a> Change<'a> {
    /// How much it fills the journal.
    pub fn weight(&self, width: Width) -> usize {
        match self {
            Self::Put(id, body) => {
                let fingerprints = body.words.len() / width.words();
                fingerprints + (id.text_bytes() + body.bytes()) / BYTES_PER_WEIGHT
            }
            Self::Forget(id) => 1 + id.text_bytes() / BYTES_PER_WEIGHT,
            Self::Remove { .. } => 1,
        }
    }

    pub fn encode(&self, width: Width, out: &mut Vec<u8>) {
        match self {
            Self::Put(id, body) => encode_put(*id, *body, width, out),
            Self::Forget(id) => {
                out.push(FORGET);
                encode_id(*id, out);
            }
            Self::Remove { segment, entries: span, removed_in_all: Tally { entries, rows } } => {
                let numbers = [*segment, span.start, span.end, *entries, *rows];
                out.push(REMOVE);
                out.extend_from_slice(cast_slice(&numbers));
            }
        }
    }

    /// Splits a change off the front of `bytes`, or returns `None` if they are malformed. `room` takes
    /// the words of a put.
    pub fn decode<'b: 'a>(
        bytes: &mut &'b [u8],
        header: &Header,
        room: &'a mut BodyBuf,
    ) -> Option<Self> {
        let [kind] = take(bytes)?;
        match kind {
            BARE_PUT => {
                let id = decode_id(bytes, header.ids)?;
                Some(Self::Put(id, decode_body(bytes, PutCounts::BARE, header, room)?))
            }
            FULL_PUT => {
                let id = decode_id(bytes, header.ids)?;
                let counts = bytemuck::cast(take::<8>(bytes)?);
                Some(Self::Put(id, decode_body(bytes, counts, header, room)?))
            }
            FORGET => decode_id(bytes, header.ids).map(Self::Forget),
            REMOVE => {
                let [segment, start, end, entries, rows]: [u32; 5] =
                    bytemuck::cast(take::<20>(bytes)?);
                let removed_in_all = Tally { entries, rows };
                Some(Self::Remove { segment, entries: start..end, removed_in_all })
            }
            _ => None,
        }
    }
}

fn encode_put(id: IdRef, body: Body, width: Width, out: &mut Vec<u8>) {
    let counts = PutCounts {
        fingerprints: (body.words.len() / width.words()) as u32,
        data_bytes: body.data.len() as u32,
    };
    if counts == PutCounts::BARE {
        out.push(BARE_PUT);
        encode_id(id, out);
    } else {
        out.push(FULL_PUT);
        encode_id(id, out);
        out.extend_from_slice(bytes_of(&counts));
    }
    out.extend_from_slice(cast_slice(body.words));
    out.extend_from_slice(cast_slice(body.attributes));
    out.extend_from_slice(body.data);
}

fn encode_id(id: IdRef, out: &mut Vec<u8>) {
    match id {
        IdRef::Number(number) => out.extend(number.to_le_bytes()),
        IdRef::Text(text) => put_counted(text.as_bytes(), out),
    }
}

fn decode_id<'b>(bytes: &mut &'b [u8], kind: IdKind) -> Option<IdRef<'b>> {
    match kind {
        IdKind::Number => Some(IdRef::Number(u64::from_le_bytes(take(bytes)?))),
        IdKind::Text => {
            let text = str::from_utf8(take_counted(bytes)?).ok()?;
            check_length(text).ok()?;
            Some(IdRef::Text(text))
        }
    }
}

fn decode_body<'a, 'b: 'a>(
    bytes: &mut &'b [u8],
    counts: PutCounts,
    header: &Header,
    room: &'a mut BodyBuf,
) -> Option<Body<'a>> {
    copy_words(bytes, counts.fingerprints as usize * header.width.words(), &mut room.words)?;
    copy_words(bytes, header.shape.attributes.len(), &mut room.attributes)?;
    let data = bytes.split_off(..counts.data_bytes as usize)?;
    let body = Body { data, ..room.get() };
    header.shape.check_sizes(body.words.len(), data.len(), header.width).ok()?;
    Some(body)
}

/// Splits `count` words off the front of `bytes`. They are copied, since they may not be aligned.
fn copy_words<T: Pod>(bytes: &mut &[u8], count: usize, out: &mut Vec<T>) -> Option<()> {
    let words = bytes.split_off(..8 * count)?;
    out.resize(count, T::zeroed());
    cast_slice_mut(out).copy_from_slice(words);
    Some(())
}
