//! The work inside one of Spark's partitions. Records are flat arrays of `uint64`.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::error::{raise, shielded};
use super::job::Job;
use super::owned::Owned;
use super::texts::{Feed, Texts};
use crate::dedup::partition::{self, Crowd, Sides, Verifier};
use crate::dedup::{Dedup, Sketcher};
use crate::text::Spelling;

type Given<'py> = PyReadonlyArray1<'py, u64>;
type Array<'py, T = u64> = Bound<'py, PyArray1<T>>;
/// A proxy's key and rank, and the ranks that go with it.
type Crowds<'py> = Vec<(u64, u64, Array<'py>)>;

fn records<const N: usize>(array: &Given) -> PyResult<Vec<[u64; N]>> {
    Ok(array.as_slice()?.as_chunks().0.to_vec())
}

fn flat<const N: usize>(records: Vec<[u64; N]>, py: Python) -> Array {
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
    fn new(jaccard: f64, by: &str, ngram: Option<u32>, loose: bool) -> PyResult<Self> {
        let dedup = Dedup::new().jaccard(jaccard).by(by.parse().map_err(raise)?).loose(loose);
        let settings = ngram.into_iter().fold(dedup, Dedup::ngram).settings;
        settings.check().map_err(raise)?;
        Ok(Self(settings.sketcher(Spelling::Unified)))
    }

    /// The words in each text, the keys of all, and where each one's keys end.
    fn keys<'py>(&self, py: Python<'py>, texts: Feed) -> PyResult<[Array<'py>; 3]> {
        let job = Job::new(None);
        let [mut words, mut keys, mut ends] = [const { Vec::new() }; 3];
        job.run_here(py, || {
            for record in Texts::new(texts, &job).or_empty() {
                let sketch = self.0.sketch(&record);
                words.push(sketch.as_ref().map_or(0, |sketch| sketch.length as u64));
                for signature in sketch.iter().flat_map(|sketch| sketch.signatures()) {
                    keys.extend(&signature.keys);
                }
                ends.push(keys.len() as u64);
            }
            Ok(())
        })?;
        Ok([words, keys, ends].map(|numbers| numbers.into_pyarray(py)))
    }
}

#[pyclass(frozen, module = "hamdex._native")]
pub struct Verifying {
    verifier: Owned<Verifier>,
}

#[pymethods]
impl Verifying {
    #[new]
    fn new(sketching: &Sketching) -> PyResult<Self> {
        Ok(Self {
            verifier: Owned::new("verifier", Verifier::new(sketching.0.rule).map_err(raise)?),
        })
    }

    fn remember(&self, py: Python, ranks: Given, texts: Feed) -> PyResult<()> {
        let (job, ranks) = (Job::new(None), ranks.as_slice()?);
        self.verifier.with(|verifier| {
            job.run_here(py, || {
                Texts::new(texts, &job)
                    .or_empty()
                    .zip(ranks)
                    .try_for_each(|(record, &rank)| verifier.push(rank, &record))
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
    Ok((flat(coupled.meetings, py), crowds(coupled.heads, py), coupled.is_capped))
}

#[pyfunction]
pub fn couple_crowd<'py>(
    py: Python<'py>,
    key: u64,
    ranks: Given,
    heads: Given,
    first_input: u64,
) -> PyResult<Array<'py>> {
    let (sides, heads, mut meetings) =
        (Sides { first_input, against_only: false }, heads.as_slice()?, Vec::new());
    ranks.as_slice()?.iter().for_each(|&rank| sides.meet(key, rank, heads, &mut meetings));
    Ok(flat(meetings, py))
}

#[pyfunction]
pub fn best_couples<'py>(py: Python<'py>, meetings: Given) -> PyResult<(Array<'py>, bool)> {
    let meetings = records(&meetings)?;
    let (best, is_capped) = py.detach(|| partition::best_couples(meetings));
    Ok((flat(best, py), is_capped))
}

#[pyfunction]
pub fn settle<'py>(py: Python<'py>, matches: Given) -> PyResult<(Array<'py>, Array<'py>)> {
    let matches = records(&matches)?;
    let (removed, undecided) = py.detach(|| partition::settle(matches));
    Ok((removed.into_pyarray(py), undecided.into_pyarray(py)))
}
