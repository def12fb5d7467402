//! The header of a CSV or TSV file, and its rows as records.

use std::borrow::Cow;
use std::sync::Arc;

use super::fields::{Fields, Found};
use super::json::Json;
use super::node::{Content, Node, Outcome, untyped_id};
use crate::AnyId;
use crate::documents::notice::{Notice, PLAIN_QUOTES, Problem};
use crate::records::cells::{Cells, Dialect, MAX_CELLS};

/// Lines at the top of a file that may be a title or the header.
const MAX_PREAMBLE: usize = 20;

/// Where a file has the wanted fields.
#[derive(PartialEq)]
pub struct Header {
    pub(super) dialect: Dialect,
    names: Vec<String>,
    wanted: Vec<usize>,
}

/// The lines so far of a file whose header has not been found.
pub struct Preamble {
    /// In order of preference, should several split the header equally well.
    delimiters: [u8; 4],
    /// The rows that they have begun, in each dialect, with a quote that is still open.
    open: Vec<(Dialect, Cells)>,
    count: usize,
    has_text: bool,
    /// The cells of the first line that had several.
    likeliest: Vec<String>,
}

fn over_limit() -> String {
    format!("has more than the limit of {MAX_CELLS} cells")
}

impl Preamble {
    pub fn new(extension: &str) -> Self {
        let delimiters = if matches!(extension, "tsv" | "tab") { *b"\t,;|" } else { *b",\t;|" };
        Self { delimiters, open: Vec::new(), count: 0, has_text: false, likeliest: Vec::new() }
    }

    /// The header, if this line ends a row that names the first text field. The error completes a
    /// sentence about the header.
    pub fn take(&mut self, line: &[u8], fields: &Fields) -> Result<Option<Arc<Header>>, String> {
        let dialect = |delimiter| Dialect { delimiter, has_quotes: fields.has_quotes };
        let begun = self.delimiters.map(|delimiter| (dialect(delimiter), Cells::default()));
        let mut best: Option<(Dialect, Vec<String>)> = None;
        for (dialect, mut cells) in std::mem::take(&mut self.open).into_iter().chain(begun) {
            if !cells.extend(dialect, line) {
                self.open.push((dialect, cells));
                continue;
            } else if cells.is_over_limit {
                return Err(over_limit());
            } else if cells.has_stray_quote {
                continue;
            }
            let name =
                |cell| str::from_utf8(cell).unwrap_or_default().trim().trim_matches('"').to_owned();
            let names = Vec::from_iter(cells.iter().map(name));
            let has_text = fields.texts[0].column(names.iter().map(String::as_str)).is_some();
            if has_text && best.as_ref().is_none_or(|(_, best)| names.len() > best.len()) {
                best = Some((dialect, names));
            } else if self.likeliest.len() < names.len().min(2) {
                self.likeliest = names;
            }
        }
        self.count += 1;
        self.has_text |= !line.trim_ascii().is_empty();
        let Some((dialect, names)) = best else {
            return if self.count < MAX_PREAMBLE { Ok(None) } else { Err(self.lack(fields)) };
        };
        let wanted = fields.columns(names.iter().map(String::as_str))?;
        Ok(Some(Arc::new(Header { dialect, names, wanted })))
    }

    /// For a table without a header: the dialect that splits its first line into the most cells.
    /// A name in `.tsv` decides, since texts have commas.
    pub fn dialect_of(&self, line: &[u8], fields: &Fields) -> Dialect {
        let dialects =
            self.delimiters.map(|delimiter| Dialect { delimiter, has_quotes: fields.has_quotes });
        let cell_count = |&dialect: &Dialect| {
            let mut cells = Cells::default();
            let is_open = !cells.extend(dialect, line);
            cells.len() + usize::from(is_open)
        };
        let best = dialects.into_iter().rev().max_by_key(cell_count);
        best.filter(|_| self.delimiters[0] != b'\t').unwrap_or(dialects[0])
    }

    /// Whether any line so far has had more than spaces.
    pub fn has_text(&self) -> bool {
        self.has_text
    }

    pub fn lack(&self, fields: &Fields) -> String {
        let short = |name: &'_ String| String::from_iter(name.chars().take(40));
        let names = Vec::from_iter(self.likeliest.iter().take(12).map(short));
        fields.columns(names.iter().map(String::as_str)).err().unwrap_or_default()
    }
}

impl Header {
    /// Names so many columns by their positions. The error completes a sentence about the table.
    pub fn by_position(dialect: Dialect, count: usize, fields: &Fields) -> Result<Self, String> {
        let names = Vec::from_iter((1..=count).map(|position| position.to_string()));
        let wanted = fields.columns(names.iter().map(String::as_str))?;
        Ok(Self { dialect, names, wanted })
    }

    pub(super) fn find(&self, cells: &Cells, fields: &Fields) -> Found {
        if let Some(cause) = self.misfit(cells) {
            return Found::malformed(cause);
        }
        let member =
            |&column: &usize| (Cow::from(&self.names[column]), Cell::Plain(cells.get(column)));
        let mut found = fields.find(&Vec::from_iter(self.wanted.iter().map(member)));
        // Many programs write TSV without quoting, so there such a cell may be several rows.
        let may_be_rows = cells.spans_cells || cells.spans_lines && self.names.len() == 1;
        found.doubt =
            (may_be_rows && self.dialect.delimiter == b'\t').then_some(Notice::QuoteSpansRows);
        found
    }

    fn misfit(&self, cells: &Cells) -> Option<String> {
        let (count, columns) = (cells.len(), self.names.len());
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        // With a cell more or less, the text could be another column's.
        let has_extra = (columns..count).any(|column| !cells.get(column).trim_ascii().is_empty());
        if cells.has_stray_quote {
            Some(format!(
                "a quote opens here, and closes within a later line's cell; {PLAIN_QUOTES}"
            ))
        } else if cells.is_over_limit {
            Some(format!("it {}", over_limit()))
        } else if has_extra || count < named {
            let advice =
                if cells.has_quote() { format!("; {PLAIN_QUOTES}") } else { String::new() };
            Some(format!("it has {count} cells where the header has {columns}{advice}"))
        } else {
            None
        }
    }
}

/// A table has no lists or objects but as JSON, so that is what a path goes on into.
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
        let json = match self {
            Self::Plain(bytes) => return text_of(bytes).map(Content::Text),
            Self::Within(json) => json,
        };
        Ok(match json.content()? {
            Content::Null => Content::Null,
            Content::Text(text) => Content::Text(text),
            Content::Bytes(bytes) => Content::Bytes(bytes),
            Content::Number(number) => Content::Number(number),
            Content::List => Content::List,
            Content::Object(members) => Content::Object(
                members.into_iter().map(|(key, own)| (key, Self::Within(own))).collect(),
            ),
        })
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
                Ok(Some(text_of(bytes.trim_ascii())?).filter(|text| !text.is_empty()))
            }
            Self::Within(json) => json.preference(),
        }
    }
}
