//! One run over an input and its reference: finding their files, reading them, and writing back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::census::Census;
use super::labels::Labels;
use super::notice::{Notice, Place};
use super::options::DocumentOptions;
use super::read::fields::Fields;
use super::read::reading::{Reading, Step};
use super::read::source::Splitting;
use super::read::sources::Sources;
use super::read::splitting::Divider;
use super::read::walk::{Identity, Walk};
use super::write::destination::{Destination, is_in_place, refuse};
use super::write::drafts::Drafts;
use super::write::kept::Kept;
use super::write::outputs::{Destinations, Outputs};
use super::write::sink::{Sink, resolve};
use super::write::writing::{Share, Writing};
use crate::dedup::Home;
use crate::text::By;
use crate::work::progress::{Meter, Stage};
use crate::{Options, Result};

/// What a run reads and writes.
#[derive(Clone, Debug)]
pub struct Paths {
    pub inputs: Vec<PathBuf>,
    pub references: Vec<PathBuf>,
    pub outputs: Outputs,
}

/// What the documents are read for.
#[derive(Default)]
pub struct Purpose<'a> {
    pub by: By,
    /// The field to prefer by.
    pub preferred: Option<&'a str>,
    /// The index of remembered documents, which is no document itself.
    pub index: Option<&'a Path>,
}

/// The input or the reference.
struct Files(Arc<Sources>, Arc<Fields>);

pub struct Job<'a> {
    paths: &'a Paths,
    pub layout: DocumentOptions,
    options: &'a Options,
    input: Files,
    reference: Files,
    destinations: Destinations,
    kept: Kept,
    pub labels: Labels,
    next_number: u64,
}

impl<'a> Job<'a> {
    /// Finds the input and the reference, and refuses outputs that would destroy either.
    pub fn start(
        paths: &'a Paths,
        layout: &DocumentOptions,
        Purpose { by, preferred, index }: Purpose,
        options: &'a Options,
    ) -> Result<Self> {
        let keep_markup = layout.keep_markup || matches!(by, By::Symbols | By::Exact);
        let layout = &DocumentOptions { keep_markup, ..layout.clone() };
        let reference_layout = layout.for_reference();
        let (mut fields, mut reference_fields) =
            (Fields::new(layout, preferred)?, Fields::new(&reference_layout, None)?);
        (fields.is_exact, reference_fields.is_exact) = (by == By::Exact, by == By::Exact);
        reference_fields.texts_option = "`DocumentOptions::against_fields`";
        // Only the audit shows the reference's ids, and it can do with places.
        reference_fields.is_id_required = false;

        let mut walk = Walk::new(layout)?;
        let own = Vec::from_iter(paths.outputs.folders().chain(index).filter_map(Identity::of));
        walk.seen.extend(own.clone());
        let mut reference = walk.sources(&paths.references)?;
        let mut held = walk.seen.clone();
        held.retain(|identity| !own.contains(identity));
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

        let destinations = paths.outputs.check(index, (layout, &fields), &mut input, is_held)?;
        Ok(Self {
            paths,
            layout: layout.clone(),
            options,
            input: Files(input.into(), fields.into()),
            reference: Files(reference.into(), reference_fields.into()),
            destinations,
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
            0 => Err(Place::of_file(first).invalid(cause)),
            _ => Ok(Some(census)),
        }
    }

    fn read<T: Send + 'static>(
        &mut self,
        is_reference: bool,
        work: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
        mut take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Census> {
        let Files(sources, fields) = if is_reference { &self.reference } else { &self.input };
        let mut reading =
            Reading::new(sources.clone(), &self.layout, fields.clone(), self.options, work)?;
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

    /// Hands over the labels so far. Positions and numbers then start again from 0.
    pub fn take_labels(&mut self) -> Labels {
        self.next_number = 0;
        std::mem::replace(&mut self.labels, Labels::new(self.options.memory_for_results()))
    }

    /// Shows `visit` where the kept lines and records of each input file will be, and whether that is in place.
    pub fn for_each_home(
        &self,
        mut visit: impl FnMut(&Path, Home, bool) -> Result<()>,
    ) -> Result<()> {
        self.input.0.with(Splitting::has_many_documents).try_for_each(|source| {
            let source = source?;
            let target =
                self.destinations.kept.as_ref().map(|kept| kept.target(&source)).transpose()?;
            let path = target.as_deref().unwrap_or(&source.path);
            let file = xxh3_64(resolve(path).unwrap_or_default().as_os_str().as_encoded_bytes());
            let home = Home { file, positions: self.kept.positions(&source) };
            visit(path, home, target.is_some() && is_in_place(&source, path))
        })
    }

    pub fn is_in_place(&self) -> bool {
        self.destinations.is_in_place
    }

    /// Writes the kept and the removed documents, after whatever `drafts` has. Unless it `is_new`, an
    /// input that is cleaned in place may have been before, and the removed of that run are their only copy.
    pub fn write(&mut self, keep: Vec<bool>, drafts: Drafts, is_new: bool) -> Result<Written<'_>> {
        let (Files(sources, fields), Destinations { kept, removed, .. }) =
            (&self.input, &self.destinations);
        let (observer, is_repeat) =
            (self.options.observer.as_deref(), self.is_in_place() && !is_new);
        let (of_removed, has_removed) = (Drafts::default(), keep.contains(&false));
        let total = keep.len() * kept.iter().chain(removed).count();
        let meter = &Meter::new(observer, Stage::Writing, Some(total as u64));
        let (layout, threads) = (&self.layout, self.options.thread_count());
        let check_unchanged = || {
            let read =
                sources.with(Splitting::is_read).filter(|_| kept.is_some() || removed.is_some());
            read.into_iter().try_for_each(|source| source?.check_unchanged())
        };
        check_unchanged()?;
        self.kept.decide(keep);
        let writing =
            Writing { drafts: &drafts, layout, fields, threads, share: Share::Kept, meter };
        kept.iter().try_for_each(|kept| writing.write(kept, sources, &self.kept))?;
        if let Some(removed) =
            removed.as_ref().filter(|own| has_removed || !is_repeat || !self.leaves(&own.path))
        {
            let share = if is_repeat { Share::RemovedAgain } else { Share::Removed };
            self.kept.invert();
            Writing { drafts: &of_removed, share, ..writing }
                .write(removed, sources, &self.kept)?;
        }
        check_unchanged()?;
        if !self.paths.outputs.is_empty() {
            Meter::new(observer, Stage::Committing, None).advance(0)?;
        }
        Ok(Written { parts: [(of_removed, removed), (drafts, kept)], inputs: &self.paths.inputs })
    }

    /// Whether an earlier run's file or folder is at `path`. The user is then told that it stays.
    pub fn leaves(&self, path: &Path) -> bool {
        let is_there = Sink::of(path) == Sink::File && path.exists();
        if is_there {
            self.layout.notify(Notice::LeftFromEarlierRun(Place::of_file(path)));
        }
        is_there
    }
}

/// Outputs that are whole, and not yet in their places.
#[must_use]
pub struct Written<'a> {
    /// The removed documents come first, so that a kill loses none.
    parts: [(Drafts, &'a Option<Destination>); 2],
    inputs: &'a [PathBuf],
}

impl Written<'_> {
    pub fn publish(self) -> Result<()> {
        self.parts.into_iter().try_for_each(|(drafts, destination)| {
            let folder = destination.as_ref().filter(|own| own.is_folder && !own.path.exists());
            drafts.publish(folder.map(|folder| &*folder.path), self.inputs)
        })
    }
}
