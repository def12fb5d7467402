//! An open index or one of its snapshots, and their queries.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use super::arrays::{
    Fingerprints, IdArray, Ids, distance_array, fingerprint_object, position_array,
};
use super::error::exceptions;
use super::job::{CurrentJob, Job, Reporter};
use super::owned::Owned;
use super::recent::Recent;
use super::streams::{Entries, Pairs};
use super::turn::{Turn, Turns};
use super::writes::{Load, Writer};
use crate::text::Recipe;
use crate::{AnyIndex, AnyQuery, AnySnapshot, IdKind, Options, Result, Width};

/// So few queries take less time than starting a thread.
const FEW_QUERIES: usize = 64;

#[derive(Clone)]
enum Origin {
    Latest(Arc<Recent>),
    Fixed(AnySnapshot),
}

impl Origin {
    fn view(self) -> Result<AnySnapshot> {
        match self {
            Self::Latest(recent) => recent.snapshot(),
            Self::Fixed(view) => Ok(view),
        }
    }
}

/// Ids to consider alone, their least and greatest, and ids to leave out.
type Filter<'py> = (Option<Ids<'py>>, Option<(u64, u64)>, Option<Ids<'py>>);
type Arrays<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>);

#[pyclass(frozen, module = "hamdex._native")]
pub struct Source {
    origin: Owned<Origin>,
    current: CurrentJob,
    turns: Arc<Turns>,
    width: Width,
    ids: IdKind,
}

impl Source {
    fn start(
        py: Python,
        options: Options,
        open: impl FnOnce(&Options) -> Result<AnyIndex> + Send,
    ) -> PyResult<Self> {
        let current = CurrentJob::default();
        let options = current.observing(options);
        let index = current.with(None, |job| job.run_beside(py, || open(&options)))?;
        let (width, ids) = (index.width(), index.ids());
        Ok(Self {
            origin: Owned::new("index", Origin::Latest(Recent::new(index))),
            current,
            turns: Arc::default(),
            width,
            ids,
        })
    }

    fn origin(&self) -> PyResult<Origin> {
        self.origin.with(|origin| Ok(origin.clone()))
    }

    /// The index, once it is this thread's turn. Only then may a job become the current one.
    fn for_writing(&self, py: Python) -> PyResult<(AnyIndex, Turn)> {
        // After a fork this raises, before a turn that nobody would give back.
        self.origin()?;
        let turn = self.turns.take(py)?;
        match self.origin()? {
            Origin::Latest(recent) => Ok((recent.index.clone(), turn)),
            Origin::Fixed(_) => Err(exceptions::Error::new_err("a snapshot cannot be written to")),
        }
    }

    pub fn write(&self, py: Python) -> PyResult<Writer> {
        let (index, turn) = self.for_writing(py)?;
        let writer = Job::new(None).run_here(py, || index.write())?;
        Ok(Writer::new(writer, turn, self.width, self.current.clone()))
    }

    fn read<T: Send>(
        &self,
        py: Python,
        read: impl FnOnce(AnySnapshot) -> Result<T> + Send,
    ) -> PyResult<T> {
        let origin = self.origin()?;
        Job::new(None).run_here(py, || read(origin.view()?))
    }

    /// What starts the query, once the GIL is released.
    fn query<'a>(
        &self,
        filter: &'a Option<Filter>,
        job: &Arc<Job>,
    ) -> PyResult<impl FnOnce() -> Result<AnyQuery<'static>> + Send + use<'a>> {
        let (origin, job) = (self.origin()?, job.clone());
        let (only, span, except) = match filter {
            Some((only, span, except)) => (only.as_ref(), *span, except.as_ref()),
            None => Default::default(),
        };
        let (only, except) =
            (only.map(Ids::as_slice).transpose()?, except.map(Ids::as_slice).transpose()?);
        Ok(move || {
            let query = origin.view()?.query().on_progress(move |progress| job.observe(progress));
            let query = only.into_iter().fold(query, |query, ids| query.only(ids.iter()));
            let query =
                span.into_iter().fold(query, |query, (least, most)| query.range(least..=most));
            Ok(except.into_iter().fold(query, |query, ids| query.except(ids.iter())))
        })
    }

    fn hits<'py, I: IdArray>(
        &self,
        py: Python<'py>,
        queries: &Fingerprints,
        (k, radius): (usize, u32),
        filter: &Option<Filter>,
        job: Arc<Job>,
    ) -> PyResult<Arrays<'py>> {
        let (queries, query) = (queries.packed()?, self.query(filter, &job)?);
        let work = || query()?.k(k).radius(radius).flat_hits::<I>(&queries.words(self.width)?);
        let is_short = queries.count(self.width) <= FEW_QUERIES;
        let hits = if is_short { job.run_here(py, work) } else { job.run_beside(py, work) }?;
        Ok((
            position_array(hits.offsets, py),
            distance_array(hits.distances, py),
            I::into_array(hits.ids, py),
        ))
    }

    fn groups<'py, I: IdArray>(
        py: Python<'py>,
        job: &Job,
        query: impl FnOnce() -> Result<AnyQuery<'static>> + Send,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let clusters = job.run_beside(py, || query()?.clusters_of::<I>())?;
        let array = |members| py.check_signals().map(|()| I::into_array(members, py));
        clusters.into_iter().map(array).collect()
    }
}

pub fn options((memory, threads): (usize, usize)) -> Options {
    Options::new().memory(memory).threads(threads)
}

#[pymethods]
impl Source {
    /// With `is_temporary`, `path` is the folder of a file without a name.
    #[staticmethod]
    fn create(
        py: Python,
        path: PathBuf,
        shape: (u32, bool, Option<u32>, Option<String>),
        resources: (usize, usize),
        map: bool,
        is_temporary: bool,
    ) -> PyResult<Self> {
        let (bits, has_text_ids, tables, recipe) = shape;
        let ids = if has_text_ids { IdKind::Text } else { IdKind::Number };
        let create = if is_temporary { AnyIndex::temporary } else { AnyIndex::create };
        Self::start(py, options(resources).map(map), |options| {
            let (width, options) = (Width::new(bits)?, options.clone());
            // A name that is none of our recipes is the caller's own.
            let options = match recipe.as_deref().map(str::parse::<Recipe>) {
                Some(Ok(own)) => options.recipe(own).tables(own.default_tables(width, None)),
                _ => recipe.into_iter().fold(options, Options::recipe),
            };
            create(path, width, ids, &tables.into_iter().fold(options, Options::tables))
        })
    }

    #[staticmethod]
    fn open(
        py: Python,
        path: PathBuf,
        read_only: bool,
        verify: bool,
        resources: (usize, usize),
        map: bool,
    ) -> PyResult<Self> {
        let open = if read_only { AnyIndex::open_read_only } else { AnyIndex::open };
        Self::start(py, options(resources).verify(verify).map(map), |options| open(path, options))
    }

    fn is_inherited(&self) -> bool {
        self.origin.is_inherited()
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.origin.close(py)
    }

    fn snapshot(&self, py: Python) -> PyResult<Self> {
        let origin = Owned::new("snapshot", Origin::Fixed(self.read(py, Ok)?));
        let (current, turns) = Default::default();
        Ok(Self { origin, current, turns, width: self.width, ids: self.ids })
    }

    /// The entries, bits, whether ids are text, tables and recipe.
    fn info(&self, py: Python) -> PyResult<(u64, u32, bool, u32, Option<String>)> {
        let info = self.read(py, |view| Ok(view.info()))?;
        Ok((info.entries, info.bits, info.ids == IdKind::Text, info.tables, info.recipe))
    }

    fn get<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Option<Bound<'py, PyAny>>> {
        let id = ids.as_slice()?.iter().next();
        let found = self.read(py, |view| id.map_or(Ok(None), |id| view.get(id)))?;
        found.map(|bytes| fingerprint_object(bytes, py)).transpose()
    }

    fn entries(&self, py: Python) -> PyResult<Entries> {
        self.read(py, |view| Ok(view.iter())).map(Entries::new)
    }

    fn preload(&self, py: Python) -> PyResult<()> {
        let (origin, job) = (self.origin()?, Job::new(None));
        job.run_beside(py, || {
            origin.view()?.preload_observed(Some(&|progress| job.observe(progress)))
        })
    }

    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: Fingerprints,
        k: usize,
        radius: u32,
        filter: Option<Filter>,
        progress: Reporter,
    ) -> PyResult<Arrays<'py>> {
        let hits = if self.ids == IdKind::Text { Self::hits::<String> } else { Self::hits::<u64> };
        hits(self, py, &queries, (k, radius), &filter, Job::new(progress))
    }

    fn pairs(
        &self,
        py: Python,
        radius: u32,
        against: Option<&Self>,
        filter: Option<Filter>,
        progress: Reporter,
    ) -> PyResult<Pairs> {
        let (job, other) = (Job::new(progress), against.map(Self::origin).transpose()?);
        let query = self.query(&filter, &job)?;
        let pairs = job.run_beside(py, || match other {
            Some(other) => query()?.radius(radius).pairs_against(&other.view()?),
            None => query()?.radius(radius).pairs(),
        })?;
        Ok(Pairs::new(pairs, job, [self.ids, against.unwrap_or(self).ids]))
    }

    fn clusters<'py>(
        &self,
        py: Python<'py>,
        radius: u32,
        filter: Option<Filter>,
        progress: Reporter,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let job = Job::new(progress);
        let query = self.query(&filter, &job)?;
        let query = || Ok(query()?.radius(radius));
        match self.ids {
            IdKind::Text => Self::groups::<String>(py, &job, query),
            IdKind::Number => Self::groups::<u64>(py, &job, query),
        }
    }

    fn load(&self, py: Python) -> PyResult<Load> {
        let (index, turn) = self.for_writing(py)?;
        let loader = Job::new(None).run_here(py, || index.load())?;
        Ok(Load::new(loader, turn, self.current.clone()))
    }

    fn compact(&self, py: Python, progress: Reporter) -> PyResult<()> {
        // It takes the engine's turn only at times, so that other threads can write while it merges.
        let (index, job) = (self.for_writing(py)?.0, Job::new(progress));
        job.run_beside(py, || index.compact_observed(Some(&|progress| job.observe(progress))))
    }

    /// Calls `close` while no other thread is writing.
    fn between_writes(&self, py: Python, close: Bound<PyAny>) -> PyResult<()> {
        let must_wait = !self.is_inherited() && !self.turns.is_held_here();
        let _turn = must_wait.then(|| self.turns.take(py)).transpose()?;
        close.call0().map(drop)
    }
}
