//! A deduplication from files to files.

use std::path::Path;

use super::job::{Job, Paths, Purpose};
use super::labels::Labels;
use super::notice::Notice;
use super::options::DocumentOptions;
use super::read::reading::Step;
use super::report::Report;
use super::review::{Excerpts, Removals, excerpt};
use super::write::publication::KeptKind;
use crate::Result;
use crate::dedup::{Run, SeenRun, Settings, Studied};
use crate::text::Record;

pub fn deduplicate(paths: &Paths, layout: &DocumentOptions, settings: &Settings) -> Result<Report> {
    let run = Run::new(settings)?;
    let index = settings.seen.as_deref();
    let preferred = settings.prefer.field();
    let purpose = Purpose { by: settings.by, preferred, index, must_check_all: false };
    let mut job = Job::start(paths, layout, purpose, &settings.options)?;

    let has_report = paths.outputs.report.is_some();
    let mut intake = Intake { run, excerpts: Excerpts::new(&settings.options), has_report };
    let input = job.read_input(intake.work(), |step| intake.take(step))?;
    intake.run.end_input();
    let reference = job.read_reference(intake.work(), |step| intake.take(step))?;

    let Intake { run, mut excerpts, .. } = intake;
    let (decisions, seen) = run.decide()?;
    if let Some(seen) = &seen
        && let Some(index) = index
    {
        add_remembered(seen, index, &mut job.labels, has_report.then_some(&mut excerpts))?;
    }
    job.decide(decisions.keep());

    let publication = job.publication(match &seen {
        Some(seen) => KeptKind::Irreplaceable { is_new_batch: seen.is_new_batch() },
        None => KeptKind::Ordinary,
    })?;
    publication.write_audit(&decisions, &job.labels)?;
    publication.write_report(|| {
        let removals = Removals {
            settings,
            decisions: &decisions,
            input: &input,
            reference: reference.as_ref(),
            labels: &job.labels,
            excerpts,
        };
        removals.page()
    })?;
    let published = publication.publish()?;

    // The index learns of the kept documents only now that they are safe in the output.
    let Job { labels, layout, .. } = job;
    for &position in &decisions.too_large {
        layout.notify(Notice::NotRemembered(labels.location(position)?));
    }
    if let Some(seen) = seen {
        seen.remember(&decisions, |position| Ok(labels.id(position)?.to_string()))?;
    }
    published.finish();
    Ok(Report {
        decisions,
        is_verified: true,
        input: input.to_string(),
        reference: reference.map(|census| census.to_string()),
        labels,
    })
}

/// Takes the documents of the input and the reference into a run.
struct Intake<'a> {
    run: Run<'a>,
    /// It stays empty unless there is a report.
    excerpts: Excerpts,
    has_report: bool,
}

/// What a worker thread makes of one document.
struct Prepared {
    studied: Studied,
    /// It is empty unless there is a report.
    excerpt: String,
}

impl Intake<'_> {
    /// The work that other threads do on each document.
    fn work(&self) -> impl Fn(&Record) -> Result<Option<Prepared>> + Send + Sync + use<> {
        let study = self.run.study();
        let has_report = self.has_report;
        move |record| {
            let Some(studied) = study(record)? else { return Ok(None) };
            let excerpt = if has_report { excerpt(record.text()) } else { String::new() };
            Ok(Some(Prepared { studied, excerpt }))
        }
    }

    /// Takes the results of that work, in the order of the documents.
    fn take(&mut self, step: Step<Prepared>) -> Result<()> {
        match step {
            Step::Document(document) => {
                let prepared = document.result.as_ref();
                if self.has_report {
                    self.excerpts.push(prepared.map_or("", |prepared| &prepared.excerpt))?;
                }
                self.run.push(prepared.map(|prepared| &prepared.studied), document.preferred)
            }
            Step::LeftOut(totals) => {
                self.run.withdraw(totals.documents, totals.usable);
                Ok(())
            }
        }
    }
}

/// Adds the remembered documents that are leaders, whose positions follow those of the reference.
fn add_remembered(
    seen: &SeenRun,
    index: &Path,
    labels: &mut Labels,
    mut excerpts: Option<&mut Excerpts>,
) -> Result<()> {
    for number in 0..seen.leader_count() {
        labels.push_remembered(&seen.leader_name(number)?, index)?;
        if let Some(excerpts) = &mut excerpts {
            excerpts.push(&excerpt(&seen.leader_text(number)?))?;
        }
    }
    Ok(())
}
