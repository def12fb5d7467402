//! The header of a CSV or TSV file, and its rows as records.

use std::borrow::Cow;
use std::sync::Arc;

use super::fields::{FIELDS_LISTED, Fields, Found};
use super::json::Json;
use super::node::{Content, Node, Outcome, untyped_id};
use crate::AnyId;
use crate::documents::notice::{Notice, Problem, advice_on_quotes};
use crate::message::{Message, message};
use crate::records::cells::{Cells, Dialect, MAX_CELLS};

/// So many lines at the top of a file may be a title or the header.
const MAX_PREAMBLE_LINES: usize = 20;
/// A message shows so many characters of a column's name.
const NAME_CHARACTERS_SHOWN: usize = 40;

/// The columns of a table, and which of them hold the wanted fields.
#[derive(PartialEq)]
pub struct Header {
    pub(super) dialect: Dialect,
    names: Vec<String>,
    wanted: Vec<usize>,
}

/// The search for a header in the first lines of a file. Each line is tried in each dialect.
pub struct Preamble {
    /// In order of preference, should several split the header equally well.
    delimiters: [u8; 4],
    open_rows: Vec<OpenRow>,
    lines_taken: usize,
    has_text: bool,
    /// The cells of the first line that had several, for the message if no header is found.
    likeliest_names: Vec<String>,
}

/// A row that an earlier line has begun, with a quote that is still open.
struct OpenRow {
    dialect: Dialect,
    cells: Cells,
}

/// A row that names the first text field.
struct Candidate {
    dialect: Dialect,
    names: Vec<String>,
}

fn too_many_cells() -> String {
    format!("has more than the limit of {MAX_CELLS} cells")
}

fn column_name(cell: &[u8]) -> String {
    str::from_utf8(cell).unwrap_or_default().trim().trim_matches('"').to_owned()
}

impl Preamble {
    pub fn new(extension: &str) -> Self {
        let delimiters = if matches!(extension, "tsv" | "tab") { *b"\t,;|" } else { *b",\t;|" };
        Self {
            delimiters,
            open_rows: Vec::new(),
            lines_taken: 0,
            has_text: false,
            likeliest_names: Vec::new(),
        }
    }

    fn dialects(&self, fields: &Fields) -> [Dialect; 4] {
        self.delimiters.map(|delimiter| Dialect { delimiter, has_quotes: fields.has_quotes })
    }

    /// The header, if this line ends a row that names the first text field. The error completes a
    /// sentence about the header.
    pub fn take(&mut self, line: &[u8], fields: &Fields) -> Result<Option<Arc<Header>>, Message> {
        let best = self.widest_candidate(line, fields)?;
        self.lines_taken += 1;
        self.has_text |= !line.trim_ascii().is_empty();
        match best {
            Some(Candidate { dialect, names }) => {
                Ok(Some(Arc::new(Header::new(dialect, names, fields)?)))
            }
            None if self.lines_taken < MAX_PREAMBLE_LINES => Ok(None),
            None => Err(self.lack(fields)),
        }
    }

    /// Adds the line to each open row and begins a row in each dialect. Of those that it ends, the
    /// first with the most cells wins.
    fn widest_candidate(
        &mut self,
        line: &[u8],
        fields: &Fields,
    ) -> Result<Option<Candidate>, Message> {
        let begun =
            self.dialects(fields).map(|dialect| OpenRow { dialect, cells: Cells::default() });
        let rows = std::mem::take(&mut self.open_rows).into_iter().chain(begun);

        let mut best: Option<Candidate> = None;
        for mut row in rows {
            let is_ended = row.cells.extend(row.dialect, line);
            if !is_ended {
                self.open_rows.push(row);
                continue;
            }
            if row.cells.is_over_limit {
                return Err(too_many_cells().into());
            }
            if row.cells.has_stray_quote {
                continue;
            }

            let names = Vec::from_iter(row.cells.iter().map(column_name));
            let names_text = fields.texts[0].column(names.iter().map(String::as_str)).is_some();
            if names_text && best.as_ref().is_none_or(|best| names.len() > best.names.len()) {
                best = Some(Candidate { dialect: row.dialect, names });
            } else if self.likeliest_names.len() < names.len().min(2) {
                self.likeliest_names = names;
            }
        }
        Ok(best)
    }

    /// For a table without a header: the dialect that splits its first line into the most cells.
    /// A name in `.tsv` decides, since texts have commas.
    pub fn dialect_of(&self, line: &[u8], fields: &Fields) -> Dialect {
        let dialects = self.dialects(fields);
        let preferred = dialects[0];
        if preferred.delimiter == b'\t' {
            return preferred;
        }
        let cell_count = |&dialect: &Dialect| {
            let mut cells = Cells::default();
            let is_open = !cells.extend(dialect, line);
            cells.len() + usize::from(is_open)
        };
        // Of several with as many cells, `max_by_key` takes the last.
        dialects.into_iter().rev().max_by_key(cell_count).unwrap_or(preferred)
    }

    /// Whether any line so far has had more than spaces.
    pub fn has_text(&self) -> bool {
        self.has_text
    }

    /// Says which column the likeliest header lacks. It completes a sentence about the header.
    pub fn lack(&self, fields: &Fields) -> Message {
        let shorten = |name: &String| String::from_iter(name.chars().take(NAME_CHARACTERS_SHOWN));
        let names = Vec::from_iter(self.likeliest_names.iter().take(FIELDS_LISTED).map(shorten));
        fields.columns(names.iter().map(String::as_str)).err().unwrap_or_default()
    }
}

impl Header {
    fn new(dialect: Dialect, names: Vec<String>, fields: &Fields) -> Result<Self, Message> {
        let wanted = fields.columns(names.iter().map(String::as_str))?;
        Ok(Self { dialect, names, wanted })
    }

    /// Names so many columns by their positions. The error completes a sentence about the table.
    pub fn by_position(dialect: Dialect, count: usize, fields: &Fields) -> Result<Self, Message> {
        let names = Vec::from_iter((1..=count).map(|position| position.to_string()));
        Self::new(dialect, names, fields)
    }

    /// What a row of this table holds.
    pub(super) fn find(&self, cells: &Cells, fields: &Fields) -> Found {
        if let Some(cause) = self.misfit(cells) {
            return Found::malformed(cause);
        }
        let member =
            |&column: &usize| (Cow::from(&self.names[column]), Cell::Plain(cells.get(column)));
        let mut found = fields.find(&Vec::from_iter(self.wanted.iter().map(member)));

        // Many programs write TSV without quoting, so there such a cell may be several rows.
        let may_be_rows = cells.spans_cells || (cells.spans_lines && self.names.len() == 1);
        if may_be_rows && self.dialect.delimiter == b'\t' {
            found.doubt = Some(Notice::QuoteSpansRows);
        }
        found
    }

    /// Why a row does not fit under this header, if it does not.
    fn misfit(&self, cells: &Cells) -> Option<Message> {
        if cells.has_stray_quote {
            let cause = "a quote opens here, and closes within a later line's cell; ";
            return Some(message![cause, advice_on_quotes()]);
        }
        if cells.is_over_limit {
            return Some(message!["it ", too_many_cells()]);
        }

        // With a cell more or less, the text could be another column's.
        let count = cells.len();
        let columns = self.names.len();
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let has_extra = (columns..count).any(|column| !cells.get(column).trim_ascii().is_empty());
        if !has_extra && count >= named {
            return None;
        }
        let cause = format!("it has {count} cells where the header has {columns}");
        Some(if cells.has_quote() {
            message![cause, "; ", advice_on_quotes()]
        } else {
            cause.into()
        })
    }
}

/// A cell, or a value within one. A table can hold lists and objects only as JSON, so that is what a
/// path finds inside a cell.
#[derive(Clone, Copy)]
enum Cell<'a> {
    Plain(&'a [u8]),
    Within(Json<'a>),
}

fn text_of(cell: &[u8]) -> Outcome<Cow<'_, str>> {
    str::from_utf8(cell).map(Cow::from).map_err(|_| Problem::Encoding)
}

impl<'a> Node<'a> for Cell<'a> {
    fn content(self) -> Outcome<Content<'a, Self>> {
        match self {
            Self::Plain(bytes) => text_of(bytes).map(Content::Text),
            Self::Within(json) => Ok(json.content()?.map_nodes(Self::Within)),
        }
    }

    fn for_each_item(self, visit: &mut dyn FnMut(Self) -> Outcome) -> Outcome {
        let Self::Within(json) = self else { return Ok(()) };
        json.for_each_item(&mut |item| visit(Self::Within(item)))
    }

    fn inside(self) -> Self {
        let Self::Plain(bytes) = self else { return self };
        str::from_utf8(bytes).ok().and_then(Json::parse).map_or(self, Self::Within)
    }

    fn id(self) -> Outcome<Option<AnyId>> {
        match self {
            Self::Plain(..) => Ok(self.preference()?.map(|text| untyped_id(&text))),
            Self::Within(json) => json.id(),
        }
    }

    fn preference(self) -> Outcome<Option<Cow<'a, str>>> {
        match self {
            Self::Plain(bytes) => {
                let text = text_of(bytes.trim_ascii())?;
                Ok(if text.is_empty() { None } else { Some(text) })
            }
            Self::Within(json) => json.preference(),
        }
    }
}
