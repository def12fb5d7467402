//! The rows of one call that adds, as items.

use std::collections::HashMap;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::arrays::{Fingerprints, IdSlice, Ids, Packed};
use crate::engine::Own;
use crate::item::{Body, BodyBuf, Shape};
use crate::{AnyId, AnyWriter, Error, IdKind, Result, Width};

/// The attributes of each row in turn, and the data of each or of none.
pub type Extras<'py> = (PyReadonlyArray1<'py, i64>, Vec<PyBackedBytes>);

/// For use without the GIL.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    fingerprints: Packed<'a>,
    /// `None` if they are to be numbered.
    ids: Option<IdSlice<'a>>,
    attributes: &'a [i64],
    data: &'a [PyBackedBytes],
}

#[derive(Default)]
pub struct Items {
    items: Vec<(Option<AnyId>, BodyBuf)>,
    /// The item of each row.
    owners: Vec<usize>,
    /// The rows that replace an earlier one.
    repeated: u64,
}

/// The first number that was given out, whether each row was added, and how many repeated an id.
pub struct Outcome(u64, Vec<bool>, u64);

impl<'a> Rows<'a> {
    pub fn new(
        fingerprints: &'a Fingerprints,
        ids: Option<&'a Ids>,
        extras: &'a Option<Extras>,
    ) -> PyResult<Self> {
        let (attributes, data) = match extras {
            Some((attributes, data)) => (attributes.as_slice()?, &data[..]),
            None => Default::default(),
        };
        Ok(Self {
            fingerprints: fingerprints.packed()?,
            ids: ids.map(Ids::as_slice).transpose()?,
            attributes,
            data,
        })
    }

    pub fn for_each(
        self,
        width: Width,
        mut visit: impl FnMut(Option<crate::IdRef>, Body) -> Result<()>,
    ) -> Result<()> {
        let count = self.fingerprints.count(width);
        if let Some(ids) = self.ids.filter(|ids| ids.len() != count) {
            return Err(Error::invalid(format!(
                "there are {count} fingerprints and {} ids",
                ids.len()
            )));
        }
        let (mut ids, each, mut row) =
            (self.ids.map(IdSlice::iter), self.attributes.len() / count.max(1), 0);
        self.fingerprints.for_each(width, |words| {
            let (attributes, data) = (&self.attributes[row * each..][..each], self.data.get(row));
            row += 1;
            let body = Body { words, attributes, data: data.map_or(&[], |data| data) };
            visit(ids.as_mut().and_then(Iterator::next), body)
        })
    }

    /// Refuses whatever the index cannot store, so that applying them changes all or nothing.
    pub fn gather(
        self,
        width: Width,
        shape: &Shape,
        pulse: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Items> {
        let (mut all, mut known) = (Items::default(), HashMap::<AnyId, usize>::new());
        self.for_each(width, |id, body| {
            pulse().and_then(|()| shape.check(body, width))?;
            if let Some(crate::IdRef::Text(text)) = id {
                crate::id::check_length(text).map_err(Error::invalid)?;
            }
            let (id, new) = (id.map(AnyId::from), all.items.len());
            let first = id.clone().map_or(new, |id| *known.entry(id).or_insert(new));
            if first < new && shape.is_multi {
                all.owners.push(first);
                let at =
                    |cause| Error::invalid(format!("{cause}, in row {}", all.owners.len() - 1));
                return shape.extend(&mut all.items[first].1, body, width).map_err(at);
            }
            all.repeated += u64::from(first < new);
            all.owners.push(new);
            all.items.push((id, body.into()));
            Ok(())
        })?;
        Ok(all)
    }
}

impl Items {
    /// With a `radius`, an item is added only if no entry lies within it.
    pub fn apply(
        self,
        writer: &mut AnyWriter,
        radius: Option<u32>,
        pulse: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Outcome> {
        let (kind, highest) = writer.header().map(|own| (own.ids, own.highest_id))?;
        let first = highest.map_or(Some(0), |highest| highest.checked_add(1));
        let unnamed = self.items.iter().filter(|item| item.0.is_none()).count() as u64;
        if unnamed > 0 && first.and_then(|first| first.checked_add(unnamed - 1)).is_none() {
            return Err(Error::invalid(
                "a number id is from 0 to 2**64 - 1, and too few are left; pass ids",
            ));
        }
        let (first, mut count, mut added) = (first.unwrap_or(0), 0, Vec::new());
        for (id, body) in self.items {
            pulse()?;
            let id = id.unwrap_or_else(|| match kind {
                IdKind::Number => AnyId::Number(first + count),
                IdKind::Text => AnyId::Text((first + count).to_string()),
            });
            added.push(match radius {
                Some(radius) => {
                    writer.admit::<AnyId>((&id).into(), body.get(), radius, Own::Counts)?.is_none()
                }
                None => writer.put((&id).into(), body.get()).map(|()| true)?,
            });
            count += u64::from(added[added.len() - 1]);
        }
        Ok(Outcome(first, self.owners.into_iter().map(|item| added[item]).collect(), self.repeated))
    }
}

impl Outcome {
    pub fn into_python(self, py: Python) -> (u64, Bound<PyAny>, u64) {
        (self.0, self.1.into_pyarray(py).into_any(), self.2)
    }
}
