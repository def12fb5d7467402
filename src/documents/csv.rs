//! The lines of a CSV file, gathered into a header and records.

use std::sync::Arc;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use super::fields::{Fields, Found, position_of, untyped_id};
use super::notice::Problem;

/// In order of preference, should several split the header equally well.
const DELIMITERS: [u8; 4] = *b",\t;|";

/// The cells of one record.
#[derive(Default)]
pub struct Cells {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Cells {
    fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.ends.len()).map(|column| self.get(column))
    }

    fn get(&self, column: usize) -> &[u8] {
        let start = column.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before));
        start.zip(self.ends.get(column)).map_or(&[], |(&start, &end)| &self.bytes[start..end])
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    /// Takes a record's next line, and returns whether that ended it.
    pub fn extend(&mut self, parser: &mut csv_core::Reader, mut line: &[u8]) -> bool {
        while !line.is_empty() {
            let (bytes, ends) = (self.bytes.len(), self.ends.len());
            self.bytes.resize(bytes + line.len(), 0);
            self.ends.resize(ends + 16, 0);
            let (result, read, written, ended) =
                parser.read_record(line, &mut self.bytes[bytes..], &mut self.ends[ends..]);
            self.bytes.truncate(bytes + written);
            self.ends.truncate(ends + ended);
            line = &line[read..];
            if result == ReadRecordResult::Record {
                return true;
            }
        }
        false
    }
}

/// Where a file has the wanted fields.
pub struct Header {
    delimiter: u8,
    pub names: Vec<String>,
    texts: Vec<usize>,
    id: Option<usize>,
    preferred: Option<usize>,
}

impl Header {
    /// `None` if the line does not name the first text field. The error is a field that it lacks.
    pub fn parse(line: &[u8], fields: &Fields) -> Option<Result<Arc<Self>, String>> {
        let split = |delimiter: u8| {
            let mut cells = Cells::default();
            cells.extend(&mut parser(delimiter), line);
            let name = |cell| {
                fields.decoder.record(cell).unwrap_or_default().trim().trim_matches('"').to_owned()
            };
            (delimiter, Vec::from_iter(cells.iter().map(name)))
        };
        let column =
            |name: &String, names: &[String]| position_of(name, names.iter().map(String::as_str));
        let splits = DELIMITERS
            .into_iter()
            .rev()
            .map(split)
            .filter(|(_, names)| column(&fields.texts[0], names).is_some());
        let (delimiter, names) = splits.max_by_key(|(_, names)| names.len())?;
        let required = |name: &String| column(name, &names).ok_or_else(|| name.clone());
        let header = || {
            let id = if fields.is_id_required {
                Some(required(&fields.id)?)
            } else {
                column(&fields.id, &names)
            };
            let texts = fields.texts.iter().map(required).collect::<Result<_, _>>()?;
            let preferred = fields.preferred.as_ref().and_then(|name| column(name, &names));
            Ok(Arc::new(Self { delimiter, names: names.clone(), texts, id, preferred }))
        };
        Some(header())
    }

    pub fn parser(&self) -> csv_core::Reader {
        parser(self.delimiter)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (self.delimiter, &self.names) == (other.delimiter, &other.names)
    }

    pub fn find<'a>(&self, cells: &'a Cells, fields: &Fields) -> Found<'a> {
        // With a cell more or less, the text could be another column's.
        let has_extra =
            cells.iter().skip(self.names.len()).any(|cell| !cell.trim_ascii().is_empty());
        if has_extra
            || cells.ends.len()
                < self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
        {
            let cause = format!(
                "it has {} cells where the header has {}",
                cells.ends.len(),
                self.names.len()
            );
            return Found::plain(Err(Problem::Malformed(cause)));
        }
        let cell = |column: Option<usize>| {
            let text = column
                .map(|column| fields.decoder.record(cells.get(column).trim_ascii()))
                .transpose()?;
            Ok(text.filter(|text| !text.is_empty()))
        };
        let (id, value) = match (cell(self.id), cell(self.preferred)) {
            (Ok(id), Ok(value)) => (id, value),
            (Err(problem), _) | (_, Err(problem)) => return Found::plain(Err(problem)),
        };

        let texts =
            self.texts.iter().map(|&column| fields.decoder.record(cells.get(column)).map(Some));
        let present = u64::MAX >> (64 - self.texts.len() - usize::from(self.preferred.is_some()));
        fields.found(id.map(|id| untyped_id(&id)), texts, value.as_deref(), present)
    }
}

/// With `\n` alone as the terminator, a record ends where a line does; `\r` counts as a space.
fn parser(delimiter: u8) -> csv_core::Reader {
    ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build()
}
