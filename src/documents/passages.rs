//! A search for passages, from files to files.

use std::sync::Arc;

use super::job::{Job, Paths, Purpose};
use super::notice::Place;
use super::options::DocumentOptions;
use super::read::reading::Step;
use super::report::OverlapReport;
use super::review::{Excerpts, Quotations, excerpt};
use super::write::publication::{Kept, Published};
use crate::overlap::{Counting, Gathering, Overlap, Passage, Reference};
use crate::text::Record;
use crate::{AnyId, Error, Result};

pub fn find_passages(
    paths: &Paths,
    layout: &DocumentOptions,
    overlap: &Overlap,
    visit: &mut dyn FnMut(&AnyId, &AnyId, &Passage) -> Result<()>,
) -> Result<OverlapReport> {
    let (rule, options, is_shown) =
        (overlap.rule, &overlap.options, paths.outputs.report.is_some());
    let invalid = |cause: &str| Error::invalid(cause);
    if paths.outputs.audit.is_some() {
        return Err(invalid("a search for passages has no audit"));
    }
    let (mut gathering, mut excerpts) = (Gathering::new(rule, options)?, Excerpts::new(options));
    let mut job = Job::start(
        paths,
        layout,
        Purpose { by: rule.by, must_check_all: true, ..Purpose::default() },
        options,
    )?;
    let cut = move |record: &Record| {
        let shown = excerpt(if is_shown { record.text() } else { "" });
        Ok(Reference::new(record, rule).map(|reference| (reference, shown)))
    };
    let reference = job.read_reference(cut, |step| match step {
        Step::Document(document) => {
            let (reference, text) = document.fingerprint.unwrap_or_default();
            excerpts.push(&text).and_then(|()| gathering.push(&reference))
        }
        Step::LeftOut(tally) => {
            gathering.withdraw(tally.documents);
            Ok(())
        }
    })?;
    let reference = reference.ok_or_else(|| invalid("a search for passages needs a reference"))?;
    if !layout.against_fields.is_empty() && !reference.has_records() {
        let cause = "it was not read as records, so it has no `DocumentOptions::against_fields`";
        return Err(Place::of_file(&paths.references[0]).invalid(cause));
    }
    let finder = Arc::new(gathering.finish().map_err(|error| match error {
        Error::InvalidArgument(cause) => Place::of_file(&paths.references[0]).invalid(cause),
        error => error,
    })?);

    let (labels, mut counting, mut keep) =
        (job.take_labels(), Counting::new(finder.counts), Vec::new());
    let mut quotations = Quotations::new(overlap, &labels, excerpts);
    let find = move |record: &Record| {
        let text = record.text();
        let shown =
            |found: &[Passage]| String::from(if is_shown && !found.is_empty() { text } else { "" });
        Ok(finder.find(text)?.map(|found| (shown(&found), found)))
    };
    let input = job.read_input(find, |step| match step {
        Step::Document(document) => {
            let (text, mut found) = document.fingerprint.unwrap_or_default();
            counting.push(&mut found);
            keep.push(found.is_empty());
            if is_shown {
                quotations.note(&document.id, &text, &found);
            }
            found.iter().try_for_each(|own| visit(&document.id, &labels.id(own.reference)?, own))
        }
        // Nothing of a skipped file counts as removed, whatever has been found in its first part.
        Step::LeftOut(tally) => {
            keep.iter_mut().rev().take(tally.documents).for_each(|own| *own = true);
            Ok(())
        }
    })?;
    let report = OverlapReport { counts: counting.counts, input, reference };
    job.decide(keep);
    let publication = job.publication(Kept::Clean)?;
    if let Some(path) = paths.outputs.report.as_deref().filter(|path| publication.is_due(path)) {
        quotations.page(&report, &counting.hits)?.write(path, &publication.drafts)?;
    }
    publication.publish().map(Published::finish)?;
    Ok(report)
}
