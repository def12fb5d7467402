//! How to create or open an index.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::fingerprint::ring::Ring;
use crate::item::Shape;
use crate::message::{Phrase, message};
use crate::search::JoinOptions;
use crate::segment::MAX_ROWS;
use crate::store::{Header, Patience, Settings};
use crate::support::debug::debug_as;
use crate::support::progress::{Observer, Progress};
use crate::support::spill::Resources;
use crate::{Error, IdKind, Kernel, Plan, Result, Setting, SharedCache, Width};

const MAX_RECIPE_BYTES: usize = 255;
const MAX_THREADS: usize = 1024;
/// With less, a join would read its input again for every few rows.
const LEAST_JOIN_MEMORY: usize = 8 << 20;

/// When the journal and the segments are rewritten. Only tests change these.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    /// About so many changes fill the journal, all of which every query scans.
    pub journal_weight: usize,
    /// A segment is merged with the smaller ones unless it is so many times their size.
    pub merge_ratio: u64,
    /// No segment gets more rows than this.
    pub segment_rows: u32,
    /// In a search for [matches](crate::Query::matched), a fingerprint with so many hits is crowded.
    pub crowded_hits: usize,
}

type FailureCallback = dyn Fn(&Error) + Send + Sync;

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
    pub(in crate::index) shared_cache: Option<SharedCache>,
    threads: usize,
    map: bool,
    pub(crate) thresholds: Thresholds,
    /// Only tests change this.
    pub(crate) lock_patience: Duration,
    wait: Duration,
    pub(in crate::index) reuses_snapshots: bool,
    pub(in crate::index) width: Option<Width>,
    pub(in crate::index) ids: Option<IdKind>,
    tables: Option<u32>,
    shape: Shape,
    pub(in crate::index) recipe: Option<String>,
    pub(in crate::index) verify: bool,
    pub(crate) observer: Option<Arc<Observer<'static>>>,
    pub(in crate::index) on_merge_failure: Option<Arc<FailureCallback>>,
}

impl Options {
    /// The defaults: 1 GiB of memory, all cores, and a table for each 16 bits, up to 16 tables.
    pub fn new() -> Self {
        Self {
            memory: 1 << 30,
            shared_cache: None,
            threads: 0,
            map: true,
            thresholds: Thresholds {
                journal_weight: 2048,
                merge_ratio: 6,
                segment_rows: MAX_ROWS,
                crowded_hits: 32,
            },
            lock_patience: Duration::from_secs(60),
            wait: Duration::from_secs(60),
            reuses_snapshots: false,
            width: None,
            ids: None,
            tables: None,
            shape: Shape::default(),
            recipe: None,
            verify: false,
            observer: None,
            on_merge_failure: None,
        }
    }

    /// The budget in bytes for the process's own memory: for loads, merges, results and
    /// [`preload`](crate::Snapshot::preload). Past it, work spills to temporary files. Any budget
    /// gives the same answers. The pages of the mapped file belong to the system, and do not count.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// Whether to search the file through a memory map, which is the default.
    ///
    /// On Unix the first map installs a handler for `SIGBUS`, which turns a file that is cut or a disk
    /// that fails into an error, and passes other faults on. Without the map there is no handler, and
    /// what a query reads is verified every time, which makes a query several times slower.
    pub fn map(mut self, map: bool) -> Self {
        self.map = map;
        self
    }

    /// Has [`preload`](crate::Snapshot::preload) take its memory from `cache`, together with other
    /// indexes. [`memory`](Self::memory) still bounds all else.
    pub fn shared_cache(mut self, cache: &SharedCache) -> Self {
        self.shared_cache = Some(cache.clone());
        self
    }

    /// The threads for loads, batches, pairs and long scans, up to 1,024. 0 means one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// How long a write waits for those of other threads and processes, before it fails with
    /// [`Error::Locked`] and has changed nothing. The default is a minute.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Has [`Index::snapshot`](crate::Index::snapshot) hand out one snapshot again in a burst of calls, for
    /// up to 100 ms and only while the file shows no commit. A new snapshot costs several times a warm
    /// query, so this suits a service that takes one for each request. A short-lived thread lets it go.
    pub fn reuse_snapshots(mut self, reuses: bool) -> Self {
        self.reuses_snapshots = reuses;
        self
    }

    /// The width of a new index whose fingerprints are [bytes](crate::Bits).
    pub fn width(mut self, width: Width) -> Self {
        self.width = Some(width);
        self
    }

    /// The kind of id of a new index whose ids are [`AnyId`](crate::AnyId). The default is numbers.
    pub fn ids(mut self, ids: IdKind) -> Self {
        self.ids = Some(ids);
        self
    }

    /// The number of tables in a new index. Each costs about 7 bytes an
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

    /// Lets an id of a new index have several fingerprints, such as the frames of a video.
    /// An id's distance is then the least of its fingerprints', and queries report it once.
    ///
    /// The calls that take one fingerprint give the id that one alone, but a bulk load gives it those of
    /// all its rows. `get` returns the first, and `iter` each in turn.
    pub fn multi(mut self, is_multi: bool) -> Self {
        self.shape.is_multi = is_multi;
        self
    }

    /// Names up to 16 integers that each [`Item`](crate::Item) of a new index must have, for
    /// [filters](crate::Filter). Each takes 8 bytes an item.
    pub fn attributes(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.shape.attributes = names.into_iter().map(Into::into).collect();
        self
    }

    /// Names the way the fingerprints are made, in 1 to 255 bytes: a `text::Recipe` or a name of
    /// your options. An index that records another name is refused. One that records none takes this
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

    /// Calls `observer`, from any thread, as bulk loads, removals of ranges, merges, compactions,
    /// preloads, checks, searches for pairs and deduplications advance, and while any call
    /// [waits](crate::Stage::Waiting). `ControlFlow::Break` ends the job with [`Error::Cancelled`] and
    /// leaves the entries as they were. It must not write to the index.
    pub fn on_progress(
        mut self,
        observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    /// Calls `callback` with the cause when this handle first finds that segments cannot be merged; see
    /// [`Index::merge_failure`](crate::Index::merge_failure). It must not write to the index.
    pub fn on_merge_failure(mut self, callback: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_merge_failure = Some(Arc::new(callback));
        self
    }

    pub(crate) fn thread_count(&self) -> usize {
        resolve_threads(self.threads)
    }

    pub(crate) fn settings(&self) -> Settings {
        Settings {
            cache_bytes: self.page_cache(),
            may_map: self.map,
            lock_patience: self.lock_patience,
            wait: self.wait,
            observer: self.observer.clone(),
        }
    }

    /// The time that a write which starts now may wait for others.
    pub(crate) fn patience<'a>(&self, observer: Option<&'a Observer<'a>>) -> Patience<'a> {
        Patience::new(self.wait, observer)
    }

    /// What building segments may use: so much `memory`, and temporary files in `folder`.
    pub(in crate::index) fn resources(&self, folder: &Path, memory: usize) -> Resources {
        Resources { memory, threads: self.thread_count(), folder: folder.into() }
    }

    /// The options of a join that has so much `memory`.
    pub(crate) fn for_join(&self, memory: usize) -> JoinOptions {
        JoinOptions {
            kernel: Kernel::default(),
            plan: Plan::Auto,
            threads: self.thread_count(),
            memory: memory.max(LEAST_JOIN_MEMORY),
            settings: self.settings(),
        }
    }

    /// The memory that redb gets, for the slabs that are being written.
    fn page_cache(&self) -> usize {
        (self.memory / 4 * 3).min((24 << 20) + self.memory / 32)
    }

    /// The rest of the budget, for sorting and for `preload`.
    pub(in crate::index) fn working_memory(&self) -> usize {
        self.memory - self.page_cache()
    }

    /// The memory for each of the few lists that a search keeps at once.
    pub(crate) fn memory_for_results(&self) -> usize {
        (self.memory / 8).max(4 << 20)
    }

    pub(in crate::index) fn check_recipe(&self) -> Result<()> {
        if let Some(recipe) = &self.recipe
            && !(1..=MAX_RECIPE_BYTES).contains(&recipe.len())
        {
            let cause = format!("a recipe's name must have 1 to {MAX_RECIPE_BYTES} bytes");
            return Err(Error::invalid(cause));
        }
        Ok(())
    }

    /// Fails if an index that exists lacks what these options would have given a new one.
    pub(in crate::index) fn check_shape(&self, path: &Path, header: &Header) -> Result<()> {
        let as_set = |names: &[String]| BTreeSet::from_iter(names.iter().cloned());
        let wanted = &self.shape.attributes;
        let found = &header.shape.attributes;
        let cause = if self.shape.is_multi && !header.shape.is_multi {
            message!["was made without ", Setting::Multi]
        } else if !wanted.is_empty() && as_set(wanted) != as_set(found) {
            format!("has the attributes {found:?}, not {wanted:?}").into()
        } else if let Some(tables) = self.tables.filter(|&tables| tables != header.tables) {
            format!("has {} tables, not {tables}", header.tables).into()
        } else {
            return Ok(());
        };
        Err(Error::invalid(message![format!("{} ", path.display()), cause]))
    }

    /// The width of fingerprints whose type says `of_type`.
    pub(in crate::index) fn width_for(&self, of_type: Option<Width>) -> Result<Width> {
        let cause =
            || message!["fingerprints as bytes have no width; ", Phrase::Set(Setting::Width)];
        if let (Some(of_type), Some(asked)) = (of_type, self.width)
            && of_type != asked
        {
            let cause = format!("the fingerprint type has {of_type} bits, not {asked}; change ");
            return Err(Error::invalid(message![cause, Setting::Width]));
        }
        of_type.or(self.width).ok_or_else(|| Error::invalid(cause()))
    }

    /// The header of a new index. `width` and `ids` are what the handle's types say.
    pub(in crate::index) fn new_header(
        &self,
        width: Option<Width>,
        ids: Option<IdKind>,
    ) -> Result<Header> {
        self.check_recipe()?;
        let width = self.width_for(width)?;
        if ids.is_some() && self.ids.is_some() && ids != self.ids {
            return Err(Error::invalid("the options name another kind of id than the id type has"));
        }
        let ids = ids.or(self.ids).unwrap_or(IdKind::Number);
        let tables = self.tables.unwrap_or(Ring::default_tables(width));
        if !width.takes_tables(tables) {
            let (least, most) = Ring::allowed_tables(width).into_inner();
            return Err(Error::invalid(message![
                format!(
                    "{width}-bit fingerprints take {least} to {most} tables, or 0, not {tables}; change "
                ),
                Setting::Tables
            ]));
        }
        self.shape.check_names()?;
        let shape = self.shape.clone().into();
        Ok(Header { shape, ..Header::new(width, tables, ids, self.recipe.clone()) })
    }
}

/// The number of threads for a setting of [`Options::threads`].
pub(in crate::index) fn resolve_threads(threads: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if threads == 0 { *CORES } else { threads.min(MAX_THREADS) }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

debug_as!(<> Options, "Options", |options| {
    memory: options.memory, shared_cache: options.shared_cache, threads: options.threads, map: options.map, wait: options.wait,
    tables: options.tables, shape: options.shape, recipe: options.recipe, verify: options.verify
});
