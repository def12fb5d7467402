//! The rows of one call that adds: a fingerprint each, with its id and its extras.

use hamdex::{IdRef, Width};
use pyo3::prelude::*;

use crate::arrays::{Fingerprints, IdSlice, Ids, Packed};
use crate::error::{invalid, raise};
use crate::extras::{ExtraColumns, Extras, OwnedExtras};

/// For use without the GIL.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub count: usize,
    width: Width,
    fingerprints: Packed<'a>,
    /// `None` if they are to be numbered.
    pub ids: Option<IdSlice<'a>>,
    pub extras: ExtraColumns<'a>,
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

        let extras = extras.map(Extras::columns).transpose()?.unwrap_or_default();
        Ok(Self { count, width, fingerprints, ids, extras })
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
}

/// A copy of a few rows, for a change that another thread may make.
pub struct OwnedRows {
    count: usize,
    width: Width,
    fingerprints: Vec<u8>,
    ids: Option<OwnedIds>,
    extras: OwnedExtras,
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

        let ids = match ids {
            Some(Ids::Numbers(numbers)) => Some(OwnedIds::Numbers(numbers.as_slice()?.to_vec())),
            Some(Ids::Texts(texts)) => Some(OwnedIds::Texts(texts)),
            None => None,
        };
        let extras = extras.map(Extras::into_owned).transpose()?.unwrap_or_default();
        Ok(Self { count, width, fingerprints: bytes, ids, extras })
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
            extras: self.extras.columns(),
        }
    }
}
