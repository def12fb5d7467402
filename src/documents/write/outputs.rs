//! The paths that a run has been asked to write.

use std::path::{Path, PathBuf};

use super::destination::is_folder;
use super::names;
use super::sink::is_on_disk;

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub kept: Option<PathBuf>,
    pub removed: Option<PathBuf>,
    pub audit: Option<AuditFile>,
    pub report: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct AuditFile {
    pub path: PathBuf,
    /// Whether its rows are JSON Lines, rather than separated by tabs.
    pub as_json: bool,
}

impl Outputs {
    /// Where an input is a folder, takes each new name without an extension for a folder too.
    pub fn for_inputs(&self, inputs: &[PathBuf]) -> Self {
        let mut outputs = self.clone();
        if inputs.iter().any(|input| input.is_dir()) {
            for path in outputs.kept.iter_mut().chain(&mut outputs.removed) {
                if is_on_disk(path) && !path.exists() && !names::has_extension(path) {
                    // A separator at the end is what marks a folder that does not exist yet.
                    path.push("");
                }
            }
        }
        outputs
    }

    /// The outputs that say what was removed.
    fn accounts(&self) -> impl Iterator<Item = &Path> {
        let audit = self.audit.iter().map(|audit| &audit.path);
        audit.chain(&self.report).chain(&self.removed).map(PathBuf::as_path)
    }

    /// The first output on a disk that says what was removed.
    pub fn record_of_removals(&self) -> Option<&Path> {
        self.accounts().find(|path| is_on_disk(path))
    }

    /// The outputs that are regular files, or will be.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let all = self.accounts().chain(self.kept.as_deref());
        all.filter(|path| is_on_disk(path) && !is_folder(path))
    }

    /// The outputs that are folders, or will be.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let for_documents = self.kept.iter().chain(&self.removed);
        for_documents.map(PathBuf::as_path).filter(|path| is_folder(path))
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_none()
            && self.removed.is_none()
            && self.audit.is_none()
            && self.report.is_none()
    }
}
