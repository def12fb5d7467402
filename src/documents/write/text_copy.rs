//! Copies lines, rows, JSON values and WET records as they are stored, without some of them.

use std::io;
use std::sync::Arc;

use super::selection::{Fate, Portion};
use super::sink::Out;
use crate::documents::read::fields::Fields;
use crate::documents::read::lines::Lines;
use crate::documents::read::source::{Counter, Fault, Splitting};
use crate::documents::read::unit::{Role, Unit};
use crate::records::compression::Compression;
use crate::support::progress::Meter;
use crate::{Error, Result};

/// Progress is reported once in so many documents.
const METER_STEP: usize = 256;

/// The copying of documents from text files to one output.
pub struct TextCopy<'a> {
    pub out: Out<'a>,
    /// Names an error of `out`.
    pub failed: &'a dyn Fn(io::Error) -> Error,
    /// In a stream, lines may follow or precede those of others. So there the last gets a line
    /// break, and the first a byte-order mark only if it could not be read without.
    pub is_stream: bool,
    /// The compression of each record by itself.
    pub record_compression: Compression,
    pub fate: Fate,
    pub fields: &'a Arc<Fields>,
    pub meter: &'a Meter<'a>,
}

/// What the output so far asks of the rest.
#[derive(Default)]
struct Seams {
    /// Whether a source has been copied, with its header and byte-order mark.
    has_begun: bool,
    /// Whether a JSON value has been written.
    has_value: bool,
    /// The line break that the last line has lacked.
    owed_break: Vec<u8>,
    /// What stands before the input's first JSON value.
    first_gap: Option<Vec<u8>>,
    /// What stands after its last.
    footer: Vec<u8>,
}

impl TextCopy<'_> {
    pub fn copy<'k>(mut self, portions: impl Iterator<Item = Result<Portion<'k>>>) -> Result<()> {
        let mut seams = Seams::default();
        let mut portions = portions.peekable();
        while let Some(portion) = portions.next().transpose()? {
            // The header of a shard without rows has not been compared with the others', so it is
            // written only if there is no other.
            if !portion.keep.is_empty() || (!seams.has_begun && portions.peek().is_none()) {
                self.copy_portion(portion, &mut seams)?;
            }
        }
        self.write(&seams.footer)?;

        // Two bytes would harm a file that was only taken for UTF-16.
        if self.is_stream && seams.owed_break.len() == 1 {
            self.write(&seams.owed_break)?;
        }
        Ok(())
    }

    fn copy_portion(&mut self, portion: Portion, seams: &mut Seams) -> Result<()> {
        let Portion { source, keep } = portion;
        let fault = |fault: Fault| fault.into_error(&source);
        let mut lines = Lines::open(&source, self.fields, &Counter::default()).map_err(fault)?;

        // Spreadsheets need the mark to take a file for UTF-8.
        let is_table = source.splitting == Splitting::Csv;
        let needs_mark = !self.is_stream || is_table || lines.encoding() != self.fields.encoding;
        if !seams.has_begun && needs_mark {
            self.write(&lines.mark)?;
        }
        seams.footer.clear();

        let mut keep = keep.iter();
        let mut is_kept = true;
        while let Some(unit) = lines.next(|| Ok(())).map_err(fault)? {
            if unit.is_document() {
                is_kept = *keep.next().ok_or_else(|| source.changed())?;
                if keep.len().is_multiple_of(METER_STEP) {
                    self.meter.advance(METER_STEP)?;
                }
            }
            match unit.role {
                Role::Footer => seams.footer.extend(&unit.bytes),
                Role::JsonValue { gap } => {
                    seams.first_gap.get_or_insert_with(|| unit.bytes[..gap].to_vec());
                    if is_kept {
                        self.write_value(&unit, source.splitting == Splitting::JsonArray, seams)?;
                    }
                }
                _ if self.wants_line(&unit, is_kept, is_table, seams) => {
                    self.write(&std::mem::take(&mut seams.owed_break))?;
                    self.write(&unit.bytes)?;
                    if unit.is_unended {
                        seams.owed_break = unit.encoding.encode(lines.line_break());
                    }
                }
                _ => {}
            }
        }
        seams.has_begun = true;
        if keep.next().is_some() { Err(source.changed()) } else { Ok(()) }
    }

    /// Whether a line, row or WET record is written. `is_kept` is the decision on the latest document.
    fn wants_line(&self, unit: &Unit, is_kept: bool, is_table: bool, seams: &Seams) -> bool {
        match unit.role {
            Role::Blank => is_table,
            Role::Header => !seams.has_begun,
            Role::Aside => self.fate == Fate::Kept,
            _ => is_kept,
        }
    }

    /// A value keeps what stands before it, unless it becomes the first or ceases to be.
    fn write_value(&mut self, unit: &Unit, is_in_array: bool, seams: &mut Seams) -> Result<()> {
        if !seams.has_value {
            seams.has_value = true;
            self.write(seams.first_gap.as_deref().unwrap_or_default())?;
            return self.write(unit.content());
        }
        let gap = &unit.bytes[..unit.bytes.len() - unit.content().len()];
        if is_in_array && !gap.contains(&b',') {
            self.write(&unit.encoding.encode(b','))?;
        } else if gap.is_empty() {
            self.write(&unit.encoding.encode(b'\n'))?;
        }
        self.write(&unit.bytes)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let failed = self.failed;
        self.record_compression
            .compress(self.out, failed, |out| out.write_all(bytes).map_err(failed))
    }
}
