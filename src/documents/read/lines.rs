//! Divides a text input into lines or records, with their bytes as they are stored. Reading,
//! filtering and writing back all go through this, so they agree on what the n-th document is.

use std::io;
use std::sync::Arc;
use std::task::Poll;

use super::cells::{Cells, without_break};
use super::csv::{Header, Preamble};
use super::cutter::{Cutter, End};
use super::decode::Units;
use super::fields::{Fields, Found};
use super::json;
use super::page::Text;
use super::pipe::Pipe;
use super::source::{Counter, Fault, Source, Splitting};
use super::text_input::TextInput;
use crate::Result;
use crate::documents::notice::{MAX_DOCUMENT_BYTES, PLAIN_QUOTES, Place, Problem};
use crate::io::input::split_name;

/// An oversized line is passed on in parts of this size.
const PART_BYTES: usize = 1 << 20;

pub enum Role {
    Line,
    Json,
    Csv(Cells, Arc<Header>),
    /// The start of a line that is over the limit.
    TooLarge,
    /// More of that line.
    Rest,
    /// A CSV file's header, or a line above it.
    Header,
    /// A line between records.
    Blank,
}

/// Some bytes of the input, which end in a line break unless the input does or a [`Role::Rest`] follows.
pub struct Unit {
    pub line: u64,
    pub bytes: Vec<u8>,
    pub units: Units,
    pub role: Role,
    /// Whether it is the last, and has no line break.
    pub is_unended: bool,
}

impl Unit {
    pub fn is_document(&self) -> bool {
        !matches!(self.role, Role::Rest | Role::Header | Role::Blank)
    }

    /// Calls `work` with what it holds.
    pub fn read<T>(&self, fields: &Fields, work: impl FnOnce(Found) -> T) -> T {
        match &self.role {
            Role::Line => {
                let bytes = self.units.narrow(&self.bytes);
                work(Found::plain(Text::unless_binary(
                    super::cells::without_break(&bytes),
                    fields.decoder,
                    fields.pages,
                )))
            }
            Role::Json => json::read(&self.units.narrow(&self.bytes), fields, work),
            Role::Csv(cells, header) => work(header.find(cells, fields)),
            Role::TooLarge => work(Found::plain(Err(Problem::TooLarge))),
            Role::Rest | Role::Header | Role::Blank => work(Found::plain(Err(Problem::Empty))),
        }
    }
}

pub struct Lines {
    /// The byte-order mark, if there is one.
    pub mark: Vec<u8>,
    pub header: Option<Arc<Header>>,
    cutter: Cutter,
    splitting: Splitting,
    fields: Arc<Fields>,
    /// With the line on which the next unit starts.
    place: Place,
    /// The next unit so far: its bytes, its lines, and its cells.
    partial: (Vec<u8>, u64, Cells),
    is_in_long_line: bool,
    preamble: Preamble,
}

impl Lines {
    /// An input that is one document is taken by its lines.
    pub fn open(source: &Source, fields: &Arc<Fields>, counter: &Counter) -> Result<Self, Fault> {
        let TextInput { mut input, mark, units, .. } =
            TextInput::open(source, fields.decoder, counter)?;
        if source.size().is_none() {
            let pipe = Pipe::new(input, || Err(io::ErrorKind::WouldBlock.into()));
            input = Box::new(pipe.map_err(|cause| source.failed(cause))?);
        }
        let (splitting, place) =
            (source.splitting, Place { line: Some(1), ..source.place.clone() });
        let mut cutter = Cutter::new(input, units, splitting == Splitting::Csv);
        if source.is_file() && !splitting.has_records() {
            let sample = cutter.sample().map_err(|cause| Fault::of_read(&source.place, cause))?;
            if is_binary(&units.narrow(sample), source.is_named()) {
                return Err(Fault::Unusable(Problem::Binary));
            }
        }
        let (fields, preamble) = (fields.clone(), Preamble::new(&split_name(&source.path).1));
        let (header, partial, is_in_long_line) = Default::default();
        Ok(Self {
            mark,
            header,
            cutter,
            splitting,
            fields,
            place,
            partial,
            is_in_long_line,
            preamble,
        })
    }

    /// How its lines end, once one has been read.
    pub fn line_break(&self) -> (Units, u8) {
        (self.cutter.units, if self.cutter.has_bare_returns == Some(true) { b'\r' } else { b'\n' })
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
            let limit = if self.is_in_long_line { PART_BYTES } else { MAX_DOCUMENT_BYTES + 1 };
            let (line, end) = match self.cutter.next(limit.saturating_sub(self.partial.0.len())) {
                Ok(Some(next)) => next,
                Ok(None) if self.is_in_long_line => (Vec::new(), End::Input),
                Ok(None) => return Ok(self.check_end().map(|()| Poll::Ready(None))?),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(Poll::Pending);
                }
                Err(error) => return Err(Fault::of_read(&self.place, error)),
            };
            let role = self.role(&line, end)?;
            let (bytes, breaks, _) = &mut self.partial;
            *breaks += u64::from(end != End::Limit);
            if bytes.is_empty() {
                *bytes = line
            } else {
                bytes.extend(line)
            }
            let Some(role) = role else { continue };
            let (bytes, first) = (std::mem::take(bytes), self.place.line.unwrap_or(1));
            self.place.line = Some(first + std::mem::take(breaks));
            self.is_in_long_line = end == End::Limit;
            let (units, is_unended) = (self.cutter.units, end == End::Input);
            return Ok(Poll::Ready(Some(Unit { line: first, bytes, units, role, is_unended })));
        }
    }

    /// `None` if the record goes on in the next line.
    fn role(&mut self, line: &[u8], end: End) -> Result<Option<Role>> {
        let units = self.cutter.units;
        Ok(Some(match self.splitting {
            _ if self.is_in_long_line => Role::Rest,
            Splitting::Csv if end == End::Limit => {
                let cause =
                    format!("{}, or a quote is not closed; {PLAIN_QUOTES}", Problem::TooLarge);
                return Err(self.place.invalid(cause));
            }
            _ if end == End::Limit => Role::TooLarge,
            Splitting::JsonLines if units.narrow(line).trim_ascii().is_empty() => Role::Blank,
            Splitting::JsonLines => Role::Json,
            Splitting::Csv => return self.csv_role(&units.narrow(line)),
            _ => Role::Line,
        }))
    }

    fn csv_role(&mut self, line: &[u8]) -> Result<Option<Role>> {
        let line = self.fields.decoder.unambiguous(line);
        let Some(header) = &self.header else {
            let header = self.preamble.take(&line, &self.fields);
            self.header = header.map_err(|cause| self.of_header(&cause))?;
            return Ok(Some(Role::Header));
        };
        let (earlier, _, cells) = &mut self.partial;
        if earlier.is_empty() && without_break(&line).is_empty() {
            return Ok(Some(Role::Blank));
        }
        Ok(cells.extend(header.dialect, &line).then(|| match std::mem::take(cells) {
            cells if cells.is_blank() => Role::Blank,
            cells => Role::Csv(cells, header.clone()),
        }))
    }

    fn of_header(&self, cause: &str) -> crate::Error {
        Place::of_file(&self.place.path).invalid(format!("its header {cause}"))
    }

    fn check_end(&self) -> Result<()> {
        if !self.partial.0.is_empty() {
            return Err(self.place.invalid(format!("a quote is not closed; {PLAIN_QUOTES}")));
        }
        let lacks_header =
            self.splitting == Splitting::Csv && self.header.is_none() && self.place.line > Some(1);
        if lacks_header { Err(self.of_header(&self.preamble.lack(&self.fields))) } else { Ok(()) }
    }
}

/// In a folder, one NUL near its start makes a file binary. A file that was named gets the benefit of
/// the doubt, since crawled text has a stray one now and then, and so does one without lines to lose.
fn is_binary(sample: &[u8], is_named: bool) -> bool {
    let controls = || sample.iter().filter(|&&byte| byte < b'\t').count();
    sample.contains(&0) && (!is_named || controls() > sample.len() / 100 && sample.contains(&b'\n'))
}
