//! Texts to fingerprints and to decisions.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyString, PyTuple};

use super::arrays::{copy_of, position_array};
use super::error::{raise, with_keywords};
use super::job::{Job, Reporter, options};
use crate::dedup::{Decisions, Dedup};
use crate::documents::{Cleaner, DocumentOptions};
use crate::support::parallel::lock;
use crate::support::pipeline::Pipeline;
use crate::support::progress::{Meter, Stage};
use crate::text::{Recipe, Record};
use crate::{Result, Width};

/// Taken each time that the GIL is.
const MOST_TEXTS: usize = 1 << 14;
const MOST_BYTES: usize = 4 << 20;
/// Of the rest there is only a count.
const MOST_NOTICES: usize = 10;

/// An iterator, and whether it gives stretches of an Arrow column rather than texts.
pub type Feed = (Py<PyIterator>, bool);
/// Offsets, the bytes that they point into, and which texts are not null.
type Stretch<'py> =
    (PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, u8>, PyReadonlyArray1<'py, bool>);

/// Ends at an exception, which cancels its job.
pub struct Texts<'a> {
    feed: Option<Feed>,
    ready: VecDeque<Option<Record>>,
    position: usize,
    job: &'a Job,
}

impl<'a> Texts<'a> {
    pub fn new(feed: Feed, job: &'a Job) -> Self {
        Self { feed: Some(feed), ready: VecDeque::new(), position: 0, job }
    }

    /// `None` is a text without words.
    pub fn or_empty(self) -> impl Iterator<Item = Record> {
        self.map(Option::unwrap_or_default)
    }

    fn refill(&mut self, py: Python, (iterator, is_arrow): Feed) -> PyResult<()> {
        let mut bytes = 0;
        for item in iterator.bind(py).clone() {
            let (item, earlier) = (item?, self.ready.len());
            if is_arrow {
                self.take_stretch(item.extract()?)?;
            } else if let Ok(text) = item.cast::<PyString>() {
                // Half a surrogate pair has no UTF-8. It becomes one character, which keeps later ones in their places.
                let mended = |_| {
                    text.call_method1("encode", ("utf-8", "replace"))?
                        .call_method0("decode")?
                        .extract()
                };
                self.ready.push_back(Some(Record::of_text(copy_of(text).or_else(mended)?)));
            } else if has_values(&item) {
                let json = py.import("hamdex._columns")?.call_method1("as_json", (item,))?;
                self.ready
                    .push_back(Some(Record::from_json(&json.extract::<String>()?).map_err(raise)?));
            } else if item.is_none() {
                self.ready.push_back(None);
            } else {
                let (position, kind) = (self.position + earlier, item.get_type().name()?);
                return Err(PyTypeError::new_err(format!(
                    "text {position} is {kind}, not str, None, or a tuple, list or dict of values"
                )));
            }
            bytes += self
                .ready
                .range(earlier..)
                .flatten()
                .map(|record| record.text().len())
                .sum::<usize>();
            if bytes >= MOST_BYTES || self.ready.len() >= MOST_TEXTS {
                self.feed = Some((iterator, is_arrow));
                break;
            }
        }
        Ok(())
    }

    fn take_stretch(&mut self, (offsets, bytes, valid): Stretch) -> PyResult<()> {
        for (ends, &is_valid) in offsets.as_slice()?.windows(2).zip(valid.as_slice()?) {
            let text = bytes.as_slice()?.get(ends[0] as usize..ends[1] as usize);
            let text =
                text.ok_or_else(|| PyValueError::new_err("the Arrow column is malformed"))?;
            self.ready
                .push_back(is_valid.then(|| Record::of_text(String::from_utf8_lossy(text).into())));
        }
        Ok(())
    }
}

/// pandas gives the lists of a column as arrays.
fn has_values(item: &Bound<PyAny>) -> bool {
    item.is_instance_of::<PyTuple>()
        || item.is_instance_of::<PyList>()
        || item.is_instance_of::<PyDict>()
        || item.is_instance_of::<PyUntypedArray>()
}

impl Iterator for Texts<'_> {
    type Item = Option<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() {
            let feed = self.feed.take()?;
            Python::attach(|py| self.refill(py, feed))
                .unwrap_or_else(|error| self.job.cancel(error));
        }
        self.position += 1;
        self.ready.pop_front()
    }
}

/// The bytes of the fingerprints, whether each text has one, and their width.
#[pyfunction]
pub fn fingerprint<'py>(
    py: Python<'py>,
    texts: Feed,
    recipe: &str,
    bits: Option<u32>,
    threads: usize,
    progress: Reporter,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>, u32)> {
    let (recipe, job) = (recipe.parse::<Recipe>().map_err(raise)?, Job::new(progress));
    let width = bits.map_or(Ok(recipe.default_width()), Width::new).map_err(raise)?;
    let (mut bytes, mut are_present) = (Vec::new(), Vec::new());
    job.run_here(py, || {
        recipe.fingerprint_bytes("", width)?;
        let work = move |record: Option<Record>| {
            record.map_or(Ok(None), |record| recipe.fingerprint_bytes(record.text(), width))
        };
        let mut pipeline = Pipeline::new(options((0, threads)).thread_count(), work);
        let (mut texts, observer) = (Texts::new(texts, &job), |progress| job.observe(progress));
        let meter = Meter::new(Some(&observer), Stage::Reading, None);
        let sized = |record: Option<Record>| {
            let size = record.as_ref().map_or(0, |record| record.text().len());
            (record, size)
        };
        while let Some(fingerprint) = pipeline.next(|| Ok(texts.next().map(sized)))?.transpose()? {
            are_present.push(fingerprint.is_some());
            bytes.extend(fingerprint.unwrap_or_else(|| vec![0; width.bytes()]));
            meter.advance(1)?;
        }
        Ok(())
    })?;
    Ok((bytes.into_pyarray(py).into_any(), are_present.into_pyarray(py).into_any(), width.bits()))
}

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

#[derive(IntoPyObject)]
pub struct Outcome<'py> {
    leader: Bound<'py, PyAny>,
    similarity: Bound<'py, PyAny>,
    skipped: usize,
    capped: usize,
    spared: usize,
    remembered: Vec<String>,
    too_large: Vec<usize>,
}

fn method(method: Method, resources: (usize, usize), job: &Arc<Job>) -> Result<Dedup> {
    let Method { jaccard, by, ngram, loose, prefer, against_only, seen, batch } = method;
    let dedup = Dedup::new().jaccard(jaccard).by(by.parse()?).loose(loose).prefer(prefer.parse()?);
    let dedup = ngram.into_iter().fold(dedup.against_only(against_only), Dedup::ngram);
    let dedup = batch.into_iter().fold(seen.into_iter().fold(dedup, Dedup::seen), Dedup::batch);
    Ok(dedup.options(&job.observing(options(resources))))
}

fn outcome(decisions: Decisions, py: Python) -> Outcome {
    let Decisions { leaders, similarities, skipped, capped, spared, remembered, too_large } =
        decisions;
    let leader = position_array(leaders, py);
    let similarity = similarities.into_pyarray(py).into_any();
    Outcome { leader, similarity, skipped, capped, spared, remembered, too_large }
}

#[pyfunction]
pub fn dedup(
    py: Python,
    texts: Feed,
    against: Feed,
    settings: Method,
    resources: (usize, usize),
    progress: Reporter,
) -> PyResult<Outcome> {
    let job = &Job::new(progress);
    let (texts, against) = (Texts::new(texts, job).or_empty(), Texts::new(against, job).or_empty());
    let decisions =
        job.run_here(py, || method(settings, resources, job)?.run_against(texts, against))?;
    Ok(outcome(decisions, py))
}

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

/// Also returns what the files were understood to be, the first notices, and the count of all.
#[pyfunction]
pub fn dedup_files(
    py: Python,
    files: Files,
    settings: Method,
    resources: (usize, usize),
    progress: Reporter,
) -> PyResult<(Outcome, String, Vec<String>, usize)> {
    let notices = Arc::new(Mutex::new((Vec::new(), 0)));
    let heard = notices.clone();
    let on_notice = move |notice| {
        let (first, count) = &mut *lock(&heard);
        first.extend((*count < MOST_NOTICES).then(|| with_keywords(notice)));
        *count += 1;
    };
    let Files {
        lines,
        whole,
        jsonl,
        csv,
        no_header,
        text_fields,
        against_fields,
        html,
        no_quotes,
        id_field,
        include,
        hidden,
        encoding,
        skip_invalid,
        ..
    } = files;
    let on_notice = Some(Arc::new(on_notice) as _);
    let layout = DocumentOptions {
        lines,
        whole,
        jsonl,
        csv,
        no_header,
        text_fields,
        against_fields,
        html,
        no_quotes,
        id_field,
        include,
        hidden,
        encoding,
        skip_invalid,
        on_notice,
        keep_markup: false,
    };
    let cleaner = files.against.iter().fold(Cleaner::new(files.paths, &layout), Cleaner::against);
    let cleaner = files.output.iter().fold(cleaner, Cleaner::output);
    let cleaner = files.audit.iter().fold(cleaner, |all, path| all.audit(path, false));
    let cleaner = files
        .report
        .iter()
        .fold(files.removed.iter().fold(cleaner, Cleaner::removed), Cleaner::report);
    let job = Job::new(progress);
    let report = job.run_beside(py, || {
        let mut report = cleaner.dedup(&method(settings, resources, &job)?)?;
        report.decisions.remembered = report.remembered().collect::<Result<_>>()?;
        Ok(report)
    })?;
    let (first, count) = std::mem::take(&mut *lock(&notices));
    let reference = report.reference.map(|census| format!("\nreference: {census}"));
    let summary = format!("input: {}{}", report.input, reference.unwrap_or_default());
    Ok((outcome(report.decisions, py), summary, first, count))
}
