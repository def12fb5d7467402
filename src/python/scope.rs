//! The `with` of a transaction. Python's own code could be interrupted before it has ended the write.

use std::sync::Mutex;

use pyo3::prelude::*;

use crate::index::Source;
use crate::job::lock;
use crate::writes::Writer;

#[pyclass(frozen, module = "hamdex._native")]
pub struct Scope {
    /// Gives the index, if it can be written to.
    writable: Py<PyAny>,
    /// Makes what the `with` gives, of the writer.
    wrap: Py<PyAny>,
    writer: Mutex<Option<Py<Writer>>>,
}

#[pymethods]
impl Scope {
    #[new]
    fn new(writable: Py<PyAny>, wrap: Py<PyAny>) -> Self {
        Self { writable, wrap, writer: Mutex::default() }
    }

    fn __enter__(&self, py: Python) -> PyResult<Py<PyAny>> {
        let source: Py<Source> = self.writable.call0(py)?.extract(py)?;
        let writer = Py::new(py, source.get().transaction(py)?)?;
        match self.wrap.call1(py, (&writer,)) {
            Ok(transaction) => {
                *lock(&self.writer) = Some(writer);
                Ok(transaction)
            }
            Err(error) => writer.get().close(py).and(Err(error)),
        }
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        py: Python,
        kind: Bound<PyAny>,
        _error: Bound<PyAny>,
        _traceback: Bound<PyAny>,
    ) -> PyResult<()> {
        let Some(writer) = lock(&self.writer).take() else { return Ok(()) };
        if !kind.is_none() {
            return writer.get().close(py);
        }
        writer.get().commit(py)
    }
}
