//! Opening or creating the index, and refusing one that does not serve the settings.

use std::path::{Path, PathBuf};

use super::catalogue::{Batch, batches_of, scheme_of};
use super::scheme::Scheme;
use crate::dedup::settings::Settings;
use crate::item::Body;
use crate::{AnyIndex, Error, IdKind, Result};

pub struct SeenIndex {
    /// Declared first, so that the file is removed while it is still locked.
    created: Created,
    pub index: AnyIndex,
    pub path: PathBuf,
    pub scheme: Scheme,
}

/// An index that this run has made, which goes again unless something is committed to it.
struct Created(Option<PathBuf>);

impl Drop for Created {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}

impl SeenIndex {
    /// For writing it takes the index's lock, and holds it until it is dropped.
    pub fn open(path: &Path, settings: &Settings, is_for_writing: bool) -> Result<Self> {
        let jaccard = settings.threshold();
        let wanted = Scheme::new(settings.by, settings.ngram(), jaccard);
        let options = &settings.options;
        let mut created = Created(None);
        let index = if is_for_writing {
            let new = options
                .clone()
                .recipe(wanted)
                .tables(wanted.tables())
                .multi(false)
                .attributes([""; 0]);
            match AnyIndex::create(path, wanted.width()?, IdKind::Number, &new) {
                Err(Error::AlreadyExists { .. }) => AnyIndex::open(path, options)?,
                index => index.inspect(|_| created.0 = Some(path.into()))?,
            }
        } else {
            AnyIndex::open_read_only(path, options)?
        };
        let scheme = scheme_of(&index.snapshot()?, path)?;
        let shown = path.display();
        if (scheme.by, scheme.ngram) != (wanted.by, wanted.ngram) {
            return Err(Error::invalid(format!(
                "{shown} remembers texts by {} with an n-gram of {}, not by {} with {}; compare them in that way, or name a new index",
                scheme.by, scheme.ngram, wanted.by, wanted.ngram
            )));
        } else if !scheme.serves(jaccard) {
            return Err(Error::invalid(format!(
                "{shown} serves thresholds from {}, and at {jaccard} would miss duplicates; a new index serves the threshold of its first run",
                scheme.least_jaccard()
            )));
        }
        Ok(Self { created, index, path: path.into(), scheme })
    }

    pub fn batches(&self) -> Result<Vec<Batch>> {
        batches_of(&self.index.snapshot()?, &self.path)
    }

    /// Shows `store` the id and the item under which the batch is listed.
    pub fn list(&self, batch: &Batch, store: impl FnOnce(u64, Body) -> Result<()>) -> Result<()> {
        let zeros = vec![0; self.index.width().words()];
        store(batch.number.into(), Body { data: &batch.data(), ..Body::bare(&zeros) })
    }

    /// Call it before a commit, which may take effect even if it fails.
    pub fn keep_file(&mut self) {
        self.created.0 = None;
    }
}
