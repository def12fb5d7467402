//! The attributes and the data that one call gives its rows.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

#[derive(FromPyObject)]
pub struct Extras<'py> {
    /// The attributes that are given.
    names: Vec<String>,
    /// Their values for each row in turn.
    attributes: PyReadonlyArray1<'py, i64>,
    /// That of each row, or of none.
    data: Vec<Option<PyBackedBytes>>,
}

impl Extras<'_> {
    pub fn columns(&self) -> PyResult<ExtraColumns<'_>> {
        let attributes = self.attributes.as_slice()?;
        Ok(ExtraColumns { names: &self.names, attributes, data: &self.data })
    }

    pub fn into_owned(self) -> PyResult<OwnedExtras> {
        let attributes = self.attributes.as_slice()?.to_vec();
        Ok(OwnedExtras { names: self.names, attributes, data: self.data })
    }
}

/// For use without the GIL.
#[derive(Clone, Copy, Default)]
pub struct ExtraColumns<'a> {
    pub names: &'a [String],
    attributes: &'a [i64],
    data: &'a [Option<PyBackedBytes>],
}

impl<'a> ExtraColumns<'a> {
    pub fn is_empty(self) -> bool {
        self.names.is_empty() && self.data.is_empty()
    }

    /// They are in the order of the names.
    pub fn attributes(self, row: usize) -> &'a [i64] {
        &self.attributes[row * self.names.len()..][..self.names.len()]
    }

    /// A row's data, if that is given.
    pub fn data(self, row: usize) -> Option<&'a [u8]> {
        self.data.get(row)?.as_deref()
    }
}

/// A copy, for a change that another thread may make.
#[derive(Default)]
pub struct OwnedExtras {
    names: Vec<String>,
    attributes: Vec<i64>,
    data: Vec<Option<PyBackedBytes>>,
}

impl OwnedExtras {
    pub fn columns(&self) -> ExtraColumns<'_> {
        ExtraColumns { names: &self.names, attributes: &self.attributes, data: &self.data }
    }
}
