//! Fingerprints and ids, between NumPy and the library.

use hamdex::formats::{Notation, parse_fingerprint_bytes};
use hamdex::{AnyId, Id, IdKind, IdRef, Width};
use numpy::{
    IntoPyArray, PyArrayDescrMethods, PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString};

use crate::error::raise;

/// At 64 bits one `int` or an array of `uint64`, and at any width a flat array of `uint8`.
pub enum Fingerprints<'py> {
    One(u64),
    Words(PyReadonlyArray1<'py, u64>),
    Bytes(PyReadonlyArray1<'py, u8>),
}

/// [`Fingerprints`], for use without the GIL.
#[derive(Clone, Copy)]
pub enum Packed<'a> {
    Words(&'a [u64]),
    Bytes(&'a [u8]),
}

impl<'py> FromPyObject<'_, 'py> for Fingerprints<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyInt>() {
            return object.extract().map(Self::One);
        }
        match object.cast::<PyUntypedArray>()?.dtype().itemsize() {
            1 => Ok(Self::Bytes(object.extract()?)),
            _ => Ok(Self::Words(object.extract()?)),
        }
    }
}

impl Fingerprints<'_> {
    pub fn packed(&self) -> PyResult<Packed<'_>> {
        Ok(match self {
            Self::One(word) => Packed::Words(std::slice::from_ref(word)),
            Self::Words(words) => Packed::Words(words.as_slice()?),
            Self::Bytes(bytes) => Packed::Bytes(bytes.as_slice()?),
        })
    }
}

impl Packed<'_> {
    pub fn count(self, width: Width) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Bytes(bytes) => bytes.len() / width.bytes(),
        }
    }
}

/// An array of `uint64`, or a list of `str`.
pub enum Ids<'py> {
    Numbers(PyReadonlyArray1<'py, u64>),
    Texts(Vec<String>),
}

/// [`Ids`], for use without the GIL.
#[derive(Clone, Copy)]
pub enum IdSlice<'a> {
    Numbers(&'a [u64]),
    Texts(&'a [String]),
}

impl<'py> FromPyObject<'_, 'py> for Ids<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Ok(list) = object.cast::<PyList>() else { return Ok(Self::Numbers(object.extract()?)) };
        let mut texts = Vec::with_capacity(list.len());
        for id in list.iter() {
            object.py().check_signals()?;
            // Borrowing the UTF-8 of a `str` would leave a copy inside it for as long as it lives.
            let encoded = id.cast::<PyString>()?.encode_utf8()?;
            texts.push(utf8_of(&encoded)?.to_owned());
        }
        Ok(Self::Texts(texts))
    }
}

pub fn utf8_of<'a>(encoded: &'a Bound<PyBytes>) -> PyResult<&'a str> {
    str::from_utf8(encoded.as_bytes()).map_err(|error| PyValueError::new_err(error.to_string()))
}

impl Ids<'_> {
    pub fn as_slice(&self) -> PyResult<IdSlice<'_>> {
        Ok(match self {
            Self::Numbers(numbers) => IdSlice::Numbers(numbers.as_slice()?),
            Self::Texts(texts) => IdSlice::Texts(texts),
        })
    }
}

impl<'a> IdSlice<'a> {
    pub fn len(self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    #[inline]
    pub fn get(self, position: usize) -> IdRef<'a> {
        match self {
            Self::Numbers(numbers) => IdRef::Number(numbers[position]),
            Self::Texts(texts) => IdRef::Text(&texts[position]),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = IdRef<'a>> + Clone {
        (0..self.len()).map(move |position| self.get(position))
    }
}

/// A type of id that comes back as an array: of `uint64`, or of `str` objects.
pub trait IdArray: Id {
    fn into_array(ids: Vec<Self>, py: Python) -> Bound<PyAny>;
}

impl IdArray for u64 {
    fn into_array(ids: Vec<Self>, py: Python) -> Bound<PyAny> {
        ids.into_pyarray(py).into_any()
    }
}

impl IdArray for String {
    fn into_array(ids: Vec<Self>, py: Python) -> Bound<PyAny> {
        let object = |id: String| PyString::new(py, &id).into_any().unbind();
        Vec::from_iter(ids.into_iter().map(object)).into_pyarray(py).into_any()
    }
}

/// The ids must all be of this `kind`.
pub fn id_array(ids: Vec<AnyId>, kind: IdKind, py: Python) -> Bound<PyAny> {
    if kind == IdKind::Number {
        return u64::into_array(ids.iter().filter_map(|id| id.to_ref().number()).collect(), py);
    }
    let text = |id| match id {
        AnyId::Text(text) => text,
        AnyId::Number(number) => number.to_string(),
    };
    String::into_array(ids.into_iter().map(text).collect(), py)
}

/// Signed, as FAISS's are, so that subtracting one does not wrap.
pub fn distance_array(distances: Vec<u32>, py: Python) -> Bound<PyAny> {
    Vec::from_iter(distances.into_iter().map(u32::cast_signed)).into_pyarray(py).into_any()
}

pub fn position_array(positions: Vec<usize>, py: Python) -> Bound<PyAny> {
    Vec::from_iter(positions.into_iter().map(|position| position as i64))
        .into_pyarray(py)
        .into_any()
}

pub fn id_object(id: AnyId, py: Python) -> PyResult<Bound<PyAny>> {
    match id {
        AnyId::Number(number) => number.into_bound_py_any(py),
        AnyId::Text(text) => text.into_bound_py_any(py),
    }
}

/// An `int` at 64 bits, and else `bytes`.
pub fn fingerprint_object(bytes: Vec<u8>, py: Python) -> PyResult<Bound<PyAny>> {
    match <[u8; 8]>::try_from(bytes) {
        Ok(word) => u64::from_be_bytes(word).into_bound_py_any(py),
        Err(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
    }
}

#[pyfunction]
pub fn parse_hex(text: &str, bits: u32) -> PyResult<Vec<u8>> {
    let width = Width::new(bits).map_err(raise)?;
    parse_fingerprint_bytes(text, width, Some(Notation::Hex))
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
pub fn parse_attribute(text: &str) -> PyResult<i64> {
    hamdex::formats::parse_attribute(text).map_err(raise)
}

/// All fingerprints of the first item, or none if that is absent.
pub fn fingerprints_of_first(
    items: Vec<Option<hamdex::Item>>,
    py: Python,
) -> PyResult<Vec<Bound<PyAny>>> {
    let Some(item) = items.into_iter().flatten().next() else { return Ok(Vec::new()) };
    item.fingerprints.into_iter().map(|bytes| fingerprint_object(bytes, py)).collect()
}
