//! The rows of one call that adds: a fingerprint each, with its id, attributes and data.

use hamdex::{IdRef, Width};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::{Fingerprints, IdSlice, Ids, Packed};
use crate::error::{invalid, raise};

#[derive(FromPyObject)]
pub struct Extras<'py> {
    /// Those of each row in turn.
    attributes: PyReadonlyArray1<'py, i64>,
    /// That of each row, or of none.
    data: Vec<PyBackedBytes>,
}

/// For use without the GIL.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub count: usize,
    width: Width,
    fingerprints: Packed<'a>,
    /// `None` if they are to be numbered.
    pub ids: Option<IdSlice<'a>>,
    attributes: &'a [i64],
    attributes_a_row: usize,
    data: &'a [PyBackedBytes],
}

impl<'a> Rows<'a> {
    pub fn new(
        width: Width,
        fingerprints: &'a Fingerprints,
        ids: Option<&'a Ids>,
        extras: Option<&'a Extras>,
    ) -> PyResult<Self> {
        let fingerprints = fingerprints.packed()?;
        let count = fingerprints.count(width);
        let ids = ids.map(Ids::as_slice).transpose()?;
        if let Some(ids) = ids.filter(|ids| ids.len() != count) {
            let cause = format!("there are {count} fingerprints and {} ids", ids.len());
            return Err(raise(invalid(cause)));
        }

        let attributes = match extras {
            Some(extras) => extras.attributes.as_slice()?,
            None => &[],
        };
        let attributes_a_row = attributes.len() / count.max(1);
        let data = extras.map_or(&[][..], |extras| &extras.data);
        Ok(Self { count, width, fingerprints, ids, attributes, attributes_a_row, data })
    }

    /// Whether there are neither attributes nor data.
    pub fn are_bare(&self) -> bool {
        self.attributes.is_empty() && self.data.is_empty()
    }

    #[inline]
    pub fn id(&self, row: usize) -> Option<IdRef<'a>> {
        self.ids.map(|ids| ids.get(row))
    }

    /// Shows `visit` the bytes of a row's fingerprint.
    #[inline]
    pub fn with_fingerprint<T>(&self, row: usize, visit: impl FnOnce(&[u8]) -> T) -> T {
        match self.fingerprints {
            Packed::Words(words) => visit(&words[row].to_be_bytes()),
            Packed::Bytes(bytes) => visit(&bytes[row * self.width.bytes()..][..self.width.bytes()]),
        }
    }

    /// They are in the order of the index's names.
    pub fn attributes(&self, row: usize) -> &'a [i64] {
        &self.attributes[row * self.attributes_a_row..][..self.attributes_a_row]
    }

    pub fn data(&self, row: usize) -> &'a [u8] {
        self.data.get(row).map_or(&[], |data| data)
    }
}

/// A copy of a few rows, for a change that another thread may make.
pub struct OwnedRows {
    count: usize,
    width: Width,
    fingerprints: Vec<u8>,
    ids: Option<OwnedIds>,
    attributes: Vec<i64>,
    data: Vec<PyBackedBytes>,
}

enum OwnedIds {
    Numbers(Vec<u64>),
    Texts(Vec<String>),
}

impl OwnedRows {
    pub fn new(
        width: Width,
        fingerprints: Fingerprints,
        ids: Option<Ids>,
        extras: Option<Extras>,
    ) -> PyResult<Self> {
        let rows = Rows::new(width, &fingerprints, ids.as_ref(), extras.as_ref())?;
        let mut bytes = Vec::with_capacity(rows.count * width.bytes());
        for row in 0..rows.count {
            rows.with_fingerprint(row, |fingerprint| bytes.extend_from_slice(fingerprint));
        }
        let count = rows.count;
        let attributes = rows.attributes.to_vec();

        let ids = match ids {
            Some(Ids::Numbers(numbers)) => Some(OwnedIds::Numbers(numbers.as_slice()?.to_vec())),
            Some(Ids::Texts(texts)) => Some(OwnedIds::Texts(texts)),
            None => None,
        };
        let data = extras.map(|extras| extras.data).unwrap_or_default();
        Ok(Self { count, width, fingerprints: bytes, ids, attributes, data })
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows {
            count: self.count,
            width: self.width,
            fingerprints: Packed::Bytes(&self.fingerprints),
            ids: self.ids.as_ref().map(|ids| match ids {
                OwnedIds::Numbers(numbers) => IdSlice::Numbers(numbers),
                OwnedIds::Texts(texts) => IdSlice::Texts(texts),
            }),
            attributes: &self.attributes,
            attributes_a_row: self.attributes.len() / self.count.max(1),
            data: &self.data,
        }
    }
}
