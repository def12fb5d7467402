//! A deduplication from files to files.

use std::path::Path;

use super::job::{Job, Paths, Purpose};
use super::notice::Notice;
use super::options::DocumentOptions;
use super::read::reading::Step;
use super::report::Report;
use super::review::{Excerpts, Removals, excerpt};
use super::write::audit;
use super::write::destination::refuse;
use super::write::drafts::Drafts;
use crate::Result;
use crate::dedup::{Memory, Run, Settings, Studied};

pub fn deduplicate(paths: &Paths, layout: &DocumentOptions, settings: &Settings) -> Result<Report> {
    let mut run = Run::new(settings)?;
    let (index, outputs) = (settings.seen.as_deref(), &paths.outputs);
    let purpose = Purpose { by: settings.by, preferred: settings.prefer.field(), index };
    let mut job = Job::start(paths, layout, purpose, &settings.options)?;
    let (mut excerpts, is_shown) = (Excerpts::new(&settings.options), outputs.report.is_some());
    let work = |run: &Run| {
        let study = run.study();
        move |text: &str| Ok(study(text)?.map(|own| (own, is_shown.then(|| excerpt(text)))))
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
    let (decisions, mut memory) = run.decide()?;
    for (memory, index) in memory.iter().zip(index) {
        for number in 0..memory.leader_count() {
            let (id, text) = memory.leader(number, is_shown)?;
            job.labels.push_remembered(&id, index)?;
            excerpts.push(&excerpt(&text))?;
        }
    }

    let mut homes = Vec::new();
    if let Some(memory) = &memory {
        job.for_each_home(|path, home, is_replaced| match is_replaced.then(|| memory.batch_in(&home)).flatten() {
            Some(batch) => refuse(path, &format!(
                "holds what the batch {batch:?} kept, which cleaning in place would remove as duplicates of itself; name only the new files, or repeat that batch"
            )),
            None => {
                homes.push(home);
                Ok(())
            }
        })?;
    }
    let is_repeat = job.is_in_place() && memory.as_ref().is_some_and(Memory::is_repeat);
    let has_removed = decisions.removed().next().is_some();
    let is_due = |path: &Path| has_removed || !is_repeat || !job.leaves(path);
    let (drafts, labels) = (Drafts::default(), &job.labels);
    if let Some((path, as_json)) = outputs.audit.as_ref().filter(|own| is_due(&own.0)) {
        audit::write(path, *as_json, &decisions, labels, &drafts)?;
    }
    if let Some(path) = outputs.report.as_deref().filter(|path| is_due(path)) {
        let sides = (&input, reference.as_ref());
        Removals { settings, decisions: &decisions, sides, labels, excerpts }
            .page()?
            .write(path, &drafts)?;
    }
    let loses_input = job.is_in_place() && has_removed;
    let written = job.write(decisions.keep(), drafts, settings.batch.is_some() && !is_repeat)?;
    memory.iter_mut().filter(|_| loses_input).try_for_each(Memory::begin)?;
    written.publish()?;

    let Job { labels, layout, .. } = job;
    for &position in &decisions.too_large {
        layout.notify(Notice::NotRemembered(labels.place(position)?));
    }
    if let Some(memory) = memory {
        memory.remember(&decisions, &homes, |position| Ok(labels.id(position)?.to_string()))?;
    }
    Ok(Report { decisions, is_verified: true, chained: 0, input, reference, labels })
}
