//! Entries and pairs, some at a time.

use std::sync::Arc;

use hamdex::{AnyId, IdKind, Result, Width};
use pyo3::prelude::*;

use crate::arrays::{
    Fingerprints, Packed, distance_array, fingerprint_object, id_array, id_object, position_array,
};
use crate::job::{Job, Reporter, Resources};
use crate::owned::Owned;
use crate::search::{AnySnapshot, Arrays};

type EntryIterator = Box<dyn Iterator<Item = Result<(AnyId, Vec<u8>)>> + Send>;

#[pyclass(frozen, weakref, module = "hamdex._native")]
pub struct Entries(Owned<EntryIterator>);

impl Entries {
    pub fn new(snapshot: &AnySnapshot) -> Self {
        Self(Owned::new("index", Box::new(snapshot.iter())))
    }
}

#[pymethods]
impl Entries {
    /// The next ids, each with a fingerprint.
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
    pairs: Owned<hamdex::Pairs<AnyId>>,
    job: Arc<Job>,
    kind_of_a: IdKind,
    kind_of_b: IdKind,
}

impl Pairs {
    pub fn new(
        pairs: hamdex::Pairs<AnyId>,
        job: Arc<Job>,
        kind_of_a: IdKind,
        kind_of_b: IdKind,
    ) -> Self {
        Self { pairs: Owned::new("search", pairs), job, kind_of_a, kind_of_b }
    }
}

#[pymethods]
impl Pairs {
    /// The ids on either side, and the distances. They are fewer than `most` only at the end.
    fn take<'py>(&self, py: Python<'py>, most: usize) -> PyResult<Arrays<'py>> {
        let (a, b, distances) = self.pairs.with_or_close(py, |pairs| {
            let fields =
                pairs.take(most).map(|pair| pair.map(|pair| (pair.a, pair.b, pair.distance)));
            self.job.run_beside(py, || fields.collect::<Result<(Vec<_>, Vec<_>, Vec<_>)>>())
        })?;
        Ok((
            id_array(a, self.kind_of_a, py),
            id_array(b, self.kind_of_b, py),
            distance_array(distances, py),
        ))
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
    resources: Resources,
    progress: Reporter,
) -> PyResult<Arrays<'py>> {
    let packed = fingerprints.packed()?;
    let job = Job::new(progress);
    let (a, b, distances) = job.run_beside(py, || {
        let options = resources.options().width(Width::new(bits)?).on_progress(job.observer());
        let found = match packed {
            Packed::Words(words) => hamdex::pairs(words, radius, &options)?,
            Packed::Bytes(bytes) => hamdex::pairs(bytes, radius, &options)?,
        };
        Ok(found.iter().map(|pair| (pair.a as usize, pair.b as usize, pair.distance)).collect())
    })?;
    Ok((position_array(a, py), position_array(b, py), distance_array(distances, py)))
}
