//! One run over an input and its reference: finding their files, reading them, and writing back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::census::Census;
use super::labels::Labels;
use super::options::DocumentOptions;
use super::read::fields::Fields;
use super::read::reading::{Reading, Step};
use super::read::source::{Splitting, is_standard};
use super::read::sources::Sources;
use super::read::splitting::Divider;
use super::read::walk::{Identity, Walk};
use super::write::audit;
use super::write::destination::{Destination, check_writable, is_folder, refuse};
use super::write::drafts::Drafts;
use super::write::kept::Kept;
use super::write::sink::{Sink, resolve};
use super::write::writing::Writing;
use crate::dedup::Decisions;
use crate::work::progress::{Meter, Stage};
use crate::{Options, Result};

/// What a run reads and writes.
#[derive(Clone, Debug)]
pub struct Paths {
    pub inputs: Vec<PathBuf>,
    pub references: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    /// With whether it is JSON Lines.
    pub audit: Option<(PathBuf, bool)>,
}

/// The input or the reference.
struct Side(Arc<Sources>, Arc<Fields>);

pub struct Job<'a> {
    paths: &'a Paths,
    layout: &'a DocumentOptions,
    options: &'a Options,
    input: Side,
    reference: Side,
    destination: Option<Destination>,
    kept: Kept,
    labels: Labels,
    next_number: u64,
}

impl<'a> Job<'a> {
    /// Finds the input and the reference, and refuses outputs that would destroy either.
    pub fn start(
        paths: &'a Paths,
        layout: &'a DocumentOptions,
        preferred: Option<&str>,
        options: &'a Options,
    ) -> Result<Self> {
        let reference_layout = layout.for_reference();
        let (fields, mut reference_fields) =
            (Fields::new(layout, preferred)?, Fields::new(&reference_layout, None)?);
        reference_fields.texts_option = "`DocumentOptions::against_fields`";
        // Only the audit shows the reference's ids, and it can do with places.
        reference_fields.is_id_required = false;

        let mut walk = Walk::new(layout)?;
        let folder = paths.output.as_deref().filter(|path| is_folder(path)).and_then(Identity::of);
        walk.seen.extend(folder.clone());
        let mut reference = walk.sources(&paths.references)?;
        let mut held = walk.seen.clone();
        held.retain(|identity| Some(identity) != folder.as_ref());
        let is_held = |path: &Path| Identity::of(path).is_some_and(|own| held.contains(&own));
        for path in &paths.inputs {
            let own = Identity::of(path);
            if own.is_some() && paths.references.iter().any(|other| Identity::of(other) == own) {
                return refuse(path, "is both the input and the reference");
            } else if is_held(path) {
                return refuse(path, "lies in the reference, so it would be a duplicate of itself");
            }
        }
        let mut input = walk.sources(&paths.inputs)?;
        drop(walk);

        let mut divider = Divider::new(layout, &fields);
        let is_text =
            |sources| Ok::<_, crate::Error>(layout.lines && divider.starts_with_text(sources)?);
        let (is_input_text, is_reference_text) = (is_text(&input)?, is_text(&reference)?);
        divider.is_beside_text = is_reference_text || !layout.against_fields.is_empty();
        divider.divide(&mut input)?;
        let divider = Divider::new(&reference_layout, &reference_fields);
        Divider { is_reference: true, is_beside_text: is_input_text, ..divider }
            .divide(&mut reference)?;

        let destination = check_outputs(paths, layout, &fields, &mut input, is_held)?;
        Ok(Self {
            paths,
            layout,
            options,
            input: Side(input.into(), fields.into()),
            reference: Side(reference.into(), reference_fields.into()),
            destination,
            kept: Kept::default(),
            labels: Labels::new(options.memory_for_results()),
            next_number: 0,
        })
    }

    /// Shows `take` the result of `work` on each document of the input.
    pub fn read_input<T: Send + 'static>(
        &mut self,
        work: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
        take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Census> {
        self.read(false, work, take)
    }

    /// As [`Self::read_input`]. A reference that is named must have a document.
    pub fn read_reference<T: Send + 'static>(
        &mut self,
        work: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
        take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Option<Census>> {
        let Some(first) = self.paths.references.first() else { return Ok(None) };
        let census = self.read(true, work, take)?;
        let cause = "the reference has no document with text, so nothing could match it";
        match census.documents() {
            0 => Err(super::Place::of_file(first).invalid(cause)),
            _ => Ok(Some(census)),
        }
    }

    fn read<T: Send + 'static>(
        &mut self,
        is_reference: bool,
        work: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
        mut take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Census> {
        let Side(sources, fields) = if is_reference { &self.reference } else { &self.input };
        let mut reading =
            Reading::new(sources.clone(), self.layout, fields.clone(), self.options, work)?;
        reading.next_number = self.next_number;
        reading.is_beside_records =
            is_reference && self.input.0.splittings.iter().any(|own| own.has_many_documents());
        self.labels.begin(sources);
        while let Some(step) = reading.next()? {
            if let Step::Document(document) = &step {
                self.labels.push(document)?;
            }
            if !is_reference {
                self.kept.note(&step);
            }
            take(step)?;
        }
        self.next_number = reading.next_number;
        Ok(reading.census)
    }

    /// Writes the audit and the kept documents, and puts them in their places.
    pub fn finish(mut self, decisions: &Decisions) -> Result<Labels> {
        let (drafts, observer) = (Drafts::default(), self.options.observer.as_deref());
        if let Some((path, as_json)) = &self.paths.audit {
            audit::write(path, *as_json, decisions, &self.labels, &drafts)?;
        }
        let (Side(sources, fields), total) = (&self.input, decisions.leaders.len());
        if let Some(destination) = &self.destination {
            self.kept.decide((0..total).map(|position| decisions.is_kept(position)).collect());
            let meter = &Meter::new(observer, Stage::Writing, Some(total as u64));
            let (drafts, layout, threads) = (&drafts, self.layout, self.options.thread_count());
            let check_unchanged = || {
                sources.with(Splitting::is_read).try_for_each(|source| source?.check_unchanged())
            };
            check_unchanged()?;
            Writing { drafts, layout, fields, threads, meter }.write(
                destination,
                sources,
                &self.kept,
            )?;
            check_unchanged()?;
        }
        if self.destination.is_some() || self.paths.audit.is_some() {
            Meter::new(observer, Stage::Committing, None).advance(0)?;
        }
        let folder = self.destination.as_ref().filter(|own| own.is_folder && !own.path.exists());
        drafts.publish(folder.map(|folder| &*folder.path), &self.paths.inputs)?;
        Ok(self.labels)
    }
}

fn check_outputs(
    paths: &Paths,
    layout: &DocumentOptions,
    fields: &Fields,
    input: &mut Sources,
    is_held: impl Fn(&Path) -> bool,
) -> Result<Option<Destination>> {
    let audit = paths.audit.as_ref().map(|(path, _)| &**path);
    let position_in_input = |input: &Sources, path: &Path| {
        let wanted = Sink::regular_file_behind(path)?;
        input
            .iter()
            .position(|own| own.is_ok_and(|own| Identity::of(&own.path) == Some(wanted.clone())))
    };
    if let Some(audit) = audit {
        let own = position_in_input(input, audit).map(|number| input.get(number)).transpose()?;
        match own {
            // In a folder, the audit of an earlier run is no document.
            Some(own) if !own.is_named() && own.splitting == Splitting::Whole => {
                input.splittings[own.number] = Splitting::Ignored
            }
            None if is_standard(audit) || !is_held(audit) => {}
            _ => return refuse(audit, "is an input, which the audit would replace"),
        }
        if !paths
            .output
            .as_deref()
            .is_some_and(|output| is_folder(output) && audit.starts_with(output))
        {
            check_writable(audit)?;
        }
    }
    let Some(output) = &paths.output else { return Ok(None) };
    if Sink::of(output) != Sink::File && position_in_input(input, output).is_some() {
        return refuse(output, "leads to an input, which would grow while it is read");
    }
    input.iter().try_for_each(|source| source?.copy_if_pipe())?;
    let audit = audit.filter(|path| is_standard(path) || Sink::of(path) == Sink::File);
    let audit = audit.and_then(|path| resolve(path).ok());
    let check = |file: &Path, resolved: &Path| match audit.as_deref() == Some(resolved) {
        true => refuse(file, "is named for both the output and the audit"),
        false if !is_standard(file) && is_held(file) => {
            refuse(file, "is part of the reference, which is never written")
        }
        false => Ok(()),
    };
    Destination::new(output, input, layout, fields, check).map(Some)
}
