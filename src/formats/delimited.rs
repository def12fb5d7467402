//! The rows of CSV, TSV and their relatives.

use std::borrow::Cow;
use std::io;

use super::escape::{quoted, unescape_unless_path};
use super::evidence::Cell;
use super::layout::Layout;
use super::options::ReadOptions;
use super::records::Records;
use super::schema::{Parsed, Schema, at_best_width, parse_id};
use super::source::{Origin, Text};
use crate::{IdKind, Result};

pub struct Delimited<'a> {
    records: Records<Text<'a>>,
    layout: Layout,
    pub schema: Schema,
}

impl<'a> Delimited<'a> {
    pub fn new(
        origin: &Origin,
        sample: &[u8],
        text: Text<'a>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (schema, layout) =
            at_best_width(options, |widths| Layout::learn(origin, sample, options, widths))?;
        let mut records = Records::new(text, layout.delimiter);
        for &line in &layout.preamble {
            records.advance(Text::start_row).map_err(|cause| origin.failed(line, cause))?;
        }
        Ok(Self { records, layout, schema })
    }

    pub fn passed_over(&self) -> u64 {
        self.layout.preamble.len() as u64 + self.records.frames
    }

    /// The line on which the current row starts.
    pub fn line(&self, is_complete: bool) -> u64 {
        let start = self.records.record.position().map_or(1, csv::Position::line);
        if is_complete { self.records.line() } else { start }
    }

    #[inline]
    pub fn next(&mut self, ids: IdKind, fingerprint: &mut [u8]) -> io::Result<Option<Parsed>> {
        Ok(self.records.advance(Text::start_row)?.then(|| self.parse(ids, fingerprint)))
    }

    #[inline]
    fn parse(&self, ids: IdKind, fingerprint: &mut [u8]) -> Parsed {
        let record = &self.records.record;
        if record.len() > 1 {
            self.check_shape()?;
        }
        self.schema.parse(record.get(self.layout.fingerprint).unwrap_or_default(), fingerprint)?;
        self.layout.id.map(|column| parse_id(self.id_text(column)?, ids)).transpose()
    }

    fn check_shape(&self) -> Result<(), String> {
        let Records { record, delimiter, .. } = &self.records;
        if let Some(count) = self.layout.column_count
            && record.len() > count
            && record.iter().skip(count).any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(format!(
                "the row has {} cells, not {count}; quote a cell that holds the separator",
                record.len()
            ));
        }
        if record.as_slice().contains(&b'\n') {
            let later_lines =
                record.iter().flat_map(|cell| cell.split(|&byte| byte == b'\n').skip(1));
            let mut swallowed = later_lines.filter(|line| line.contains(delimiter));
            if swallowed.any(|line| {
                line.split(|byte| byte == delimiter)
                    .any(|cell| Cell::new(cell, self.schema.widths).is_long())
            }) {
                return Err(
                    "a quote is not closed, so the rows after it were taken into its cell".into()
                );
            }
        }
        Ok(())
    }

    fn id_text(&self, column: usize) -> Result<Cow<'_, str>, String> {
        let record = &self.records.record;
        let as_text = |cell| {
            str::from_utf8(cell).map_err(|_| {
                format!("the id {} is not UTF-8; save the file as UTF-8", quoted(cell))
            })
        };
        let cell = as_text(record.get(column).unwrap_or_default())?;
        // The CSV parser sees no quote after a space.
        let unquoted = cell
            .strip_prefix(' ')
            .and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
        let text = unquoted.unwrap_or(cell).trim();
        if text.is_empty() {
            Err("the id is missing".into())
        } else if self.layout.column_count.is_none() {
            let pieces = record.iter().skip(column).map(as_text).collect::<Result<Vec<_>, _>>()?;
            Ok(pieces.join(",").trim().to_owned().into())
        } else {
            Ok(self
                .layout
                .is_escaped
                .then(|| unescape_unless_path(text))
                .flatten()
                .unwrap_or(text.into()))
        }
    }
}
