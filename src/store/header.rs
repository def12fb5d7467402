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

use super::bytes::{put_counted, take, take_text, take_u16, take_u64};
use crate::fingerprint::ring::Ring;
use crate::item::Shape;
use crate::{Error, IdKind, Result, Width};

/// The version that this release writes.
const VERSION: u32 = 3;
/// More entries than this can only be damage, and would overflow the arithmetic on sizes.
const MAX_ENTRIES: u64 = 1 << 48;

/// What kind of index a file holds, and how much it holds at one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub version: u32,
    pub width: Width,
    pub tables: u32,
    pub ids: IdKind,
    /// The number of commits so far.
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

    /// The mark once `record` has been added.
    pub(super) fn after(self, record: &[u8]) -> Self {
        Self { records: self.records + 1, digest: xxh3_64_with_seed(record, self.digest), ..self }
    }
}

impl Header {
    pub fn new(width: Width, tables: u32, ids: IdKind, recipe: Option<String>) -> Self {
        Self {
            version: VERSION,
            width,
            tables,
            ids,
            commit: 0,
            entries: 0,
            highest_id: None,
            recipe,
            fingerprints: 0,
            shape: Arc::default(),
            has_data: false,
            segments: 0,
            manifest_digest: 0,
            journal: JournalMark::default(),
        }
    }

    /// Moves on to a commit in the current format that starts the journal afresh.
    pub(super) fn start_journal(&mut self) {
        self.version = VERSION;
        self.commit += 1;
        self.journal = JournalMark::start(self.commit);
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
        self == earlier || (is_later && is_alike)
    }

    /// Fails unless its fingerprints can be compared with others of this width and recipe. A recipe
    /// that is not recorded agrees with any.
    pub fn check_comparable(&self, path: &Path, width: Width, recipe: Option<&str>) -> Result<()> {
        if self.width.bits() != width.bits() {
            return Err(Error::WrongWidth {
                path: path.into(),
                found: self.width.bits(),
                expected: width.bits(),
            });
        }
        if let Some(found) = self.recipe.as_deref()
            && let Some(expected) = recipe
            && found != expected
        {
            return Err(Error::WrongRecipe {
                path: path.into(),
                found: found.into(),
                expected: expected.into(),
            });
        }
        Ok(())
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = VERSION.to_le_bytes().to_vec();
        out.extend((self.width.bits() as u16).to_le_bytes());
        out.push(self.tables as u8);
        out.push(u8::from(self.ids == IdKind::Text));
        out.push(u8::from(self.highest_id.is_some()));
        out.extend(self.highest_id.unwrap_or(0).to_le_bytes());
        out.extend(self.commit.to_le_bytes());
        out.extend(self.entries.to_le_bytes());
        out.extend(self.segments.to_le_bytes());
        put_counted(self.recipe.as_deref().unwrap_or_default().as_bytes(), &mut out);

        out.extend(self.fingerprints.to_le_bytes());
        out.push(u8::from(self.shape.is_multi));
        out.push(u8::from(self.has_data));
        out.push(self.shape.attributes.len() as u8);
        for name in &self.shape.attributes {
            put_counted(name.as_bytes(), &mut out);
        }

        out.extend(self.manifest_digest.to_le_bytes());
        out.extend(self.journal.epoch.to_le_bytes());
        out.extend(self.journal.records.to_le_bytes());
        out.extend(self.journal.digest.to_le_bytes());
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
        let bytes = &mut bytes;
        let width = Width::checked(take_u16(bytes)?.into())?;
        let [tables, text_ids @ 0..=1, has_highest @ 0..=1] = take(bytes)? else { return None };
        let ids = if text_ids == 1 { IdKind::Text } else { IdKind::Number };
        let mut header = Self { version, ..Self::new(width, tables.into(), ids, None) };
        let highest_id = take_u64(bytes)?;
        header.highest_id = (has_highest == 1).then_some(highest_id);
        header.commit = take_u64(bytes)?;
        header.entries = take_u64(bytes)?;
        let segments = take_u64(bytes)?;
        let recipe = take_text(bytes)?;
        header.recipe = (!recipe.is_empty()).then_some(recipe);

        // The other fields of older versions served only their writers.
        if header.is_legacy() {
            header.fingerprints = header.entries;
            let has_such_width = version > 1 || matches!(width.bits(), 64 | 128 | 256);
            return has_such_width.then_some(header);
        }

        header.segments = segments;
        header.fingerprints = take_u64(bytes)?;
        let [is_multi @ 0..=1, has_data @ 0..=1, attributes] = take(bytes)? else { return None };
        let attributes = (0..attributes).map(|_| take_text(bytes)).collect::<Option<_>>()?;
        header.shape = Arc::new(Shape { is_multi: is_multi == 1, attributes });
        header.has_data = has_data == 1;

        header.manifest_digest = take_u64(bytes)?;
        header.journal = JournalMark {
            epoch: take_u64(bytes)?,
            records: take_u64(bytes)?,
            digest: take_u64(bytes)?,
        };
        bytes.is_empty().then_some(header)
    }

    fn is_within_limits(&self) -> bool {
        self.width.takes_tables(self.tables)
            && self.entries.max(self.fingerprints) <= MAX_ENTRIES
            && self.shape.check_names().is_ok()
            && self.commit < 1 << 63
    }
}
