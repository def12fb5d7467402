//! Opening or creating the index, and refusing one that does not serve the settings.

use std::path::{Path, PathBuf};

use super::catalogue::{Batch, batches_of, scheme_of};
use super::scheme::Scheme;
use crate::dedup::settings::Settings;
use crate::item::Body;
use crate::{AnyIndex, Error, IdKind, Result};

/// An open index of remembered documents.
pub struct SeenIndex {
    /// Declared first, so that the file is removed while it is still locked.
    created: CreatedFile,
    pub index: AnyIndex,
    pub path: PathBuf,
    pub scheme: Scheme,
}

/// The path of an index that this run has made, which goes again unless something is committed to it.
struct CreatedFile(Option<PathBuf>);

impl Drop for CreatedFile {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            _ = std::fs::remove_file(path);
        }
    }
}

impl SeenIndex {
    /// For writing, it creates an index that is absent, takes its lock, and holds that until it is dropped.
    pub fn open(path: &Path, settings: &Settings, is_for_writing: bool) -> Result<Self> {
        let jaccard = settings.threshold();
        let wanted = Scheme::new(settings.by, settings.ngram(), jaccard);
        let options = &settings.options;

        let mut created = CreatedFile(None);
        let index = if is_for_writing {
            let new = options
                .clone()
                .recipe(wanted)
                .tables(wanted.tables())
                .multi(false)
                .attributes([""; 0]);
            match AnyIndex::create_with(path, &new.width(wanted.width()?).ids(IdKind::Number)) {
                Ok(index) => {
                    created.0 = Some(path.into());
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
        Ok(Self { created, index, path: path.into(), scheme })
    }

    pub fn batches(&self) -> Result<Vec<Batch>> {
        batches_of(&self.index.snapshot()?, &self.path)
    }

    /// Shows `store` the id and the body of the entry under which the batch is listed.
    pub fn list(&self, batch: &Batch, store: impl FnOnce(u64, Body) -> Result<()>) -> Result<()> {
        let zeros = vec![0; self.index.width().words()];
        store(batch.number.into(), Body { data: &batch.encode(), ..Body::bare(&zeros) })
    }

    /// Keeps a file that this run has created. Call it before a commit, which may take effect even if it fails.
    pub fn keep_file(&mut self) {
        self.created.0 = None;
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
