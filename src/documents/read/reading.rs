//! Works on every document in parallel, and hands the results out in order, numbered and checked.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::fields::{Fields, Found, Presence};
use super::pieces::{Body, Piece, Pieces};
use super::skips::{Demands, Skips};
use super::source::{Counter, Source, Splitting};
use super::sources::Sources;
use crate::dedup::Value;
use crate::documents::census::Census;
use crate::documents::notice::{Doubt, Location, Notice, Problem};
use crate::documents::options::DocumentOptions;
use crate::message::{Message, Phrase, Setting, message};
use crate::support::pipeline::Pipeline;
use crate::support::progress::{Meter, Stage};
use crate::text::Record;
use crate::{AnyId, Options, Result};

/// Documents handed out between reports of progress.
const REPORT_EVERY: u64 = 32;
/// Stands for the current source once the last has ended.
const NO_SOURCE: usize = usize::MAX;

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
    /// What the work has made of it. `None` if it is skipped, which has been
    /// [reported](DocumentOptions::on_notice).
    pub result: Option<T>,
    /// Where it is.
    pub location: Location,
    /// The position of its source.
    pub(crate) source: usize,
    /// The value of its preferred field.
    pub(crate) preferred: Value,
    /// Whether it may hold text that could not be read.
    pub(crate) is_unchecked: bool,
}

/// What a [`Reading`] hands out.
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
    /// The documents that gave a result.
    pub usable: usize,
    /// The pages among those.
    pages: usize,
    /// Whether a doubt about it has been reported. Later ones are not.
    has_warned: bool,
    /// Once it is left out: whether it may hold text.
    pub is_unchecked: bool,
}

impl SourceTotals {
    fn new(source: usize) -> Self {
        Self { source, ..Self::default() }
    }

    fn count(&mut self, is_usable: bool, is_page: bool) {
        self.documents += 1;
        self.usable += usize::from(is_usable);
        self.pages += usize::from(is_usable && is_page);
    }
}

/// A document as a worker leaves it.
struct Worked<T> {
    source: Arc<Source>,
    line: Option<u64>,
    id: Option<AnyId>,
    /// The outer error ends the run, and the inner one concerns this document alone.
    outcome: Result<Result<T, Problem>>,
    value: Value,
    present: Presence,
    doubt: Option<Doubt>,
    is_page: bool,
    is_left_out: bool,
    /// Whether it is a whole file of the reference that could be many documents.
    could_be_many: bool,
}

/// What each thread does with a piece.
struct Worker<W> {
    fields: Arc<Fields>,
    counter: Counter,
    demands: Demands,
    work: W,
}

impl<T, W: Fn(&Record) -> Result<Option<T>>> Worker<W> {
    fn run(&self, piece: Piece) -> Worked<T> {
        let Found { id, record, is_page, value, present, doubt } =
            piece.read(&self.fields, &self.counter);
        let is_plain_file = matches!(piece.body, Body::Whole) && !is_page;
        let could_be_many = self.demands.may_be_many
            && is_plain_file
            && record.as_ref().is_ok_and(|record| self.looks_like_many(record));
        let outcome = match record {
            Ok(record) => (self.work)(&record).map(|result| result.ok_or(Problem::Empty)),
            Err(problem) => Ok(Err(problem)),
        };
        Worked {
            source: piece.source,
            line: piece.line,
            id,
            outcome,
            value,
            present,
            doubt,
            is_page,
            is_left_out: matches!(piece.body, Body::LeftOut(_)),
            could_be_many,
        }
    }

    /// Whether a whole file of the reference may be meant as records or lines.
    fn looks_like_many(&self, file: &Record) -> bool {
        if self.demands.is_beside_records {
            file.is_verbatim || file.text.trim().contains(['\n', '\r'])
        } else {
            // Nothing contains a whole file of records, so all would pass for clean.
            file.is_verbatim && self.demands.must_check_all
        }
    }
}

/// One pass over the documents of some sources, with a result of type `T` for each.
pub struct Reading<T> {
    pieces: Pieces,
    pipeline: Pipeline<Piece, Worked<T>>,
    sources: Arc<Sources>,
    document_options: DocumentOptions,
    skips: Skips,
    demands: Demands,
    fields: Arc<Fields>,
    options: Options,
    counter: Counter,
    /// `None` if there is a pipe among the sources.
    total_bytes: Option<u64>,
    /// The id of the next document without one.
    pub next_number: u64,
    handed_out: u64,
    /// Counts the documents of all sources before the current one.
    pub census: Census,
    current: SourceTotals,
    /// Which of the wanted fields any record has had; `None` until there has been a record.
    present: Option<Presence>,
}

impl<T: Send + 'static> Reading<T> {
    /// `work` gives `None` for a text that has nothing for it.
    pub fn new(
        sources: Arc<Sources>,
        document_options: &DocumentOptions,
        fields: Arc<Fields>,
        options: &Options,
        demands: Demands,
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let counter = Counter::default();
        let worker = Worker { fields: fields.clone(), counter: counter.clone(), demands, work };
        let skips_damaged = document_options.skip_invalid;
        let sizes = sources.with(Splitting::is_read).map(|source| Ok(source?.size()));
        Ok(Self {
            pieces: Pieces::new(sources.clone(), fields.clone(), counter.clone(), skips_damaged),
            pipeline: Pipeline::new(options.thread_count(), move |piece| worker.run(piece)),
            total_bytes: sizes.sum::<Result<_>>()?,
            census: Census::new(&sources.splittings, fields.texts.iter().map(|path| &*path.name)),
            skips: Skips::new(&sources, document_options, &fields, demands)?,
            demands,
            sources,
            document_options: document_options.clone(),
            fields,
            options: options.clone(),
            counter,
            next_number: 0,
            handed_out: 0,
            current: SourceTotals::default(),
            present: None,
        })
    }

    /// The next step, or `None` once everything has been read and found to make sense.
    pub fn next(&mut self) -> Result<Option<Step<T>>> {
        let worked = self.next_worked()?;
        let source = worked.as_ref().map_or(NO_SOURCE, |worked| worked.source.number);
        if source != self.current.source {
            self.move_to_source(source)?;
        }
        let Some(worked) = worked else {
            self.check_fields_were_found()?;
            self.check_something_was_read()?;
            return Ok(None);
        };
        self.take(worked).map(Some)
    }

    /// Feeds the workers until the next document is done, and reports progress.
    fn next_worked(&mut self) -> Result<Option<Worked<T>>> {
        let observer = self.options.observer.as_deref();
        let report = || {
            let bytes_read = self.counter.load(Ordering::Relaxed) as usize;
            Meter::new(observer, Stage::ReadingFiles, self.total_bytes).advance(bytes_read)
        };
        let worked = self.pipeline.next(|| {
            let Some(piece) = self.pieces.next(report)? else { return Ok(None) };
            let bytes = piece.bytes;
            Ok(Some((piece, bytes)))
        })?;

        // A pipe whose writer was interrupted too has ended, which must not pass for a clean end.
        if worked.is_none() || self.handed_out.is_multiple_of(REPORT_EVERY) {
            report()?;
        }
        self.handed_out += 1;
        Ok(worked)
    }

    fn move_to_source(&mut self, source: usize) -> Result<()> {
        self.skips.end_source()?;
        let ended = std::mem::replace(&mut self.current, SourceTotals::new(source));
        if let Some(&splitting) = self.sources.splittings.get(ended.source) {
            self.census.add(splitting, ended.usable, ended.pages);
        }
        Ok(())
    }

    /// Checks, counts and numbers a document.
    fn take(&mut self, worked: Worked<T>) -> Result<Step<T>> {
        let source = &*worked.source;
        let location = source.location.at_line(worked.line);
        let outcome = worked.outcome?;
        self.warn(source, &location, worked.doubt, worked.could_be_many)?;

        let is_record = source.splitting.has_records();
        let is_whole_file = worked.line.is_none();
        let was_parsed = !matches!(outcome, Err(Problem::Malformed(_) | Problem::TooLarge));
        if is_record && !is_whole_file && was_parsed {
            self.present.get_or_insert_default().add(worked.present);
        }

        let mut fingerprint = None;
        let mut is_unchecked = false;
        match outcome {
            Ok(result) => {
                self.skips.note_usable()?;
                fingerprint = Some(result);
            }
            Err(problem) => {
                is_unchecked = self.skips.skip(source, &location, problem)?;
                if is_whole_file {
                    self.census.skip_file(source.splitting);
                }
            }
        }

        if worked.is_left_out {
            let given = std::mem::replace(&mut self.current, SourceTotals::new(source.number));
            return Ok(Step::LeftOut(SourceTotals { is_unchecked, ..given }));
        }
        self.current.count(fingerprint.is_some(), worked.is_page);
        Ok(Step::Document(Document {
            is_numbered: worked.id.is_none(),
            id: worked.id.unwrap_or_else(|| self.take_number()),
            is_record,
            result: fingerprint,
            location,
            source: source.number,
            preferred: worked.value,
            is_unchecked,
        }))
    }

    fn take_number(&mut self) -> AnyId {
        let number = self.next_number;
        self.next_number += 1;
        AnyId::Number(number)
    }

    /// Reports the first doubt about each source. One about a reference is an error, if what does not
    /// match it will be called clean.
    fn warn(
        &mut self,
        source: &Source,
        location: &Location,
        doubt: Option<Doubt>,
        could_be_many: bool,
    ) -> Result<()> {
        let is_doubtful_reference = self.demands.may_be_many && could_be_many;
        if is_doubtful_reference && self.demands.must_check_all {
            return Err(location.invalid(one_reference_or_many()));
        }

        let doubt = match doubt {
            Some(doubt) => doubt,
            None if is_doubtful_reference => Notice::WholeReference,
            None => return Ok(()),
        };
        if self.current.has_warned {
            return Ok(());
        }
        self.current.has_warned = true;
        // A folder of a thousand questions, each a file, needs no thousand warnings.
        if is_doubtful_reference && !source.is_named() {
            self.demands.may_be_many = false;
        }
        self.document_options.notify(doubt(location.clone()));
        Ok(())
    }

    /// Refuses a field that seems misspelt, since what came of it would pass for a result.
    fn check_fields_were_found(&self) -> Result<()> {
        let Fields { texts, texts_option, preferred, .. } = &*self.fields;
        let has_records = self.present.is_some();
        let present = self.present.unwrap_or_default();
        let has_documents = self.census.documents() > 0;

        // With one text field, records without it may lie among other documents.
        let must_have_all = has_records && (!has_documents || texts.len() > 1);
        if must_have_all
            && let Some(absent) = (0..texts.len()).find(|&position| !present.has_text(position))
        {
            let lack = format!("no record has a field {:?}", texts[absent].name);
            return self.refuse(message![lack, "; name the right one with ", *texts_option]);
        }
        if let Some(path) = preferred
            && has_documents
            && !present.has_preferred()
        {
            return self.refuse(format!("no record has a field {:?} to prefer by", path.name));
        }
        if self.demands.must_check_all && has_records && !has_documents {
            let lack = format!("no record has any text in {:?}", texts[0].name);
            return self.refuse(message![lack, "; name the right field with ", *texts_option]);
        }
        Ok(())
    }

    fn check_something_was_read(&self) -> Result<()> {
        if self.census.documents() == 0 && self.skips.has_only_failures() {
            return self.refuse("no document could be read, here or in any other input");
        }
        Ok(())
    }

    /// Fails for the sources as a whole. The error names the first with records, or else the first.
    fn refuse(&self, cause: impl Into<Message>) -> Result<()> {
        let with_records = self.sources.with(Splitting::has_records);
        let mut candidates = with_records.chain(self.sources.with(Splitting::is_read));
        let location = match candidates.next() {
            Some(source) => source?.location,
            None => Location::of_file("the input".as_ref()),
        };
        Err(location.invalid(cause))
    }
}

fn one_reference_or_many() -> Message {
    message![
        "it could be one reference or many; ",
        Phrase::Set(Setting::Lines),
        " to look for each line, ",
        Setting::AgainstFields,
        " for the fields of its records, ",
        Setting::Whole,
        " for all of it, or ",
        Setting::Include,
        " to leave it out",
    ]
}
