//! Searches of an index or a snapshot, with their results as arrays.

use std::sync::Arc;

use hamdex::{AnyId, AnyIndex, Bits, Id, Query, Result, Snapshot, Width};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::{IdArray, Packed, distance_array, position_array};
use crate::error::shielded;
use crate::filter::Filter;
use crate::job::{Job, Reporter, impatiently};

/// So few queries take less time than starting a thread.
const FEW_QUERIES: usize = 64;

pub type AnySnapshot = Snapshot<Vec<u8>, AnyId>;

/// The three arrays that a search returns to the user.
pub type Arrays<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>);

/// Which commit a call reads.
#[derive(Clone)]
pub enum Origin {
    Latest(Arc<AnyIndex>),
    Fixed(AnySnapshot),
}

impl Origin {
    pub fn snapshot(self) -> Result<AnySnapshot> {
        match self {
            Self::Latest(index) => index.snapshot(),
            Self::Fixed(snapshot) => Ok(snapshot),
        }
    }
}

/// A search that is yet to start, which it does once the GIL is released.
pub struct Search {
    origin: Origin,
    k: Option<usize>,
    radius: u32,
    matched: u32,
    filter: hamdex::Filter<'static>,
    pub job: Arc<Job>,
}

impl Search {
    pub fn new(origin: Origin, radius: u32, filter: Option<&Filter>, progress: Reporter) -> Self {
        let filter = filter.map(|filter| filter.0.clone()).unwrap_or_default();
        Self { origin, k: None, radius, matched: 1, filter, job: Job::new(progress) }
    }

    pub fn k(self, k: usize) -> Self {
        Self { k: Some(k), ..self }
    }

    pub fn matched(self, matched: u32) -> Self {
        Self { matched, ..self }
    }

    /// With `u64` for either type, the library takes or gives an array as it is.
    pub fn query<F: Bits, I: Id>(self) -> Result<Query<'static, F, I>> {
        let mut query = self.origin.snapshot()?.cast::<F, I>()?.query().matched(self.matched);
        if let Some(k) = self.k {
            query = query.k(k);
        }
        Ok(query.radius(self.radius).matching(&self.filter).on_progress(self.job.observer()))
    }

    /// The offsets, distances and ids.
    pub fn hits<'py, I: IdArray>(
        self,
        py: Python<'py>,
        queries: Packed,
        width: Width,
    ) -> PyResult<Arrays<'py>> {
        let job = self.job.clone();
        let work = || match queries {
            Packed::Words(words) => self.query::<u64, I>()?.near_each(words),
            Packed::Bytes(bytes) => self.query::<Vec<u8>, I>()?.near_each(bytes),
        };
        let is_short = queries.count(width) <= FEW_QUERIES;
        let hits = if is_short { job.run_here(py, work) } else { job.run_beside(py, work) }?;
        Ok((
            position_array(hits.offsets, py),
            distance_array(hits.distances, py),
            I::into_array(hits.ids, py),
        ))
    }

    /// The ids, how many of the queries match each, and the least distances.
    pub fn together<'py, I: IdArray>(
        self,
        py: Python<'py>,
        queries: Packed,
    ) -> PyResult<Arrays<'py>> {
        let matches = self.job.clone().run_beside(py, || match queries {
            Packed::Words(words) => self.query::<u64, I>()?.together(words),
            Packed::Bytes(bytes) => self.query::<Vec<u8>, I>()?.together(bytes),
        })?;
        let (ids, matched, distances) =
            matches.into_iter().map(|found| (found.id, found.matched, found.distance)).collect();
        Ok((I::into_array(ids, py), distance_array(matched, py), distance_array(distances, py)))
    }

    /// An array of ids for each cluster.
    pub fn clusters<I: IdArray>(self, py: Python) -> PyResult<Vec<Bound<PyAny>>> {
        let clusters =
            self.job.clone().run_beside(py, || self.query::<Vec<u8>, I>()?.clusters())?;
        let array = |members| py.check_signals().map(|()| I::into_array(members, py));
        clusters.into_iter().map(array).collect()
    }
}

/// [`Search::hits`] for one fingerprint and number ids, without a job. `None` if it fails or has to wait.
pub fn hits_at_once<'py>(
    py: Python<'py>,
    origin: Origin,
    fingerprint: &[u8],
    radius: u32,
) -> Option<Arrays<'py>> {
    let find = || origin.snapshot()?.cast::<Vec<u8>, u64>()?.within(fingerprint, radius);
    let hits = py.detach(|| impatiently(|| shielded(find))).ok()?;
    let distances = Vec::from_iter(hits.iter().map(|hit| hit.distance as i32));
    let ids = Vec::from_iter(hits.iter().map(|hit| hit.id));
    Some((
        PyArray1::from_slice(py, &[0, hits.len() as i64]).into_any(),
        PyArray1::from_slice(py, &distances).into_any(),
        PyArray1::from_slice(py, &ids).into_any(),
    ))
}
