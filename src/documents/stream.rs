use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use super::csv::Header;
use super::fields::Fields;
use super::lines::{Lines, Role, Unit};
use super::notice::{Notice, Place, Problem};
use super::options::DocumentOptions;
use super::source::{Counter, Source, Splitting, looks_like_records};
use crate::{AnyId, Result};

/// A line or record of a [`Stream`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// As it stands in the input, with its newline.
    pub bytes: Vec<u8>,
    /// A record's own id.
    pub id: Option<AnyId>,
    /// `None` for what is no document: a header, a line between records, or a later part of a line
    /// that is too long to hold.
    pub text: Option<Result<String, Problem>>,
    /// Where it is.
    pub place: Place,
}

/// From [`Corpus::stream`](super::Corpus::stream).
pub struct Stream {
    sources: std::vec::IntoIter<Source>,
    current: Option<(Source, Lines)>,
    options: DocumentOptions,
    fields: Fields,
    /// That of the first CSV file, which stands for them all.
    header: Option<Arc<Header>>,
}

impl Stream {
    pub(super) fn new(sources: Vec<Source>, options: DocumentOptions, fields: Fields) -> Self {
        Self { sources: sources.into_iter(), current: None, options, fields, header: None }
    }

    /// The next line, or `None` at the end. It is pending as soon as a pipe has nothing to read, and
    /// then 20 times a second.
    pub fn poll(&mut self) -> Result<Poll<Option<Line>>> {
        loop {
            let Some((source, lines)) = &mut self.current else {
                let Some(source) = self.sources.next() else { return Ok(Poll::Ready(None)) };
                let mut lines = Lines::open(&source, &self.fields, &Counter::default())?;
                if source.relative.is_some() && lines.is_binary() {
                    self.options.notify(Notice::Skipped(source.place, Problem::Binary));
                } else {
                    self.current = Some((source, lines));
                }
                continue;
            };
            let Poll::Ready(unit) = lines.poll()? else { return Ok(Poll::Pending) };
            let Some(unit) = unit else {
                self.header = self.header.take().or(lines.header.take());
                self.current = None;
                continue;
            };
            if let (Role::Header, Some(first)) = (&unit.role, &self.header) {
                if lines.header.as_ref().is_some_and(|own| !own.is_like(first)) {
                    return Err(source
                        .place
                        .invalid("its header differs from that of the first file"));
                }
                continue;
            }
            if unit.line == 1
                && source.splitting == Splitting::Whole
                && looks_like_records(&unit.bytes)
            {
                self.options.notify(Notice::LooksLikeRecords(source.place.clone()));
            }
            return Ok(Poll::Ready(Some(line_of(unit, source, &self.fields))));
        }
    }
}

fn line_of(unit: Unit, source: &Source, fields: &Fields) -> Line {
    let (id, text) = unit.read(fields, |found| (found.id, found.text.map(Into::into)));
    let place = Place { line: Some(unit.line), ..source.place.clone() };
    Line { id, text: unit.is_document().then_some(text), bytes: unit.bytes, place }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
