//! A remembered document as the data of an entry.
//!
//! ```text
//! data:   length: u16 | id | packed
//! packed: length: u32 | an LZ4 block of: the text, and unless that is all there is to know:
//!         0xff | is verbatim: u8 | markup: u64 | for each value: start: u32, end: u32
//! ```

use crate::text::Record;
use crate::{MAX_DATA_BYTES, MAX_ID_BYTES};

/// The most that fits an entry's data beside the longest id.
pub const MAX_PACKED_BYTES: usize = MAX_DATA_BYTES - MAX_ID_BYTES - 2;
/// No UTF-8 has this byte.
const END_OF_TEXT: u8 = 0xff;
/// LZ4 packs no better than this, so a forged length claims no memory.
const BEST_RATIO: usize = 256;

/// Compresses a record.
pub fn pack(record: &Record) -> Vec<u8> {
    let Record { text, values, markup, is_verbatim, .. } = record;
    if values.is_empty() && *markup == 0 && !is_verbatim {
        return lz4_flex::compress_prepend_size(text.as_bytes());
    }

    let mut bytes =
        [text.as_bytes(), &[END_OF_TEXT, u8::from(*is_verbatim)], &markup.to_le_bytes()].concat();
    for value in values {
        bytes.extend((value.start as u32).to_le_bytes());
        bytes.extend((value.end as u32).to_le_bytes());
    }
    lz4_flex::compress_prepend_size(&bytes)
}

/// The record that was packed, or `None` if the bytes are malformed.
pub fn unpack(packed: &[u8]) -> Option<Record> {
    let length = u32::from_le_bytes(*packed.first_chunk()?) as usize;
    if length > BEST_RATIO * packed.len() {
        return None;
    }
    let mut bytes = lz4_flex::decompress_size_prepended(packed).ok()?;
    let text_bytes = str::from_utf8(&bytes).map_or_else(|error| error.valid_up_to(), str::len);
    let structure = bytes.split_off(text_bytes);

    let mut record = Record::of_text(String::from_utf8(bytes).ok()?);
    if !structure.is_empty() {
        read_structure(&structure, &mut record)?;
    }
    Some(record)
}

/// Gives a record what follows its text.
fn read_structure(structure: &[u8], record: &mut Record) -> Option<()> {
    let [END_OF_TEXT, is_verbatim, rest @ ..] = structure else { return None };
    let (markup, rest) = rest.split_first_chunk()?;
    record.is_verbatim = *is_verbatim == 1;
    record.markup = u64::from_le_bytes(*markup);

    let (offsets, _) = rest.as_chunks::<4>();
    let (spans, _) = offsets.as_chunks::<2>();
    let mut previous_end = 0;
    for span in spans {
        let [start, end] = span.map(|offset| u32::from_le_bytes(offset) as usize);
        // The values must follow each other within the text, and cut no character.
        record.text.get(previous_end..start)?;
        record.text.get(start..end)?;
        record.values.push(start..end);
        previous_end = end;
    }
    Some(())
}

/// The data of the entry for a packed record, which had this id in its input.
pub fn data_of(id: &str, packed: &[u8]) -> Vec<u8> {
    [&(id.len() as u16).to_le_bytes(), id.as_bytes(), packed].concat()
}

/// The id and the packed record in an entry's data, or `None` if that is malformed.
pub fn split(data: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = data.split_first_chunk()?;
    let (id, packed) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    Some((str::from_utf8(id).ok()?, packed))
}
