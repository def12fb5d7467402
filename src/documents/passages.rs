//! A search for passages, from files to files.

use std::path::Path;
use std::sync::Arc;

use super::census::Census;
use super::job::{Job, Paths, Purpose};
use super::labels::Labels;
use super::notice::Location;
use super::options::DocumentOptions;
use super::read::reading::Step;
use super::report::OverlapReport;
use super::review::{Excerpts, Quotations, excerpt};
use super::write::publication::KeptKind;
use crate::message::message;
use crate::overlap::{Counting, Gathering, Overlap, Passage, Reference};
use crate::text::Record;
use crate::{AnyId, Error, Result, Setting};

/// Sees the ids of a document and a reference that match, and their passage.
type Visit<'a> = dyn FnMut(&AnyId, &AnyId, &Passage) -> Result<()> + 'a;

pub fn find_passages(
    paths: &Paths,
    layout: &DocumentOptions,
    overlap: &Overlap,
    visit: &mut Visit,
) -> Result<OverlapReport> {
    if paths.outputs.audit.is_some() {
        return Err(Error::invalid("a search for passages has no audit"));
    }
    let has_report = paths.outputs.report.is_some();
    let mut gathering = Gathering::new(overlap.rule, &overlap.options)?;
    let mut excerpts = Excerpts::new(&overlap.options);
    let purpose = Purpose { by: overlap.rule.by, must_check_all: true, ..Purpose::default() };
    let mut job = Job::start(paths, layout, purpose, &overlap.options)?;

    let reference = gather_reference(&mut job, overlap, has_report, &mut gathering, &mut excerpts)?;
    let reference_path = &paths.references[0];
    check_against_fields(layout, &reference, reference_path)?;
    let finder = Arc::new(gathering.finish().map_err(|error| blame(reference_path, error))?);

    let reference_labels = job.take_labels();
    let mut findings = Findings {
        counting: Counting::new(finder.counts),
        keep: Vec::new(),
        quotations: Quotations::new(overlap, &reference_labels, excerpts),
        reference_labels: &reference_labels,
        has_report,
    };
    let search = move |record: &Record| {
        let text = record.text();
        let Some(passages) = finder.find(text)? else { return Ok(None) };
        let shown = if has_report && !passages.is_empty() { text } else { "" };
        Ok(Some(Searched { text: shown.into(), passages }))
    };
    let input = job.read_input(search, |step| findings.take(step, visit))?;

    let Findings { counting, keep, quotations, .. } = findings;
    let report = OverlapReport { counts: counting.counts, input, reference };
    job.decide(keep);
    let publication = job.publication(KeptKind::Clean)?;
    publication.write_report(|| quotations.page(&report, &counting.hits))?;
    publication.publish()?.finish();
    Ok(report)
}

/// What a worker thread makes of one document of the reference.
#[derive(Default)]
struct PreparedReference {
    reference: Reference,
    /// It is empty unless there is a report.
    excerpt: String,
}

/// Reads the reference into `gathering` and `excerpts`. It is an error if none was named.
fn gather_reference(
    job: &mut Job,
    overlap: &Overlap,
    has_report: bool,
    gathering: &mut Gathering,
    excerpts: &mut Excerpts,
) -> Result<Census> {
    let rule = overlap.rule;
    let prepare = move |record: &Record| {
        let excerpt = excerpt(if has_report { record.text() } else { "" });
        Ok(Reference::new(record, rule).map(|reference| PreparedReference { reference, excerpt }))
    };
    let census = job.read_reference(prepare, |step| match step {
        Step::Document(document) => {
            let prepared = document.result.unwrap_or_default();
            excerpts.push(&prepared.excerpt)?;
            gathering.push(&prepared.reference)
        }
        Step::LeftOut(totals) => {
            gathering.withdraw(totals.documents);
            Ok(())
        }
    })?;
    census.ok_or_else(|| Error::invalid("a search for passages needs a reference"))
}

/// Refuses fields that are named for a reference without records.
fn check_against_fields(layout: &DocumentOptions, reference: &Census, path: &Path) -> Result<()> {
    if !layout.against_fields.is_empty() && !reference.has_records() {
        let cause = message!["it was not read as records, so it has no ", Setting::AgainstFields];
        return Err(Location::of_file(path).invalid(cause));
    }
    Ok(())
}

/// Turns a complaint about the references into one about their file.
fn blame(reference: &Path, error: Error) -> Error {
    match error {
        Error::InvalidArgument(cause) => Location::of_file(reference).invalid(cause),
        other => other,
    }
}

/// What a worker thread has found in one document of the input.
#[derive(Default)]
struct Searched {
    /// It is empty unless a report may quote it.
    text: String,
    passages: Vec<Passage>,
}

/// What has been found in the input so far.
struct Findings<'a> {
    counting: Counting,
    /// Whether each document is free of the references.
    keep: Vec<bool>,
    quotations: Quotations<'a>,
    reference_labels: &'a Labels,
    has_report: bool,
}

impl Findings<'_> {
    fn take(&mut self, step: Step<Searched>, visit: &mut Visit) -> Result<()> {
        match step {
            Step::Document(document) => {
                let Searched { text, mut passages } = document.result.unwrap_or_default();
                self.counting.push(&mut passages);
                self.keep.push(passages.is_empty());
                if self.has_report {
                    self.quotations.note(&document.id, &text, &passages);
                }
                for passage in &passages {
                    visit(&document.id, &self.reference_labels.id(passage.reference)?, passage)?;
                }
            }
            // Nothing of a skipped file counts as removed, whatever has been found at its start.
            Step::LeftOut(totals) => {
                let first = self.keep.len().saturating_sub(totals.documents);
                self.keep[first..].fill(true);
            }
        }
        Ok(())
    }
}
