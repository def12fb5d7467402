use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use super::csv::Header;
use super::fields::{Fields, Found};
use super::lines::Lines;
use super::pieces::excuse;
use super::sniff::starts_with_records;
use super::source::{Counter, Fault, Source, Splitting};
use super::sources::Sources;
use super::unit::{Role, Unit};
use crate::documents::notice::{Notice, Place, Problem};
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
    /// `None` for what is no document: a header, a line between records, or a later part of a line
    /// that is too long to hold.
    pub record: Option<Result<Record, Problem>>,
    /// Whether it is a table's header, or a line above that.
    pub is_header: bool,
    /// Where it is.
    pub place: Place,
}

/// From [`Corpus::stream`](crate::documents::Corpus::stream).
pub struct Stream {
    sources: Sources,
    /// That of the current source, or else of the next.
    position: usize,
    current: Option<(Source, Lines)>,
    has_warned: bool,
    options: DocumentOptions,
    fields: Arc<Fields>,
    /// That of the first CSV file, which stands for them all.
    header: Option<Arc<Header>>,
}

impl Stream {
    pub(crate) fn new(sources: Sources, options: DocumentOptions, fields: Arc<Fields>) -> Self {
        let (position, current, has_warned, header) = Default::default();
        Self { sources, position, current, has_warned, options, fields, header }
    }

    /// The next line, or `None` at the end. It is pending as soon as a pipe has nothing to read, and
    /// then 20 times a second.
    pub fn poll(&mut self) -> Result<Poll<Option<Line>>> {
        while self.position < self.sources.len() {
            match self.poll_source() {
                Ok(Poll::Ready(None)) => {}
                Ok(polled) => return Ok(polled),
                Err(fault) => {
                    let source = self.sources.get(self.position)?;
                    // What is not passed on is lost, which a file that was named must not be.
                    if source.is_named() && matches!(fault, Fault::Unusable(_)) {
                        return Err(fault.into_error(&source));
                    }
                    let problem = excuse(fault, &source, self.options.skip_invalid)?;
                    self.options.notify(Notice::Skipped(source.place, problem));
                }
            }
            let header = self.current.take().and_then(|(_, lines)| lines.header);
            self.header = self.header.take().or(header);
            (self.position, self.has_warned) = (self.position + 1, false);
        }
        Ok(Poll::Ready(None))
    }

    /// `None` at the end of the current source.
    fn poll_source(&mut self) -> Result<Poll<Option<Line>>, Fault> {
        loop {
            let Some((source, lines)) = &mut self.current else {
                let source = self.sources.get(self.position)?;
                if !source.splitting.is_read() {
                    return Ok(Poll::Ready(None));
                }
                let lines = Lines::open(&source, &self.fields, &Counter::default())?;
                self.current = Some((source, lines));
                continue;
            };
            let Poll::Ready(unit) = lines.poll()? else { return Ok(Poll::Pending) };
            let Some(unit) = unit else { return Ok(Poll::Ready(None)) };
            if let (Role::Header, Some(first)) = (&unit.role, &self.header) {
                if lines.header.as_ref().is_some_and(|own| own != first) {
                    let cause = "its header differs from that of the first file";
                    return Err(source.place.invalid(cause).into());
                }
                continue;
            }
            let is_first_of_whole = unit.line == 1 && source.splitting == Splitting::Whole;
            let (line, doubt) = line_of(unit, source, &self.fields);
            if is_first_of_whole && starts_with_records(&line.bytes, 1) {
                self.options.notify(Notice::LooksLikeRecords(source.place.clone()));
            }
            if let Some(doubt) = doubt.filter(|_| !self.has_warned) {
                self.options.notify(doubt);
                self.has_warned = true;
            }
            return Ok(Poll::Ready(Some(line)));
        }
    }
}

fn line_of(unit: Unit, source: &Source, fields: &Fields) -> (Line, Option<Notice>) {
    let Found { id, record, doubt, .. } = unit.read(fields);
    let place = Place { line: Some(unit.line), ..source.place.clone() };
    let record = unit.is_document().then_some(record);
    let is_header = matches!(unit.role, Role::Header);
    let Unit { mut bytes, encoding, is_unended, .. } = unit;
    if encoding.is_utf16() {
        bytes = encoding.to_utf8(&bytes).into_owned();
    }
    bytes.extend(is_unended.then_some(b'\n'));
    let doubt = doubt.map(|doubt| doubt(place.clone()));
    (Line { id, record, is_header, bytes, place }, doubt)
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
