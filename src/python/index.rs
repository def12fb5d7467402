//! An open index or one of its snapshots, and their queries.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{
    Fingerprints, IdArray, Ids, distance_array, fingerprint_object, position_array,
};
use super::error::{exceptions, shielded};
use super::filter::Filter;
use super::job::{CurrentJob, Job, Reporter, impatiently, options};
use super::owned::Owned;
use super::recent::Recent;
use super::rows::{Extras, Rows};
use super::streams::{Entries, Pairs};
use super::turn::{Manner, Turn, Turns};
use super::writes::{Load, Writer};
use crate::item::Shape;
use crate::text::Recipe;
use crate::{
    AnyId, AnyIndex, AnyQuery, AnySnapshot, AnyWriter, IdKind, IdRef, Match, Options, Result, Width,
};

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

type Arrays<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>);

#[pyclass(frozen, module = "hamdex._native")]
pub struct Source {
    origin: Owned<Origin>,
    current: CurrentJob,
    turns: Arc<Turns>,
    width: Width,
    ids: IdKind,
    tables: u32,
    shape: Shape,
}

impl Source {
    fn start(
        py: Python,
        options: Options,
        open: impl FnOnce(&Options) -> Result<AnyIndex> + Send,
    ) -> PyResult<Self> {
        let current = CurrentJob::default();
        let options = current.observing(options);
        let open = || open(&options).and_then(|index| Ok((index.snapshot()?.info().tables, index)));
        let (tables, index) = current.with(None, |job| job.run_beside(py, open))?;
        let (width, ids, shape) = (index.width(), index.ids(), index.shape().clone());
        Ok(Self {
            origin: Owned::new("index", Origin::Latest(Recent::new(index))),
            current,
            turns: Arc::default(),
            width,
            ids,
            tables,
            shape,
        })
    }

    fn origin(&self) -> PyResult<Origin> {
        self.origin.with(|origin| Ok(origin.clone()))
    }

    /// The index, once it is this thread's turn. Only then may a job become the current one.
    fn for_writing(&self, py: Python, manner: Manner) -> PyResult<(AnyIndex, Turn)> {
        // After a fork this raises, before a turn that nobody would give back.
        self.origin()?;
        let turn = self.turns.take(py, manner)?;
        Ok((self.index()?, turn))
    }

    fn index(&self) -> PyResult<AnyIndex> {
        match self.origin()? {
            Origin::Latest(recent) => Ok(recent.index.clone()),
            Origin::Fixed(_) => Err(exceptions::Error::new_err("a snapshot cannot be written to")),
        }
    }

    pub fn write(&self, py: Python) -> PyResult<Writer> {
        let (index, turn) = self.for_writing(py, Manner::Alone)?;
        let writer = Job::new(None).run_here(py, || index.write())?;
        Ok(Writer::new(writer, turn, self.width, self.shape.clone(), self.current.clone()))
    }

    /// Makes the change that `prepare` gives, in a commit that other threads may share.
    fn write_briefly<T: Send + 'static, C: FnOnce(&mut AnyWriter) -> Result<T> + Send + 'static>(
        &self,
        py: Python,
        prepare: impl FnOnce() -> Result<C> + Send,
    ) -> PyResult<T> {
        let ((index, turn), job) = (self.for_writing(py, Manner::Shared)?, Job::new(None));
        job.run_here(py, || {
            let outcome =
                index.write_one_observed(prepare()?, Some(&|progress| job.observe(progress)));
            // `close` waits for the turn, and must then find the file free.
            drop((index, turn));
            outcome
        })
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
    fn query(
        &self,
        filter: Option<&Filter>,
        job: &Arc<Job>,
    ) -> PyResult<impl FnOnce() -> Result<AnyQuery<'static>> + Send + use<>> {
        let (origin, job) = (self.origin()?, job.clone());
        let filter = filter.map(|own| own.0.clone()).unwrap_or_default();
        Ok(move || {
            Ok(origin
                .view()?
                .query()
                .matching(&filter)
                .on_progress(move |progress| job.observe(progress)))
        })
    }

    /// Shows `read` each id in one commit. Ctrl-C can end that.
    fn look_up<T: Send>(
        &self,
        py: Python,
        ids: &Ids,
        read: impl Fn(&AnySnapshot, IdRef) -> Result<T> + Send,
    ) -> PyResult<Vec<T>> {
        let (origin, ids) = (self.origin()?, ids.as_slice()?);
        Job::new(None).run_pulsed(py, move |pulse| {
            let view = origin.view()?;
            ids.iter().map(|id| pulse().and_then(|()| read(&view, id))).collect()
        })
    }

    fn matches<'py, I: IdArray>(
        py: Python<'py>,
        job: &Arc<Job>,
        find: impl FnOnce() -> Result<Vec<Match<I>>> + Send,
    ) -> PyResult<Arrays<'py>> {
        let found = job.run_beside(py, find)?.into_iter();
        let (ids, matched, distances) =
            found.map(|own| (own.id, own.matched, own.distance)).collect();
        Ok((I::into_array(ids, py), distance_array(matched, py), distance_array(distances, py)))
    }

    fn hits<'py, I: IdArray>(
        &self,
        py: Python<'py>,
        queries: &Fingerprints,
        (k, radius): (usize, u32),
        filter: Option<&Filter>,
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
        job: &Arc<Job>,
        query: impl FnOnce() -> Result<AnyQuery<'static>> + Send,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let clusters = job.run_beside(py, || query()?.clusters_of::<I>())?;
        let array = |members| py.check_signals().map(|()| I::into_array(members, py));
        clusters.into_iter().map(array).collect()
    }
}

#[pymethods]
impl Source {
    /// With `is_temporary`, `path` is the folder of a file without a name.
    #[staticmethod]
    #[pyo3(signature = (path, shape, resources, map, is_temporary, items=None))]
    fn create(
        py: Python,
        path: PathBuf,
        shape: (u32, bool, Option<u32>, Option<String>),
        resources: (usize, usize),
        map: bool,
        is_temporary: bool,
        items: Option<(bool, Vec<String>)>,
    ) -> PyResult<Self> {
        let (bits, has_text_ids, tables, recipe) = shape;
        let ids = if has_text_ids { IdKind::Text } else { IdKind::Number };
        let create = if is_temporary { AnyIndex::temporary } else { AnyIndex::create };
        let (is_multi, attributes) = items.unwrap_or_default();
        Self::start(
            py,
            options(resources).map(map).multi(is_multi).attributes(attributes),
            |options| {
                let (width, options) = (Width::new(bits)?, options.clone());
                // A name that is none of our recipes is the caller's own.
                let options = match recipe.as_deref().map(str::parse::<Recipe>) {
                    Some(Ok(own)) => options.recipe(own).tables(own.default_tables(width)),
                    _ => recipe.into_iter().fold(options, Options::recipe),
                };
                create(path, width, ids, &tables.into_iter().fold(options, Options::tables))
            },
        )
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

    fn is_replaced(&self) -> PyResult<bool> {
        Ok(self.index()?.is_replaced())
    }

    fn merge_failure(&self, py: Python) -> PyResult<Option<String>> {
        let index = self.index()?;
        Job::new(None).run_here(py, || index.merge_failure())
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.origin.close(py)
    }

    fn snapshot(&self, py: Python) -> PyResult<Self> {
        let origin = Owned::new("snapshot", Origin::Fixed(self.read(py, Ok)?));
        let (current, turns) = Default::default();
        Ok(Self {
            origin,
            current,
            turns,
            width: self.width,
            ids: self.ids,
            tables: self.tables,
            shape: self.shape.clone(),
        })
    }

    /// The entries, bits, whether ids are text, tables and recipe.
    fn info(&self, py: Python) -> PyResult<(u64, u32, bool, u32, Option<String>)> {
        let info = self.read(py, |view| Ok(view.info()))?;
        Ok((info.entries, info.bits, info.ids == IdKind::Text, info.tables, info.recipe))
    }

    /// Whether it is multi, and the names of the attributes.
    fn shape(&self) -> (bool, Vec<String>) {
        (self.shape.is_multi, self.shape.attributes.clone())
    }

    fn get<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let found = self.look_up(py, &ids, |view, id| view.get(id))?.into_iter();
        found.map(|own| own.map(|bytes| fingerprint_object(bytes, py)).transpose()).collect()
    }

    /// All of the first id's, or none if it is absent.
    fn fingerprints<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let item = self.look_up(py, &ids, |view, id| view.item(id))?.into_iter().flatten().take(1);
        item.flat_map(|item| item.fingerprints).map(|bytes| fingerprint_object(bytes, py)).collect()
    }

    fn attributes(&self, py: Python, ids: Ids) -> PyResult<Vec<Option<Vec<i64>>>> {
        self.look_up(py, &ids, |view, id| match &self.shape.attributes[..] {
            [] => Ok(view.get(id)?.map(|_| Vec::new())),
            names => names.iter().map(|name| view.attribute(id, name)).collect(),
        })
    }

    fn data(&self, py: Python, ids: Ids) -> PyResult<Vec<Option<Vec<u8>>>> {
        self.look_up(py, &ids, |view, id| view.data(id))
    }

    /// The ids, how many of the queries match each, and the least distances.
    fn together<'py>(
        &self,
        py: Python<'py>,
        queries: Fingerprints,
        k: usize,
        radius: u32,
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Arrays<'py>> {
        let (job, queries) = (Job::new(progress), queries.packed()?);
        let (query, words) =
            (self.query(filter, &job)?, || queries.words(self.width).map(Vec::from));
        match self.ids {
            IdKind::Text => {
                Self::matches::<String>(py, &job, || query()?.k(k).radius(radius).matches(words()?))
            }
            IdKind::Number => {
                Self::matches::<u64>(py, &job, || query()?.k(k).radius(radius).matches(words()?))
            }
        }
    }

    /// For a few rows. Threads that call this at once share a commit.
    fn add<'py>(
        &self,
        py: Python<'py>,
        fingerprints: Fingerprints,
        ids: Option<Ids>,
        extras: Option<Extras>,
        radius: Option<u32>,
    ) -> PyResult<(u64, Bound<'py, PyAny>, u64)> {
        let rows = Rows::new(&fingerprints, ids.as_ref(), &extras)?;
        self.write_briefly(py, || {
            let items = rows.gather(self.width, &self.shape, &mut || Ok(()))?;
            Ok(move |writer: &mut AnyWriter| items.apply(writer, radius, &mut || Ok(())))
        })
        .map(|outcome| outcome.into_python(py))
    }

    /// The same for removing a few ids. Returns how many were present.
    fn remove(&self, py: Python, ids: Ids) -> PyResult<u64> {
        let ids = Vec::from_iter(ids.as_slice()?.iter().map(AnyId::from));
        self.write_briefly(py, || {
            Ok(move |writer: &mut AnyWriter| {
                ids.iter().map(|id| writer.remove(id).map(u64::from)).sum()
            })
        })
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
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Arrays<'py>> {
        let hits = if self.ids == IdKind::Text { Self::hits::<String> } else { Self::hits::<u64> };
        hits(self, py, &queries, (k, radius), filter, Job::new(progress))
    }

    /// [`Self::search`] for one row of bytes and a radius below the number of tables, which is over too
    /// soon for a job to pay. `None` if the arguments are anything else, or if it fails or has to wait.
    fn look_up_row<'py>(
        &self,
        py: Python<'py>,
        row: &Bound<PyAny>,
        radius: &Bound<PyAny>,
    ) -> PyResult<Option<Arrays<'py>>> {
        let Some(row) =
            row.cast_exact::<PyArray1<u8>>().ok().filter(|row| row.len() == self.width.bytes())
        else {
            return Ok(None);
        };
        let (Ok(row), Ok(radius), Ok(origin)) =
            (row.to_vec(), radius.extract::<u32>(), self.origin())
        else {
            return Ok(None);
        };
        if self.ids != IdKind::Number || radius >= self.tables {
            return Ok(None);
        }
        let find = |words: &[u64]| origin.view()?.explain::<u64>(words, usize::MAX, radius);
        let Ok((hits, _)) =
            py.detach(|| impatiently(|| shielded(|| self.width.with_words(&row, find))))
        else {
            return Ok(None);
        };
        Ok(Some((
            PyArray1::from_slice(py, &[0, hits.len() as i64]).into_any(),
            PyArray1::from_slice(py, &Vec::from_iter(hits.iter().map(|hit| hit.distance as i32)))
                .into_any(),
            PyArray1::from_slice(py, &Vec::from_iter(hits.iter().map(|hit| hit.id))).into_any(),
        )))
    }

    fn pairs(
        &self,
        py: Python,
        radius: u32,
        against: Option<&Self>,
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Pairs> {
        let (job, other) = (Job::new(progress), against.map(Self::origin).transpose()?);
        let query = self.query(filter, &job)?;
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
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let job = Job::new(progress);
        let query = self.query(filter, &job)?;
        let query = || Ok(query()?.radius(radius));
        match self.ids {
            IdKind::Text => Self::groups::<String>(py, &job, query),
            IdKind::Number => Self::groups::<u64>(py, &job, query),
        }
    }

    fn load(&self, py: Python) -> PyResult<Load> {
        let (index, turn) = self.for_writing(py, Manner::Alone)?;
        let loader = Job::new(None).run_here(py, || index.load())?;
        Ok(Load::new(loader, turn, self.current.clone()))
    }

    fn compact(&self, py: Python, progress: Reporter) -> PyResult<()> {
        // It takes the engine's turn only at times, so that other threads can write while it merges.
        let (index, job) = (self.for_writing(py, Manner::Alone)?.0, Job::new(progress));
        job.run_beside(py, || index.compact_observed(Some(&|progress| job.observe(progress))))
    }

    /// Calls `close` while no other thread is writing.
    fn between_writes(&self, py: Python, close: Bound<PyAny>) -> PyResult<()> {
        let must_wait = !self.is_inherited() && !self.turns.is_held_here();
        let _turn = must_wait.then(|| self.turns.take(py, Manner::Alone)).transpose()?;
        close.call0().map(drop)
    }
}
