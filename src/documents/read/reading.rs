//! Works on every document in parallel, and hands the results out in order, numbered and checked.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::fields::{Fields, Found};
use super::pieces::{Content, Piece, Pieces};
use super::skips::{Demands, Skips};
use super::source::{Counter, Source, Splitting};
use super::sources::Sources;
use crate::dedup::Value;
use crate::documents::census::Census;
use crate::documents::notice::{Notice, Place, Problem};
use crate::documents::options::DocumentOptions;
use crate::support::pipeline::Pipeline;
use crate::support::progress::{Meter, Stage};
use crate::text::Record;
use crate::{AnyId, Options, Result};

/// Documents handed out between reports of progress.
const REPORT_EVERY: u64 = 32;

/// One document of a [`Corpus`](crate::documents::Corpus).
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
    pub(crate) source: usize,
    pub(crate) value: Value,
    /// Whether it may hold text that could not be read.
    pub(crate) is_unchecked: bool,
}

pub enum Step<T> {
    Document(Document<T>),
    /// A source is skipped, with whatever it has given so far.
    LeftOut(SourceTotals),
}

/// What one source has given.
#[derive(Clone, Copy, Default)]
pub struct SourceTotals {
    pub source: usize,
    pub documents: usize,
    /// The documents that gave a result, and the pages among those.
    pub usable: usize,
    pages: usize,
    has_warned: bool,
    /// Once it is left out: whether it may hold text.
    pub is_unchecked: bool,
}

/// A document as a worker leaves it.
struct Worked<T> {
    source: Arc<Source>,
    line: Option<u64>,
    id: Option<AnyId>,
    outcome: Result<Result<T, Problem>>,
    value: Value,
    present: u64,
    doubt: Option<fn(Place) -> Notice>,
    is_page: bool,
    is_left_out: bool,
    /// Whether it is a whole file of the reference that could be many documents.
    could_be_many: bool,
}

pub struct Reading<T> {
    pieces: Pieces,
    pipeline: Pipeline<Piece, Worked<T>>,
    sources: Arc<Sources>,
    layout: DocumentOptions,
    skips: Skips,
    demands: Demands,
    fields: Arc<Fields>,
    options: Options,
    counter: Counter,
    total_bytes: Option<u64>,
    /// The id of the next document without one.
    pub next_number: u64,
    handed_out: u64,
    /// Of all sources before that of `tally`.
    pub census: Census,
    tally: SourceTotals,
    /// Whether there were records, and which of the named fields any of them had.
    present: Option<u64>,
}

impl<T: Send + 'static> Reading<T> {
    /// `work` gives `None` for a text that has nothing for it.
    pub fn new(
        sources: Arc<Sources>,
        layout: &DocumentOptions,
        fields: Arc<Fields>,
        options: &Options,
        demands: Demands,
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let counter = Counter::default();
        let shared = (fields.clone(), counter.clone());
        let work = move |piece: Piece| {
            let Found { id, record, is_page, value, present, doubt } =
                piece.read(&shared.0, &shared.1);
            let is_plain_file = matches!(piece.content, Content::Whole) && !is_page;
            let is_many = |record: &Record| {
                let has_lines = || record.text.trim().contains(['\n', '\r']);
                // Nothing contains a whole file of records, so all would pass for clean.
                record.is_verbatim && (demands.must_check_all || demands.is_beside_records)
                    || demands.is_beside_records && has_lines()
            };
            Worked {
                source: piece.source,
                line: piece.line,
                is_page,
                is_left_out: matches!(piece.content, Content::LeftOut(_)),
                could_be_many: demands.may_be_many
                    && is_plain_file
                    && record.as_ref().is_ok_and(is_many),
                outcome: match record {
                    Ok(record) => work(&record).map(|result| result.ok_or(Problem::Empty)),
                    Err(problem) => Ok(Err(problem)),
                },
                id,
                value,
                present,
                doubt,
            }
        };
        let sizes = sources.with(Splitting::is_read).map(|source| Ok(source?.size()));
        Ok(Self {
            pieces: Pieces::new(
                sources.clone(),
                fields.clone(),
                counter.clone(),
                layout.skip_invalid,
            ),
            pipeline: Pipeline::new(options.thread_count(), work),
            total_bytes: sizes.sum::<Result<_>>()?,
            census: Census::new(&sources.splittings, fields.texts.iter().map(|path| &*path.name)),
            skips: Skips::new(&sources, layout, &fields, demands)?,
            demands,
            sources,
            layout: layout.clone(),
            fields,
            options: options.clone(),
            counter,
            next_number: 0,
            handed_out: 0,
            tally: SourceTotals::default(),
            present: None,
        })
    }

    pub fn next(&mut self) -> Result<Option<Step<T>>> {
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
        self.handed_out += 1;
        let source = worked.as_ref().map_or(usize::MAX, |worked| worked.source.number);
        if source != self.tally.source {
            self.skips.end_source()?;
            let ended = std::mem::replace(
                &mut self.tally,
                SourceTotals { source, ..SourceTotals::default() },
            );
            if let Some(&splitting) = self.sources.splittings.get(ended.source) {
                self.census.add(splitting, ended.usable, ended.pages);
            }
        }
        match worked {
            Some(worked) => self.take(worked).map(Some),
            None => self.check_whole().map(|()| None),
        }
    }

    fn take(&mut self, worked: Worked<T>) -> Result<Step<T>> {
        let Worked {
            source,
            line,
            id,
            outcome,
            value,
            present,
            doubt,
            is_page,
            is_left_out,
            could_be_many,
        } = worked;
        let (place, outcome) = (Place { line, ..source.place.clone() }, outcome?);
        let (is_record, is_whole) = (source.splitting.has_records(), line.is_none());
        let is_lone_reference = self.demands.may_be_many && could_be_many;
        if is_lone_reference && self.demands.must_check_all {
            return Err(place.invalid(
                "it could be one reference or many; set `DocumentOptions::lines` to look for each line, \
                 `DocumentOptions::against_fields` for the fields of its records, \
                 `DocumentOptions::whole` for all of it, or `DocumentOptions::include` to leave it out",
            ));
        }
        if let Some(doubt) = doubt.or(is_lone_reference.then_some(Notice::WholeReference))
            && !std::mem::replace(&mut self.tally.has_warned, true)
        {
            // A folder of a thousand questions, each a file, needs no thousand warnings.
            self.demands.may_be_many &= source.is_named() || !is_lone_reference;
            self.layout.notify(doubt(place.clone()));
        }
        if is_record
            && !is_whole
            && !matches!(outcome, Err(Problem::Malformed(_) | Problem::TooLarge))
        {
            self.present = Some(self.present.unwrap_or(0) | present);
        }
        let (fingerprint, is_unchecked) = match outcome {
            Ok(result) => (Some(result), self.skips.note_usable().map(|()| false)?),
            Err(problem) => (None, self.skips.skip(&source, &place, problem)?),
        };
        if is_whole && fingerprint.is_none() {
            self.census.skip_file(source.splitting);
        }
        if is_left_out {
            let nothing = SourceTotals { source: source.number, ..SourceTotals::default() };
            let given = std::mem::replace(&mut self.tally, nothing);
            return Ok(Step::LeftOut(SourceTotals { is_unchecked, ..given }));
        }
        self.tally.documents += 1;
        self.tally.usable += usize::from(fingerprint.is_some());
        self.tally.pages += usize::from(fingerprint.is_some() && is_page);
        let is_numbered = id.is_none();
        let (id, source) = (id.unwrap_or(AnyId::Number(self.next_number)), source.number);
        self.next_number += u64::from(is_numbered);
        Ok(Step::Document(Document {
            id,
            is_numbered,
            is_record,
            fingerprint,
            place,
            source,
            value,
            is_unchecked,
        }))
    }

    /// Refuses what would otherwise pass for a result: a field that is misspelt, or nothing read.
    fn check_whole(&self) -> Result<()> {
        let Fields { texts, texts_option, preferred, .. } = &*self.fields;
        let with_records = self.sources.with(Splitting::has_records);
        let first = with_records.chain(self.sources.with(Splitting::is_read)).next().transpose()?;
        let place = first.map_or_else(|| Place::of_file("the input".as_ref()), |first| first.place);
        let is_absent = |bit: usize| self.present.unwrap_or(0) >> bit & 1 == 0;
        let usable = self.census.documents();
        // With one text field, records without it may lie among other documents.
        let must_have_all = self.present.is_some() && (usable == 0 || texts.len() > 1);
        if let Some(absent) = (0..texts.len()).find(|&bit| must_have_all && is_absent(bit)) {
            let name = &texts[absent].name;
            let cause =
                format!("no record has a field {name:?}; name the right one with {texts_option}");
            return Err(place.invalid(cause));
        }
        if let Some(path) = preferred.as_ref().filter(|_| usable > 0 && is_absent(texts.len())) {
            return Err(
                place.invalid(format!("no record has a field {:?} to prefer by", path.name))
            );
        }
        if self.demands.must_check_all && self.present.is_some() && usable == 0 {
            let name = &texts[0].name;
            let cause = format!(
                "no record has any text in {name:?}; name the right field with {texts_option}"
            );
            return Err(place.invalid(cause));
        }
        if usable + self.skips.empty == 0 && self.skips.unreadable > 0 {
            return Err(place.invalid("no document could be read, here or in any other input"));
        }
        Ok(())
    }
}
