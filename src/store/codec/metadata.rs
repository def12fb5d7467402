//! The fields of the header that every version has, after its number.
//!
//! ```text
//! bits: u16 | tables: u8 | text ids: u8 | has highest id: u8 | highest id: u64 |
//! commit: u64 | entries: u64 | next serial: u64 | recipe length: u16 | recipe
//! ```

use super::bytes::{put_counted, take, take_counted};
use crate::store::header::{Header, Version};
use crate::{IdKind, Width};

pub fn encode(header: &Header, out: &mut Vec<u8>) {
    let Header { width, tables, ids, commit, entries, highest_id, next_serial, .. } = *header;
    out.extend((width.bits() as u16).to_le_bytes());
    out.extend([tables as u8, u8::from(ids == IdKind::Text), u8::from(highest_id.is_some())]);
    for number in [highest_id.unwrap_or(0), commit, entries, next_serial] {
        out.extend(number.to_le_bytes());
    }
    put_counted(header.recipe.as_deref().unwrap_or_default().as_bytes(), out);
}

pub fn decode(version: Version, bytes: &mut &[u8]) -> Option<Header> {
    let width = Width::checked(u16::from_le_bytes(take(bytes)?).into())?;
    let [tables, text_ids @ 0..=1, has_highest @ 0..=1] = take(bytes)? else {
        return None;
    };
    let mut number = || take(bytes).map(u64::from_le_bytes);
    let (highest, commit, entries, next_serial) = (number()?, number()?, number()?, number()?);
    let recipe = str::from_utf8(take_counted(bytes)?).ok()?;
    Some(Header {
        version,
        width,
        tables: tables.into(),
        ids: if text_ids == 1 { IdKind::Text } else { IdKind::Number },
        commit,
        entries,
        highest_id: (has_highest == 1).then_some(highest),
        next_serial,
        recipe: (!recipe.is_empty()).then(|| recipe.to_owned()),
        sorted_serials: Vec::new(),
        log: Default::default(),
    })
}
