//! What one write says about an item, and how that joins what is there.
//!
//! A write changes what it names. So it travels as a [`Patch`], and only a [`Body`] can be stored.

use crate::fingerprint::bits::Bits;
use crate::item::{Body, BodyBuf, Shape, check_agreement, join_data, too_many_fingerprints};
use crate::{AnyId, Error, IdRef, Item, MAX_FINGERPRINTS, Result, Width};

/// The parts of an item that a write gives.
#[derive(Clone, Copy)]
pub(crate) struct Patch<'a> {
    /// Only an update may have none.
    pub words: &'a [u64],
    /// These are in the index's order. Any beyond the end are not given.
    pub attributes: &'a [Option<i64>],
    pub data: Option<&'a [u8]>,
}

impl<'a> Patch<'a> {
    #[inline]
    pub fn bare(words: &'a [u64]) -> Self {
        Self { words, attributes: &[], data: None }
    }

    /// Converts a caller's item, with `room` for its words and attributes.
    pub fn of<F: Bits>(
        item: &'a Item<F>,
        shape: &Shape,
        width: Width,
        room: &'a mut PatchBuf,
    ) -> Result<Self> {
        room.words.clear();
        for fingerprint in &item.fingerprints {
            fingerprint.append_words(width, &mut room.words)?;
        }
        room.attributes.clear();
        room.attributes.resize(shape.attributes.len(), None);
        for (name, &value) in &item.attributes {
            room.attributes[shape.column(name)?] = Some(value);
        }
        Ok(Self { data: item.given_data(), ..room.get() })
    }

    #[inline]
    pub fn attribute(self, column: usize) -> Option<i64> {
        self.attributes.get(column).copied().flatten()
    }

    /// Whether it gives data that is not empty.
    #[inline]
    pub fn has_data(self) -> bool {
        self.data.is_some_and(|data| !data.is_empty())
    }

    pub fn bytes(self) -> usize {
        8 * (self.words.len() + self.attributes.len()) + self.data.map_or(0, <[u8]>::len)
    }

    /// The item of an id that is new, with `room` for its attributes. It must give them all.
    #[inline]
    pub fn to_new_body(self, id: IdRef, shape: &Shape, room: &'a mut BodyBuf) -> Result<Body<'a>> {
        room.attributes.clear();
        for (column, name) in shape.attributes.iter().enumerate() {
            room.attributes.push(self.attribute(column).ok_or_else(|| missing(name, id))?);
        }
        let data = self.data.unwrap_or_default();
        Ok(Body { words: self.words, attributes: &room.attributes, data })
    }

    /// Changes a stored `item`, which keeps its fingerprints but for the first so many `replaced`. Returns
    /// whether it is now different.
    pub fn apply_to(self, item: &mut BodyBuf, replaced: usize, width: Width) -> Result<bool> {
        let replaced_words = replaced.saturating_mul(width.words()).min(item.words.len());
        let mut is_different = if replaced_words == item.words.len() {
            item.words != self.words
        } else {
            replaced_words > 0 || !self.words.is_empty()
        };
        item.words.drain(..replaced_words);
        self.check_fits_after(item.words.len() / width.words(), width)?;
        item.words.extend_from_slice(self.words);

        is_different |= self.set_attributes(&mut item.attributes);
        if let Some(data) = self.data.filter(|&data| data != item.data) {
            data.clone_into(&mut item.data);
            is_different = true;
        }
        Ok(is_different)
    }

    /// Fails unless an item has room for its fingerprints after so many `kept` ones.
    pub fn check_fits_after(self, kept: usize, width: Width) -> Result<()> {
        if kept + self.words.len() / width.words() > MAX_FINGERPRINTS {
            return Err(Error::invalid(too_many_fingerprints()));
        }
        Ok(())
    }

    /// Puts the attributes that it gives among the `stored` ones, and returns whether any was different.
    pub fn set_attributes(self, stored: &mut [i64]) -> bool {
        let mut is_different = false;
        for (stored, given) in stored.iter_mut().zip(self.attributes) {
            if let Some(value) = *given {
                is_different |= *stored != value;
                *stored = value;
            }
        }
        is_different
    }

    /// Fails unless an index of this shape can take its fingerprints and its data.
    #[inline]
    pub fn check(self, shape: &Shape, width: Width) -> Result<()> {
        shape.check_sizes(self.words.len(), self.data.map_or(0, <[u8]>::len), width)
    }
}

/// A [`Patch`] that owns its parts.
#[derive(Clone, Default)]
pub(crate) struct PatchBuf {
    pub words: Vec<u64>,
    pub attributes: Vec<Option<i64>>,
    data: Vec<u8>,
    /// This is kept apart, so that the data's buffer serves many rows.
    gives_data: bool,
}

impl PatchBuf {
    #[inline]
    pub fn get(&self) -> Patch<'_> {
        let data = self.gives_data.then_some(&self.data[..]);
        Patch { words: &self.words, attributes: &self.attributes, data }
    }

    pub fn set(&mut self, patch: Patch) {
        patch.words.clone_into(&mut self.words);
        patch.attributes.clone_into(&mut self.attributes);
        self.omit_data();
        self.set_data_if_given(patch);
    }

    /// An empty buffer, to be filled with the data that it gives.
    pub fn give_data(&mut self) -> &mut Vec<u8> {
        self.gives_data = true;
        self.data.clear();
        &mut self.data
    }

    pub fn omit_data(&mut self) {
        self.gives_data = false;
        self.data.clear();
    }

    fn set_data_if_given(&mut self, patch: Patch) {
        if let Some(data) = patch.data {
            self.give_data().extend_from_slice(data);
        }
    }

    fn set_attributes_if_given(&mut self, patch: Patch) {
        self.attributes.resize(self.attributes.len().max(patch.attributes.len()), None);
        for (earlier, later) in self.attributes.iter_mut().zip(patch.attributes) {
            *earlier = later.or(*earlier);
        }
    }

    /// Becomes what it and then a `later` write of the same id would leave.
    pub fn replace_by(&mut self, later: Patch) {
        later.words.clone_into(&mut self.words);
        self.set_attributes_if_given(later);
        self.set_data_if_given(later);
    }

    /// [`Item::add_row`] for patches. The error is the cause, for a message.
    pub fn add_row(&mut self, row: Patch, shape: &Shape, width: Width) -> Result<(), String> {
        for (column, name) in shape.attributes.iter().enumerate() {
            check_agreement(name, self.get().attribute(column), row.attribute(column))?;
        }
        let count = (self.words.len() + row.words.len()) / width.words();
        join_data(count, &mut self.data, row.data.unwrap_or_default())?;
        self.gives_data |= row.data.is_some();
        self.set_attributes_if_given(row);
        self.words.extend_from_slice(row.words);
        Ok(())
    }
}

impl From<Patch<'_>> for PatchBuf {
    fn from(patch: Patch) -> Self {
        let mut owned = Self::default();
        owned.set(patch);
        owned
    }
}

#[cold]
fn missing(name: &str, id: IdRef) -> Error {
    let id = AnyId::from(id).to_string();
    Error::invalid(format!("the attribute {name:?} is missing, which the new id {id:?} needs"))
}
