//! One run over an input and its reference: finding their files, reading them, and writing back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::census::Census;
use super::labels::Labels;
use super::notice::Place;
use super::options::DocumentOptions;
use super::read::fields::Fields;
use super::read::reading::{Reading, Step};
use super::read::skips::Demands;
use super::read::sources::Sources;
use super::read::splitting::{Divider, divide_beside};
use super::read::walk::{Identity, Walk};
use super::write::destination::refuse;
use super::write::outputs::{Destinations, Outputs};
use super::write::publication::{Decided, Kept, Publication};
use super::write::selection::Selection;
use super::write::unfinished::is_new_output;
use crate::text::{By, Record};
use crate::{Options, Result, Setting};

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
    /// Whether what is kept will be called clean.
    pub must_check_all: bool,
}

/// The input or the reference.
struct Files(Arc<Sources>, Arc<Fields>);

pub struct Job<'a> {
    paths: &'a Paths,
    outputs: Outputs,
    must_check_all: bool,
    pub layout: DocumentOptions,
    options: &'a Options,
    input: Files,
    reference: Files,
    destinations: Destinations,
    selection: Selection,
    pub labels: Labels,
    next_number: u64,
}

impl<'a> Job<'a> {
    /// Finds the input and the reference, and refuses outputs that would destroy either.
    pub fn start(
        paths: &'a Paths,
        layout: &DocumentOptions,
        Purpose { by, preferred, index, must_check_all }: Purpose,
        options: &'a Options,
    ) -> Result<Self> {
        let reference_layout = layout.for_reference();
        let (mut fields, mut reference_fields) =
            (Fields::new(layout, preferred)?, Fields::new(&reference_layout, None)?);
        fields.compare_by(by);
        reference_fields.compare_by(by);
        fields.unescapes_json = must_check_all;
        reference_fields.unescapes_json = must_check_all;
        reference_fields.texts_option = Setting::AgainstFields;
        // Only the audit shows the reference's ids, and it can do with places.
        reference_fields.is_id_required = false;

        let outputs = paths.outputs.for_inputs(&paths.inputs);
        let mut walk = Walk::new(layout)?;
        let is_named = |file: &Path| {
            paths.inputs.iter().any(|input| Identity::of(input) == Identity::of(file))
        };
        let left_by_kill = outputs.files().filter(|file| is_new_output(file) && !is_named(file));
        let own = Vec::from_iter(
            outputs.folders().chain(left_by_kill).chain(index).filter_map(Identity::of),
        );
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

        divide_beside(
            (Divider::new(layout, &fields), &mut input),
            (Divider::new(&reference_layout, &reference_fields), &mut reference),
            must_check_all,
        )?;

        let fields = Arc::new(fields);
        let destinations = outputs.check(index, layout, &fields, &mut input, is_held)?;
        Ok(Self {
            paths,
            outputs,
            must_check_all,
            layout: layout.clone(),
            options,
            input: Files(input.into(), fields),
            reference: Files(reference.into(), reference_fields.into()),
            destinations,
            selection: Selection::new(must_check_all),
            labels: Labels::new(options.memory_for_results()),
            next_number: 0,
        })
    }

    /// Shows `take` the result of `work` on each document of the input.
    pub fn read_input<T: Send + 'static>(
        &mut self,
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
        take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Census> {
        self.read(false, work, take)
    }

    /// As [`Self::read_input`]. A reference that is named must have a document.
    pub fn read_reference<T: Send + 'static>(
        &mut self,
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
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
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
        mut take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Census> {
        let Files(sources, fields) = if is_reference { &self.reference } else { &self.input };
        let has_records =
            self.input.0.splittings.iter().any(|splitting| splitting.has_many_documents());
        let demands = Demands {
            must_check_all: self.must_check_all,
            may_be_many: is_reference && !self.layout.whole,
            is_beside_records: has_records,
        };
        let mut reading = Reading::new(
            sources.clone(),
            &self.layout,
            fields.clone(),
            self.options,
            demands,
            work,
        )?;
        reading.next_number = self.next_number;
        self.labels.begin(sources);
        while let Some(step) = reading.next()? {
            if let Step::Document(document) = &step {
                self.labels.push(document)?;
            }
            if !is_reference {
                self.selection.note(&step);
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

    /// Takes the decision on each document of the input.
    pub fn decide(&mut self, keep: Vec<bool>) {
        self.selection.decide(keep);
    }

    pub fn publication(&self, kept: Kept) -> Result<Publication<'_>> {
        let Files(sources, fields) = &self.input;
        let Self { paths, selection, outputs, destinations, layout, options, .. } = self;
        let inputs = &paths.inputs;
        Publication::new(
            Decided { inputs, sources, fields, selection, outputs, destinations, layout, options },
            kept,
        )
    }
}
