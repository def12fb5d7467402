//! Fingerprints and ids, between NumPy and the engine.

use std::borrow::Cow;

use numpy::{
    IntoPyArray, PyArrayDescrMethods, PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString};

use super::error::raise;
use crate::formats::{Notation, parse_fingerprint_bytes};
use crate::id::FromAnyId;
use crate::{AnyId, IdRef, Result, Width};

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

impl<'a> Packed<'a> {
    pub fn count(self, width: Width) -> usize {
        match self {
            Self::Words(words) => words.len() / width.words(),
            Self::Bytes(bytes) => bytes.len() / width.bytes(),
        }
    }

    pub fn words(self, width: Width) -> Result<Cow<'a, [u64]>> {
        match self {
            Self::Words(words) => Ok(words.into()),
            Self::Bytes(bytes) => width.words_of_all(bytes).map(Cow::from),
        }
    }

    pub fn for_each(self, width: Width, mut visit: impl FnMut(&[u64]) -> Result<()>) -> Result<()> {
        match self {
            Self::Words(words) => words.chunks_exact(width.words()).try_for_each(visit),
            Self::Bytes(bytes) => bytes
                .chunks_exact(width.bytes())
                .try_for_each(|own| width.with_words(own, &mut visit)),
        }
    }
}

/// An array of `uint64`, or a list of `str`.
pub enum Ids<'py> {
    Numbers(PyReadonlyArray1<'py, u64>),
    Texts(Vec<String>),
}

/// [`Ids`], for use without the GIL. One of the two is empty.
#[derive(Clone, Copy)]
pub struct IdSlice<'a>(&'a [u64], &'a [String]);

impl<'py> FromPyObject<'_, 'py> for Ids<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Ok(list) = object.cast::<PyList>() else { return Ok(Self::Numbers(object.extract()?)) };
        let text =
            |id: Bound<PyAny>| object.py().check_signals().and_then(|()| copy_of(id.cast()?));
        list.iter().map(text).collect::<PyResult<_>>().map(Self::Texts)
    }
}

/// Borrowing the UTF-8 of a `str` would leave a copy inside it for as long as it lives.
pub fn copy_of(text: &Bound<PyString>) -> PyResult<String> {
    let bytes = text.encode_utf8()?.as_bytes().to_vec();
    String::from_utf8(bytes).map_err(|error| PyValueError::new_err(error.to_string()))
}

impl Ids<'_> {
    pub fn as_slice(&self) -> PyResult<IdSlice<'_>> {
        Ok(match self {
            Self::Numbers(numbers) => IdSlice(numbers.as_slice()?, &[]),
            Self::Texts(texts) => IdSlice(&[], texts),
        })
    }
}

impl<'a> IdSlice<'a> {
    pub fn len(self) -> usize {
        self.0.len() + self.1.len()
    }

    pub fn iter(self) -> impl Iterator<Item = IdRef<'a>> {
        let texts = self.1.iter().map(|text| IdRef::Text(text));
        self.0.iter().copied().map(IdRef::Number).chain(texts)
    }
}

/// A type of id that comes back as an array: of `uint64`, or of `str` objects.
pub trait IdArray: FromAnyId {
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

/// Signed, as FAISS's are, so that subtracting one does not wrap.
pub fn distance_array(distances: Vec<u32>, py: Python) -> Bound<PyAny> {
    bytemuck::cast_vec::<_, i32>(distances).into_pyarray(py).into_any()
}

pub fn position_array(positions: Vec<usize>, py: Python) -> Bound<PyAny> {
    Vec::from_iter(positions.into_iter().map(|at| at as i64)).into_pyarray(py).into_any()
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
    crate::formats::parse_attribute(text).map_err(raise)
}
