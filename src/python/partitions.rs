//! The steps of [`cluster`] for Spark's tasks. Their arrays travel flattened, as NumPy's `uint64`.

use hamdex::dedup::Dedup;
use hamdex::dedup::cluster::{self, Coupled, Worker};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::{raise, shielded};
use crate::job::Job;
use crate::owned::Owned;
use crate::texts::{Feed, Texts};

type Given<'py> = PyReadonlyArray1<'py, u64>;
type Array<'py, T = u64> = Bound<'py, PyArray1<T>>;
/// Each proxy's key and rank, and the ranks that go with it.
type Proxies<'py> = Vec<(u64, u64, Array<'py>)>;

fn unflatten<const N: usize>(array: &Given) -> PyResult<Vec<[u64; N]>> {
    let (rows, _) = array.as_slice()?.as_chunks();
    Ok(rows.to_vec())
}

fn flatten<const N: usize>(rows: Vec<[u64; N]>, py: Python) -> Array {
    rows.into_flattened().into_pyarray(py)
}

fn convert_proxies(proxies: Vec<([u64; 2], Vec<u64>)>, py: Python) -> Proxies {
    proxies.into_iter().map(|([key, rank], ranks)| (key, rank, ranks.into_pyarray(py))).collect()
}

// Makes the keys of texts. It holds no file, so it is cheap to make and safe across a fork.
#[pyclass(frozen, module = "hamdex._native")]
pub struct Sketching {
    dedup: Dedup,
    worker: Worker,
}

#[pymethods]
impl Sketching {
    #[new]
    fn new(jaccard: f64, by: &str, ngram: Option<u32>, loose: bool) -> PyResult<Self> {
        let mut dedup = Dedup::new().jaccard(jaccard).by(by.parse().map_err(raise)?).loose(loose);
        if let Some(length) = ngram {
            dedup = dedup.ngram(length);
        }
        let worker = Worker::new(&dedup).map_err(raise)?;
        Ok(Self { dedup, worker })
    }

    /// The words in each text, the keys of all, and where each one's keys end.
    fn keys<'py>(&self, py: Python<'py>, texts: Feed) -> PyResult<[Array<'py>; 3]> {
        let job = Job::new(None);
        let mut words = Vec::new();
        let mut keys = Vec::new();
        let mut ends = Vec::new();
        job.run_here(py, || {
            for record in Texts::new(texts, &job).or_empty() {
                words.push(self.worker.keys(&record, &mut keys) as u64);
                ends.push(keys.len() as u64);
            }
            Ok(())
        })?;
        Ok([words, keys, ends].map(|numbers| numbers.into_pyarray(py)))
    }
}

// Remembers texts by rank, and verifies couples of them.
#[pyclass(frozen, module = "hamdex._native")]
pub struct Verifying {
    worker: Owned<Worker>,
}

#[pymethods]
impl Verifying {
    #[new]
    fn new(sketching: &Sketching) -> PyResult<Self> {
        let worker = Worker::new(&sketching.dedup).map_err(raise)?;
        Ok(Self { worker: Owned::new("verifier", worker) })
    }

    fn remember(&self, py: Python, ranks: Given, texts: Feed) -> PyResult<()> {
        let job = Job::new(None);
        let ranks = ranks.as_slice()?;
        self.worker.with(|worker| {
            job.run_here(py, || {
                for (record, &rank) in Texts::new(texts, &job).or_empty().zip(ranks) {
                    worker.remember(rank, &record)?;
                }
                Ok(())
            })
        })
    }

    fn similarities<'py>(&self, py: Python<'py>, couples: Given) -> PyResult<Array<'py, f64>> {
        let couples = unflatten(&couples)?;
        let similarities =
            self.worker.with(|worker| py.detach(|| shielded(|| worker.similarities(&couples))))?;
        Ok(similarities.into_pyarray(py))
    }
}

#[pyfunction]
pub fn hold_back_crowds<'py>(
    py: Python<'py>,
    members: Given,
) -> PyResult<(Array<'py>, Proxies<'py>)> {
    let mut members = unflatten(&members)?;
    let crowds = py.detach(|| cluster::hold_back_crowds(&mut members));
    Ok((flatten(members, py), convert_proxies(crowds, py)))
}

#[pyfunction]
pub fn couple_buckets<'py>(
    py: Python<'py>,
    members: Given,
    first_input: u64,
    against_only: bool,
) -> PyResult<(Array<'py>, Proxies<'py>, bool)> {
    let members = unflatten(&members)?;
    let Coupled { meetings, heads, is_capped, .. } =
        py.detach(|| cluster::couple_buckets(members, first_input, against_only));
    Ok((flatten(meetings, py), convert_proxies(heads, py), is_capped))
}

#[pyfunction]
pub fn couple_crowd<'py>(
    py: Python<'py>,
    key: u64,
    ranks: Given,
    heads: Given,
    first_input: u64,
) -> PyResult<Array<'py>> {
    let meetings = cluster::couple_crowd(key, ranks.as_slice()?, heads.as_slice()?, first_input);
    Ok(flatten(meetings, py))
}

#[pyfunction]
pub fn best_couples<'py>(py: Python<'py>, meetings: Given) -> PyResult<(Array<'py>, bool)> {
    let meetings = unflatten(&meetings)?;
    let (best, is_capped) = py.detach(|| cluster::best_couples(meetings));
    Ok((flatten(best, py), is_capped))
}

#[pyfunction]
pub fn settle<'py>(py: Python<'py>, matches: Given) -> PyResult<(Array<'py>, Array<'py>)> {
    let matches = unflatten(&matches)?;
    let (removed, undecided) = py.detach(|| cluster::settle(matches));
    Ok((removed.into_pyarray(py), undecided.into_pyarray(py)))
}
