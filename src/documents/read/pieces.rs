//! The documents of all sources in order, cut out but not yet parsed.

use std::sync::Arc;

use super::fields::{Fields, Found};
use super::lines::Lines;
#[cfg(feature = "parquet")]
use super::rows::{Row, Rows};
use super::sniff::{doubt_about_whole, is_named_json, wraps_records};
use super::source::{Counter, Fault, Source, Splitting};
use super::sources::Sources;
use super::unit::{Role, Unit};
use super::whole;
use crate::documents::notice::Problem;
use crate::records::json::unescape_strings;
use crate::{AnyId, Error, Result};

/// What to count for a file whose size is not known.
const UNKNOWN_SIZE: u64 = 1 << 20;

pub enum Content {
    Whole,
    Unit(Unit),
    #[cfg(feature = "parquet")]
    Row(Row),
    /// Why the source is left as it is. Nothing of it follows.
    LeftOut(Problem),
}

pub struct Piece {
    pub source: Arc<Source>,
    pub line: Option<u64>,
    pub content: Content,
}

impl Piece {
    pub fn read(&self, fields: &Fields, counter: &Counter) -> Found {
        match &self.content {
            Content::Whole => self.read_whole(fields, counter),
            Content::Unit(unit) => unit.read(fields),
            #[cfg(feature = "parquet")]
            Content::Row(row) => row.find(fields),
            Content::LeftOut(problem) => Found::plain(Err(problem.clone())),
        }
    }

    fn read_whole(&self, fields: &Fields, counter: &Counter) -> Found {
        let Some(name) = self.source.path.to_str() else {
            return Found::plain(Err(Problem::Unreadable("its name is not UTF-8".into())));
        };
        let mut found = Found::plain(whole::read(&self.source, fields, counter));
        found.id = Some(AnyId::Text(name.into()));
        if let Ok(record) = &mut found.record
            && !found.is_page
        {
            let text = record.text.as_bytes();
            let doubt = doubt_about_whole(&self.source, text);
            if !fields.means_whole_files {
                // A file of records that is nearly the same as another still has records of its own.
                record.is_verbatim = doubt.is_some() || wraps_records(&self.source, text);
                found.doubt = doubt;
            }
            if fields.unescapes_json && (doubt.is_some() || is_named_json(&self.source)) {
                record.text = unescape_strings(&record.text);
            }
        }
        found
    }
}

enum Open {
    Lines(Box<Lines>),
    #[cfg(feature = "parquet")]
    Rows(Box<Rows>),
}

/// A piece's line, what it holds, and its size in bytes.
type Cut = (Option<u64>, Content, usize);

pub struct Pieces {
    sources: Arc<Sources>,
    fields: Arc<Fields>,
    counter: Counter,
    skips_damaged: bool,
    /// The position of the next source.
    position: usize,
    current: Option<(Arc<Source>, Option<Open>)>,
}

impl Pieces {
    pub fn new(
        sources: Arc<Sources>,
        fields: Arc<Fields>,
        counter: Counter,
        skips_damaged: bool,
    ) -> Self {
        Self { sources, fields, counter, skips_damaged, position: 0, current: None }
    }

    /// The next piece, with its size in bytes.
    pub fn next(&mut self, on_pause: impl Fn() -> Result<()>) -> Result<Option<(Piece, usize)>> {
        loop {
            let Some((source, open)) = &mut self.current else {
                if self.position == self.sources.len() {
                    return Ok(None);
                }
                let source = self.sources.get(self.position)?;
                self.current = source.splitting.is_read().then(|| (Arc::new(source), None));
                self.position += 1;
                continue;
            };
            let source = source.clone();
            let cut = match cut(&source, open, &self.fields, &self.counter, &on_pause) {
                Ok(cut) => cut,
                Err(fault) => {
                    Some((None, Content::LeftOut(excuse(fault, &source, self.skips_damaged)?), 0))
                }
            };
            if matches!(cut, None | Some((_, Content::Whole | Content::LeftOut(_), _))) {
                self.current = None;
            }
            if let Some((line, content, size)) = cut {
                return Ok(Some((Piece { source, line, content }, size)));
            }
        }
    }
}

/// The reason to leave a source as it is, if the run can go on without it. A pipe cannot be left.
pub fn excuse(fault: Fault, source: &Source, skips_damaged: bool) -> Result<Problem> {
    match fault {
        Fault::Unusable(problem) if source.is_file() => Ok(problem),
        Fault::Damaged(_, cause) if source.is_file() && skips_damaged => {
            Ok(Problem::Unreadable(cause))
        }
        Fault::Fatal(Error::InvalidInput { line, cause, .. })
            if source.is_file() && skips_damaged =>
        {
            let place = line.map(|line| format!("line {line}: ")).unwrap_or_default();
            Ok(Problem::Unreadable(place + &cause.to_string()))
        }
        Fault::Damaged(place, cause) if source.is_file() => Err(place.invalid(format!(
            "{}; set `DocumentOptions::skip_invalid` to go on without this file",
            Problem::Unreadable(cause)
        ))),
        fault => Err(fault.into_error(source)),
    }
}

fn cut(
    source: &Source,
    open: &mut Option<Open>,
    fields: &Arc<Fields>,
    counter: &Counter,
    on_pause: &impl Fn() -> Result<()>,
) -> Result<Option<Cut>, Fault> {
    loop {
        match (&mut *open, source.splitting) {
            (None, Splitting::Whole) => {
                let size = source.size().unwrap_or(UNKNOWN_SIZE).min(1 << 30);
                return Ok(Some((None, Content::Whole, size as usize)));
            }
            #[cfg(feature = "parquet")]
            (None, Splitting::Parquet | Splitting::Arrow) => {
                *open = Some(Open::Rows(Box::new(Rows::open(source, Some(fields))?)))
            }
            #[cfg(not(feature = "parquet"))]
            (None, Splitting::Parquet | Splitting::Arrow) => {
                return Err(source.failed(crate::records::input::needs_feature("parquet")).into());
            }
            (None, _) => *open = Some(Open::Lines(Box::new(Lines::open(source, fields, counter)?))),
            (Some(Open::Lines(lines)), _) => match lines.next(on_pause)? {
                Some(mut unit) if unit.is_document() => {
                    if matches!(unit.role, Role::TooLarge) {
                        unit.bytes = Vec::new();
                    }
                    let (line, size) = (Some(unit.line), unit.bytes.len());
                    return Ok(Some((line, Content::Unit(unit), size)));
                }
                Some(_) => on_pause()?,
                None => return Ok(None),
            },
            #[cfg(feature = "parquet")]
            (Some(Open::Rows(rows)), _) => {
                let Some(row) = rows.next(source)? else { return Ok(None) };
                let size = row.bytes();
                let share = rows.total.map(|total| source.size().unwrap_or(0) / total.max(1));
                counter
                    .fetch_add(share.unwrap_or(size as u64), std::sync::atomic::Ordering::Relaxed);
                return Ok(Some((Some(rows.taken), Content::Row(row), size)));
            }
        }
    }
}
