//! The metadata of one commit, in every version of the format.
//!
//! ```text
//! version: u32 | bits: u16 | tables: u8 | text ids: u8 | has highest id: u8 | highest id: u64 |
//! commit: u64 | entries: u64 | segments: u64 | recipe length: u16 | recipe |
//! fingerprints: u64 | multi: u8 | has data: u8 | attributes: u8 | for each: length: u16, name |
//! manifest digest: u64 | journal: epoch: u64, records: u64, digest: u64
//! ```

use std::path::Path;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::bytes::{put_counted, take, take_counted};
use crate::fingerprint::ring::Ring;
use crate::item::Shape;
use crate::{Error, IdKind, Result, Width};

/// The version that this release writes.
pub const VERSION: u32 = 3;
/// More entries than this can only be damage, and would overflow the arithmetic on sizes.
const MAX_ENTRIES: u64 = 1 << 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub version: u32,
    pub width: Width,
    pub tables: u32,
    pub ids: IdKind,
    pub commit: u64,
    pub entries: u64,
    /// The highest id ever held; of text ids, the highest that is a plain number.
    pub highest_id: Option<u64>,
    pub recipe: Option<String>,
    pub fingerprints: u64,
    pub shape: Arc<Shape>,
    /// Whether any item has ever had data.
    pub has_data: bool,
    pub segments: u64,
    pub manifest_digest: u64,
    pub journal: JournalMark,
}

/// How far a journal has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct JournalMark {
    /// The commit at which it was last started afresh.
    pub epoch: u64,
    pub records: u64,
    /// A hash of every record, each seeded with the digest before it.
    digest: u64,
}

impl JournalMark {
    pub fn start(epoch: u64) -> Self {
        Self { epoch, records: 0, digest: epoch }
    }

    pub(super) fn after(self, record: &[u8]) -> Self {
        Self { records: self.records + 1, digest: xxh3_64_with_seed(record, self.digest), ..self }
    }
}

impl Header {
    pub fn new(width: Width, tables: u32, ids: IdKind, recipe: Option<String>) -> Self {
        let (commit, entries, highest_id, segments, manifest_digest, journal) = Default::default();
        let (fingerprints, shape, has_data) = Default::default();
        Self {
            version: VERSION,
            fingerprints,
            shape,
            has_data,
            width,
            tables,
            ids,
            commit,
            entries,
            highest_id,
            recipe,
            segments,
            manifest_digest,
            journal,
        }
    }

    pub fn is_legacy(&self) -> bool {
        self.version < VERSION
    }

    pub fn ring(&self) -> Ring {
        Ring::new(self.width, self.tables)
    }

    /// Whether this can be the same index as `earlier`, after more commits or none.
    pub fn can_follow(&self, earlier: &Self) -> bool {
        let is_later = self.commit > earlier.commit && self.highest_id >= earlier.highest_id;
        let is_alike = self.width == earlier.width
            && self.tables == earlier.tables
            && self.ids == earlier.ids
            && self.shape == earlier.shape
            && (earlier.recipe.is_none() || self.recipe == earlier.recipe);
        self == earlier || is_later && is_alike
    }

    /// Whether its fingerprints can be compared with others of this width and recipe. A recipe
    /// that is not recorded agrees with any.
    pub fn check_comparable(&self, path: &Path, width: Width, recipe: Option<&str>) -> Result<()> {
        let (path, found, expected) = (path.into(), self.width.bits(), width.bits());
        match (self.recipe.clone(), recipe.map(String::from)) {
            _ if found != expected => Err(Error::WrongWidth { path, found, expected }),
            (Some(found), Some(expected)) if found != expected => {
                Err(Error::WrongRecipe { path, found, expected })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = VERSION.to_le_bytes().to_vec();
        out.extend((self.width.bits() as u16).to_le_bytes());
        let (is_text, has_highest) = (self.ids == IdKind::Text, self.highest_id.is_some());
        out.extend([self.tables as u8, is_text.into(), has_highest.into()]);
        let counts = [self.highest_id.unwrap_or(0), self.commit, self.entries, self.segments];
        out.extend(counts.into_iter().flat_map(u64::to_le_bytes));
        put_counted(self.recipe.as_deref().unwrap_or_default().as_bytes(), &mut out);
        out.extend(self.fingerprints.to_le_bytes());
        let Shape { is_multi, attributes } = &*self.shape;
        out.extend([(*is_multi).into(), self.has_data.into(), attributes.len() as u8]);
        attributes.iter().for_each(|name| put_counted(name.as_bytes(), &mut out));
        let JournalMark { epoch, records, digest } = self.journal;
        out.extend(bytemuck::bytes_of(&[self.manifest_digest, epoch, records, digest]));
        out
    }

    pub(super) fn decode(path: &Path, mut payload: &[u8]) -> Result<Self> {
        let header = match take(&mut payload).map(u32::from_le_bytes) {
            None | Some(0) => None,
            Some(version @ ..=VERSION) => Self::decode_fields(version, payload),
            Some(found) => {
                return Err(Error::NewerFormat { path: path.into(), found, supported: VERSION });
            }
        };
        let header = header.filter(Self::is_within_limits);
        header.ok_or_else(|| Error::damaged(path, "its metadata is malformed"))
    }

    fn decode_fields(version: u32, mut bytes: &[u8]) -> Option<Self> {
        let number = |bytes: &mut &[u8]| take(bytes).map(u64::from_le_bytes);
        let bytes = &mut bytes;
        let width = Width::checked(u16::from_le_bytes(take(bytes)?).into())?;
        let [tables, text_ids @ 0..=1, has_highest @ 0..=1] = take(bytes)? else { return None };
        let ids = if text_ids == 1 { IdKind::Text } else { IdKind::Number };
        let mut header = Self { version, ..Self::new(width, tables.into(), ids, None) };
        header.highest_id = Some(number(bytes)?).filter(|_| has_highest == 1);
        (header.commit, header.entries) = (number(bytes)?, number(bytes)?);
        let segments = number(bytes)?;
        let recipe = str::from_utf8(take_counted(bytes)?).ok()?;
        header.recipe = (!recipe.is_empty()).then(|| recipe.to_owned());
        // The other fields of older versions served only their writers.
        if header.is_legacy() {
            header.fingerprints = header.entries;
            return (version > 1 || matches!(width.bits(), 64 | 128 | 256)).then_some(header);
        }
        header.fingerprints = number(bytes)?;
        let [is_multi @ 0..=1, has_data @ 0..=1, attributes] = take(bytes)? else { return None };
        let name = |_| String::from_utf8(take_counted(bytes)?.into()).ok();
        let attributes = (0..attributes).map(name).collect::<Option<_>>()?;
        header.shape = Arc::new(Shape { is_multi: is_multi == 1, attributes });
        header.has_data = has_data == 1;
        (header.segments, header.manifest_digest) = (segments, number(bytes)?);
        header.journal =
            JournalMark { epoch: number(bytes)?, records: number(bytes)?, digest: number(bytes)? };
        bytes.is_empty().then_some(header)
    }

    fn is_within_limits(&self) -> bool {
        self.width.takes_tables(self.tables)
            && self.entries.max(self.fingerprints) <= MAX_ENTRIES
            && self.shape.check_names().is_ok()
            && self.commit < 1 << 63
    }
}
