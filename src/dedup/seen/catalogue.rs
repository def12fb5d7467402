//! What an index of remembered documents holds, and under which ids.

use std::ops::Range;
use std::path::Path;

use super::scheme::Scheme;
use crate::text::By;
use crate::{AnyId, AnyIndex, AnySnapshot, AnyWriter, Error, IdKind, Info, Options, Result};

/// A document that its whole text does not tell from others has a second entry, with the bands of its
/// parts. Its id is the document's with this bit.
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
    /// One that comes after these.
    pub(super) fn after(batches: &[Self], name: &str) -> Self {
        let number = batches.last().map_or(1, |last| last.number.saturating_add(1));
        Self { name: name.into(), documents: 0, number, oldest: 0 }
    }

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

    /// Whether the id is one of its own that no document has any more.
    pub(super) fn has_forgotten(&self, id: u64) -> bool {
        self.ids().contains(&id)
            && u64::from((id as u32).wrapping_sub(self.oldest)) >= self.documents
    }

    /// How many of these ascending ids are of its documents.
    pub(super) fn count_among(&self, ids: &[u64]) -> u64 {
        let before = |id| ids.partition_point(|&own| own < id) as u64;
        before(self.ids().end) - before(self.ids().start)
    }

    pub(super) fn data(&self) -> Vec<u8> {
        let mut data = self.documents.to_le_bytes().to_vec();
        data.push(self.name.len() as u8);
        data.extend(self.name.as_bytes());
        data.extend(self.oldest.to_le_bytes());
        data
    }

    fn of(number: u32, data: &[u8]) -> Option<Self> {
        let (count, rest) = data.split_first_chunk()?;
        let (name, rest) =
            rest.split_first().and_then(|(&length, rest)| rest.split_at_checked(length.into()))?;
        // Older batches end in a multiple of 16 bytes, which mean nothing now.
        let oldest = rest.try_into().map_or(0, u32::from_le_bytes);
        let documents =
            Some(u64::from_le_bytes(*count)).filter(|&count| count <= u32::MAX.into())?;
        let name = String::from_utf8_lossy(name).into();
        (first_id(number) < ALIAS).then_some(Self { name, documents, number, oldest })
    }
}

/// Removes the documents with these ids, and returns how many there were.
pub fn remove_documents(writer: &mut AnyWriter, ids: Range<u64>) -> Result<u64> {
    writer.remove_range(ids.start | ALIAS..=(ids.end - 1) | ALIAS)?;
    writer.remove_range(ids)
}

pub fn first_id(batch: u32) -> u64 {
    u64::from(batch) << 32
}

fn scheme_in(info: &Info) -> Option<Scheme> {
    let scheme = Scheme::parse(info.recipe.as_deref()?)?;
    let is_plain = info.ids == IdKind::Number && !info.multi && info.attributes.is_empty();
    let fits =
        scheme.width().is_ok_and(|own| own.bits() == info.bits) && scheme.tables() == info.tables;
    (is_plain && fits).then_some(scheme)
}

pub fn scheme_of(view: &AnySnapshot, path: &Path) -> Result<Scheme> {
    scheme_in(&view.info()).ok_or_else(|| {
        Error::invalid(format!(
            "{} is an index of fingerprints, not of remembered documents; name a new file",
            path.display()
        ))
    })
}

pub fn batches_of(view: &AnySnapshot, path: &Path) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    for entry in view.query().items() {
        let (AnyId::Number(id), item) = entry? else { break };
        let Ok(number) = u32::try_from(id) else { break };
        if number > 0 {
            let malformed = || Error::damaged(path, "the record of a batch is malformed");
            batches.push(Batch::of(number, &item.data).ok_or_else(malformed)?);
        }
    }
    Ok(batches)
}

impl Seen {
    /// `None` if the file is an ordinary index.
    pub fn read(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let Some(scheme @ Scheme { by, ngram, .. }) = scheme_in(&Info::read(&path)?) else {
            return Ok(None);
        };
        let view = AnyIndex::open_read_only(&path, &Options::new())?.snapshot()?;
        let batches = batches_of(&view, path.as_ref())?;
        Ok(Some(Self { by, ngram, least_jaccard: scheme.least_jaccard(), batches }))
    }

    /// Forgets a batch, and returns how many documents it had. What later batches have lost in their
    /// favour is not remembered either.
    pub fn forget(path: impl AsRef<Path>, batch: &str, options: &Options) -> Result<u64> {
        let (index, path) = (AnyIndex::open(&path, options)?, path.as_ref());
        let batches = index
            .snapshot()
            .and_then(|view| scheme_of(&view, path).and_then(|_| batches_of(&view, path)))?;
        let absent = || Error::invalid(format!("{} has no batch {batch:?}", path.display()));
        let batch = batches.iter().find(|own| own.name == batch).ok_or_else(absent)?;
        let mut writer = index.write()?;
        let count = remove_documents(&mut writer, batch.ids())?;
        writer.remove(u64::from(batch.number))?;
        writer.commit().map(|()| count)
    }
}
