//! The builder through which a caller cleans files, and the unverified cleaning by fingerprints alone.

use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use super::duplicates::deduplicate;
use super::job::{Job, Paths, Purpose};
use super::options::DocumentOptions;
use super::passages::find_passages;
use super::read::reading::Step;
use super::report::{OverlapReport, Report};
use super::write::outputs::{AuditFile, Outputs};
use super::write::publication::KeptKind;
use crate::dedup::{Dedup, WithinRadius};
use crate::formats::Format;
use crate::overlap::{Counts, Overlap, Passage};
use crate::text::{Recipe, Record};
use crate::{AnyId, Error, Options, Result, Width};

/// Finds the duplicates in files and folders, and writes the rest back as it was stored.
///
/// Outputs appear only once all of them are whole, so one may name its own input, and a run that
/// fails leaves every input as it was. No run destroys the only copy of a record, other than one that
/// it removes from a file that it cleans in place. A file that loses no record is not touched. The
/// path `-` is standard input or output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cleaner {
    paths: Paths,
    layout: DocumentOptions,
}

impl Cleaner {
    /// For the documents at `paths`, in the order given, each folder's sorted by path, and each file once
    /// however it is reached. Links within folders are not followed.
    pub fn new(paths: impl IntoIterator<Item: AsRef<Path>>, options: &DocumentOptions) -> Self {
        let inputs = paths.into_iter().map(|path| path.as_ref().into()).collect();
        let paths = Paths { inputs, references: Vec::new(), outputs: Outputs::default() };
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
    /// A folder, a path that ends in a separator, or for an input folder a new name without an
    /// extension, gets a file for each input file, with the same
    /// relative path and compression. It is not read if it lies inside an input folder. Any other
    /// path is one file for all lines or records, whose name sets its compression.
    pub fn output(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.outputs.kept = Some(path.as_ref().into());
        self
    }

    /// As [`output`](Self::output), for the removed documents. It may not name an input. A file that
    /// is there is added to, unless all its records are in the input.
    pub fn removed(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.outputs.removed = Some(path.as_ref().into());
        self
    }

    /// Writes one HTML page for reviewing the run: its totals, a chart, and a sample of the matches
    /// side by side. It needs no network and no script, and its size is bounded.
    pub fn report(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.outputs.report = Some(path.as_ref().into());
        self
    }

    /// Writes `id kept similarity` for each removed document: as JSON Lines with `as_json` or a name
    /// in `.jsonl`, and else as tab-separated lines. Where ids are missing or repeated, the two
    /// documents' places follow, as `file:line`.
    pub fn audit(mut self, path: impl AsRef<Path>, as_json: bool) -> Self {
        let as_json = as_json || Format::of_path(&path) == Some(Format::JsonLines);
        self.paths.outputs.audit = Some(AuditFile { path: path.as_ref().into(), as_json });
        self
    }

    /// Removes what `dedup` verifies to be a duplicate of a kept document.
    pub fn dedup(&self, dedup: &Dedup) -> Result<Report> {
        deduplicate(&self.paths, &self.layout, &dedup.settings)
    }

    /// Removes the documents that contain a reference. `visit` sees the ids of each document and
    /// reference that match as soon as they are found, in the order of the input and then of the reference.
    ///
    /// Text that cannot be read is an error, or with `skip_invalid` is left out of the output.
    /// The input and the reference each number their documents from 0. It writes no audit.
    pub fn overlap(
        &self,
        overlap: &Overlap,
        visit: impl FnMut(&AnyId, &AnyId, &Passage) -> Result<()>,
    ) -> Result<Counts> {
        Ok(self.overlap_report(overlap, visit)?.counts)
    }

    pub(crate) fn overlap_report(
        &self,
        overlap: &Overlap,
        mut visit: impl FnMut(&AnyId, &AnyId, &Passage) -> Result<()>,
    ) -> Result<OverlapReport> {
        find_passages(&self.paths, &self.layout, overlap, &mut visit)
    }

    /// Removes the documents whose fingerprints lie within `radius` of a kept one's. **Nothing is
    /// verified.** It takes no reference, and writes no audit or report.
    pub(crate) fn dedup_within_radius(
        &self,
        recipe: Recipe,
        width: Width,
        radius: u32,
        options: &Options,
    ) -> Result<Report> {
        let Paths { references, outputs, .. } = &self.paths;
        if !references.is_empty() || outputs.audit.is_some() || outputs.report.is_some() {
            return Err(Error::invalid(
                "SimHash groups take no reference and have no audit or report",
            ));
        }
        // A recipe that cannot give this width fails before any file is opened.
        recipe.fingerprint_bytes("", width)?;

        let mut job = Job::start(&self.paths, &self.layout, Purpose::default(), options)?;
        let mut groups = WithinRadius::new(width, options)?;
        let fingerprint = move |record: &Record| {
            if record.is_verbatim {
                // Only an equal text has this word.
                let word = format!("{:x}", xxh3_128(record.text.as_bytes()));
                recipe.features_fingerprint(&word, width)
            } else {
                recipe.features_fingerprint(record.text(), width)
            }
        };
        let input = job.read_input(fingerprint, |step| match step {
            Step::Document(document) => groups.push(document.result.as_deref()),
            Step::LeftOut(totals) => {
                groups.withdraw(totals.documents);
                Ok(())
            }
        })?;

        let decisions = groups.decide(recipe, radius)?;
        job.decide(decisions.keep());
        job.publication(KeptKind::Ordinary)?.publish()?.finish();
        Ok(Report {
            decisions,
            is_verified: false,
            input: input.to_string(),
            reference: None,
            labels: job.labels,
        })
    }
}
