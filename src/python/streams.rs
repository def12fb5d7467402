//! Entries and pairs, some at a time.

use std::sync::Arc;

use pyo3::prelude::*;

use super::arrays::{
    Fingerprints, IdArray, distance_array, fingerprint_object, id_object, position_array,
};
use super::job::{Job, Reporter, options};
use super::owned::Owned;
use crate::engine::pairs_among;
use crate::id::FromAnyId;
use crate::{AnyEntries, AnyId, IdKind, Result, Width};

#[pyclass(frozen, weakref, module = "hamdex._native")]
pub struct Entries(Owned<AnyEntries>);

impl Entries {
    pub fn new(entries: AnyEntries) -> Self {
        Self(Owned::new("index", entries))
    }
}

#[pymethods]
impl Entries {
    fn take<'py>(
        &self,
        py: Python<'py>,
        most: usize,
    ) -> PyResult<Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
        let entries: Vec<_> =
            self.0.with(|all| Job::new(None).run_here(py, || all.take(most).collect()))?;
        let objects = |(id, bytes)| Ok((id_object(id, py)?, fingerprint_object(bytes, py)?));
        entries.into_iter().map(objects).collect()
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.0.close(py)
    }
}

#[pyclass(frozen, module = "hamdex._native")]
pub struct Pairs {
    pairs: Owned<crate::Pairs<AnyId>>,
    job: Arc<Job>,
    kinds: [IdKind; 2],
}

impl Pairs {
    pub fn new(pairs: crate::Pairs<AnyId>, job: Arc<Job>, kinds: [IdKind; 2]) -> Self {
        Self { pairs: Owned::new("search", pairs), job, kinds }
    }
}

fn id_array(ids: Vec<AnyId>, kind: IdKind, py: Python) -> Bound<PyAny> {
    match kind {
        IdKind::Number => u64::into_array(ids.into_iter().map(u64::from_any_id).collect(), py),
        IdKind::Text => String::into_array(ids.into_iter().map(String::from_any_id).collect(), py),
    }
}

#[pymethods]
impl Pairs {
    /// The ids on either side, and the distances. They are fewer than `most` only at the end.
    fn take<'py>(&self, py: Python<'py>, most: usize) -> PyResult<[Bound<'py, PyAny>; 3]> {
        let (a, b, distances) = self.pairs.with_or_close(py, |pairs| {
            let parts =
                pairs.take(most).map(|pair| pair.map(|pair| (pair.a, pair.b, pair.distance)));
            self.job.run_beside(py, || parts.collect::<Result<(Vec<_>, Vec<_>, Vec<_>)>>())
        })?;
        Ok([
            id_array(a, self.kinds[0], py),
            id_array(b, self.kinds[1], py),
            distance_array(distances, py),
        ])
    }

    fn close(&self, py: Python) -> PyResult<()> {
        // The search ends at its next report, however far off its next pair is.
        self.job.stop();
        self.pairs.close(py)
    }
}

/// The positions on either side, and the distances.
#[pyfunction]
pub fn pairs<'py>(
    py: Python<'py>,
    fingerprints: Fingerprints,
    bits: u32,
    radius: u32,
    resources: (usize, usize),
    progress: Reporter,
) -> PyResult<[Bound<'py, PyAny>; 3]> {
    let (packed, job) = (fingerprints.packed()?, Job::new(progress));
    let (a, b, distances) = job.run_beside(py, || {
        let (width, options) = (Width::new(bits)?, job.observing(options(resources)));
        let found = pairs_among((width, packed.count(width)), radius, &options, |push| {
            packed.for_each(width, push)
        })?;
        Ok(found.iter().map(|pair| (pair.a as usize, pair.b as usize, pair.distance)).collect())
    })?;
    Ok([position_array(a, py), position_array(b, py), distance_array(distances, py)])
}
