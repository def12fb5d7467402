//! The lines and records of some sources as they arrive, each with its bytes, to be passed on or not.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use super::csv::Header;
use super::fields::{Fields, Found};
use super::lines::Lines;
use super::sniff::starts_with_records;
use super::source::{Counter, Fault, Source, Splitting};
use super::sources::Sources;
use super::unit::{Role, Unit};
use crate::documents::notice::{Doubt, Location, Notice, Problem};
use crate::documents::options::DocumentOptions;
use crate::text::Record;
use crate::{AnyId, Result};

/// A line or record of a [`Stream`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// As it stands in the input, with its newline. UTF-16 has become UTF-8.
    pub bytes: Vec<u8>,
    /// A record's own id.
    pub id: Option<AnyId>,
    /// `None` for what is no document: a header, a line between records, or a later stretch of a line
    /// that is too long to hold.
    pub record: Option<Result<Record, Problem>>,
    /// Whether it is a table's header, or a line above that.
    pub is_header: bool,
    /// Where it is.
    pub location: Location,
}

/// From [`Corpus::stream`](crate::documents::Corpus::stream).
pub struct Stream {
    sources: Sources,
    /// The position of the current source, or else of the next.
    position: usize,
    current: Option<StreamedSource>,
    options: DocumentOptions,
    fields: Arc<Fields>,
    /// The header of the first CSV file, which stands for them all.
    header: Option<Arc<Header>>,
}

/// The source that a [`Stream`] is in.
struct StreamedSource {
    source: Source,
    lines: Lines,
    /// Whether a doubt about it has been reported. Later ones are not.
    has_warned: bool,
}

impl Stream {
    pub(crate) fn new(sources: Sources, options: DocumentOptions, fields: Arc<Fields>) -> Self {
        Self { sources, position: 0, current: None, options, fields, header: None }
    }

    /// The next line, or `None` at the end. It is pending as soon as a pipe has nothing to read, and
    /// then 20 times a second.
    pub fn poll(&mut self) -> Result<Poll<Option<Line>>> {
        while self.position < self.sources.len() {
            match self.poll_source() {
                Ok(Poll::Ready(None)) => {}
                Ok(polled) => return Ok(polled),
                Err(fault) => self.skip_source(fault)?,
            }
            self.end_source();
        }
        Ok(Poll::Ready(None))
    }

    /// Reports the current source as skipped, unless its fault must end the stream.
    fn skip_source(&self, fault: Fault) -> Result<()> {
        let source = self.sources.get(self.position)?;
        // What is not passed on is lost, which a file that was named must not be.
        if source.is_named() && matches!(fault, Fault::Unusable(_)) {
            return Err(fault.into_error(&source));
        }
        let problem = fault.excuse(&source, self.options.skip_invalid)?;
        self.options.notify(Notice::Skipped(source.location, problem));
        Ok(())
    }

    fn end_source(&mut self) {
        if let Some(ended) = self.current.take()
            && self.header.is_none()
        {
            self.header = ended.lines.header;
        }
        self.position += 1;
    }

    /// `None` at the end of the current source.
    fn poll_source(&mut self) -> Result<Poll<Option<Line>>, Fault> {
        let current = match &mut self.current {
            Some(current) => current,
            None => {
                let source = self.sources.get(self.position)?;
                if !source.splitting.is_read() {
                    return Ok(Poll::Ready(None));
                }
                let lines = Lines::open(&source, &self.fields, &Counter::default())?;
                self.current.insert(StreamedSource { source, lines, has_warned: false })
            }
        };
        let polled = current.poll(self.header.as_deref())?;
        Ok(polled.map(|unit| unit.map(|unit| current.line_of(unit, &self.fields, &self.options))))
    }
}

impl StreamedSource {
    /// The next unit. A header is left out if an earlier file has had one, which it must then equal.
    fn poll(&mut self, first_header: Option<&Header>) -> Result<Poll<Option<Unit>>, Fault> {
        loop {
            let polled = self.lines.poll()?;
            let is_header = matches!(polled, Poll::Ready(Some(Unit { role: Role::Header, .. })));
            if !is_header || first_header.is_none() {
                return Ok(polled);
            }
            let header = self.lines.header.as_deref();
            if header.is_some() && header != first_header {
                let cause = "its header differs from that of the first file";
                return Err(self.source.location.invalid(cause).into());
            }
        }
    }

    /// Parses a unit, and tells the user what is doubtful about it.
    fn line_of(&mut self, unit: Unit, fields: &Fields, options: &DocumentOptions) -> Line {
        let Found { id, record, doubt, .. } = unit.read(fields);
        let line = Line {
            id,
            record: unit.is_document().then_some(record),
            is_header: matches!(unit.role, Role::Header),
            location: self.source.location.at_line(Some(unit.line)),
            bytes: bytes_to_pass_on(unit),
        };
        self.warn(&line, doubt, options);
        line
    }

    fn warn(&mut self, line: &Line, doubt: Option<Doubt>, options: &DocumentOptions) {
        let opens_whole_file =
            line.location.line == Some(1) && self.source.splitting == Splitting::Whole;
        if opens_whole_file && starts_with_records(&line.bytes, 1) {
            options.notify(Notice::LooksLikeRecords(self.source.location.clone()));
        }
        if let Some(doubt) = doubt
            && !self.has_warned
        {
            options.notify(doubt(line.location.clone()));
            self.has_warned = true;
        }
    }
}

/// What [`Line::bytes`] holds.
fn bytes_to_pass_on(unit: Unit) -> Vec<u8> {
    let mut bytes = unit.bytes;
    if unit.encoding.is_utf16() {
        bytes = unit.encoding.to_utf8(&bytes).into_owned();
    }
    if unit.is_unended {
        bytes.push(b'\n');
    }
    bytes
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
