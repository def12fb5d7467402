//! One run over an input and its reference: finding their files, reading them, and writing back.
//!
//! [`Cleaner::dedup`](super::Cleaner::dedup) calls [`deduplicate`](super::duplicates::deduplicate),
//! which leads a [`Job`] through these steps. The other kinds of cleaning take the same ones.
//!
//! 1. [`Job::start`] finds the files, settles how each divides, and [checks](Checks) the outputs.
//! 2. [`Job::read_input`] and [`Job::read_reference`] pass each document to the caller, here a
//!    [`Run`](crate::dedup::Run), and note its id and its source.
//! 3. [`Job::decide`] takes the caller's decision on each document.
//! 4. [`Job::publication`] checks what would be replaced, and [`Publication::publish`] writes the
//!    outputs. That story goes on in [`write`](super::write).

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::census::Census;
use super::labels::Labels;
use super::notice::Location;
use super::options::DocumentOptions;
use super::read::fields::Fields;
use super::read::reading::{Reading, Step};
use super::read::skips::Demands;
use super::read::sources::Sources;
use super::read::splitting::{Splitter, divide_beside};
use super::read::walk::{Identity, Walk};
use super::write::checks::{Checks, FileSet};
use super::write::destination::{Destinations, refuse};
use super::write::outputs::Outputs;
use super::write::publication::{Decided, KeptKind, Publication};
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

impl Purpose<'_> {
    fn input_fields(&self, layout: &DocumentOptions) -> Result<Fields> {
        self.fields(layout, self.preferred)
    }

    fn reference_fields(&self, layout: &DocumentOptions) -> Result<Fields> {
        let mut fields = self.fields(layout, None)?;
        fields.texts_option = Setting::AgainstFields;
        // Only the audit shows the reference's ids, and it can do with locations.
        fields.is_id_required = false;
        Ok(fields)
    }

    fn fields(&self, layout: &DocumentOptions, preferred: Option<&str>) -> Result<Fields> {
        let mut fields = Fields::new(layout, preferred)?;
        fields.compare_by(self.by);
        fields.unescapes_json = self.must_check_all;
        Ok(fields)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Reference,
}

/// The files of one side, and the fields that are read from them.
struct Files {
    sources: Arc<Sources>,
    fields: Arc<Fields>,
}

/// A run from the moment that its outputs have been checked.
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
    /// The id of the next document that has none of its own.
    next_number: u64,
}

impl<'a> Job<'a> {
    /// Finds the input and the reference, and refuses outputs that would destroy either.
    pub fn start(
        paths: &'a Paths,
        layout: &DocumentOptions,
        purpose: Purpose,
        options: &'a Options,
    ) -> Result<Self> {
        let Purpose { index, must_check_all, .. } = purpose;
        let reference_layout = layout.for_reference();
        let fields = Arc::new(purpose.input_fields(layout)?);
        let reference_fields = Arc::new(purpose.reference_fields(&reference_layout)?);

        let outputs = paths.outputs.for_inputs(&paths.inputs);
        let FoundFiles { mut input, mut reference, reference_set } =
            find_files(paths, &outputs, index, layout)?;
        divide_beside(
            (Splitter::new(layout, &fields), &mut input),
            (Splitter::new(&reference_layout, &reference_fields), &mut reference),
            must_check_all,
        )?;

        let checks = Checks {
            outputs: &outputs,
            index,
            layout,
            fields: &fields,
            input: &mut input,
            reference: &reference_set,
        };
        let destinations = checks.run()?;
        Ok(Self {
            paths,
            outputs,
            must_check_all,
            layout: layout.clone(),
            options,
            input: Files { sources: input.into(), fields },
            reference: Files { sources: reference.into(), fields: reference_fields },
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
        self.read(Side::Input, work, take)
    }

    /// As [`Self::read_input`]. A reference that is named must have a document.
    pub fn read_reference<T: Send + 'static>(
        &mut self,
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
        take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Option<Census>> {
        let Some(first) = self.paths.references.first() else { return Ok(None) };
        let census = self.read(Side::Reference, work, take)?;
        if census.documents() == 0 {
            let cause = "the reference has no document with text, so nothing could match it";
            return Err(Location::of_file(first).invalid(cause));
        }
        Ok(Some(census))
    }

    fn read<T: Send + 'static>(
        &mut self,
        side: Side,
        work: impl Fn(&Record) -> Result<Option<T>> + Send + Sync + 'static,
        mut take: impl FnMut(Step<T>) -> Result<()>,
    ) -> Result<Census> {
        let Files { sources, fields } = match side {
            Side::Input => &self.input,
            Side::Reference => &self.reference,
        };
        let input_splittings = &self.input.sources.splittings;
        let has_records = input_splittings.iter().any(|splitting| splitting.has_many_documents());
        let demands = Demands {
            must_check_all: self.must_check_all,
            may_be_many: side == Side::Reference && !self.layout.whole,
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
            if side == Side::Input {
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

    /// Checks that the decisions may be written, and returns what writes them.
    pub fn publication(&self, kind: KeptKind) -> Result<Publication<'_>> {
        let Files { sources, fields } = &self.input;
        let Self { paths, selection, outputs, destinations, layout, options, .. } = self;
        let inputs = &paths.inputs;
        Publication::new(
            Decided { inputs, sources, fields, selection, outputs, destinations, layout, options },
            kind,
        )
    }
}

/// The files that the paths of a run stand for.
struct FoundFiles {
    input: Sources,
    reference: Sources,
    /// The files of `reference` once more, to look paths up in.
    reference_set: FileSet,
}

/// One walk finds each file once. The reference comes first, so that it gets a file which lies in both.
fn find_files(
    paths: &Paths,
    outputs: &Outputs,
    index: Option<&Path>,
    layout: &DocumentOptions,
) -> Result<FoundFiles> {
    let mut walk = Walk::new(layout)?;
    let excluded = never_documents(&paths.inputs, outputs, index);
    walk.seen.extend(excluded.iter().cloned());
    let reference = walk.sources(&paths.references)?;

    let mut in_reference = walk.seen.clone();
    in_reference.retain(|identity| !excluded.contains(identity));
    let reference_set = FileSet(in_reference);
    refuse_inputs_in_reference(paths, &reference_set)?;

    let input = walk.sources(&paths.inputs)?;
    Ok(FoundFiles { input, reference, reference_set })
}

/// What a walk passes over: the output folders, the outputs that a killed run has left in an input
/// folder, and the index.
fn never_documents(inputs: &[PathBuf], outputs: &Outputs, index: Option<&Path>) -> Vec<Identity> {
    let is_named =
        |file: &Path| inputs.iter().any(|input| Identity::of(input) == Identity::of(file));
    let left_by_kill = outputs.files().filter(|file| is_new_output(file) && !is_named(file));
    outputs.folders().chain(left_by_kill).chain(index).filter_map(Identity::of).collect()
}

fn refuse_inputs_in_reference(paths: &Paths, reference: &FileSet) -> Result<()> {
    for input in &paths.inputs {
        let identity = Identity::of(input);
        let is_same = |other: &PathBuf| Identity::of(other) == identity;
        if identity.is_some() && paths.references.iter().any(is_same) {
            return refuse(input, "is both the input and the reference");
        }
        if reference.contains(input) {
            return refuse(input, "lies in the reference, so it would be a duplicate of itself");
        }
    }
    Ok(())
}
