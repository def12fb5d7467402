//! A remembered document as the data of an item.
//!
//! ```text
//! data:   length: u16 | id | packed
//! packed: length: u32 | an LZ4 block of: the text, and unless that is all there is to know:
//!         0xff | is verbatim: u8 | markup: u64 | for each value: start: u32, end: u32
//! ```

use crate::text::Record;
use crate::{MAX_DATA_BYTES, MAX_ID_BYTES};

pub const MAX_PACKED_BYTES: usize = MAX_DATA_BYTES - MAX_ID_BYTES - 2;
/// No UTF-8 has this byte.
const END_OF_TEXT: u8 = 0xff;

pub fn pack(record: &Record) -> Vec<u8> {
    let Record { text, values, markup, is_verbatim, .. } = record;
    if values.is_empty() && *markup == 0 && !is_verbatim {
        return lz4_flex::compress_prepend_size(text.as_bytes());
    }
    let mut bytes =
        [text.as_bytes(), &[END_OF_TEXT, u8::from(*is_verbatim)], &markup.to_le_bytes()].concat();
    for value in values {
        bytes.extend([value.start, value.end].iter().flat_map(|&at| (at as u32).to_le_bytes()));
    }
    lz4_flex::compress_prepend_size(&bytes)
}

/// `None` if it is malformed.
pub fn unpack(packed: &[u8]) -> Option<Record> {
    // LZ4 packs no better than this, so a forged length claims no memory.
    if u32::from_le_bytes(*packed.first_chunk()?) as usize > 256 * packed.len() {
        return None;
    }
    let mut bytes = lz4_flex::decompress_size_prepended(packed).ok()?;
    let text_bytes = str::from_utf8(&bytes).map_or_else(|error| error.valid_up_to(), str::len);
    let structure = bytes.split_off(text_bytes);
    let mut record = Record::of_text(String::from_utf8(bytes).ok()?);
    if structure.is_empty() {
        return Some(record);
    }
    let [END_OF_TEXT, is_verbatim, rest @ ..] = &structure[..] else { return None };
    let (markup, places) = rest.split_first_chunk()?;
    record.is_verbatim = *is_verbatim == 1;
    record.markup = u64::from_le_bytes(*markup);
    let mut done = 0;
    for place in places.as_chunks::<4>().0.as_chunks::<2>().0 {
        let [start, end] = place.map(|at| u32::from_le_bytes(at) as usize);
        record.text.get(done..start).and(record.text.get(start..end))?;
        record.values.push(start..end);
        done = end;
    }
    Some(record)
}

pub fn data_of(id: &str, packed: &[u8]) -> Vec<u8> {
    [&(id.len() as u16).to_le_bytes(), id.as_bytes(), packed].concat()
}

/// The id and the packed record.
pub fn split(data: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = data.split_first_chunk()?;
    let (id, packed) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    Some((str::from_utf8(id).ok()?, packed))
}
