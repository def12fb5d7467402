//! The hidden marks by which the repeat of a killed run knows what that one has done.
//!
//! A run that was cleaning in place has left some files clean, so its repeat finds fewer duplicates. A mark
//! says that the audit, the report and the removed documents of the first are the whole ones. Another says
//! that a file in an input folder is an output, and no input.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bytemuck::{cast_slice, pod_collect_to_vec};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::drafts::Drafts;
use super::selection::{Fate, Selection};
use super::sink::{OutputFile, failure, resolve};
use crate::documents::read::sources::Sources;
use crate::documents::read::walk::DRAFT_PREFIX;
use crate::{Error, Result};

/// The path of the mark of this `kind` that belongs to `output`.
fn mark_beside(output: &Path, kind: &str) -> Result<PathBuf> {
    let output = resolve(output).map_err(|cause| Error::io(output, cause))?;
    let name = xxh3_64(output.file_name().unwrap_or_default().as_encoded_bytes());
    Ok(output.with_file_name(format!("{DRAFT_PREFIX}unfinished-{kind}-{name:016x}")))
}

/// Whether a killed run has made this file in a folder of its input.
pub fn is_new_output(output: &Path) -> bool {
    mark_beside(output, "new").is_ok_and(|mark| mark.exists())
}

/// Marks a file that is about to appear in one of the `inputs`, and returns the mark.
pub fn mark_new_output(output: &Path, inputs: &[PathBuf]) -> Option<PathBuf> {
    let mark = mark_beside(output, "new").ok()?;
    let is_in_input =
        inputs.iter().flat_map(|input| resolve(input)).any(|input| mark.starts_with(input));
    let is_due = is_in_input && (!output.exists() || mark.exists());
    if !is_due {
        return None;
    }
    std::fs::write(&mark, []).ok()?;
    Some(mark)
}

/// The mark of a run that cleans in place.
pub struct CleaningMark {
    pub path: PathBuf,
    /// For each source that loses documents, a hash of its path and of their number.
    losses: Vec<u64>,
}

impl CleaningMark {
    /// The mark lies beside `record`, one of the outputs that say what was removed.
    pub fn new(record: &Path, sources: &Sources, selection: &Selection) -> Result<Self> {
        let mut losses = Vec::new();
        for source in sources.iter() {
            let source = source?;
            let count = selection.count(&source, Fate::Removed);
            if count > 0 {
                let path = resolve(&source.path).map_err(|cause| source.failed(cause))?;
                losses.push(xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), count as u64));
            }
        }
        Ok(Self { path: mark_beside(record, "cleaning")?, losses })
    }

    /// Whether a killed run was to remove all that this one does.
    pub fn was_begun(&self) -> bool {
        let Ok(stored) = std::fs::read(&self.path) else { return false };
        let begun = HashSet::<u64>::from_iter(pod_collect_to_vec(&stored));
        self.losses.iter().all(|loss| begun.contains(loss))
    }

    pub fn write(&self, drafts: &Drafts) -> Result<()> {
        drafts.write(&OutputFile::named(&self.path), |out| {
            out.write_all(cast_slice(&self.losses)).map_err(|cause| failure(&self.path, cause))
        })
    }
}
