//! The work inside one of Spark's partitions. Records are flat arrays of `uint64`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::error::{raise, shielded};
use super::job::Job;
use super::owned::Owned;
use super::texts::{Feed, Texts};
use crate::dedup::partition::{self, Crowd, Sides, Verifier};
use crate::dedup::{Dedup, Sketcher};

type Given<'py> = PyReadonlyArray1<'py, u64>;
type Array<'py, T = u64> = Bound<'py, PyArray1<T>>;
/// A proxy's key and rank, and the ranks that go with it.
type Crowds<'py> = Vec<(u64, u64, Array<'py>)>;

fn records<const N: usize>(array: &Given) -> PyResult<Vec<[u64; N]>> {
    Ok(array.as_slice()?.as_chunks().0.to_vec())
}

fn flat(records: Vec<[u64; 2]>, py: Python) -> Array {
    records.into_flattened().into_pyarray(py)
}

fn crowds(crowds: Vec<Crowd>, py: Python) -> Crowds {
    let tuple = |Crowd { proxy: [key, rank], ranks }| (key, rank, ranks.into_pyarray(py));
    crowds.into_iter().map(tuple).collect()
}

#[pyclass(frozen, module = "hamdex._native")]
pub struct Sketching(Sketcher);

#[pymethods]
impl Sketching {
    #[new]
    fn new(jaccard: f64, by: &str, ngram: Option<u32>) -> PyResult<Self> {
        let dedup = Dedup::new().jaccard(jaccard).by(by.parse().map_err(raise)?);
        ngram.into_iter().fold(dedup, Dedup::ngram).settings.sketcher().map(Self).map_err(raise)
    }

    /// The words in each text, and the keys of those that have any.
    fn keys<'py>(&self, py: Python<'py>, texts: Feed) -> PyResult<(Array<'py>, Array<'py>)> {
        let (job, mut words, mut keys) = (Job::new(None), Vec::new(), Vec::new());
        job.run_here(py, || {
            Texts::new(texts, &job).or_empty().try_for_each(|text| {
                let sketch = self.0.sketch(&text)?;
                words.push(sketch.as_ref().map_or(0, |sketch| sketch.shingles.words as u64));
                keys.extend(sketch.into_iter().flat_map(|sketch| sketch.keys));
                Ok(())
            })
        })?;
        Ok((words.into_pyarray(py), keys.into_pyarray(py)))
    }
}

#[pyclass(frozen, module = "hamdex._native")]
pub struct Verifying {
    sketcher: Sketcher,
    verifier: Owned<Verifier>,
}

#[pymethods]
impl Verifying {
    #[new]
    fn new(sketching: &Sketching) -> PyResult<Self> {
        Ok(Self {
            sketcher: sketching.0,
            verifier: Owned::new("verifier", Verifier::new().map_err(raise)?),
        })
    }

    fn remember(&self, py: Python, ranks: Given, texts: Feed) -> PyResult<()> {
        let (job, ranks) = (Job::new(None), ranks.as_slice()?);
        self.verifier.with(|verifier| {
            job.run_here(py, || {
                Texts::new(texts, &job).or_empty().zip(ranks).try_for_each(|(text, &rank)| {
                    verifier.push(rank, &self.sketcher.shingles(&text)?)
                })
            })
        })
    }

    fn similarities<'py>(&self, py: Python<'py>, couples: Given) -> PyResult<Array<'py, f64>> {
        let couples = records(&couples)?;
        let found =
            self.verifier.with(|own| py.detach(|| shielded(|| own.similarities(&couples))))?;
        Ok(found.into_pyarray(py))
    }
}

#[pyfunction]
pub fn hold_back_crowds<'py>(
    py: Python<'py>,
    members: Given,
) -> PyResult<(Array<'py>, Crowds<'py>)> {
    let mut members = records(&members)?;
    let held = py.detach(|| partition::hold_back_crowds(&mut members));
    Ok((flat(members, py), crowds(held, py)))
}

#[pyfunction]
pub fn couple_buckets<'py>(
    py: Python<'py>,
    members: Given,
    first_input: u64,
    against_only: bool,
) -> PyResult<(Array<'py>, Crowds<'py>, bool)> {
    let (members, sides) = (records(&members)?, Sides { first_input, against_only });
    let coupled = py.detach(|| partition::couple_buckets(members, sides));
    Ok((flat(coupled.couples, py), crowds(coupled.heads, py), coupled.is_capped))
}

#[pyfunction]
pub fn couple_crowd<'py>(
    py: Python<'py>,
    ranks: Given,
    heads: Given,
    first_input: u64,
) -> PyResult<Array<'py>> {
    let (sides, heads, mut couples) =
        (Sides { first_input, against_only: false }, heads.as_slice()?, Vec::new());
    ranks.as_slice()?.iter().for_each(|&rank| sides.couple(rank, heads, &mut couples));
    Ok(flat(couples, py))
}

#[pyfunction]
pub fn best_couples<'py>(py: Python<'py>, couples: Given) -> PyResult<(Array<'py>, bool)> {
    let couples = records(&couples)?;
    let (best, is_capped) = py.detach(|| partition::best_couples(couples));
    Ok((flat(best, py), is_capped))
}

#[pyfunction]
pub fn settle<'py>(py: Python<'py>, matches: Given) -> PyResult<(Array<'py>, Array<'py>)> {
    let matches = records(&matches)?;
    let (removed, undecided) = py.detach(|| partition::settle(matches));
    Ok((removed.into_pyarray(py), undecided.into_pyarray(py)))
}
