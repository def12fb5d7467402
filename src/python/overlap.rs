//! Texts to the passages in them.

use std::sync::Arc;

use hamdex::overlap::{self, Overlap, Overlaps, Passage};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::position_array;
use crate::job::{Job, Reporter, Resources};
use crate::texts::{Feed, Texts};

/// When a text counts as containing a reference.
#[derive(FromPyObject)]
struct OverlapRule {
    coverage: f64,
    by: String,
    ngram: u32,
}

/// An array for each field of the passages, and the counts of the search.
#[pyclass(frozen, get_all, module = "hamdex._native")]
struct Found {
    text: Py<PyAny>,
    reference: Py<PyAny>,
    coverage: Py<PyAny>,
    start: Py<PyAny>,
    end: Py<PyAny>,
    texts_searched: usize,
    too_short: usize,
    too_common: usize,
    with_short_value: usize,
}

impl Found {
    fn new(Overlaps { passages, counts, .. }: Overlaps, py: Python) -> Self {
        let positions = |field: fn(&Passage) -> usize| {
            position_array(passages.iter().map(field).collect(), py).unbind()
        };
        let coverages = Vec::from_iter(passages.iter().map(|passage| passage.coverage));
        Self {
            text: positions(|passage| passage.text),
            reference: positions(|passage| passage.reference),
            coverage: coverages.into_pyarray(py).into_any().unbind(),
            start: positions(|passage| passage.start),
            end: positions(|passage| passage.end),
            texts_searched: counts.texts,
            too_short: counts.too_short,
            too_common: counts.too_common,
            with_short_value: counts.with_short_value,
        }
    }
}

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
        rule: OverlapRule,
        resources: Resources,
        progress: Reporter,
    ) -> PyResult<Self> {
        let job = Job::new(progress);
        let options = resources.options().on_progress(job.observer());
        let references = job.run_here(py, || {
            let overlap =
                Overlap::new().coverage(rule.coverage).by(rule.by.parse()?).ngram(rule.ngram);
            overlap.options(&options).against(Texts::new(texts, &job).or_empty())
        })?;
        Ok(Self { references, job })
    }

    fn search(&self, py: Python, texts: Feed) -> PyResult<Found> {
        let records = Texts::new(texts, &self.job).or_empty();
        let overlaps = self.job.run_here(py, || self.references.search(records))?;
        Ok(Found::new(overlaps, py))
    }
}
