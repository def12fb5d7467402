use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::audit;
use super::destination::{Destination, check_writable, is_folder};
use super::drafts::{Drafts, resolve};
use super::fields::Fields;
use super::labels::Labels;
use super::notice::Place;
use super::options::DocumentOptions;
use super::reading::{Document, Reading};
use super::source::{Source, Splitting, is_standard};
use super::walk::{Identity, Walk};
use super::writing::{Writing, failure, write_to};
use crate::dedup::{Connected, Decisions, Dedup, Run, Value};
use crate::formats::Format;
use crate::input::split_name;
use crate::progress::{Meter, Stage};
use crate::text::Recipe;
use crate::{AnyId, Error, Options, Result, Width};

/// Finds the duplicates in files and folders, and writes the rest back as it was stored.
///
/// Outputs appear only once all of them are whole, so one may name its own input, and a run that
/// fails leaves every input as it was. The path `-` is standard input or output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cleaner {
    inputs: Vec<PathBuf>,
    layout: DocumentOptions,
    references: Vec<PathBuf>,
    output: Option<PathBuf>,
    /// With whether it is JSON Lines.
    audit: Option<(PathBuf, bool)>,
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

/// Some files, and how many things in their folders could not be read.
struct Side(Arc<[Source]>, u64);

/// One run, from when its files are known.
struct Job<'a> {
    cleaner: &'a Cleaner,
    options: &'a Options,
    destination: Option<Destination>,
    labels: Labels,
    next_number: u64,
}

impl Cleaner {
    /// For the documents at `paths`, which are found as [`Corpus::open`](super::Corpus::open) finds them.
    pub fn new(paths: impl IntoIterator<Item: AsRef<Path>>, options: &DocumentOptions) -> Self {
        let inputs = paths.into_iter().map(|path| path.as_ref().into()).collect();
        Self { inputs, layout: options.clone(), references: Vec::new(), output: None, audit: None }
    }

    /// Adds reference documents, which all count as kept and are never written out. A file that lies
    /// in an input folder too is a reference only.
    pub fn against(mut self, path: impl AsRef<Path>) -> Self {
        self.references.push(path.as_ref().into());
        self
    }

    /// Writes the kept documents, in the input's order and format.
    ///
    /// A folder, or a path that ends in a separator, gets a file for each input file, with the same
    /// relative path and compression. It is not read if it lies inside an input folder. Any other
    /// path is one file for all lines or records, whose name sets its compression.
    pub fn output(self, path: impl AsRef<Path>) -> Self {
        Self { output: Some(path.as_ref().into()), ..self }
    }

    /// Writes `id kept similarity` for each removed document: as JSON Lines with `as_json` or a name
    /// in `.jsonl`, and else as tab-separated lines. Where ids are missing or repeated, the two
    /// documents' places follow, as `file:line`.
    pub fn audit(self, path: impl AsRef<Path>, as_json: bool) -> Self {
        let as_json = as_json || Format::of_path(&path) == Some(Format::JsonLines);
        Self { audit: Some((path.as_ref().into(), as_json)), ..self }
    }

    /// Removes what `dedup` verifies to be a duplicate of a kept document.
    pub fn dedup(&self, dedup: &Dedup) -> Result<Report> {
        let settings = &dedup.settings;
        let (mut run, fields) =
            (Run::new(settings)?, Fields::new(&self.layout, settings.prefer.field())?);
        let (mut job, input, reference) = self.start(&settings.options)?;
        let sketcher = run.sketcher;
        let sketch = move |text: &str| sketcher.sketch(text);
        let counts =
            job.read(&input, fields.clone(), sketch, |sketch, value| run.push(sketch, value))?;
        run.end_input();
        let unranked = Fields { preferred: None, ..fields.clone() };
        job.read(&reference, unranked, sketch, |sketch, value| run.push(sketch, value))?;
        job.finish(run.decide()?, None, &input.0, &counts, &fields)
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
        if !self.references.is_empty() || self.audit.is_some() {
            return Err(Error::InvalidArgument(
                "connected groups take no reference and have no audit".into(),
            ));
        }
        recipe.fingerprint_bytes("", width)?;
        let fields = Fields::new(&self.layout, None)?;
        let (mut job, input, _) = self.start(options)?;
        let mut groups = Connected::new(width, options)?;
        let fingerprint = move |text: &str| recipe.features_fingerprint(text, width);
        let counts = job.read(&input, fields.clone(), fingerprint, |bytes, _| {
            groups.push(bytes.map(Vec::as_slice))
        })?;
        let (decisions, chained) = groups.decide(recipe, radius)?;
        job.finish(decisions, Some(chained), &input.0, &counts, &fields)
    }

    /// Finds the input and the reference, and refuses outputs that would destroy either.
    fn start<'a>(&'a self, options: &'a Options) -> Result<(Job<'a>, Side, Side)> {
        let refuse =
            |path: &Path, cause| Err(Error::InvalidArgument(format!("{} {cause}", path.display())));
        let is_among = |path: &Path, files: &HashSet<Identity>| {
            Identity::of(path).is_some_and(|own| files.contains(&own))
        };
        let identities = |sources: &[Source]| {
            HashSet::from_iter(sources.iter().filter_map(|source| Identity::of(&source.path)))
        };
        let audit = self.audit.as_ref().map(|(path, _)| path).filter(|path| !is_standard(path));

        let mut walk = Walk::new(&self.layout)?;
        walk.seen
            .extend(self.output.as_deref().filter(|path| is_folder(path)).and_then(Identity::of));
        let reference =
            Side(walk.sources(&self.references)?.into(), std::mem::take(&mut walk.unreadable));
        let held = identities(&reference.0);
        let named =
            HashSet::from_iter(self.references.iter().filter_map(|path| Identity::of(path)));
        if let Some(path) = self.inputs.iter().find(|path| is_among(path, &named)) {
            return refuse(path, "is both the input and the reference");
        }
        let mut sources = walk.sources(&self.inputs)?;
        if let Some(path) = self.inputs.iter().find(|path| is_among(path, &held)) {
            return refuse(path, "lies in the reference, so it would be a duplicate of itself");
        }
        if let Some(audit) = audit {
            // In a folder, the audit of an earlier run is no document.
            sources.retain(|source| {
                source.relative.is_none()
                    || source.splitting != Splitting::Whole
                    || Identity::of(&source.path) != Identity::of(audit)
            });
            if is_among(audit, &held) || is_among(audit, &identities(&sources)) {
                return refuse(audit, "is an input, which the audit would replace");
            }
            if !self
                .output
                .as_deref()
                .is_some_and(|output| is_folder(output) && audit.starts_with(output))
            {
                check_writable(audit)?;
            }
        }
        if self.output.is_some() {
            sources.iter_mut().try_for_each(Source::copy_if_pipe)?;
        }
        let destination = self
            .output
            .as_deref()
            .map(|path| Destination::new(path, &sources, &self.layout))
            .transpose()?;
        let audit_target = self.audit.as_ref().map(|(path, _)| resolve(path).ok());
        for file in destination.iter().flat_map(Destination::files) {
            if !is_standard(file) && is_among(file, &held) {
                return refuse(file, "is part of the reference, which is never written");
            }
            if audit_target.as_ref().is_some_and(|audit| *audit == resolve(file).ok())
                && !file.starts_with("/dev")
            {
                return refuse(file, "is named for both the output and the audit");
            }
        }
        let labels = Labels::new(options.memory_for_results());
        let job = Job { cleaner: self, options, destination, labels, next_number: 0 };
        Ok((job, Side(sources.into(), walk.unreadable), reference))
    }
}

impl Job<'_> {
    /// Shows `take` the result of `work` on each document, and returns how many each source had.
    fn read<T: Send + 'static>(
        &mut self,
        Side(sources, unreadable): &Side,
        fields: Fields,
        work: impl Fn(&str) -> Result<Option<T>> + Send + Sync + 'static,
        mut take: impl FnMut(Option<&T>, Value) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let mut reading =
            Reading::new(sources.clone(), &self.cleaner.layout, fields, self.options, work);
        (reading.next_number, reading.unreadable) = (self.next_number, *unreadable);
        let counts = self.labels.read(sources, || {
            let mut next = reading.next()?;
            if let Some(Document { fingerprint, value, .. }) = &mut next {
                take(fingerprint.as_ref(), std::mem::replace(value, Value::Missing))?;
            }
            Ok(next)
        })?;
        self.next_number = reading.next_number;
        Ok(counts)
    }

    fn finish(
        self,
        decisions: Decisions,
        chained: Option<usize>,
        sources: &[Source],
        counts: &[usize],
        fields: &Fields,
    ) -> Result<Report> {
        let (drafts, observer) = (Drafts::default(), self.options.observer.as_deref());
        let mut new_folder = None;
        if let Some((path, as_json)) = &self.cleaner.audit {
            let write = |out: &mut (dyn std::io::Write + Send)| {
                audit::write(&decisions, &self.labels, *as_json, out)
                    .map_err(|cause| failure(path, cause))
            };
            write_to(path, split_name(path).0, &drafts, write)?;
        }
        if let Some(destination) = &self.destination {
            let keep = Vec::from_iter(
                (0..decisions.leaders.len()).map(|position| decisions.is_kept(position)),
            );
            let mut rest = &keep[..];
            let parts = Vec::from_iter(
                sources
                    .iter()
                    .zip(counts)
                    .map(|(source, &count)| (source, rest.split_off(..count).unwrap_or_default())),
            );
            let meter = &Meter::new(observer, Stage::Writing, Some(keep.len() as u64));
            let writing = Writing {
                drafts: &drafts,
                layout: &self.cleaner.layout,
                fields,
                threads: self.options.thread_count(),
                meter,
            };
            sources.iter().try_for_each(Source::check_unchanged)?;
            writing.write(destination, &parts)?;
            if let Destination::Folder { path, .. } = destination
                && !path.exists()
            {
                new_folder = Some(resolve(path).map_err(|cause| Error::io(path, cause))?);
            }
            sources.iter().try_for_each(Source::check_unchanged)?;
        }
        if self.destination.is_some() || self.cleaner.audit.is_some() {
            Meter::new(observer, Stage::Committing, None).advance(0)?;
        }
        drafts.publish(new_folder.as_deref())?;
        let (is_verified, chained) = (chained.is_none(), chained.unwrap_or(0));
        Ok(Report { decisions, is_verified, chained, labels: self.labels })
    }
}
