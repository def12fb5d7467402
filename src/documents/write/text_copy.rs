//! Copies lines, rows, JSON values and WET records as they are stored, without some of them.

use std::io;
use std::sync::Arc;

use super::selection::{Part, Share};
use super::sink::Out;
use crate::documents::read::fields::Fields;
use crate::documents::read::lines::Lines;
use crate::documents::read::source::{Counter, Fault, Splitting};
use crate::documents::read::unit::{Role, Unit};
use crate::records::compression::Compression;
use crate::support::progress::Meter;
use crate::{Error, Result};

/// Where the documents go.
pub struct TextCopy<'a> {
    pub out: Out<'a>,
    /// Names an error of `out`.
    pub failed: &'a dyn Fn(io::Error) -> Error,
    /// In a stream, lines may follow or precede those of others. So there the last gets a line
    /// break, and the first a byte-order mark only if it could not be read without.
    pub is_stream: bool,
    /// That of each record by itself.
    pub compression: Compression,
    pub share: Share,
    pub fields: &'a Arc<Fields>,
    pub meter: &'a Meter<'a>,
}

/// What the output so far asks of the rest.
#[derive(Default)]
struct Seams {
    has_begun: bool,
    has_value: bool,
    /// The line break that the last line has lacked.
    owed_break: Vec<u8>,
    /// What stands before the input's first JSON value, and after its last.
    first_gap: Option<Vec<u8>>,
    footer: Vec<u8>,
}

impl TextCopy<'_> {
    pub fn copy<'k>(mut self, parts: impl Iterator<Item = Result<Part<'k>>>) -> Result<()> {
        let mut seams = Seams::default();
        let mut parts = parts.peekable();
        while let Some(part) = parts.next().transpose()? {
            // The header of a shard without rows has not been compared with the others'.
            if !part.keep.is_empty() || !seams.has_begun && parts.peek().is_none() {
                self.copy_part(part, &mut seams)?;
            }
        }
        self.write(&seams.footer)?;
        // Two bytes would harm a file that was only taken for UTF-16.
        if self.is_stream && seams.owed_break.len() == 1 {
            self.write(&seams.owed_break)
        } else {
            Ok(())
        }
    }

    fn copy_part(&mut self, Part { source, keep }: Part, seams: &mut Seams) -> Result<()> {
        let fault = |fault: Fault| fault.into_error(&source);
        let mut lines = Lines::open(&source, self.fields, &Counter::default()).map_err(fault)?;
        // Spreadsheets need the mark to take a file for UTF-8.
        let is_table = source.splitting == Splitting::Csv;
        if !seams.has_begun
            && (!self.is_stream || is_table || lines.encoding() != self.fields.encoding)
        {
            self.write(&lines.mark)?;
        }
        seams.footer.clear();
        let mut keep = keep.iter();
        let mut is_kept = true;
        while let Some(unit) = lines.next(|| Ok(())).map_err(fault)? {
            if unit.is_document() {
                is_kept = *keep.next().ok_or_else(|| source.changed())?;
                if keep.len().is_multiple_of(256) {
                    self.meter.advance(256)?;
                }
            }
            let is_written = match unit.role {
                Role::Blank => is_table,
                Role::Header => !seams.has_begun,
                Role::Aside => self.share == Share::Kept,
                Role::Footer => {
                    seams.footer.extend(&unit.bytes);
                    false
                }
                Role::JsonValue { gap } => {
                    seams.first_gap.get_or_insert_with(|| unit.bytes[..gap].to_vec());
                    if is_kept {
                        self.write_value(&unit, source.splitting == Splitting::JsonArray, seams)?;
                    }
                    false
                }
                _ => is_kept,
            };
            if is_written {
                self.write(&std::mem::take(&mut seams.owed_break))?;
                self.write(&unit.bytes)?;
                if unit.is_unended {
                    seams.owed_break = unit.encoding.encode(lines.line_break());
                }
            }
        }
        seams.has_begun = true;
        if keep.next().is_some() { Err(source.changed()) } else { Ok(()) }
    }

    /// A value keeps what stands before it, unless it becomes the first or ceases to be.
    fn write_value(&mut self, unit: &Unit, is_in_array: bool, seams: &mut Seams) -> Result<()> {
        let gap = &unit.bytes[..unit.bytes.len() - unit.content().len()];
        if !std::mem::replace(&mut seams.has_value, true) {
            self.write(seams.first_gap.as_deref().unwrap_or_default())?;
            return self.write(unit.content());
        }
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
        self.compression.compress(self.out, failed, |out| out.write_all(bytes).map_err(failed))
    }
}
