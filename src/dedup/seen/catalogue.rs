//! What an index of remembered documents holds, and under which ids.

use std::ops::Range;
use std::path::Path;

use super::scheme::Scheme;
use crate::index::any::{AnySnapshot, AnyWriter};
use crate::text::By;
use crate::{AnyId, AnyIndex, Error, IdKind, IdRef, Info, Options, Result};

/// A document that its whole text does not tell from others has a second entry, with its bands by
/// values. Its id is the document's with this bit.
pub const ALIAS: u64 = 1 << 63;

/// What an index remembers for [`Dedup::seen`](crate::dedup::Dedup::seen).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Seen {
    /// How its texts were cut.
    pub by: By,
    /// The length of their n-grams.
    pub ngram: u32,
    /// The lowest threshold that it serves.
    pub least_jaccard: f64,
    /// In their order.
    pub batches: Vec<Batch>,
}

/// The documents that one run has kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// Its name.
    pub name: String,
    /// How many it has.
    pub documents: u64,
    /// Its own id, from 1, which is also the upper half of its documents' ids.
    pub(super) number: u32,
    /// The lower half of its oldest document's id. Those of a stream with a window move on, and wrap round.
    pub(super) oldest: u32,
}

impl Batch {
    /// An empty batch that comes after these.
    pub(super) fn after(batches: &[Self], name: &str) -> Self {
        let number = batches.last().map_or(1, |last| last.number.saturating_add(1));
        Self { name: name.into(), documents: 0, number, oldest: 0 }
    }

    /// The ids that its documents may have.
    pub(super) fn ids(&self) -> Range<u64> {
        first_id(self.number)..first_id(self.number).saturating_add(1 << 32)
    }

    /// Gives the next document its id.
    pub(super) fn add(&mut self) -> Result<u64> {
        let count = self.documents as u32;
        if count == u32::MAX {
            let cause =
                format!("the batch {:?} has the most documents that one can have", self.name);
            return Err(Error::invalid(cause));
        }
        self.documents += 1;
        Ok(self.ids().start + u64::from(self.oldest.wrapping_add(count)))
    }

    /// Forgets its oldest documents, until it has no more than `window`.
    pub(super) fn keep_latest(&mut self, window: u64) {
        let surplus = self.documents.saturating_sub(window);
        self.oldest = self.oldest.wrapping_add(surplus as u32);
        self.documents -= surplus;
    }

    /// Whether the id is one of its own that no document has any more.
    pub(super) fn has_forgotten(&self, id: u64) -> bool {
        let after_oldest = (id as u32).wrapping_sub(self.oldest);
        self.ids().contains(&id) && u64::from(after_oldest) >= self.documents
    }

    /// How many of these ascending ids are of its documents.
    pub(super) fn count_among(&self, ids: &[u64]) -> u64 {
        let before = |bound| ids.partition_point(|&id| id < bound) as u64;
        before(self.ids().end) - before(self.ids().start)
    }

    /// The data of the entry that lists it.
    ///
    /// ```text
    /// documents: u64 | length: u8 | name | oldest: u32
    /// ```
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut data = self.documents.to_le_bytes().to_vec();
        data.push(self.name.len() as u8);
        data.extend(self.name.as_bytes());
        data.extend(self.oldest.to_le_bytes());
        data
    }

    /// `None` if the data is malformed.
    fn decode(number: u32, data: &[u8]) -> Option<Self> {
        let (count, rest) = data.split_first_chunk()?;
        let (&length, rest) = rest.split_first()?;
        let (name, rest) = rest.split_at_checked(length.into())?;
        // Older batches end in a multiple of 16 bytes, which mean nothing now.
        let oldest = rest.try_into().map_or(0, u32::from_le_bytes);

        let documents = u64::from_le_bytes(*count);
        let name = String::from_utf8_lossy(name).into();
        let is_sound = documents <= u32::MAX.into() && first_id(number) < ALIAS;
        is_sound.then_some(Self { name, documents, number, oldest })
    }
}

/// Removes the documents with these ids and their aliases, and returns how many there were.
pub fn remove_documents(writer: &mut AnyWriter, ids: Range<u64>) -> Result<u64> {
    let first = ids.start;
    let last = ids.end - 1;
    writer.remove_range(IdRef::Number(first | ALIAS)..=IdRef::Number(last | ALIAS))?;
    writer.remove_range(IdRef::Number(first)..=IdRef::Number(last))
}

/// The least id that a document of the batch with this number may have.
pub fn first_id(batch: u32) -> u64 {
    u64::from(batch) << 32
}

/// The scheme of an index, if it is one of remembered documents.
fn scheme_in(info: &Info) -> Option<Scheme> {
    let scheme = Scheme::parse(info.recipe.as_deref()?)?;
    let is_plain = info.ids == IdKind::Number && !info.multi && info.attributes.is_empty();
    let fits = scheme.width().is_ok_and(|width| width.bits() == info.bits)
        && scheme.tables() == info.tables;
    (is_plain && fits).then_some(scheme)
}

/// The scheme of an index that must be one of remembered documents.
pub fn scheme_of(snapshot: &AnySnapshot, path: &Path) -> Result<Scheme> {
    scheme_in(&snapshot.info()).ok_or_else(|| {
        Error::invalid(format!(
            "{} is an index of fingerprints, not of remembered documents; name a new file",
            path.display()
        ))
    })
}

/// The batches in their order. Their ids are below those of all documents, so they are read first.
pub fn batches_of(snapshot: &AnySnapshot, path: &Path) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    for entry in snapshot.query().items() {
        let (AnyId::Number(id), item) = entry? else { break };
        let Ok(number) = u32::try_from(id) else { break };
        if number > 0 {
            let malformed = || Error::damaged(path, "the record of a batch is malformed");
            batches.push(Batch::decode(number, &item.data).ok_or_else(malformed)?);
        }
    }
    Ok(batches)
}

impl Seen {
    /// `None` if the file is an ordinary index.
    pub fn read(path: impl AsRef<Path>) -> Result<Option<Self>> {
        Self::of(&AnyIndex::open_read_only(&path)?.snapshot()?, path.as_ref())
    }

    pub(crate) fn of(snapshot: &AnySnapshot, path: &Path) -> Result<Option<Self>> {
        let Some(scheme @ Scheme { by, ngram, .. }) = scheme_in(&snapshot.info()) else {
            return Ok(None);
        };
        let batches = batches_of(snapshot, path)?;
        Ok(Some(Self { by, ngram, least_jaccard: scheme.least_jaccard(), batches }))
    }

    /// Forgets a batch, and returns how many documents it had. What later batches have lost in their
    /// favour is not remembered either.
    pub fn forget(path: impl AsRef<Path>, batch: &str, options: &Options) -> Result<u64> {
        let index = AnyIndex::open_with(&path, options)?;
        let path = path.as_ref();
        scheme_of(&index.snapshot()?, path)?;
        let _right = index.right_to_batches()?;
        let batches = batches_of(&index.snapshot()?, path)?;
        let absent = || Error::invalid(format!("{} has no batch {batch:?}", path.display()));
        let batch = batches.iter().find(|listed| listed.name == batch).ok_or_else(absent)?;

        let mut writer = index.write()?;
        let count = remove_documents(&mut writer, batch.ids())?;
        writer.remove(IdRef::Number(batch.number.into()))?;
        writer.commit()?;
        Ok(count)
    }
}
