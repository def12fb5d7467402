use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use crate::fingerprint::ring::Ring;
use crate::store::Header;
use crate::work::progress::{Observer, Progress};
use crate::{Error, IdKind, Result, SharedCache, Width};

const MAX_RECIPE_BYTES: usize = 255;
const MAX_THREADS: usize = 1024;

/// How to create or open an [`Index`](crate::Index).
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pages.hdx");
/// use hamdex::{Index, Options};
///
/// let options = Options::new().memory(256 << 20).threads(2).tables(8);
/// let index = Index::<u128>::create_with(path, &options)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) memory: usize,
    pub(super) shared_cache: Option<SharedCache>,
    threads: usize,
    tables: Option<u32>,
    pub(super) recipe: Option<String>,
    pub(super) verify: bool,
    pub(crate) observer: Option<Arc<Observer<'static>>>,
}

impl Options {
    /// The defaults: 1 GiB of memory, all cores, and a table for each 16 bits, up to 16 tables.
    pub fn new() -> Self {
        Self {
            memory: 1 << 30,
            shared_cache: None,
            threads: 0,
            tables: None,
            recipe: None,
            verify: false,
            observer: None,
        }
    }

    /// The budget in bytes for loading and for the query cache. Past it, loads spill to temporary
    /// files beside the index and queries read the file. Any budget gives the same answers.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// Has queries use `cache`, together with other indexes, and not a cache of their own.
    /// [`memory`](Self::memory) still bounds loads, and sizes the handle's own cache of the file's
    /// pages. Each index also keeps a directory of its items, of up to 3 bytes an entry.
    pub fn shared_cache(mut self, cache: &SharedCache) -> Self {
        self.shared_cache = Some(cache.clone());
        self
    }

    /// The threads for loads, batches and pairs, up to 1,024. 0 means one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The number of tables in a new index; ignored when opening. Each costs about 10 bytes an
    /// entry, and radii below their number are the fastest.
    ///
    /// Their blocks have 8 to 32 bits: 2 to 8 tables for 64 bits, 4 to 16 for 128, and 8 to 32 for
    /// 256. A wider fingerprint takes from 8 tables, over its leading bits, up to one for each byte
    /// or 128 in all.
    ///
    /// 0 keeps the entries alone, and every query scans them. That suits binary embeddings, whose
    /// neighbours are too far for tables to help.
    pub fn tables(mut self, tables: u32) -> Self {
        self.tables = Some(tables);
        self
    }

    /// Names the way the fingerprints are made, in 1 to 255 bytes: a `text::Recipe` or a name of
    /// your own. An index that records another name is refused. One that records none takes this
    /// name at its next commit.
    pub fn recipe(mut self, recipe: impl ToString) -> Self {
        self.recipe = Some(recipe.to_string());
        self
    }

    /// Runs [`check`](crate::check) before opening, which reads the whole file. Use it for files
    /// from elsewhere.
    pub fn verify(mut self, verify: bool) -> Self {
        self.verify = verify;
        self
    }

    /// Calls `observer`, from any thread, as bulk loads, removals of ranges, compactions, checks,
    /// searches for pairs and deduplications advance. `ControlFlow::Break` ends the job with [`Error::Cancelled`] and leaves the
    /// entries as they were. It must not write to the index.
    pub fn on_progress(
        mut self,
        observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    pub(crate) fn thread_count(&self) -> usize {
        resolve_threads(self.threads)
    }

    /// redb's share of the budget: enough for its branch pages and our checksums.
    pub(super) fn page_cache(&self) -> usize {
        (self.memory / 4 * 3).min((24 << 20) + self.memory / 32)
    }

    /// The rest of the budget, for the cache or for sorting.
    pub(super) fn working_memory(&self) -> usize {
        self.memory - self.page_cache()
    }

    /// For each of the few lists that a search keeps beside the cache.
    pub(crate) fn memory_for_results(&self) -> usize {
        (self.memory / 8).max(4 << 20)
    }

    pub(super) fn check_recipe(&self) -> Result<()> {
        match &self.recipe {
            Some(name) if !(1..=MAX_RECIPE_BYTES).contains(&name.len()) => {
                Err(Error::InvalidArgument(format!(
                    "a recipe's name must have 1 to {MAX_RECIPE_BYTES} bytes"
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn new_header(&self, width: Width, ids: IdKind) -> Result<Header> {
        self.check_recipe()?;
        let tables = self.tables.unwrap_or(Ring::default_tables(width));
        if !width.takes_tables(tables) {
            let (least, most) = Ring::allowed_tables(width).into_inner();
            return Err(Error::InvalidArgument(format!(
                "{width}-bit fingerprints take {least} to {most} tables, or 0, not {tables}; change `Options::tables`"
            )));
        }
        Ok(Header::new(width, tables, ids, self.recipe.clone()))
    }
}

pub(super) fn resolve_threads(threads: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if threads == 0 { *CORES } else { threads.min(MAX_THREADS) }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("memory", &self.memory)
            .field("shared_cache", &self.shared_cache)
            .field("threads", &self.threads)
            .field("tables", &self.tables)
            .field("recipe", &self.recipe)
            .field("verify", &self.verify)
            .finish_non_exhaustive()
    }
}
