//! What an index of remembered documents holds, and under which ids.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use bytemuck::{cast_slice, pod_read_unaligned};

use super::scheme::Scheme;
use crate::text::By;
use crate::{AnyId, AnyIndex, AnySnapshot, Error, IdKind, Info, Options, Result};

/// The item that names the batch whose outputs may be in place although it is not remembered yet.
pub const BEGUN: u64 = 0;

/// So many fit the data of one item.
const MAX_HOMES: usize = 250_000;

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
    /// For the hash of each file that its documents were left in, how many they were.
    pub(super) homes: BTreeMap<u64, u64>,
}

impl Batch {
    pub(super) fn ids(&self) -> Range<u64> {
        first_id(self.number)..first_id(self.number) + u64::from(u32::MAX)
    }

    /// How many of these ascending ids are of its documents.
    pub(super) fn count_among(&self, ids: &[u64]) -> u64 {
        let before = |id| ids.partition_point(|&own| own < id) as u64;
        before(self.ids().end) - before(self.ids().start)
    }

    pub(super) fn data(&self) -> Vec<u8> {
        let homes =
            Vec::from_iter(self.homes.iter().take(MAX_HOMES).map(|(&file, &count)| [file, count]));
        [
            &self.documents.to_le_bytes()[..],
            &[self.name.len() as u8],
            self.name.as_bytes(),
            cast_slice(&homes),
        ]
        .concat()
    }

    fn of(number: u32, data: &[u8]) -> Option<Self> {
        let (count, rest) = data.split_first_chunk()?;
        let (name, homes) =
            rest.split_first().and_then(|(&length, rest)| rest.split_at_checked(length.into()))?;
        let homes =
            homes.chunks_exact(16).map(|own| pod_read_unaligned::<[u64; 2]>(own).into()).collect();
        let documents = Some(u64::from_le_bytes(*count)).filter(|&own| own <= u32::MAX.into())?;
        Some(Self { name: String::from_utf8_lossy(name).into(), documents, number, homes })
    }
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
        Error::InvalidArgument(format!(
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
        if id != BEGUN {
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
        let absent =
            || Error::InvalidArgument(format!("{} has no batch {batch:?}", path.display()));
        let batch = batches.iter().find(|own| own.name == batch).ok_or_else(absent)?;
        let mut writer = index.write()?;
        let count = writer.remove_range(batch.ids())?;
        writer.remove(u64::from(batch.number))?;
        writer.commit().map(|()| count)
    }
}
