//! The documents of all sources in order, cut out but not yet parsed.

use std::sync::Arc;

use super::fields::{Fields, Found};
use super::lines::Lines;
#[cfg(feature = "parquet")]
use super::rows::{TableRow, TableRows};
use super::source::{Counter, Fault, Source, Splitting};
use super::sources::Sources;
use super::unit::{Role, Unit};
use super::whole;
use crate::Result;
use crate::documents::notice::Problem;

/// What a whole file counts for if its size is not known, and at most.
const UNKNOWN_FILE_BYTES: u64 = 1 << 20;
const MOST_FILE_BYTES: u64 = 1 << 30;

/// What there is to parse of a [`Piece`].
pub enum Body {
    /// All of its source, which is still to be read.
    Whole,
    Unit(Unit),
    #[cfg(feature = "parquet")]
    Row(TableRow),
    /// Why the source is left as it is. Nothing of it follows.
    LeftOut(Problem),
}

/// One document, ready to be handed to another thread.
pub struct Piece {
    pub source: Arc<Source>,
    /// `None` if it stands for its whole source.
    pub line: Option<u64>,
    pub body: Body,
    /// Roughly the memory that it takes, now or once it is read.
    pub bytes: usize,
}

impl Piece {
    pub fn read(&self, fields: &Fields, counter: &Counter) -> Found {
        match &self.body {
            Body::Whole => whole::read(&self.source, fields, counter),
            Body::Unit(unit) => unit.read(fields),
            #[cfg(feature = "parquet")]
            Body::Row(row) => row.find(fields),
            Body::LeftOut(problem) => Found::failed(problem.clone()),
        }
    }
}

/// A source that is being cut into pieces.
struct OpenSource {
    source: Arc<Source>,
    reader: Reader,
}

enum Reader {
    Whole,
    Lines(Box<Lines>),
    #[cfg(feature = "parquet")]
    Rows(Box<TableRows>),
}

impl OpenSource {
    fn new(source: Arc<Source>, fields: &Arc<Fields>, counter: &Counter) -> Result<Self, Fault> {
        let reader = match source.splitting {
            Splitting::Whole => Reader::Whole,
            #[cfg(feature = "parquet")]
            Splitting::Parquet | Splitting::Arrow => {
                Reader::Rows(Box::new(TableRows::open(&source, Some(fields))?))
            }
            #[cfg(not(feature = "parquet"))]
            Splitting::Parquet | Splitting::Arrow => {
                return Err(source.failed(crate::records::input::needs_feature("parquet")).into());
            }
            _ => Reader::Lines(Box::new(Lines::open(&source, fields, counter)?)),
        };
        Ok(Self { source, reader })
    }

    #[cfg_attr(not(feature = "parquet"), allow(unused_variables, reason = "text counts itself"))]
    fn next(
        &mut self,
        counter: &Counter,
        on_pause: &impl Fn() -> Result<()>,
    ) -> Result<Option<Piece>, Fault> {
        let source = self.source.clone();
        match &mut self.reader {
            Reader::Whole => {
                let bytes = source.size().unwrap_or(UNKNOWN_FILE_BYTES).min(MOST_FILE_BYTES);
                Ok(Some(Piece { source, line: None, body: Body::Whole, bytes: bytes as usize }))
            }
            Reader::Lines(lines) => {
                let Some(unit) = next_document(lines, on_pause)? else { return Ok(None) };
                let line = Some(unit.line);
                let bytes = unit.bytes.len();
                Ok(Some(Piece { source, line, body: Body::Unit(unit), bytes }))
            }
            #[cfg(feature = "parquet")]
            Reader::Rows(rows) => {
                let Some(row) = rows.next(&source)? else { return Ok(None) };
                let bytes = row.bytes();
                // A table is not read from front to back, so each row counts for an equal amount of it.
                let stored_bytes = match rows.total {
                    Some(total) => source.size().unwrap_or(0) / total.max(1),
                    None => bytes as u64,
                };
                counter.fetch_add(stored_bytes, std::sync::atomic::Ordering::Relaxed);
                Ok(Some(Piece { source, line: Some(rows.taken), body: Body::Row(row), bytes }))
            }
        }
    }
}

/// The next unit that is a document. One that is too large comes without its bytes.
fn next_document(
    lines: &mut Lines,
    on_pause: &impl Fn() -> Result<()>,
) -> Result<Option<Unit>, Fault> {
    while let Some(mut unit) = lines.next(on_pause)? {
        if let Role::TooLarge = unit.role {
            unit.bytes = Vec::new();
        }
        if unit.is_document() {
            return Ok(Some(unit));
        }
        // A long run of what is no document must not keep the caller from cancelling.
        on_pause()?;
    }
    Ok(None)
}

/// Gives the pieces of one source after another.
pub struct Pieces {
    sources: Arc<Sources>,
    fields: Arc<Fields>,
    counter: Counter,
    skips_damaged: bool,
    next_source: usize,
    current: Option<OpenSource>,
}

impl Pieces {
    pub fn new(
        sources: Arc<Sources>,
        fields: Arc<Fields>,
        counter: Counter,
        skips_damaged: bool,
    ) -> Self {
        Self { sources, fields, counter, skips_damaged, next_source: 0, current: None }
    }

    /// The next piece. `on_pause` is called while there is none yet, and can cancel.
    pub fn next(&mut self, on_pause: impl Fn() -> Result<()>) -> Result<Option<Piece>> {
        loop {
            let Some(current) = &mut self.current else {
                let Some(source) = self.next_source()? else { return Ok(None) };
                match OpenSource::new(source.clone(), &self.fields, &self.counter) {
                    Ok(opened) => self.current = Some(opened),
                    Err(fault) => return self.leave_out(source, fault).map(Some),
                }
                continue;
            };
            match current.next(&self.counter, &on_pause) {
                Ok(Some(piece)) => {
                    if let Body::Whole = piece.body {
                        self.current = None;
                    }
                    return Ok(Some(piece));
                }
                Ok(None) => self.current = None,
                Err(fault) => {
                    let source = current.source.clone();
                    return self.leave_out(source, fault).map(Some);
                }
            }
        }
    }

    /// The next source that is read at all.
    fn next_source(&mut self) -> Result<Option<Arc<Source>>> {
        while self.next_source < self.sources.len() {
            let source = self.sources.get(self.next_source)?;
            self.next_source += 1;
            if source.splitting.is_read() {
                return Ok(Some(Arc::new(source)));
            }
        }
        Ok(None)
    }

    /// The last piece of a source that has failed, if the run can go on without that.
    fn leave_out(&mut self, source: Arc<Source>, fault: Fault) -> Result<Piece> {
        let problem = fault.excuse(&source, self.skips_damaged)?;
        self.current = None;
        Ok(Piece { source, line: None, body: Body::LeftOut(problem), bytes: 0 })
    }
}
