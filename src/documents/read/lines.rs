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
use crate::documents::notice::{Location, MAX_DOCUMENT_BYTES, Problem, advice_on_quotes};
use crate::message::{Message, message};
use crate::records::cells::{Cells, Dialect, without_break};
use crate::records::cutter::{Cutter, End};
use crate::records::encoding::Encoding;
use crate::records::input::split_name;
use crate::records::json_values::{self, Token};
use crate::records::warc;
use crate::{Error, Result};

/// The rest of a line that is over the limit is passed on in units of this size.
const REST_BYTES: usize = 1 << 20;
const JSON_CUT_SHORT: &str = "its JSON is cut short";

/// What ends a record.
enum Framing {
    Lines,
    Json(json_values::Scanner),
    Warc(warc::Scanner),
}

/// The lines so far of the next unit. Only a row of a table can have several.
#[derive(Default)]
struct Partial {
    bytes: Vec<u8>,
    breaks: u64,
    cells: Cells,
}

/// An open text input, from which one [`Unit`] after another is taken.
pub struct Lines {
    /// The byte-order mark, if there is one.
    pub mark: Vec<u8>,
    /// The header of a table, once it is known.
    pub header: Option<Arc<Header>>,
    cutter: Cutter<'static>,
    framing: Framing,
    splitting: Splitting,
    fields: Arc<Fields>,
    /// The file, and the line on which the next unit starts.
    location: Location,
    partial: Partial,
    /// Whether the last unit ended within a line that is over the limit.
    is_in_long_line: bool,
    preamble: Preamble,
    /// The dialect of a table, once it is known.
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
            let sample =
                cutter.sample().map_err(|cause| Fault::of_read(&source.location, cause))?;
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
            location: source.location.at_line(Some(1)),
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

    /// The next unit, or `None` at the end. It is pending while a pipe has nothing to read.
    pub fn poll(&mut self) -> Result<Poll<Option<Unit>>, Fault> {
        loop {
            let end = match self.cut() {
                Ok(Some(end)) => end,
                Ok(None) if self.is_in_long_line => End::Input,
                Ok(None) => {
                    self.check_end()?;
                    return Ok(Poll::Ready(None));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(Poll::Pending);
                }
                Err(error) => return Err(Fault::of_read(&self.location, error)),
            };
            let bytes = self.cutter.take();
            let unit = match self.framing {
                Framing::Lines => self.take_line(bytes, end)?,
                Framing::Json(ref scanner) => {
                    let role = json_role(scanner, end);
                    Some(self.take_json(bytes, role, end)?)
                }
                Framing::Warc(ref mut scanner) => {
                    let role = warc_role(scanner, &bytes, end);
                    Some(self.take_record(bytes, role, 0)?)
                }
            };
            if unit.is_some() {
                return Ok(Poll::Ready(unit));
            }
        }
    }

    /// Has the cutter find the end of the next line or record, and returns what ended it.
    fn cut(&mut self) -> io::Result<Option<End>> {
        let limit = if self.is_in_long_line { REST_BYTES } else { MAX_DOCUMENT_BYTES + 1 };
        match &mut self.framing {
            Framing::Lines => self.cutter.cut_line(limit.saturating_sub(self.partial.bytes.len())),
            Framing::Json(scanner) => self.cutter.cut_by(limit, |bytes| scanner.find_end(bytes)),
            Framing::Warc(scanner) => self.cutter.cut_by(limit, |bytes| scanner.find_end(bytes)),
        }
    }

    /// Moves on by so many lines, and returns the one that it was on.
    fn advance(&mut self, breaks: u64) -> u64 {
        let line = self.location.line.unwrap_or(1);
        self.location.line = Some(line + breaks);
        line
    }

    fn take_json(&mut self, bytes: Vec<u8>, role: Result<Role, Message>, end: End) -> Result<Unit> {
        let gap = match role {
            Ok(Role::JsonValue { gap }) => gap,
            // The scanner has stopped at what is wrong, so that is the line to name.
            Err(_) if end == End::Break => bytes.len(),
            _ => 0,
        };
        self.take_record(bytes, role, gap)
    }

    /// The record, or the error in its role, is on the line that follows the first `gap` bytes.
    fn take_record(
        &mut self,
        bytes: Vec<u8>,
        role: Result<Role, Message>,
        gap: usize,
    ) -> Result<Unit> {
        let encoding = self.encoding();
        let breaks = |bytes| memchr::memchr_iter(b'\n', &encoding.to_utf8(bytes)).count() as u64;
        self.advance(breaks(&bytes[..gap]));
        let role = role.map_err(|cause| self.location.invalid(cause))?;
        let line = self.advance(breaks(&bytes[gap..]));
        Ok(Unit { line, bytes, encoding, role, is_unended: false })
    }

    /// `None` if the record goes on in the next line.
    fn take_line(&mut self, line: Vec<u8>, end: End) -> Result<Option<Unit>> {
        let role = self.line_role(&line, end)?;
        self.partial.breaks += u64::from(end != End::Limit);
        if self.partial.bytes.is_empty() {
            self.partial.bytes = line;
        } else {
            self.partial.bytes.extend(line);
        }
        let Some(role) = role else { return Ok(None) };

        let Partial { bytes, breaks, .. } = std::mem::take(&mut self.partial);
        self.is_in_long_line = end == End::Limit;
        Ok(Some(Unit {
            line: self.advance(breaks),
            bytes,
            encoding: self.encoding(),
            role,
            is_unended: end == End::Input,
        }))
    }

    /// `None` if the record goes on in the next line.
    fn line_role(&mut self, line: &[u8], end: End) -> Result<Option<Role>> {
        if self.is_in_long_line {
            return Ok(Some(Role::Rest));
        }
        let encoding = self.encoding();
        let is_blank = || encoding.to_utf8(line).trim_ascii().is_empty();
        match self.splitting {
            Splitting::Csv if end == End::Limit => Err(self.location.invalid(message![
                Problem::TooLarge.message(),
                ", or a quote is not closed; ",
                advice_on_quotes(),
            ])),
            Splitting::Csv => self.csv_role(&encoding.to_utf8(line)),
            _ if end == End::Limit => Ok(Some(Role::TooLarge)),
            Splitting::JsonLines if is_blank() => Ok(Some(Role::Blank)),
            Splitting::JsonLines => Ok(Some(Role::JsonLine)),
            _ => Ok(Some(Role::Line)),
        }
    }

    fn csv_role(&mut self, line: &[u8]) -> Result<Option<Role>> {
        if self.awaits_header() {
            let header = self.preamble.take(line, &self.fields);
            self.header = header.map_err(|cause| self.invalid_table(cause))?;
            self.dialect = self.header.as_ref().map(|header| header.dialect);
            return Ok(Some(Role::Header));
        }
        if self.partial.bytes.is_empty() && without_break(line).is_empty() {
            return Ok(Some(Role::Blank));
        }

        let dialect =
            *self.dialect.get_or_insert_with(|| self.preamble.dialect_of(line, &self.fields));
        let is_ended = self.partial.cells.extend(dialect, line);
        if !is_ended {
            return Ok(None);
        }
        let cells = std::mem::take(&mut self.partial.cells);
        if cells.is_blank() {
            return Ok(Some(Role::Blank));
        }

        let header = match &self.header {
            Some(header) => header.clone(),
            None => {
                let header = Header::by_position(dialect, cells.len(), &self.fields);
                let header = header.map_err(|cause| self.invalid_table(cause))?;
                self.header.insert(header.into()).clone()
            }
        };
        Ok(Some(Role::Csv { cells, header }))
    }

    fn awaits_header(&self) -> bool {
        self.splitting == Splitting::Csv && self.fields.has_header && self.header.is_none()
    }

    /// `cause` completes a sentence about the header, or about the table if it has none.
    fn invalid_table(&self, cause: Message) -> Error {
        let subject = if self.fields.has_header { "its header " } else { "it " };
        self.location.at_line(None).invalid(message![subject, cause])
    }

    /// Refuses an input that ends too early.
    fn check_end(&self) -> Result<()> {
        if !self.partial.bytes.is_empty() {
            return Err(self
                .location
                .invalid(message!["a quote is not closed; ", advice_on_quotes()]));
        }
        if matches!(&self.framing, Framing::Json(scanner) if !scanner.is_complete()) {
            return Err(self.location.invalid(JSON_CUT_SHORT));
        }
        if self.awaits_header() && self.preamble.has_text() {
            return Err(self.invalid_table(self.preamble.lack(&self.fields)));
        }
        Ok(())
    }
}

fn json_role(scanner: &json_values::Scanner, end: End) -> Result<Role, Message> {
    match (end, &scanner.token) {
        (End::Limit, _) => Err(Problem::TooLarge.message()),
        (End::Input, _) if scanner.is_complete() => Ok(Role::Footer),
        (End::Input, _) => Err(JSON_CUT_SHORT.into()),
        (_, Token::Opening) => Ok(Role::Header),
        (_, &Token::Value { gap }) => Ok(Role::JsonValue { gap }),
        (_, Token::Closing) => Ok(Role::Footer),
        (_, Token::Stray) => {
            Err("its JSON has a comma too many or too few, or goes on after its end".into())
        }
    }
}

fn warc_role(scanner: &mut warc::Scanner, bytes: &[u8], end: End) -> Result<Role, Message> {
    if end == End::Limit {
        return Err(Problem::TooLarge.message());
    }
    match scanner.finish() {
        Some(header) if header.is_conversion => Ok(Role::Conversion(header)),
        None if !bytes.trim_ascii().is_empty() => {
            Err("its WARC record is malformed or cut short".into())
        }
        _ => Ok(Role::Aside),
    }
}

/// In a folder, one NUL near its start makes a file binary. A file that was named gets the benefit of
/// the doubt, since crawled text has a stray one now and then: it must also be rich in control
/// characters, and have several lines.
fn is_binary(sample: &[u8], is_named: bool) -> bool {
    if !sample.contains(&0) {
        return false;
    }
    if !is_named {
        return true;
    }
    let controls = sample.iter().filter(|&&byte| byte < b'\t').count();
    controls > sample.len() / 100 && sample.contains(&b'\n')
}
