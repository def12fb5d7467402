//! The records that translate between text ids and serials.

use std::cmp::Ordering;

use super::bytes::{put_counted, take, take_counted};
use super::record::{Codec, Key, MAX_RUN_RECORDS};

/// A text id and its serial, keyed by the text if `BY_TEXT` and else by the serial.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Name<const BY_TEXT: bool> {
    pub text: String,
    pub serial: u64,
}

impl<const BY_TEXT: bool> Key for Name<BY_TEXT> {
    fn order(&self, other: &Self) -> Ordering {
        if BY_TEXT { self.text.cmp(&other.text) } else { self.serial.cmp(&other.serial) }
    }

    fn fence(&self) -> Vec<u8> {
        if BY_TEXT { self.text.as_bytes().to_vec() } else { self.serial.to_be_bytes().to_vec() }
    }

    fn from_fence(fence: &[u8]) -> Option<Self> {
        Some(match BY_TEXT {
            true => Self { text: str::from_utf8(fence).ok()?.to_owned(), serial: 0 },
            false => {
                Self { text: String::new(), serial: u64::from_be_bytes(fence.try_into().ok()?) }
            }
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Names<const BY_TEXT: bool>;

impl<const BY_TEXT: bool> Codec for Names<BY_TEXT> {
    type Cell = Name<BY_TEXT>;

    fn fitting(self, names: &[Self::Cell], room: usize) -> usize {
        let mut bytes = 0;
        let fits = |&position: &usize| {
            bytes += 10 + names[position].text.len();
            let following = names.get(position + 1).unwrap_or(&names[position]);
            bytes + if BY_TEXT { following.text.len() } else { 8 } <= room
        };
        (0..names.len().min(MAX_RUN_RECORDS)).take_while(fits).count()
    }

    // serial: u64, length: u16, text | serial, length, text | …
    fn encode(self, names: &[Self::Cell], out: &mut Vec<u8>) {
        for name in names {
            out.extend(name.serial.to_le_bytes());
            put_counted(name.text.as_bytes(), out);
        }
    }

    fn decode(self, mut payload: &[u8]) -> Option<Vec<Self::Cell>> {
        let mut names = Vec::new();
        while !payload.is_empty() {
            let (serial, text) = take_name(&mut payload)?;
            names.push(Name { text: str::from_utf8(text).ok()?.to_owned(), serial });
        }
        Some(names)
    }
}

pub fn take_name<'a>(payload: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    Some((u64::from_le_bytes(take(payload)?), take_counted(payload)?))
}
