//! Text ids. The other tables know an entry only by its row number; these two translate.

use std::cmp::Ordering;

use super::record::{MAX_RUN_RECORDS, Record, put_counted, take, take_counted};
use super::run::{Run, Table};
use super::view::View;
use crate::Result;

/// A text id and its row, keyed by the text if `BY_TEXT` and else by the row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Name<const BY_TEXT: bool> {
    pub text: String,
    pub row: u64,
}

impl<const BY_TEXT: bool> Record for Name<BY_TEXT> {
    fn order(&self, other: &Self) -> Ordering {
        if BY_TEXT { self.text.cmp(&other.text) } else { self.row.cmp(&other.row) }
    }

    fn fence(&self) -> Vec<u8> {
        if BY_TEXT { self.text.as_bytes().to_vec() } else { self.row.to_be_bytes().to_vec() }
    }

    fn from_fence(fence: &[u8]) -> Option<Self> {
        Some(match BY_TEXT {
            true => Self { text: str::from_utf8(fence).ok()?.to_owned(), row: 0 },
            false => Self { text: String::new(), row: u64::from_be_bytes(fence.try_into().ok()?) },
        })
    }

    fn fitting(names: &[Self], room: usize) -> usize {
        let mut bytes = 0;
        let fits = |&position: &usize| {
            bytes += 10 + names[position].text.len();
            let following = names.get(position + 1).unwrap_or(&names[position]);
            bytes + if BY_TEXT { following.text.len() } else { 8 } <= room
        };
        (0..names.len().min(MAX_RUN_RECORDS)).take_while(fits).count()
    }

    // row: u64, length: u16, text | row, length, text | …
    fn encode(names: &[Self], out: &mut Vec<u8>) {
        for name in names {
            out.extend(name.row.to_le_bytes());
            put_counted(name.text.as_bytes(), out);
        }
    }

    fn decode(mut payload: &[u8]) -> Option<Vec<Self>> {
        let mut names = Vec::new();
        while !payload.is_empty() {
            let (row, text) = take_name(&mut payload)?;
            names.push(Self { text: str::from_utf8(text).ok()?.to_owned(), row });
        }
        Some(names)
    }
}

fn take_name<'a>(payload: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    Some((u64::from_le_bytes(take(payload)?), take_counted(payload)?))
}

/// Translates text ids and rows. It keeps its last run, so ascending lookups are cheap.
pub(crate) struct NameCursor<'a> {
    view: &'a View,
    last: Option<(Table, Run)>,
}

impl<'a> NameCursor<'a> {
    pub fn new(view: &'a View) -> Self {
        Self { view, last: None }
    }

    pub fn row_of(&mut self, text: &str) -> Result<Option<u64>> {
        let wanted = text.as_bytes();
        let found = self.find(Table::RowsByName, wanted, |_, text| text == wanted)?;
        Ok(found.map(|(row, _)| row))
    }

    /// The text of a row that the index holds.
    pub fn text_of(&mut self, wanted: u64) -> Result<String> {
        let view = self.view;
        let found = self.find(Table::NamesByRow, &wanted.to_be_bytes(), |row, _| row == wanted)?;
        let text = found.and_then(|(_, text)| str::from_utf8(text).ok());
        text.map(str::to_owned).ok_or_else(|| view.damaged("an entry has no text id"))
    }

    fn find(
        &mut self,
        table: Table,
        key: &[u8],
        is_wanted: impl Fn(u64, &[u8]) -> bool,
    ) -> Result<Option<(u64, &[u8])>> {
        let run = match self.last.take() {
            Some((last, run)) if last == table && run.covers(key) => run,
            _ => self.view.run(table, key)?,
        };
        let mut payload = self.last.insert((table, run)).1.payload();
        while !payload.is_empty() {
            let (row, text) =
                take_name(&mut payload).ok_or_else(|| table.malformed(self.view.path()))?;
            if is_wanted(row, text) {
                return Ok(Some((row, text)));
            }
        }
        Ok(None)
    }
}
