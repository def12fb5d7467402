//! Loads, transactions, and the work on a whole file.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{Fingerprints, Ids, fingerprint_object};
use super::filter::Filter;
use super::job::{CurrentJob, Job, Reporter};
use super::owned::Owned;
use super::rows::{Extras, Rows};
use super::turn::Turn;
use crate::engine::Upkeep;
use crate::item::Shape;
use crate::{AnyIndex, AnyWriter, Loader, Options, Width};

/// Other threads may write meanwhile.
fn merge(py: Python, upkeep: Upkeep, turn: Turn) -> PyResult<()> {
    drop(turn);
    let job = Job::new(None);
    job.run_here(py, || {
        upkeep.run(Some(&|progress| job.observe(progress)));
        Ok(())
    })
}

#[pyclass(frozen, module = "hamdex._native")]
pub struct Load {
    loader: Owned<(Loader, Turn)>,
    current: CurrentJob,
}

impl Load {
    pub fn new(loader: Loader, turn: Turn, current: CurrentJob) -> Self {
        Self { loader: Owned::new("load", (loader, turn)), current }
    }
}

#[pymethods]
impl Load {
    fn highest_id(&self) -> PyResult<Option<u64>> {
        self.loader.with(|(loader, _)| Ok(loader.highest_id()))
    }

    #[pyo3(signature = (fingerprints, ids, progress, extras=None))]
    fn add(
        &self,
        py: Python,
        fingerprints: Fingerprints,
        ids: Ids,
        progress: Reporter,
        extras: Option<Extras>,
    ) -> PyResult<()> {
        let rows = Rows::new(&fingerprints, Some(&ids), &extras)?;
        self.loader.with_or_close(py, |(loader, _)| {
            let width = loader.header().width;
            let push = || {
                rows.for_each(width, |id, body| {
                    id.map_or(Ok(()), |id| loader.push_body(id, body, None))
                })
            };
            self.current.with(progress, |job| job.run_here(py, push))
        })
    }

    /// Returns how many rows repeated an id.
    fn commit(&self, py: Python, progress: Reporter) -> PyResult<u64> {
        let (loader, turn) = self.loader.take()?;
        let (summary, upkeep) = self
            .current
            .with(progress, |job| job.run_beside(py, || loader.commit_before_upkeep()))?;
        merge(py, upkeep, turn).map(|()| summary.repeated)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.loader.close(py)
    }
}

#[pyclass(frozen, weakref, module = "hamdex._native")]
pub struct Writer {
    writer: Owned<(AnyWriter, Turn)>,
    width: Width,
    shape: Shape,
    current: CurrentJob,
}

impl Writer {
    pub(super) fn new(
        writer: AnyWriter,
        turn: Turn,
        width: Width,
        shape: Shape,
        current: CurrentJob,
    ) -> Self {
        Self { writer: Owned::new("transaction", (writer, turn)), width, shape, current }
    }

    pub fn commit(&self, py: Python) -> PyResult<()> {
        let (writer, turn) = self.writer.take()?;
        let commit = || writer.commit_before_upkeep();
        merge(py, self.current.with(None, |job| job.run_beside(py, commit))?, turn)
    }

    /// `change` calls its second argument for each entry.
    fn change<T: Send>(
        &self,
        py: Python,
        change: impl FnOnce(&mut AnyWriter, &mut dyn FnMut() -> crate::Result<()>) -> crate::Result<T>
        + Send,
    ) -> PyResult<T> {
        self.writer.with_or_close(py, |(writer, _)| {
            self.current.with(None, |job| job.run_pulsed(py, |pulse| change(writer, pulse)))
        })
    }
}

#[pymethods]
impl Writer {
    fn add<'py>(
        &self,
        py: Python<'py>,
        fingerprints: Fingerprints,
        ids: Option<Ids>,
        extras: Option<Extras>,
        radius: Option<u32>,
    ) -> PyResult<(u64, Bound<'py, PyAny>, u64)> {
        let rows = Rows::new(&fingerprints, ids.as_ref(), &extras)?;
        self.change(py, |writer, pulse| {
            rows.gather(self.width, &self.shape, pulse)?.apply(writer, radius, pulse)
        })
        .map(|own| own.into_python(py))
    }

    fn remove_matching(&self, py: Python, filter: &Filter) -> PyResult<u64> {
        self.change(py, |writer, _| writer.remove_matching(&filter.0))
    }

    fn remove(&self, py: Python, ids: Ids) -> PyResult<u64> {
        let ids = ids.as_slice()?;
        self.change(py, |writer, pulse| {
            ids.iter().map(|id| pulse().and_then(|()| writer.remove(id)).map(u64::from)).sum()
        })
    }

    fn get<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Option<Bound<'py, PyAny>>> {
        let id = ids.as_slice()?.iter().next();
        let found = self.change(py, |writer, _| id.map_or(Ok(None), |id| writer.get(id)))?;
        found.map(|bytes| fingerprint_object(bytes, py)).transpose()
    }

    pub fn close(&self, py: Python) -> PyResult<()> {
        self.writer.close(py)
    }
}

/// Through a handle of its own, so that writes go on meanwhile.
#[pyfunction]
pub fn backup(py: Python, path: PathBuf, copy: PathBuf, progress: Reporter) -> PyResult<()> {
    let job = Job::new(progress);
    job.run_beside(py, || {
        AnyIndex::open_read_only(path, &job.observing(Options::new()))?.backup(copy)
    })
}

#[pyfunction]
pub fn check(py: Python, path: PathBuf, progress: Reporter) -> PyResult<()> {
    let job = Job::new(progress);
    job.run_beside(py, || crate::check(path, &job.observing(Options::new())).map(drop))
}
