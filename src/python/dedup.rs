//! Texts and files of documents to decisions on which to keep.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hamdex::dedup::{Decisions, Dedup};
use hamdex::documents::{Cleaner, DocumentOptions};
use hamdex::{Message, Options, Result};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::position_array;
use crate::error::with_keywords;
use crate::job::{Job, Reporter, Resources, lock};
use crate::texts::{Feed, Texts};

/// Of the rest there is only a count.
const MOST_NOTICES: usize = 10;

/// What counts as a duplicate, and which one is kept.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Method {
    jaccard: f64,
    by: String,
    ngram: Option<u32>,
    loose: bool,
    prefer: String,
    against_only: bool,
    seen: Option<PathBuf>,
    batch: Option<String>,
}

impl Method {
    fn into_dedup(self, options: &Options) -> Result<Dedup> {
        let mut dedup = Dedup::new()
            .jaccard(self.jaccard)
            .by(self.by.parse()?)
            .loose(self.loose)
            .prefer(self.prefer.parse()?)
            .against_only(self.against_only);
        if let Some(length) = self.ngram {
            dedup = dedup.ngram(length);
        }
        if let Some(path) = self.seen {
            dedup = dedup.seen(path);
        }
        if let Some(name) = self.batch {
            dedup = dedup.batch(name);
        }
        Ok(dedup.options(options))
    }
}

/// [`Decisions`] for Python.
#[pyclass(frozen, get_all, module = "hamdex._native")]
pub struct Decided {
    leader: Py<PyAny>,
    similarity: Py<PyAny>,
    skipped: usize,
    capped: usize,
    spared: usize,
    remembered: Vec<String>,
    too_large: Vec<usize>,
}

impl Decided {
    fn new(decisions: Decisions, py: Python) -> Self {
        Self {
            leader: position_array(decisions.leaders, py).unbind(),
            similarity: decisions.similarities.into_pyarray(py).into_any().unbind(),
            skipped: decisions.skipped,
            capped: decisions.capped,
            spared: decisions.spared,
            remembered: decisions.remembered,
            too_large: decisions.too_large,
        }
    }
}

#[pyfunction]
pub fn dedup(
    py: Python,
    texts: Feed,
    against: Feed,
    settings: Method,
    resources: Resources,
    progress: Reporter,
) -> PyResult<Decided> {
    let job = Job::new(progress);
    let options = resources.options().on_progress(job.observer());
    let texts = Texts::new(texts, &job).or_empty();
    let against = Texts::new(against, &job).or_empty();
    let decisions =
        job.run_here(py, || settings.into_dedup(&options)?.run_against(texts, against))?;
    Ok(Decided::new(decisions, py))
}

/// Which files to read and write, and how they divide into documents.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Files {
    paths: Vec<PathBuf>,
    against: Vec<PathBuf>,
    output: Option<PathBuf>,
    removed: Option<PathBuf>,
    report: Option<PathBuf>,
    audit: Option<PathBuf>,
    lines: bool,
    whole: bool,
    jsonl: bool,
    csv: bool,
    no_header: bool,
    text_fields: Vec<String>,
    against_fields: Vec<String>,
    html: bool,
    no_quotes: bool,
    id_field: Option<String>,
    include: Vec<String>,
    hidden: bool,
    encoding: Option<String>,
    skip_invalid: bool,
}

impl Files {
    fn into_cleaner(self, notices: Arc<Mutex<Notices>>) -> Cleaner {
        let mut options = DocumentOptions::default();
        options.lines = self.lines;
        options.whole = self.whole;
        options.jsonl = self.jsonl;
        options.csv = self.csv;
        options.no_header = self.no_header;
        options.text_fields = self.text_fields;
        options.against_fields = self.against_fields;
        options.html = self.html;
        options.no_quotes = self.no_quotes;
        options.id_field = self.id_field;
        options.include = self.include;
        options.hidden = self.hidden;
        options.encoding = self.encoding;
        options.skip_invalid = self.skip_invalid;
        options.on_notice = Some(Arc::new(move |notice| lock(&notices).add(&notice)));

        let mut cleaner = Cleaner::new(self.paths, &options);
        for path in self.against {
            cleaner = cleaner.against(path);
        }
        if let Some(path) = self.output {
            cleaner = cleaner.output(path);
        }
        if let Some(path) = self.audit {
            cleaner = cleaner.audit(path, false);
        }
        if let Some(path) = self.removed {
            cleaner = cleaner.removed(path);
        }
        if let Some(path) = self.report {
            cleaner = cleaner.report(path);
        }
        cleaner
    }
}

#[derive(Default)]
struct Notices {
    first: Vec<String>,
    count: usize,
}

impl Notices {
    fn add(&mut self, notice: &Message) {
        if self.count < MOST_NOTICES {
            self.first.push(with_keywords(notice));
        }
        self.count += 1;
    }
}

/// What cleaning some files has found.
#[pyclass(frozen, get_all, module = "hamdex._native")]
pub struct Cleaned {
    decided: Py<Decided>,
    /// What the files were understood to be.
    summary: String,
    first_notices: Vec<String>,
    notice_count: usize,
}

#[pyfunction]
pub fn dedup_files(
    py: Python,
    files: Files,
    settings: Method,
    resources: Resources,
    progress: Reporter,
) -> PyResult<Cleaned> {
    let notices = Arc::new(Mutex::default());
    let cleaner = files.into_cleaner(notices.clone());
    let job = Job::new(progress);
    let options = resources.options().on_progress(job.observer());
    let report = job.run_beside(py, || {
        let mut report = cleaner.dedup(&settings.into_dedup(&options)?)?;
        report.decisions.remembered = report.remembered().collect::<Result<_>>()?;
        Ok(report)
    })?;

    let mut summary = format!("input: {}", report.input);
    if let Some(reference) = report.reference {
        summary += &format!("\nreference: {reference}");
    }
    let notices = std::mem::take(&mut *lock(&notices));
    Ok(Cleaned {
        decided: Py::new(py, Decided::new(report.decisions, py))?,
        summary,
        first_notices: notices.first,
        notice_count: notices.count,
    })
}
