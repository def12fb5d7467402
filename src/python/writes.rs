//! Brief writes, loads, transactions, and the work on a whole file.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use hamdex::{AnyId, AnyIndex, IdRef, Options, OwnedWriter, Result};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{Fingerprints, Ids, fingerprint_object, fingerprints_of_first};
use crate::error::raise;
use crate::extras::Extras;
use crate::filter::Filter;
use crate::in_flight::Ticket;
use crate::items::{
    Added, AnyLoader, AnyWriter, Manner, first_change, insert_rows, push_rows, update_rows,
};
use crate::job::{Job, Pulse, Reporter};
use crate::opening::Shape;
use crate::owned::Owned;
use crate::rows::Rows;

/// A write in flight, with what it holds of the file: at first the index, and then a loader or a writer.
pub struct Write<T = AnyIndex> {
    /// It reports to `job`.
    handle: T,
    job: Arc<Job>,
    /// Declared last, so that a `close` that has waited for it finds the file free.
    ticket: Ticket,
}

impl Write {
    pub fn new(index: &AnyIndex, ticket: Ticket, progress: Reporter) -> Self {
        let job = Job::new(progress);
        Self { handle: index.on_progress(job.observer()), job, ticket }
    }

    /// Makes a change in a commit that other threads may share.
    pub fn apply<T: Send + 'static>(
        self,
        py: Python,
        change: impl Fn(&mut AnyWriter) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.job.clone().run_here(py, || self.end_with(|index| index.apply(change)))
    }

    pub fn compact(self, py: Python) -> PyResult<()> {
        self.job.clone().run_beside(py, || self.end_with(|index| index.compact()))
    }

    /// Begins a load or a transaction, for which `open` may wait.
    fn open<T: Send>(
        self,
        py: Python,
        open: impl FnOnce(&AnyIndex) -> Result<T> + Send,
    ) -> PyResult<Write<T>> {
        let handle = self.job.run_here(py, || open(&self.handle))?;
        Ok(Write { handle, job: self.job, ticket: self.ticket })
    }
}

impl<T> Write<T> {
    fn end_with<R>(self, last_step: impl FnOnce(T) -> R) -> R {
        let outcome = last_step(self.handle);
        drop(self.ticket);
        outcome
    }
}

#[pyclass(frozen, module = "hamdex._native")]
pub struct Load {
    write: Owned<Write<AnyLoader>>,
    shape: Arc<Shape>,
}

impl Load {
    pub fn new(py: Python, write: Write, shape: Arc<Shape>) -> PyResult<Self> {
        Ok(Self { write: Owned::new("load", write.open(py, AnyIndex::load)?), shape })
    }
}

#[pymethods]
impl Load {
    /// Returns the first of so many numbers for rows without ids.
    fn number_rows(&self, count: NonZeroU64) -> PyResult<u64> {
        self.write.with(|write| write.handle.number_rows(count).map_err(raise))
    }

    fn append(&self) -> PyResult<()> {
        self.write.with(|write| write.handle.append().map_err(raise))
    }

    #[pyo3(signature = (fingerprints, ids, extras=None))]
    fn add(
        &self,
        py: Python,
        fingerprints: Fingerprints,
        ids: Ids,
        extras: Option<Extras>,
    ) -> PyResult<()> {
        let rows = Rows::new(self.shape.width, &fingerprints, Some(&ids), extras.as_ref())?;
        self.write.with_or_close(py, |Write { handle: loader, job, .. }| {
            job.run_here(py, || push_rows(loader, &rows))
        })
    }

    fn commit(&self, py: Python) -> PyResult<Loaded> {
        let write = self.write.take()?;
        let summary = write.job.clone().run_beside(py, || write.end_with(AnyLoader::commit))?;
        Ok(Loaded { repeated: summary.repeated, renumbered_from: summary.renumbered_from })
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.write.close(py)
    }
}

/// What a load did.
#[pyclass(frozen, get_all, module = "hamdex._native")]
pub struct Loaded {
    /// The rows that repeated an id.
    repeated: u64,
    renumbered_from: Option<u64>,
}

#[pyclass(frozen, weakref, module = "hamdex._native")]
pub struct Writer {
    write: Owned<Write<OwnedWriter<Vec<u8>, AnyId>>>,
    shape: Arc<Shape>,
}

impl Writer {
    pub fn new(py: Python, write: Write, shape: Arc<Shape>) -> PyResult<Self> {
        Ok(Self { write: Owned::new("transaction", write.open(py, AnyIndex::write_owned)?), shape })
    }

    pub fn commit(&self, py: Python) -> PyResult<()> {
        let write = self.write.take()?;
        write.job.clone().run_beside(py, || write.end_with(OwnedWriter::commit))
    }

    /// A failure closes the transaction, so that no half of a call is ever committed.
    fn change<T: Send>(
        &self,
        py: Python,
        change: impl FnOnce(&mut AnyWriter, Pulse) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.write.with_or_close(py, |Write { handle: writer, job, .. }| {
            job.run_pulsed(py, |pulse| writer.with(|writer| change(writer, pulse)))
        })
    }

    /// Shows `read` each id, with the changes so far.
    fn look_up<T: Send>(
        &self,
        py: Python,
        ids: &Ids,
        read: impl Fn(&AnyWriter, IdRef) -> Result<T> + Send,
    ) -> PyResult<Vec<T>> {
        let ids = ids.as_slice()?;
        self.change(py, move |writer, pulse| {
            ids.iter().map(|id| pulse().and_then(|()| read(writer, id))).collect()
        })
    }
}

#[pymethods]
impl Writer {
    fn add(
        &self,
        py: Python,
        fingerprints: Fingerprints,
        ids: Option<Ids>,
        extras: Option<Extras>,
        manner: Manner,
    ) -> PyResult<Added> {
        let rows = Rows::new(self.shape.width, &fingerprints, ids.as_ref(), extras.as_ref())?;
        let insertion = self
            .change(py, |writer, pulse| insert_rows(writer, &rows, &self.shape, &manner, pulse))?;
        Ok(insertion.into_python(py))
    }

    /// Returns the position of an absent id, if there is one, and then changes nothing.
    fn update(&self, py: Python, ids: Ids, extras: Extras) -> PyResult<Option<usize>> {
        let ids = ids.as_slice()?;
        let extras = extras.columns()?;
        self.change(py, |writer, pulse| update_rows(writer, ids.iter(), extras, pulse))
    }

    /// The `extras` have one row.
    fn update_matching(&self, py: Python, filter: &Filter, extras: Extras) -> PyResult<u64> {
        let change = first_change(extras.columns()?);
        self.change(py, |writer, _| writer.update_matching(&filter.0, &change))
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

    /// The fingerprint of the first id, if there is one and it is present.
    fn get<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Option<Bound<'py, PyAny>>> {
        let found = self.look_up(py, &ids, |writer, id| writer.get(id))?;
        found.into_iter().next().flatten().map(|bytes| fingerprint_object(bytes, py)).transpose()
    }

    /// All of the first id's, or none if it is absent.
    fn fingerprints<'py>(&self, py: Python<'py>, ids: Ids) -> PyResult<Vec<Bound<'py, PyAny>>> {
        fingerprints_of_first(self.look_up(py, &ids, |writer, id| writer.item(id))?, py)
    }

    fn attributes(&self, py: Python, ids: Ids) -> PyResult<Vec<Option<Vec<i64>>>> {
        self.look_up(py, &ids, |writer, id| match &self.shape.attributes[..] {
            [] => Ok(writer.get(id)?.map(|_| Vec::new())),
            names => names.iter().map(|name| writer.attribute(id, name)).collect(),
        })
    }

    fn data(&self, py: Python, ids: Ids) -> PyResult<Vec<Option<Vec<u8>>>> {
        self.look_up(py, &ids, |writer, id| writer.data(id))
    }

    pub fn close(&self, py: Python) -> PyResult<()> {
        self.write.close(py)
    }
}

/// It opens the file again, so that writes go on meanwhile.
#[pyfunction]
pub fn backup(py: Python, path: PathBuf, copy: PathBuf, progress: Reporter) -> PyResult<()> {
    let job = Job::new(progress);
    let options = Options::new().on_progress(job.observer());
    job.run_beside(py, || AnyIndex::open_read_only_with(path, &options)?.backup(copy))
}

#[pyfunction]
pub fn check(py: Python, path: PathBuf, progress: Reporter) -> PyResult<()> {
    let job = Job::new(progress);
    let options = Options::new().on_progress(job.observer());
    job.run_beside(py, || hamdex::check(path, &options).map(drop))
}
