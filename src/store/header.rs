//! The metadata: the payload of the one run of table 0.

use std::path::Path;

use super::record::{put_counted, take, take_counted};
use crate::fingerprint::WIDTHS;
use crate::rotation::Ring;
use crate::{Error, IdKind, Result};

/// More entries than this can only be damage, and would overflow the arithmetic on sizes.
const MAX_ENTRIES: u64 = 1 << 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub bits: u32,
    pub tables: u32,
    pub ids: IdKind,
    /// Counts commits, which tells a handle whether its cache is current.
    pub commit: u64,
    pub entries: u64,
    /// The highest id ever held; of text ids, the highest that is a plain number.
    pub highest_id: Option<u64>,
    /// The row that the next new text id gets.
    pub next_row: u64,
    pub recipe: Option<String>,
}

impl Header {
    pub const VERSION: u32 = 1;

    pub fn new(bits: u32, tables: u32, ids: IdKind, recipe: Option<String>) -> Self {
        Self { bits, tables, ids, commit: 0, entries: 0, highest_id: None, next_row: 0, recipe }
    }

    pub fn words(&self) -> usize {
        self.bits as usize / 64
    }

    pub fn ring(&self) -> Ring {
        Ring::new(self.bits, self.tables)
    }

    // version: u32 | bits: u16 | tables: u8 | text ids: u8 | has highest id: u8 | highest id: u64 |
    // commit: u64 | entries: u64 | next row: u64 | recipe length: u16 | recipe
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.extend(Self::VERSION.to_le_bytes());
        out.extend((self.bits as u16).to_le_bytes());
        let text_ids = u8::from(self.ids == IdKind::Text);
        out.extend([self.tables as u8, text_ids, u8::from(self.highest_id.is_some())]);
        for number in [self.highest_id.unwrap_or(0), self.commit, self.entries, self.next_row] {
            out.extend(number.to_le_bytes());
        }
        put_counted(self.recipe.as_deref().unwrap_or_default().as_bytes(), out);
    }

    pub(super) fn decode(path: &Path, mut payload: &[u8]) -> Result<Self> {
        let header = match take(&mut payload).map(u32::from_le_bytes) {
            Some(Self::VERSION) => Self::decode_fields(payload),
            Some(found) if found > Self::VERSION => {
                return Err(Error::NewerFormat {
                    path: path.into(),
                    found,
                    supported: Self::VERSION,
                });
            }
            _ => None,
        };
        header.ok_or_else(|| Error::damaged(path, "its metadata is malformed"))
    }

    fn decode_fields(mut bytes: &[u8]) -> Option<Self> {
        let bits = u32::from(u16::from_le_bytes(take(&mut bytes)?));
        let [tables, text_ids @ 0..=1, has_highest @ 0..=1] = take(&mut bytes)? else {
            return None;
        };
        let mut number = || take(&mut bytes).map(u64::from_le_bytes);
        let (highest, commit, entries, next_row) = (number()?, number()?, number()?, number()?);
        let recipe = str::from_utf8(take_counted(&mut bytes)?).ok()?;
        let sound = bytes.is_empty()
            && WIDTHS.contains(&bits)
            && Ring::allowed_tables(bits).contains(&tables.into())
            && entries <= MAX_ENTRIES
            && commit.max(next_row) < 1 << 63;
        sound.then(|| Self {
            bits,
            tables: tables.into(),
            ids: if text_ids == 1 { IdKind::Text } else { IdKind::Number },
            commit,
            entries,
            highest_id: (has_highest == 1).then_some(highest),
            next_row,
            recipe: (!recipe.is_empty()).then(|| recipe.to_owned()),
        })
    }
}
