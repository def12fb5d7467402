//! Opening or creating the index, and refusing one that does not serve the settings.

use std::path::{Path, PathBuf};

use super::catalogue::{Batch, batches_of, scheme_of};
use super::scheme::Scheme;
use crate::dedup::settings::Settings;
use crate::patch::Patch;
use crate::{AnyIndex, Error, IdKind, Result};

/// An open index of remembered documents.
pub struct SeenIndex {
    pub index: AnyIndex,
    pub path: PathBuf,
    pub scheme: Scheme,
    /// Whether this run has created the file, which goes again unless something is committed to it.
    is_on_trial: bool,
}

impl Drop for SeenIndex {
    fn drop(&mut self) {
        if self.is_on_trial {
            self.index.remove_if_unused();
        }
    }
}

impl SeenIndex {
    /// For writing, it creates an index that is absent.
    pub fn open(path: &Path, settings: &Settings, is_for_writing: bool) -> Result<Self> {
        let jaccard = settings.threshold();
        let wanted = Scheme::new(settings.by, settings.ngram(), jaccard);
        let options = &settings.options;

        let mut is_on_trial = false;
        let index = if is_for_writing {
            let new = options
                .clone()
                .recipe(wanted)
                .tables(wanted.tables())
                .multi(false)
                .attributes([""; 0]);
            match AnyIndex::create_with(path, &new.width(wanted.width()?).ids(IdKind::Number)) {
                Ok(index) => {
                    is_on_trial = true;
                    index
                }
                Err(Error::AlreadyExists { .. }) => AnyIndex::open_with(path, options)?,
                Err(error) => return Err(error),
            }
        } else {
            AnyIndex::open_read_only_with(path, options)?
        };

        let scheme = scheme_of(&index.snapshot()?, path)?;
        check_serves(scheme, wanted, jaccard, path)?;
        Ok(Self { index, path: path.into(), scheme, is_on_trial })
    }

    pub fn batches(&self) -> Result<Vec<Batch>> {
        batches_of(&self.index.snapshot()?, &self.path)
    }

    /// Shows `store` the id and the rest of the entry under which the batch is listed.
    pub fn list(&self, batch: &Batch, store: impl FnOnce(u64, Patch) -> Result<()>) -> Result<()> {
        let zeros = vec![0; self.index.width().words()];
        store(batch.number.into(), Patch { data: Some(&batch.encode()), ..Patch::bare(&zeros) })
    }

    /// Keeps a file that this run has created. Call it before a commit, which may take effect even if it fails.
    pub fn keep_file(&mut self) {
        self.is_on_trial = false;
    }
}

/// Refuses an index that cuts texts in another way than is wanted, or has too few bands for the threshold.
fn check_serves(scheme: Scheme, wanted: Scheme, jaccard: f64, path: &Path) -> Result<()> {
    let shown = path.display();
    if scheme.by != wanted.by || scheme.ngram != wanted.ngram {
        return Err(Error::invalid(format!(
            "{shown} remembers texts by {} with an n-gram of {}, not by {} with {}; compare them in that way, or name a new index",
            scheme.by, scheme.ngram, wanted.by, wanted.ngram
        )));
    }
    if !scheme.serves(jaccard) {
        return Err(Error::invalid(format!(
            "{shown} serves thresholds from {}, and at {jaccard} would miss duplicates; a new index serves the threshold of its first run",
            scheme.least_jaccard()
        )));
    }
    Ok(())
}
