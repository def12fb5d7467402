//! Works on every document in parallel, and hands the results out in order, numbered and checked.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::fields::Fields;
use super::notice::{Notice, Place, Problem};
use super::options::DocumentOptions;
use super::pieces::{Piece, Pieces};
use super::source::{Counter, Source, Splitting};
use crate::dedup::Value;
use crate::input::split_name;
use crate::pipeline::Pipeline;
use crate::progress::{Meter, Stage};
use crate::{AnyId, Options, Result};

/// Documents handed out between reports of progress.
const REPORT_EVERY: u64 = 32;

/// One document of a [`Corpus`](super::Corpus).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Document<T = Vec<u8>> {
    /// A file's path, a record's id, or else its number from 0 among those without one.
    pub id: AnyId,
    /// Whether the id is such a number.
    pub is_numbered: bool,
    /// Whether it is a record, which could have had an id of its own.
    pub is_record: bool,
    /// `None` if it is skipped, which has been [reported](DocumentOptions::on_notice).
    pub fingerprint: Option<T>,
    /// Where it is.
    pub place: Place,
    pub(super) source: usize,
    pub(super) value: Value,
}

/// A document as a worker leaves it.
struct Worked<T> {
    source: usize,
    place: Place,
    id: Option<AnyId>,
    outcome: Result<Result<T, Problem>>,
    value: Value,
    present: u64,
    looks_like_records: bool,
}

pub struct Reading<T> {
    pieces: Pieces,
    pipeline: Pipeline<Piece, Worked<T>>,
    sources: Arc<[Source]>,
    layout: DocumentOptions,
    fields: Fields,
    options: Options,
    counter: Counter,
    total_bytes: Option<u64>,
    /// The id of the next document without one.
    pub next_number: u64,
    handed_out: u64,
    /// The documents that gave a result, those that had no text, and what could not be read at all.
    usable: u64,
    empty: u64,
    pub unreadable: u64,
    /// Whether there were records, and which of the named fields any of them had.
    present: Option<u64>,
}

impl<T: Send + 'static> Reading<T> {
    /// `work` gives `None` for a text that has nothing for it.
    pub fn new(
        sources: Arc<[Source]>,
        layout: &DocumentOptions,
        fields: Fields,
        options: &Options,
        work: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Self {
        let whole = sources.iter().filter(|source| source.splitting == Splitting::Whole);
        for table in whole.filter(|own| matches!(&*split_name(&own.path).1, "csv" | "tsv")).take(1)
        {
            layout.notify(Notice::LooksLikeTable(table.place.clone()));
        }
        let counter = Counter::default();
        let shared = (sources.clone(), fields.clone(), counter.clone());
        let work = move |piece: Piece| {
            let (sources, fields, counter) = &shared;
            piece.read(sources, fields, counter, |found, looks_like_records| {
                let outcome = match found.text {
                    Ok(text) => work(&text).map(|result| result.ok_or(Problem::Empty)),
                    Err(problem) => Ok(Err(problem)),
                };
                let (source, place) = (piece.source, piece.place(sources));
                Worked {
                    source,
                    place,
                    id: found.id,
                    outcome,
                    value: found.value,
                    present: found.present,
                    looks_like_records,
                }
            })
        };
        Self {
            pieces: Pieces::new(sources.clone(), fields.clone(), counter.clone()),
            pipeline: Pipeline::new(options.thread_count(), work),
            total_bytes: sources.iter().map(Source::size).sum(),
            sources,
            layout: layout.clone(),
            fields,
            options: options.clone(),
            counter,
            next_number: 0,
            handed_out: 0,
            usable: 0,
            empty: 0,
            unreadable: 0,
            present: None,
        }
    }

    pub fn next(&mut self) -> Result<Option<Document<T>>> {
        let (observer, counter) = (self.options.observer.as_deref(), &self.counter);
        let report = || {
            Meter::new(observer, Stage::ReadingFiles, self.total_bytes)
                .advance(counter.load(Ordering::Relaxed) as usize)
        };
        let worked = self.pipeline.next(|| self.pieces.next(report))?;
        // A pipe whose writer was interrupted too has ended, which must not pass for a clean end.
        if worked.is_none() || self.handed_out.is_multiple_of(REPORT_EVERY) {
            report()?;
        }
        let Some(Worked { source, place, id, outcome, value, present, looks_like_records }) =
            worked
        else {
            return self.check_whole().map(|()| None);
        };
        if looks_like_records {
            self.layout.notify(Notice::LooksLikeRecords(place.clone()));
        }
        let is_record =
            !matches!(self.sources[source].splitting, Splitting::Whole | Splitting::Lines);
        let outcome = outcome?;
        if is_record && !matches!(outcome, Err(Problem::Malformed(_) | Problem::TooLarge)) {
            self.present = Some(self.present.unwrap_or(0) | present);
        }
        let fingerprint = match outcome {
            Ok(result) => Some(result),
            Err(problem) => self.skip(source, &place, problem).map(|()| None)?,
        };
        let is_numbered = id.is_none();
        let id = id.unwrap_or(AnyId::Number(self.next_number));
        self.next_number += u64::from(is_numbered);
        (self.handed_out, self.usable) =
            (self.handed_out + 1, self.usable + u64::from(fingerprint.is_some()));
        Ok(Some(Document { id, is_numbered, is_record, fingerprint, place, source, value }))
    }

    fn skip(&mut self, source: usize, place: &Place, problem: Problem) -> Result<()> {
        let is_only_input = self.sources.len() == 1 && self.sources[source].relative.is_none();
        match &problem {
            Problem::Malformed(_) if !self.layout.skip_invalid => {
                return Err(place.invalid(format!(
                    "{problem}; mend it, or set `DocumentOptions::skip_invalid`"
                )));
            }
            Problem::TooLarge if place.line.is_none() && is_only_input => {
                return Err(
                    place.invalid(format!("{problem}; split it, or set `DocumentOptions::lines`"))
                );
            }
            // A folder's large files are left out by a rule, not for want of a way to read them.
            Problem::TooLarge
                if place.line.is_none() && self.sources[source].relative.is_some() => {}
            // An empty file, such as the marker beside a folder's shards, shows nothing either way.
            Problem::Empty if self.sources[source].size() == Some(0) => {}
            Problem::Empty => self.empty += 1,
            _ => self.unreadable += 1,
        }
        self.layout.notify(Notice::Skipped(place.clone(), problem));
        Ok(())
    }

    /// Refuses what would otherwise pass for a result: a field that is misspelt, or nothing read.
    fn check_whole(&self) -> Result<()> {
        let Fields { texts, preferred, .. } = &self.fields;
        let place = self
            .sources
            .first()
            .map_or_else(|| Place::of_file("the input".as_ref()), |first| first.place.clone());
        let is_absent = |bit: usize| self.present.unwrap_or(0) >> bit & 1 == 0;
        // With one text field, records without it may lie among other documents.
        let must_have_all = self.present.is_some() && (self.usable == 0 || texts.len() > 1);
        if let Some(absent) = (0..texts.len()).find(|&bit| must_have_all && is_absent(bit)) {
            let name = &texts[absent];
            return Err(place.invalid(format!("no record has a field {name:?}; name the right one with `DocumentOptions::text_fields`")));
        }
        if let Some(name) = preferred.as_ref().filter(|_| self.usable > 0 && is_absent(texts.len()))
        {
            return Err(place.invalid(format!("no record has a field {name:?} to prefer by")));
        }
        if self.usable + self.empty == 0 && self.unreadable > 0 {
            return Err(place.invalid("no document could be read, here or in any other input"));
        }
        Ok(())
    }
}
