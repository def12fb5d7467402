//! Texts to the passages in them.

use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::position_array;
use super::job::{Job, Reporter, options};
use super::texts::{Feed, Texts};
use crate::overlap::{self, Counts, Overlap, Passage};

/// The texts, references, coverages, starts and ends; then the texts searched, and the references that
/// were too short and too common.
type Found<'py> = ([Bound<'py, PyAny>; 5], [usize; 4]);

#[pyclass(frozen, module = "hamdex._native")]
pub struct References {
    references: overlap::References,
    job: Arc<Job>,
}

#[pymethods]
impl References {
    #[new]
    fn new(
        py: Python,
        texts: Feed,
        rule: (f64, String, u32),
        resources: (usize, usize),
        progress: Reporter,
    ) -> PyResult<Self> {
        let (job, (coverage, by, ngram)) = (Job::new(progress), rule);
        let references = job.run_here(py, || {
            let overlap = Overlap::new().coverage(coverage).by(by.parse()?).ngram(ngram);
            overlap
                .options(&job.observing(options(resources)))
                .against(Texts::new(texts, &job).or_empty())
        })?;
        Ok(Self { references, job })
    }

    fn search<'py>(&self, py: Python<'py>, texts: Feed) -> PyResult<Found<'py>> {
        let found = self
            .job
            .run_here(py, || self.references.search(Texts::new(texts, &self.job).or_empty()))?;
        let column = |get: fn(&Passage) -> usize| {
            position_array(found.passages.iter().map(get).collect(), py)
        };
        let coverages = Vec::from_iter(found.passages.iter().map(|own| own.coverage))
            .into_pyarray(py)
            .into_any();
        let Counts { texts, too_short, too_common, with_short_value, .. } = found.counts;
        let columns = [
            column(|own| own.text),
            column(|own| own.reference),
            coverages,
            column(|own| own.start),
            column(|own| own.end),
        ];
        Ok((columns, [texts, too_short, too_common, with_short_value]))
    }
}
