use std::fmt;
use std::path::Path;

use super::census::Census;
use super::job::{Job, Paths};
use super::labels::Labels;
use super::notice::Place;
use super::options::DocumentOptions;
use super::read::reading::Step;
use crate::dedup::{Connected, Decisions, Dedup, Run, Sketch};
use crate::formats::Format;
use crate::text::Recipe;
use crate::{AnyId, Error, Options, Result, Width};

/// Finds the duplicates in files and folders, and writes the rest back as it was stored.
///
/// Outputs appear only once all of them are whole, so one may name its own input, and a run that
/// fails leaves every input as it was. A file that loses no record is not touched. The path `-` is standard input or output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cleaner {
    paths: Paths,
    layout: DocumentOptions,
}

/// What a [`Cleaner`] found. Documents are known by their positions: the input's, then the reference's.
#[non_exhaustive]
pub struct Report {
    /// The decision on each document of the input.
    pub decisions: Decisions,
    /// Whether each removal was verified, so that the similarities are real.
    pub is_verified: bool,
    /// After [`Cleaner::cluster`], how many removed documents lie far from the first of their group.
    pub chained: usize,
    /// What the input was understood to be.
    pub input: Census,
    /// The same of the reference, if there is one.
    pub reference: Option<Census>,
    labels: Labels,
}

impl Report {
    /// The id of the document at `position`. It may have to be read from a temporary file.
    pub fn id(&self, position: usize) -> Result<AnyId> {
        self.labels.id(position)
    }

    /// Where the document at `position` is.
    pub fn place(&self, position: usize) -> Result<Place> {
        self.labels.place(position)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("documents", &self.labels.len()).finish_non_exhaustive()
    }
}

impl Cleaner {
    /// For the documents at `paths`, which are found as [`Corpus::open`](super::Corpus::open) finds them.
    pub fn new(paths: impl IntoIterator<Item: AsRef<Path>>, options: &DocumentOptions) -> Self {
        let inputs = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let paths = Paths { inputs, references: Vec::new(), output: None, audit: None };
        Self { paths, layout: options.clone() }
    }

    /// Adds reference documents, which all count as kept and are never written out. A file that lies
    /// in an input folder too is a reference only. It is an error if the reference has no document.
    pub fn against(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.references.push(path.as_ref().into());
        self
    }

    /// Writes the kept documents, in the input's order and format.
    ///
    /// A folder, or a path that ends in a separator, gets a file for each input file, with the same
    /// relative path and compression. It is not read if it lies inside an input folder. Any other
    /// path is one file for all lines or records, whose name sets its compression.
    pub fn output(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.output = Some(path.as_ref().into());
        self
    }

    /// Writes `id kept similarity` for each removed document: as JSON Lines with `as_json` or a name
    /// in `.jsonl`, and else as tab-separated lines. Where ids are missing or repeated, the two
    /// documents' places follow, as `file:line`.
    pub fn audit(mut self, path: impl AsRef<Path>, as_json: bool) -> Self {
        let as_json = as_json || Format::of_path(&path) == Some(Format::JsonLines);
        self.paths.audit = Some((path.as_ref().into(), as_json));
        self
    }

    /// Removes what `dedup` verifies to be a duplicate of a kept document.
    pub fn dedup(&self, dedup: &Dedup) -> Result<Report> {
        let settings = &dedup.settings;
        let mut run = Run::new(settings)?;
        let mut job =
            Job::start(&self.paths, &self.layout, settings.prefer.field(), &settings.options)?;
        let sketcher = run.sketcher;
        let sketch = move |text: &str| sketcher.sketch(text);
        let take = |run: &mut Run, step: Step<Sketch>| match step {
            Step::Document(document) => run.push(document.fingerprint.as_ref(), document.value),
            Step::LeftOut(tally) => {
                run.withdraw(tally.documents, tally.usable);
                Ok(())
            }
        };
        let input = job.read_input(sketch, |step| take(&mut run, step))?;
        run.end_input();
        let reference = job.read_reference(sketch, |step| take(&mut run, step))?;
        let decisions = run.decide()?;
        let labels = job.finish(&decisions)?;
        Ok(Report { decisions, is_verified: true, chained: 0, input, reference, labels })
    }

    /// Keeps the first of each group that fingerprints within `radius` connect. **Nothing is
    /// verified**, and a chain of near documents is one group however unlike its ends are. It takes
    /// no reference and writes no audit.
    pub fn cluster(
        &self,
        recipe: Recipe,
        width: Width,
        radius: u32,
        options: &Options,
    ) -> Result<Report> {
        if !self.paths.references.is_empty() || self.paths.audit.is_some() {
            return Err(Error::InvalidArgument(
                "connected groups take no reference and have no audit".into(),
            ));
        }
        recipe.fingerprint_bytes("", width)?;
        let mut job = Job::start(&self.paths, &self.layout, None, options)?;
        let mut groups = Connected::new(width, options)?;
        let fingerprint = move |text: &str| recipe.features_fingerprint(text, width);
        let input = job.read_input(fingerprint, |step| match step {
            Step::Document(document) => groups.push(document.fingerprint.as_deref()),
            Step::LeftOut(tally) => {
                groups.withdraw(tally.documents);
                Ok(())
            }
        })?;
        let (decisions, chained) = groups.decide(recipe, radius)?;
        let labels = job.finish(&decisions)?;
        Ok(Report { decisions, is_verified: false, chained, input, reference: None, labels })
    }
}
