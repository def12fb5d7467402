//! Divides a text input into lines or records, with their bytes as they are stored. Reading,
//! filtering and writing back all go through this, so they agree on what the n-th document is.

use std::io;
use std::sync::Arc;
use std::task::Poll;

use super::csv::{Header, Preamble};
use super::fields::Fields;
use super::pipe::Pipe;
use super::source::{Counter, Fault, Source, Splitting};
use super::text_input::TextInput;
use super::unit::{Role, Unit};
use crate::Result;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, PLAIN_QUOTES, Place, Problem};
use crate::records::cells::{Cells, Dialect, without_break};
use crate::records::cutter::{Cutter, End};
use crate::records::encoding::Encoding;
use crate::records::input::split_name;
use crate::records::json_values::{self, Token};
use crate::records::warc;

/// An oversized line is passed on in parts of this size.
const PART_BYTES: usize = 1 << 20;

/// What ends a record.
enum Framing {
    Lines,
    Json(json_values::Scanner),
    Warc(warc::Scanner),
}

/// The lines so far of the next unit.
#[derive(Default)]
struct Partial {
    bytes: Vec<u8>,
    breaks: u64,
    cells: Cells,
}

pub struct Lines {
    /// The byte-order mark, if there is one.
    pub mark: Vec<u8>,
    pub header: Option<Arc<Header>>,
    cutter: Cutter<'static>,
    framing: Framing,
    splitting: Splitting,
    fields: Arc<Fields>,
    /// With the line on which the next unit starts.
    place: Place,
    partial: Partial,
    is_in_long_line: bool,
    preamble: Preamble,
    /// That of a table, once it is known.
    dialect: Option<Dialect>,
}

impl Lines {
    /// An input that is one document is taken by its lines.
    pub fn open(source: &Source, fields: &Arc<Fields>, counter: &Counter) -> Result<Self, Fault> {
        let TextInput { mut input, mark, encoding, .. } = TextInput::open(source, fields, counter)?;
        if source.size().is_none() {
            let pipe = Pipe::new(input, || Err(io::ErrorKind::WouldBlock.into()));
            input = Box::new(pipe.map_err(|cause| source.failed(cause))?);
        }
        let splitting = source.splitting;
        let mut cutter = Cutter::new(input, encoding, splitting == Splitting::Csv);
        if source.is_file() && matches!(splitting, Splitting::Lines | Splitting::Whole) {
            let sample = cutter.sample().map_err(|cause| Fault::of_read(&source.place, cause))?;
            if is_binary(&encoding.to_utf8(sample), source.is_named()) {
                return Err(Fault::Unusable(Problem::Binary));
            }
        }
        let framing = match splitting {
            Splitting::JsonArray => Framing::Json(json_values::Scanner::new(encoding, true)),
            Splitting::JsonObjects => Framing::Json(json_values::Scanner::new(encoding, false)),
            Splitting::Wet => Framing::Warc(warc::Scanner::default()),
            _ => Framing::Lines,
        };
        Ok(Self {
            mark,
            header: None,
            cutter,
            framing,
            splitting,
            fields: fields.clone(),
            place: Place { line: Some(1), ..source.place.clone() },
            partial: Partial::default(),
            is_in_long_line: false,
            preamble: Preamble::new(&split_name(&source.path).1),
            dialect: None,
        })
    }

    pub fn encoding(&self) -> Encoding {
        self.cutter.encoding
    }

    /// How its lines end, once one has been read.
    pub fn line_break(&self) -> u8 {
        if self.cutter.has_bare_returns == Some(true) { b'\r' } else { b'\n' }
    }

    /// [`Self::poll`], calling `on_pause` while the input has nothing.
    pub fn next(&mut self, on_pause: impl Fn() -> Result<()>) -> Result<Option<Unit>, Fault> {
        loop {
            match self.poll()? {
                Poll::Ready(unit) => return Ok(unit),
                Poll::Pending => on_pause()?,
            }
        }
    }

    pub fn poll(&mut self) -> Result<Poll<Option<Unit>>, Fault> {
        loop {
            let end = match self.cut() {
                Ok(Some(end)) => end,
                Ok(None) if self.is_in_long_line => End::Input,
                Ok(None) => return Ok(self.check_end().map(|()| Poll::Ready(None))?),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(Poll::Pending);
                }
                Err(error) => return Err(Fault::of_read(&self.place, error)),
            };
            let bytes = self.cutter.take();
            let unit = match self.framing {
                Framing::Lines => self.take_line(bytes, end)?,
                _ => Some(self.take_record(bytes, end)?),
            };
            if unit.is_some() {
                return Ok(Poll::Ready(unit));
            }
        }
    }

    fn cut(&mut self) -> io::Result<Option<End>> {
        let limit = if self.is_in_long_line { PART_BYTES } else { MAX_DOCUMENT_BYTES + 1 };
        match &mut self.framing {
            Framing::Lines => self.cutter.cut_line(limit.saturating_sub(self.partial.bytes.len())),
            Framing::Json(scanner) => self.cutter.cut_by(limit, |bytes| scanner.find_end(bytes)),
            Framing::Warc(scanner) => self.cutter.cut_by(limit, |bytes| scanner.find_end(bytes)),
        }
    }

    /// Moves on by so many lines, and returns the one that it was on.
    fn advance(&mut self, breaks: u64) -> u64 {
        let line = self.place.line.unwrap_or(1);
        self.place.line = Some(line + breaks);
        line
    }

    fn take_record(&mut self, bytes: Vec<u8>, end: End) -> Result<Unit> {
        let encoding = self.encoding();
        let breaks = |bytes| memchr::memchr_iter(b'\n', &encoding.to_utf8(bytes)).count() as u64;
        let role = match (&mut self.framing, end) {
            (_, End::Limit) => Err(Problem::TooLarge.to_string()),
            (Framing::Json(scanner), _) => json_role(scanner, end).map_err(Into::into),
            (Framing::Warc(scanner), _) => match scanner.finish() {
                Some(header) if header.is_conversion => Ok(Role::Conversion(header)),
                None if !bytes.trim_ascii().is_empty() => {
                    Err("its WARC record is malformed or cut short".into())
                }
                _ => Ok(Role::Aside),
            },
            (Framing::Lines, _) => Ok(Role::Line),
        };
        let gap = match (&role, &self.framing) {
            (Ok(Role::JsonValue { gap }), _) => *gap,
            (Err(_), Framing::Json(_)) if end == End::Break => bytes.len(),
            _ => 0,
        };
        self.advance(breaks(&bytes[..gap]));
        let role = role.map_err(|cause| self.place.invalid(cause))?;
        let line = self.advance(breaks(&bytes[gap..]));
        Ok(Unit { line, bytes, encoding, role, is_unended: false })
    }

    /// `None` if the record goes on in the next line.
    fn take_line(&mut self, line: Vec<u8>, end: End) -> Result<Option<Unit>> {
        let role = self.role(&line, end)?;
        self.partial.breaks += u64::from(end != End::Limit);
        if self.partial.bytes.is_empty() {
            self.partial.bytes = line;
        } else {
            self.partial.bytes.extend(line);
        }
        let Some(role) = role else { return Ok(None) };
        let Partial { bytes, breaks, .. } = std::mem::take(&mut self.partial);
        self.is_in_long_line = end == End::Limit;
        let line = self.advance(breaks);
        Ok(Some(Unit {
            line,
            bytes,
            encoding: self.encoding(),
            role,
            is_unended: end == End::Input,
        }))
    }

    fn role(&mut self, line: &[u8], end: End) -> Result<Option<Role>> {
        let encoding = self.encoding();
        let is_blank = || encoding.to_utf8(line).trim_ascii().is_empty();
        Ok(Some(match self.splitting {
            _ if self.is_in_long_line => Role::Rest,
            Splitting::Csv if end == End::Limit => {
                let cause =
                    format!("{}, or a quote is not closed; {PLAIN_QUOTES}", Problem::TooLarge);
                return Err(self.place.invalid(cause));
            }
            _ if end == End::Limit => Role::TooLarge,
            Splitting::JsonLines if is_blank() => Role::Blank,
            Splitting::JsonLines => Role::JsonLine,
            Splitting::Csv => return self.csv_role(&encoding.to_utf8(line)),
            _ => Role::Line,
        }))
    }

    fn csv_role(&mut self, line: &[u8]) -> Result<Option<Role>> {
        if self.header.is_none() && self.fields.has_header {
            let header = self.preamble.take(line, &self.fields);
            self.header = header.map_err(|cause| self.of_table(&cause))?;
            self.dialect = self.header.as_ref().map(|header| header.dialect);
            return Ok(Some(Role::Header));
        }
        if self.partial.bytes.is_empty() && without_break(line).is_empty() {
            return Ok(Some(Role::Blank));
        }
        let dialect =
            *self.dialect.get_or_insert_with(|| self.preamble.dialect_of(line, &self.fields));
        if !self.partial.cells.extend(dialect, line) {
            return Ok(None);
        }
        let cells = std::mem::take(&mut self.partial.cells);
        let header = match &self.header {
            _ if cells.is_blank() => return Ok(Some(Role::Blank)),
            Some(header) => header.clone(),
            None => {
                let header = Header::by_position(dialect, cells.len(), &self.fields);
                let header = header.map_err(|cause| self.of_table(&cause))?;
                self.header.insert(header.into()).clone()
            }
        };
        Ok(Some(Role::Csv(cells, header)))
    }

    fn of_table(&self, cause: &str) -> crate::Error {
        let subject = if self.fields.has_header { "its header" } else { "it" };
        Place::of_file(&self.place.path).invalid(format!("{subject} {cause}"))
    }

    fn check_end(&self) -> Result<()> {
        if !self.partial.bytes.is_empty() {
            return Err(self.place.invalid(format!("a quote is not closed; {PLAIN_QUOTES}")));
        }
        if matches!(&self.framing, Framing::Json(scanner) if !scanner.is_complete()) {
            return Err(self.place.invalid(JSON_CUT_SHORT));
        }
        let lacks_header = self.splitting == Splitting::Csv
            && self.fields.has_header
            && self.header.is_none()
            && self.preamble.has_text();
        if lacks_header { Err(self.of_table(&self.preamble.lack(&self.fields))) } else { Ok(()) }
    }
}

const JSON_CUT_SHORT: &str = "its JSON is cut short";

fn json_role(scanner: &json_values::Scanner, end: End) -> Result<Role, &'static str> {
    match scanner.token {
        _ if end == End::Input && scanner.is_complete() => Ok(Role::Footer),
        _ if end == End::Input => Err(JSON_CUT_SHORT),
        Token::Opening => Ok(Role::Header),
        Token::Value { gap } => Ok(Role::JsonValue { gap }),
        Token::Closing => Ok(Role::Footer),
        Token::Stray => Err("its JSON has a comma too many or too few, or goes on after its end"),
    }
}

/// In a folder, one NUL near its start makes a file binary. A file that was named gets the benefit of
/// the doubt, since crawled text has a stray one now and then, and so does one without lines to lose.
fn is_binary(sample: &[u8], is_named: bool) -> bool {
    let controls = || sample.iter().filter(|&&byte| byte < b'\t').count();
    sample.contains(&0) && (!is_named || controls() > sample.len() / 100 && sample.contains(&b'\n'))
}
