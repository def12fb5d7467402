//! An open index or one of its snapshots.

use std::path::PathBuf;
use std::sync::Arc;

use hamdex::{AnyId, AnyIndex, IdKind, IdRef, Options, Result};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Fingerprints, Ids, fingerprint_object, fingerprints_of_first};
use crate::error::exceptions;
use crate::extras::Extras;
use crate::filter::Filter;
use crate::in_flight::{Extent, InFlight};
use crate::items::{Added, Manner, insert_rows, update_rows};
use crate::job::{Job, Reporter, Resources};
use crate::opening::{Blueprint, Info, Shape};
use crate::owned::Owned;
use crate::rows::OwnedRows;
use crate::search::{AnySnapshot, Arrays, Origin, Search, hits_at_once};
use crate::streams::{Entries, Pairs};
use crate::writes::{Load, Write, Writer};

#[pyclass(frozen, module = "hamdex._native")]
pub struct Source {
    origin: Owned<Origin>,
    shape: Arc<Shape>,
    in_flight: Arc<InFlight>,
}

impl Source {
    fn start(
        py: Python,
        options: Options,
        open: impl FnOnce(Options) -> Result<AnyIndex> + Send,
    ) -> PyResult<Self> {
        let job = Job::new(None);
        let options = options.reuse_snapshots(true).on_progress(job.observer_for_opening());
        job.run_beside(py, || {
            let index = open(options)?;
            let shape = Arc::new(Shape::of(&index)?);
            let origin = Owned::new("index", Origin::Latest(Arc::new(index)));
            Ok(Self { origin, shape, in_flight: Arc::default() })
        })
    }

    fn origin(&self) -> PyResult<Origin> {
        self.origin.with(|origin| Ok(origin.clone()))
    }

    fn index(&self) -> PyResult<Arc<AnyIndex>> {
        match self.origin()? {
            Origin::Latest(index) => Ok(index),
            Origin::Fixed(_) => Err(exceptions::Error::new_err("a snapshot cannot be written to")),
        }
    }

    fn has_text_ids(&self) -> bool {
        self.shape.ids == IdKind::Text
    }

    fn begin_write(&self, extent: Extent, progress: Reporter) -> PyResult<Write> {
        // After a fork this raises, before any mutex of the parent's is touched.
        let index = self.index()?;
        Ok(Write::new(&index, self.in_flight.begin(extent)?, progress))
    }

    pub fn transaction(&self, py: Python) -> PyResult<Writer> {
        Writer::new(py, self.begin_write(Extent::Open, None)?, self.shape.clone())
    }

    fn read<T: Send>(
        &self,
        py: Python,
        read: impl FnOnce(AnySnapshot) -> Result<T> + Send,
    ) -> PyResult<T> {
        let origin = self.origin()?;
        Job::new(None).run_here(py, || read(origin.snapshot()?))
    }

    /// Shows `read` each id in one commit. Ctrl-C can end that.
    fn look_up<T: Send>(
        &self,
        py: Python,
        ids: &Ids,
        read: impl Fn(&AnySnapshot, IdRef) -> Result<T> + Send,
    ) -> PyResult<Vec<T>> {
        let origin = self.origin()?;
        let ids = ids.as_slice()?;
        Job::new(None).run_pulsed(py, move |pulse| {
            let snapshot = origin.snapshot()?;
            ids.iter().map(|id| pulse().and_then(|()| read(&snapshot, id))).collect()
        })
    }
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn create(
        py: Python,
        path: PathBuf,
        blueprint: Blueprint,
        resources: Resources,
        map: bool,
    ) -> PyResult<Self> {
        Self::start(py, resources.options().map(map), |options| {
            AnyIndex::create_with(path, &blueprint.options(options)?)
        })
    }

    /// Its file has no name.
    #[staticmethod]
    fn temporary(
        py: Python,
        folder: PathBuf,
        blueprint: Blueprint,
        resources: Resources,
    ) -> PyResult<Self> {
        Self::start(py, resources.options(), |options| {
            AnyIndex::temporary(folder, &blueprint.options(options)?)
        })
    }

    #[staticmethod]
    fn open_or_create(
        py: Python,
        path: PathBuf,
        blueprint: Blueprint,
        resources: Resources,
        map: bool,
    ) -> PyResult<Self> {
        Self::start(py, resources.options().map(map), |options| {
            blueprint.open_or_create(&path, options)
        })
    }

    #[staticmethod]
    fn open(
        py: Python,
        path: PathBuf,
        read_only: bool,
        verify: bool,
        resources: Resources,
        map: bool,
    ) -> PyResult<Self> {
        let open = if read_only { AnyIndex::open_read_only_with } else { AnyIndex::open_with };
        Self::start(py, resources.options().verify(verify).map(map), |options| open(path, &options))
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

    /// Calls `close` once the other threads' writes have ended.
    fn after_writes(&self, py: Python, close: Bound<PyAny>) -> PyResult<()> {
        let close = || close.call0().map(drop);
        if self.is_inherited() { close() } else { self.in_flight.close_after(py, close) }
    }

    fn snapshot(&self, py: Python) -> PyResult<Self> {
        let origin = Owned::new("snapshot", Origin::Fixed(self.read(py, Ok)?));
        Ok(Self { origin, shape: self.shape.clone(), in_flight: Arc::default() })
    }

    fn info(&self, py: Python) -> PyResult<Info> {
        self.read(py, |snapshot| Ok(snapshot.info().into()))
    }

    fn get<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let found = self.look_up(py, &ids, |snapshot, id| snapshot.get(id))?;
        let object = |bytes| fingerprint_object(bytes, py);
        found.into_iter().map(|fingerprint| fingerprint.map(object).transpose()).collect()
    }

    /// All of the first id's, or none if it is absent.
    fn fingerprints<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Vec<Bound<'py, PyAny>>> {
        fingerprints_of_first(self.look_up(py, &ids, |snapshot, id| snapshot.item(id))?, py)
    }

    fn attributes(&self, py: Python, ids: Ids) -> PyResult<Vec<Option<Vec<i64>>>> {
        self.look_up(py, &ids, |snapshot, id| match &self.shape.attributes[..] {
            [] => Ok(snapshot.get(id)?.map(|_| Vec::new())),
            names => names.iter().map(|name| snapshot.attribute(id, name)).collect(),
        })
    }

    fn data(&self, py: Python, ids: Ids) -> PyResult<Vec<Option<Vec<u8>>>> {
        self.look_up(py, &ids, |snapshot, id| snapshot.data(id))
    }

    fn entries(&self, py: Python) -> PyResult<Entries> {
        self.read(py, |snapshot| Ok(Entries::new(&snapshot)))
    }

    fn preload(&self, py: Python) -> PyResult<()> {
        let origin = self.origin()?;
        let job = Job::new(None);
        job.run_beside(py, || match origin {
            Origin::Latest(index) => index.on_progress(job.observer()).snapshot()?.preload(),
            // It reports to the options' callback, which finds the job through the thread.
            Origin::Fixed(snapshot) => snapshot.preload(),
        })
    }

    /// The offsets, distances and ids.
    fn search<'py>(
        &self,
        py: Python<'py>,
        queries: Fingerprints,
        k: usize,
        radius: u32,
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Arrays<'py>> {
        let queries = queries.packed()?;
        let search = Search::new(self.origin()?, radius, filter, progress).k(k);
        if self.has_text_ids() {
            search.hits::<String>(py, queries, self.shape.width)
        } else {
            search.hits::<u64>(py, queries, self.shape.width)
        }
    }

    /// [`Self::search`] for one row of bytes and a radius below the number of tables, which is over too
    /// soon for a job to pay. `None` if the arguments are anything else, or if it fails or has to wait.
    fn look_up_row<'py>(
        &self,
        py: Python<'py>,
        row: &Bound<PyAny>,
        radius: &Bound<PyAny>,
    ) -> Option<Arrays<'py>> {
        let row = row.cast_exact::<PyArray1<u8>>().ok()?;
        if row.len() != self.shape.width.bytes() || self.has_text_ids() {
            return None;
        }
        let radius = radius.extract::<u32>().ok().filter(|&radius| radius < self.shape.tables)?;
        hits_at_once(py, self.origin().ok()?, &row.to_vec().ok()?, radius)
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
        let queries = queries.packed()?;
        let search = Search::new(self.origin()?, radius, filter, progress).k(k);
        if self.has_text_ids() {
            search.together::<String>(py, queries)
        } else {
            search.together::<u64>(py, queries)
        }
    }

    fn pairs(
        &self,
        py: Python,
        radius: u32,
        matched: u32,
        against: Option<&Self>,
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Pairs> {
        let other = against.map(Self::origin).transpose()?;
        let search = Search::new(self.origin()?, radius, filter, progress).matched(matched);
        let job = search.job.clone();
        let pairs = job.run_beside(py, || {
            let query = search.query::<Vec<u8>, AnyId>()?;
            match other {
                Some(other) => query.pairs_against(&other.snapshot()?),
                None => query.pairs(),
            }
        })?;
        Ok(Pairs::new(pairs, job, self.shape.ids, against.unwrap_or(self).shape.ids))
    }

    fn clusters<'py>(
        &self,
        py: Python<'py>,
        radius: u32,
        matched: u32,
        filter: Option<&Filter>,
        progress: Reporter,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let search = Search::new(self.origin()?, radius, filter, progress).matched(matched);
        if self.has_text_ids() { search.clusters::<String>(py) } else { search.clusters::<u64>(py) }
    }

    /// For a few rows. Threads that call this at once share a commit.
    fn add(
        &self,
        py: Python,
        fingerprints: Fingerprints,
        ids: Option<Ids>,
        extras: Option<Extras>,
        manner: Manner,
    ) -> PyResult<Added> {
        let copy = OwnedRows::new(self.shape.width, fingerprints, ids, extras)?;
        let shape = self.shape.clone();
        let insertion = self.begin_write(Extent::OneCall, None)?.apply(py, move |writer| {
            insert_rows(writer, &copy.rows(), &shape, &manner, &mut || Ok(()))
        })?;
        Ok(insertion.into_python(py))
    }

    /// The same for [`Writer::update`].
    fn update(&self, py: Python, ids: Ids, extras: Extras) -> PyResult<Option<usize>> {
        let ids = Vec::from_iter(ids.as_slice()?.iter().map(AnyId::from));
        let extras = extras.into_owned()?;
        self.begin_write(Extent::OneCall, None)?.apply(py, move |writer| {
            update_rows(writer, ids.iter().map(IdRef::from), extras.columns(), &mut || Ok(()))
        })
    }

    /// The same for removing a few ids. Returns how many were present.
    fn remove(&self, py: Python, ids: Ids) -> PyResult<u64> {
        let ids = Vec::from_iter(ids.as_slice()?.iter().map(AnyId::from));
        self.begin_write(Extent::OneCall, None)?.apply(py, move |writer| {
            ids.iter().map(|id| writer.remove(id.into()).map(u64::from)).sum()
        })
    }

    fn load(&self, py: Python, progress: Reporter) -> PyResult<Load> {
        Load::new(py, self.begin_write(Extent::Open, progress)?, self.shape.clone())
    }

    fn compact(&self, py: Python, progress: Reporter) -> PyResult<()> {
        self.begin_write(Extent::OneCall, progress)?.compact(py)
    }
}
