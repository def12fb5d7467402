//! Texts from a Python iterator, and their fingerprints.

use std::collections::VecDeque;

use hamdex::text::{Recipe, Record};
use hamdex::{Options, Width};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyIterator, PyList, PyString, PyTuple};

use crate::arrays::utf8_of;
use crate::error::raise;
use crate::job::{Job, Reporter};

/// Each time that the GIL is taken, texts are read up to so many, or up to so many bytes.
const MOST_TEXTS: usize = 1 << 14;
const MOST_BYTES: usize = 4 << 20;

#[derive(FromPyObject)]
pub struct Feed {
    iterator: Py<PyIterator>,
    /// Whether it gives stretches of an Arrow column rather than texts.
    is_arrow: bool,
}

/// Some texts of an Arrow column.
#[derive(FromPyObject)]
struct Stretch<'py> {
    /// Where in `data` each text starts, and the last one ends.
    offsets: PyReadonlyArray1<'py, i64>,
    data: PyReadonlyArray1<'py, u8>,
    /// Which texts are not null.
    are_valid: PyReadonlyArray1<'py, bool>,
}

/// The records of a feed, for use without the GIL. It ends at an exception, which cancels its job.
pub struct Texts<'a> {
    /// `None` once it has ended.
    feed: Option<Feed>,
    ready: VecDeque<Option<Record>>,
    /// That of the first one in `ready`.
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

    fn refill(&mut self, py: Python, feed: Feed) -> PyResult<()> {
        let mut bytes = 0;
        for object in feed.iterator.bind(py).clone() {
            let earlier = self.ready.len();
            if feed.is_arrow {
                self.take_stretch(object?.extract()?)?;
            } else {
                self.ready.push_back(record_of(&object?, self.position + earlier)?);
            }

            for record in self.ready.range(earlier..).flatten() {
                bytes += record.text().len();
            }
            if bytes >= MOST_BYTES || self.ready.len() >= MOST_TEXTS {
                self.feed = Some(feed);
                break;
            }
        }
        Ok(())
    }

    fn take_stretch(&mut self, stretch: Stretch) -> PyResult<()> {
        let data = stretch.data.as_slice()?;
        let spans = stretch.offsets.as_slice()?.windows(2);
        for (ends, &is_valid) in spans.zip(stretch.are_valid.as_slice()?) {
            let Some(text) = data.get(ends[0] as usize..ends[1] as usize) else {
                return Err(PyValueError::new_err("the Arrow column is malformed"));
            };
            self.ready.push_back(is_valid.then(|| String::from_utf8_lossy(text).into()));
        }
        Ok(())
    }
}

impl Iterator for Texts<'_> {
    type Item = Option<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() {
            let feed = self.feed.take()?;
            if let Err(exception) = Python::attach(|py| self.refill(py, feed)) {
                self.job.cancel(exception);
            }
        }
        self.position += 1;
        self.ready.pop_front()
    }
}

fn record_of(object: &Bound<PyAny>, position: usize) -> PyResult<Option<Record>> {
    if let Ok(text) = object.cast::<PyString>() {
        record_of_text(text).map(Some)
    } else if has_values(object) {
        let json = object.py().import("hamdex._columns")?.call_method1("as_json", (object,))?;
        Record::from_json(&json.extract::<String>()?).map(Some).map_err(raise)
    } else if object.is_none() {
        Ok(None)
    } else {
        let kind = object.get_type().name()?;
        Err(PyTypeError::new_err(format!(
            "text {position} is {kind}, not str, None, or a tuple, list or dict of values"
        )))
    }
}

/// Borrowing the UTF-8 of a `str` would leave a copy inside it for as long as it lives.
fn record_of_text(text: &Bound<PyString>) -> PyResult<Record> {
    let encoded = match text.encode_utf8() {
        Ok(encoded) => encoded,
        // Half a surrogate pair has no UTF-8. It becomes one character, which keeps later ones in their places.
        Err(_) => text.call_method1("encode", ("utf-8", "replace"))?.cast_into::<PyBytes>()?,
    };
    utf8_of(&encoded).map(Record::from)
}

/// pandas gives the lists of a column as arrays.
fn has_values(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyDict>()
        || object.is_instance_of::<PyUntypedArray>()
}

/// The fingerprints of some texts.
#[pyclass(frozen, get_all, module = "hamdex._native")]
pub struct Fingerprinted {
    /// Their bytes one after another, with zeros for a text that has none.
    packed: Py<PyArray1<u8>>,
    are_present: Py<PyArray1<bool>>,
    bits: u32,
}

#[pyfunction]
pub fn fingerprint(
    py: Python,
    texts: Feed,
    recipe: &str,
    bits: Option<u32>,
    threads: usize,
    progress: Reporter,
) -> PyResult<Fingerprinted> {
    let recipe = recipe.parse::<Recipe>().map_err(raise)?;
    let width = bits.map_or(Ok(recipe.default_width()), Width::new).map_err(raise)?;
    let job = Job::new(progress);
    let options = Options::new().threads(threads).on_progress(job.observer());

    let mut packed = Vec::new();
    let mut are_present = Vec::new();
    let mut missing_texts = Vec::new();
    job.run_here(py, || {
        let records = Texts::new(texts, &job).enumerate().map(|(position, record)| {
            if record.is_none() {
                missing_texts.push(position);
            }
            record.unwrap_or_default()
        });
        recipe.fingerprint_each(records, width, &options, |fingerprint| {
            are_present.push(fingerprint.is_some());
            match fingerprint {
                Some(bytes) => packed.extend(bytes),
                None => packed.resize(packed.len() + width.bytes(), 0),
            }
            Ok(())
        })
    })?;

    // `None` went in as an empty text, to which `pypi-simhash` gives a fingerprint.
    for position in missing_texts {
        are_present[position] = false;
        packed[position * width.bytes()..][..width.bytes()].fill(0);
    }
    Ok(Fingerprinted {
        packed: packed.into_pyarray(py).unbind(),
        are_present: are_present.into_pyarray(py).unbind(),
        bits: width.bits(),
    })
}
