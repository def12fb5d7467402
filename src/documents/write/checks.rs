//! The rules that outputs must pass before any document is read, so that none of them destroys an
//! input, the reference, the index or another output.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::destination::{
    Destination, Destinations, check_writable, is_folder, is_in_place, refuse,
};
use super::outputs::Outputs;
use super::sink::{is_on_disk, regular_file_behind, resolve};
use super::{audit, names};
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Counter, Source, Splitting, is_standard};
use crate::documents::read::sources::Sources;
use crate::documents::read::splitting::Splitter;
use crate::documents::read::walk::Identity;
use crate::documents::review::PAGE_START;
use crate::message::message;
use crate::{Result, Setting};

/// More than a row of an audit takes, with its two ids and two locations.
const ROW_BYTES: u64 = 1 << 16;
const REMOVED_OVER_INPUT: &str =
    "is an input, which the removed would replace; give them a place outside the input";

/// The outputs of a run, and all that they must not harm.
pub struct Checks<'a> {
    pub outputs: &'a Outputs,
    /// The index of remembered documents.
    pub index: Option<&'a Path>,
    pub layout: &'a DocumentOptions,
    pub fields: &'a Arc<Fields>,
    /// An earlier audit or report among these is marked as no document, and pipes are copied.
    pub input: &'a mut Sources,
    pub reference: &'a FileSet,
}

impl Checks<'_> {
    /// Applies every rule, and returns where the documents go.
    pub fn run(mut self) -> Result<Destinations> {
        let outputs = self.outputs;
        let mut claims = Claims::default();
        if let Some(index) = self.index {
            claims.add(Claimant::Index, index)?;
        }
        if let Some(audit) = &outputs.audit {
            self.check_account(Claimant::Audit, &audit.path, &mut claims)?;
        }
        if let Some(report) = &outputs.report {
            self.check_account(Claimant::Report, report, &mut claims)?;
        }

        // Writing documents reads the input a second time.
        if outputs.kept.is_some() || outputs.removed.is_some() {
            for source in self.input.iter() {
                source?.copy_if_pipe()?;
            }
        }
        let kept = match &outputs.kept {
            Some(path) => Some(self.destination(Claimant::Kept, path, &mut claims)?),
            None => None,
        };
        let removed = match &outputs.removed {
            Some(path) => Some(self.destination_of_removed(path, kept.as_ref(), &mut claims)?),
            None => None,
        };

        let is_in_place = match &kept {
            Some(kept) => self.cleans_in_place(kept)?,
            None => false,
        };
        let destinations = Destinations { kept, removed, is_in_place };
        self.refuse_unsaved_removals(&destinations)?;
        Ok(destinations)
    }

    /// The rules for the audit and the report, which both give an account of what was removed.
    fn check_account(
        &mut self,
        claimant: Claimant,
        path: &Path,
        claims: &mut Claims,
    ) -> Result<()> {
        self.keep_account_out_of_input(claimant, path)?;
        claims.add(claimant, path)?;
        self.refuse_account_over_records(claimant, path)?;

        // The output folder may not exist yet, and has a check of its own.
        let kept = self.outputs.kept.as_deref();
        let is_in_output_folder =
            kept.is_some_and(|kept| is_folder(kept) && path.starts_with(kept));
        if !is_in_output_folder {
            check_writable(path)?;
        }
        names::refuse_foreign(path)
    }

    /// An account replaces no file of the input or the reference, except for the account that an
    /// earlier run has written into an input folder. That one is not read.
    fn keep_account_out_of_input(&mut self, claimant: Claimant, path: &Path) -> Result<()> {
        let file = self.number_in_input(path).map(|number| self.input.get(number)).transpose()?;
        match file {
            Some(file) if !file.is_named() && is_earlier_account(&file) => {
                self.input.splittings[file.number] = Splitting::Ignored;
                Ok(())
            }
            None if !self.is_in_reference(path) => Ok(()),
            _ => refuse(path, format!("is an input, which {claimant} would replace")),
        }
    }

    /// An account replaces no file of records, even one that this run does not read.
    fn refuse_account_over_records(&self, claimant: Claimant, path: &Path) -> Result<()> {
        let divider = Splitter::new(self.layout, self.fields);
        if let Some(file) = Source::existing(path, Splitting::Whole)
            && is_on_disk(path)
            && divider.shows_records(&file)
            && !is_earlier_account(&file)
        {
            return refuse(path, format!("holds records, which {claimant} would replace"));
        }
        Ok(())
    }

    /// The rules that the kept and the removed documents have in common.
    fn destination(
        &self,
        claimant: Claimant,
        path: &Path,
        claims: &mut Claims,
    ) -> Result<Destination> {
        if !is_on_disk(path) && self.number_in_input(path).is_some() {
            return refuse(path, "leads to an input, which would grow while it is read");
        }
        Destination::new(path, self.input, self.fields, |file| {
            if self.is_in_reference(file) {
                return refuse(file, "is part of the reference, which is never written");
            }
            claims.add(claimant, file)
        })
    }

    /// Unlike the kept documents, the removed ones never replace an input.
    fn destination_of_removed(
        &self,
        path: &Path,
        kept: Option<&Destination>,
        claims: &mut Claims,
    ) -> Result<Destination> {
        if self.number_in_input(path).is_some() {
            return refuse(path, REMOVED_OVER_INPUT);
        }
        let removed = self.destination(Claimant::Removed, path, claims)?;
        if let Some(kept) = kept {
            refuse_nested(&removed, kept)?;
        }
        self.refuse_removed_over_input(&removed)?;
        Ok(removed)
    }

    fn refuse_removed_over_input(&self, removed: &Destination) -> Result<()> {
        let inputs = FileSet::of_sources(self.input);
        for source in self.input.with(Splitting::is_read) {
            let target = removed.target(&source?)?;
            if inputs.contains(&target) {
                return refuse(&target, REMOVED_OVER_INPUT);
            }
        }
        Ok(())
    }

    /// Whether lines or records are cleaned in place. An input may be replaced only by its own
    /// documents, so it is an error if one file of a folder would take another's place.
    fn cleans_in_place(&self, kept: &Destination) -> Result<bool> {
        let inputs = LazyCell::new(|| FileSet::of_sources(self.input));
        let mut is_replacing = false;
        for source in self.input.with(Splitting::is_read) {
            let source = source?;
            let target = kept.target(&source)?;
            if is_in_place(&source, &target) {
                is_replacing |= source.splitting.has_many_documents();
            } else if kept.is_folder
                && Identity::of(&target).is_some_and(|file| inputs.0.contains(&file))
            {
                let cause = format!("is an input, which {} would replace", source.location);
                return refuse(&target, cause);
            }
        }
        Ok(is_replacing)
    }

    /// To clean in place against earlier runs, the removed documents must be saved on a disk.
    fn refuse_unsaved_removals(&self, destinations: &Destinations) -> Result<()> {
        let Destinations { kept, removed, is_in_place } = destinations;
        let are_saved = removed.as_ref().is_some_and(|removed| is_on_disk(&removed.path));
        if let Some(kept) = kept
            && *is_in_place
            && self.index.is_some()
            && !are_saved
        {
            let cause = message![
                "would be cleaned in place against earlier runs, where a record can pass for a duplicate \
                 of itself; name a file or folder for the removed with ",
                Setting::Removed,
                ", or a new output",
            ];
            return refuse(&kept.path, cause);
        }
        Ok(())
    }

    /// The number of the source that writing to `path` would change.
    fn number_in_input(&self, path: &Path) -> Option<usize> {
        let wanted = Some(regular_file_behind(path)?);
        let is_wanted = |source: Source| Identity::of(&source.path) == wanted;
        self.input.iter().position(|source| source.is_ok_and(is_wanted))
    }

    /// As an output, `-` is standard output, even if the reference is standard input.
    fn is_in_reference(&self, output: &Path) -> bool {
        !is_standard(output) && self.reference.contains(output)
    }
}

/// The output does not lie among the removed, nor they in an output folder that is yet to appear.
fn refuse_nested(removed: &Destination, kept: &Destination) -> Result<()> {
    let resolved = |path: &Path| resolve(path).unwrap_or_else(|_| path.into());
    let kept_path = resolved(&kept.path);
    let removed_path = resolved(&removed.path);
    let are_nested = kept_path.starts_with(&removed_path)
        || (!kept.path.exists() && removed_path.starts_with(&kept_path));
    if are_nested && is_on_disk(&kept.path) {
        return refuse(
            &removed.path,
            "and the output lie within each other; give the removed a place of their own",
        );
    }
    Ok(())
}

/// Whether `file` is empty, or an audit or a report.
fn is_earlier_account(file: &Source) -> bool {
    let Ok((input, _)) = file.open(&Counter::default()) else { return false };
    let mut start = Vec::new();
    if input.take(ROW_BYTES).read_to_end(&mut start).is_err() {
        return false;
    }
    let start = String::from_utf8_lossy(&start);
    start.starts_with(PAGE_START) || start.lines().next().is_none_or(audit::is_row)
}

/// Some files, which are recognised by whatever path they are reached.
pub struct FileSet(pub HashSet<Identity>);

impl FileSet {
    fn of_sources(sources: &Sources) -> Self {
        let files = sources.iter().flatten().filter(Source::is_file);
        Self(files.filter_map(|source| Identity::of(&source.path)).collect())
    }

    pub fn contains(&self, path: &Path) -> bool {
        Identity::of(path).is_some_and(|file| self.0.contains(&file))
    }
}

/// What a path has been named for. It displays as messages call it.
#[derive(Clone, Copy, PartialEq)]
enum Claimant {
    Index,
    Audit,
    Report,
    Kept,
    Removed,
}

impl fmt::Display for Claimant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Index => "the index",
            Self::Audit => "the audit",
            Self::Report => "the report",
            Self::Kept => "the output",
            Self::Removed => "the removed",
        })
    }
}

/// The files that are spoken for, so that none serves two purposes.
#[derive(Default)]
struct Claims(Vec<Claim>);

struct Claim {
    claimant: Claimant,
    /// A hash of each resolved path, since a folder may have millions.
    paths: HashSet<u128>,
}

impl Claims {
    fn add(&mut self, claimant: Claimant, path: &Path) -> Result<()> {
        let resolved = if is_on_disk(path) {
            resolve(path).unwrap_or_else(|_| path.into())
        } else if is_standard(path) {
            path.into()
        } else {
            // A device such as `/dev/null` may take several outputs.
            return Ok(());
        };
        let hash = xxh3_128(resolved.as_os_str().as_encoded_bytes());

        let is_rival = |claim: &&Claim| claim.claimant != claimant && claim.paths.contains(&hash);
        if let Some(rival) = self.0.iter().find(is_rival) {
            return refuse(path, format!("is named for both {claimant} and {}", rival.claimant));
        }
        match self.0.iter_mut().find(|claim| claim.claimant == claimant) {
            Some(claim) => _ = claim.paths.insert(hash),
            None => self.0.push(Claim { claimant, paths: HashSet::from([hash]) }),
        }
        Ok(())
    }
}
