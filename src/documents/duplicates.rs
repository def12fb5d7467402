//! A deduplication from files to files.

use super::job::{Job, Paths, Purpose};
use super::notice::Notice;
use super::options::DocumentOptions;
use super::read::reading::Step;
use super::report::Report;
use super::review::{Excerpts, Removals, excerpt};
use super::write::audit;
use super::write::publication::Kept;
use crate::Result;
use crate::dedup::{Memory, Run, Settings, Studied};
use crate::text::Record;

pub fn deduplicate(paths: &Paths, layout: &DocumentOptions, settings: &Settings) -> Result<Report> {
    let mut run = Run::new(settings)?;
    let (index, outputs) = (settings.seen.as_deref(), &paths.outputs);
    let purpose = Purpose {
        by: settings.by,
        preferred: settings.prefer.field(),
        index,
        must_check_all: false,
    };
    let mut job = Job::start(paths, layout, purpose, &settings.options)?;
    let (mut excerpts, is_shown) = (Excerpts::new(&settings.options), outputs.report.is_some());
    let work = |run: &Run| {
        let study = run.study();
        move |record: &Record| {
            Ok(study(record)?.map(|studied| (studied, is_shown.then(|| excerpt(record.text())))))
        }
    };
    let mut take = |run: &mut Run, step: Step<(Studied, Option<String>)>| match step {
        Step::Document(document) => {
            let (studied, text) = document.fingerprint.unzip();
            if is_shown {
                excerpts.push(&text.flatten().unwrap_or_default())?;
            }
            run.push(studied.as_ref(), document.value)
        }
        Step::LeftOut(tally) => {
            run.withdraw(tally.documents, tally.usable);
            Ok(())
        }
    };
    let input = job.read_input(work(&run), |step| take(&mut run, step))?;
    run.end_input();
    let reference = job.read_reference(work(&run), |step| take(&mut run, step))?;
    let (decisions, memory) = run.decide()?;
    for (memory, index) in memory.iter().zip(index) {
        for number in 0..memory.leader_count() {
            job.labels.push_remembered(&memory.leader_name(number)?, index)?;
            if is_shown {
                excerpts.push(&excerpt(&memory.leader_text(number)?))?;
            }
        }
    }

    job.decide(decisions.keep());
    let irreplaceable =
        |memory: &Memory| Kept::Irreplaceable { is_new_batch: memory.is_new_batch() };
    let publication = job.publication(memory.as_ref().map_or(Kept::Ordinary, irreplaceable))?;
    let labels = &job.labels;
    if let Some((path, as_json)) =
        outputs.audit.as_ref().filter(|(path, _)| publication.is_due(path))
    {
        audit::write(path, *as_json, &decisions, labels, &publication.drafts)?;
    }
    if let Some(path) = outputs.report.as_deref().filter(|path| publication.is_due(path)) {
        let sides = (&input, reference.as_ref());
        let page = Removals { settings, decisions: &decisions, sides, labels, excerpts }.page()?;
        page.write(path, &publication.drafts)?;
    }
    let published = publication.publish()?;

    let Job { labels, layout, .. } = job;
    for &position in &decisions.too_large {
        layout.notify(Notice::NotRemembered(labels.place(position)?));
    }
    if let Some(memory) = memory {
        memory.remember(&decisions, |position| Ok(labels.id(position)?.to_string()))?;
    }
    published.finish();
    Ok(Report { decisions, is_verified: true, input, reference, labels })
}
