//! The documents of all sources in order, cut out but not yet parsed.

use std::sync::Arc;

use super::fields::{Fields, Found};
use super::lines::{Lines, Role, Unit};
use super::notice::{Place, Problem};
#[cfg(feature = "parquet")]
use super::parquet_records::{ParquetRecords, Rows};
use super::source::{Counter, Source, Splitting, is_standard, looks_like_records};
use super::whole;
use crate::{AnyId, Result};

/// What to count for a file whose size is not known.
const UNKNOWN_SIZE: u64 = 1 << 20;

enum Content {
    Whole,
    Unit(Unit),
    #[cfg(feature = "parquet")]
    Row(Arc<Rows>, usize),
}

pub struct Piece {
    /// Its position among the sources.
    pub source: usize,
    line: Option<u64>,
    content: Content,
}

impl Piece {
    pub fn place(&self, sources: &[Source]) -> Place {
        Place { line: self.line, ..sources[self.source].place.clone() }
    }

    /// Calls `work` with what it holds, and whether that is plain text that looks like records.
    pub fn read<T>(
        &self,
        sources: &[Source],
        fields: &Fields,
        counter: &Counter,
        work: impl FnOnce(Found, bool) -> T,
    ) -> T {
        let source = &sources[self.source];
        match (&self.content, source.path.to_str()) {
            (Content::Whole, Some(name)) => {
                let text = whole::read(source, fields.decoder, counter);
                let is_doubtful = is_standard(&source.path)
                    && text.as_ref().is_ok_and(|text| looks_like_records(text.as_bytes()));
                work(
                    Found {
                        id: Some(AnyId::Text(name.into())),
                        ..Found::plain(text.map(Into::into))
                    },
                    is_doubtful,
                )
            }
            (Content::Whole, None) => {
                work(Found::plain(Err(Problem::Unreadable("its name is not UTF-8".into()))), false)
            }
            (Content::Unit(unit), _) => unit.read(fields, |found| work(found, false)),
            #[cfg(feature = "parquet")]
            (Content::Row(rows, row), _) => work(rows.find(*row, fields), false),
        }
    }
}

enum Open {
    Lines(Box<Lines>),
    #[cfg(feature = "parquet")]
    Parquet(ParquetRecords),
}

pub struct Pieces {
    sources: Arc<[Source]>,
    fields: Fields,
    counter: Counter,
    /// The position of the open source, or else of the next.
    position: usize,
    open: Option<Open>,
}

impl Pieces {
    pub fn new(sources: Arc<[Source]>, fields: Fields, counter: Counter) -> Self {
        Self { sources, fields, counter, position: 0, open: None }
    }

    /// The next piece, with its size in bytes.
    pub fn next(&mut self, on_pause: impl Fn() -> Result<()>) -> Result<Option<(Piece, usize)>> {
        while let Some(source) = self.sources.get(self.position) {
            let position = self.position;
            let piece =
                |line, content, size| Ok(Some((Piece { source: position, line, content }, size)));
            match (&mut self.open, source.splitting) {
                (None, Splitting::Whole) => {
                    self.position += 1;
                    return piece(
                        None,
                        Content::Whole,
                        source.size().unwrap_or(UNKNOWN_SIZE).min(1 << 30) as usize,
                    );
                }
                #[cfg(feature = "parquet")]
                (None, Splitting::Parquet) => {
                    self.open = Some(Open::Parquet(ParquetRecords::open(source, &self.fields)?))
                }
                #[cfg(not(feature = "parquet"))]
                (None, Splitting::Parquet) => {
                    return Err(source.failed(crate::input::needs_feature("parquet")));
                }
                (None, _) => {
                    self.open = Some(Open::Lines(Box::new(Lines::open(
                        source,
                        &self.fields,
                        &self.counter,
                    )?)))
                }
                (Some(Open::Lines(lines)), _) => match lines.next(&on_pause)? {
                    Some(mut unit) if unit.is_document() => {
                        if matches!(unit.role, Role::TooLarge) {
                            unit.bytes = Vec::new();
                        }
                        let (line, size) = (Some(unit.line), unit.bytes.len());
                        return piece(line, Content::Unit(unit), size);
                    }
                    Some(_) => on_pause()?,
                    None => (self.open, self.position) = (None, position + 1),
                },
                #[cfg(feature = "parquet")]
                (Some(Open::Parquet(records)), _) => match records.next(&self.fields)? {
                    Some((rows, row)) => {
                        let share = source.size().unwrap_or(0) / records.total.max(1);
                        self.counter.fetch_add(share, std::sync::atomic::Ordering::Relaxed);
                        let size = rows.bytes(row);
                        return piece(Some(records.taken), Content::Row(rows, row), size);
                    }
                    None => (self.open, self.position) = (None, position + 1),
                },
            }
        }
        Ok(None)
    }
}
