//! What an index keeps for one id.

use std::collections::BTreeMap;

use crate::fingerprint::bits::Bits;
use crate::message::message;
use crate::{Error, Fingerprint, Message, Result, Setting, Width};

/// The most fingerprints of one [`Item`].
pub const MAX_FINGERPRINTS: usize = 1_000_000;
/// The most data of one [`Item`], in bytes.
pub const MAX_DATA_BYTES: usize = 4 << 20;
const MAX_ATTRIBUTES: usize = 16;
const MAX_NAME_BYTES: usize = 64;
/// Exported files and the results of queries have columns of these names.
const TAKEN_NAMES: [&str; 7] =
    ["id", "fingerprint", "data", "data_base64", "query", "distance", "matched"];

/// All that an index keeps for one id: its fingerprints, attributes and data.
///
/// A write changes what its item gives. The attributes and the data that it leaves out stay as they are, so
/// only a new id needs all attributes.
///
/// ```
/// use hamdex::{Filter, Index, Item, Options};
///
/// let options = Options::new().multi(true).attributes(["owner"]);
/// let index = Index::<u64, String>::temporary(std::env::temp_dir(), &options)?;
/// index.insert_item("cat.mp4", &Item::new([0xff00, 0xff01]).attribute("owner", 7).data("A cat"))?;
/// index.insert_item("dog.mp4", &Item::new([0xff03]).attribute("owner", 8))?;
///
/// let view = index.snapshot()?;
/// let hits = view.query().k(5).matching(&Filter::new().attribute("owner", 7..=7)).near(0xff03)?;
/// assert_eq!((hits.len(), &*hits[0].id, hits[0].distance), (1, "cat.mp4", 1));
/// assert_eq!(view.data("cat.mp4")?, Some(b"A cat".to_vec()));
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone, Debug, Eq)]
pub struct Item<F = Vec<u8>> {
    /// One, or in a [multi](crate::Options::multi) index up to [`MAX_FINGERPRINTS`]. They keep their order.
    pub fingerprints: Vec<F>,
    /// Values for [the index's attributes](crate::Options::attributes).
    pub attributes: BTreeMap<String, i64>,
    /// Up to [`MAX_DATA_BYTES`], or empty.
    pub data: Vec<u8>,
    /// Whether `data` counts as given even if it is empty.
    is_data_set: bool,
}

impl<F> Item<F> {
    /// An item without attributes or data.
    pub fn new(fingerprints: impl IntoIterator<Item = F>) -> Self {
        Self {
            fingerprints: fingerprints.into_iter().collect(),
            attributes: BTreeMap::new(),
            data: Vec::new(),
            is_data_set: false,
        }
    }

    /// Sets an attribute.
    #[must_use]
    pub fn attribute(mut self, name: impl Into<String>, value: i64) -> Self {
        self.attributes.insert(name.into(), value);
        self
    }

    /// Sets the data. If that is empty, a write erases the id's. An item that was read has its data set.
    #[must_use]
    pub fn data(self, data: impl Into<Vec<u8>>) -> Self {
        Self { data: data.into(), is_data_set: true, ..self }
    }

    pub(crate) fn given_data(&self) -> Option<&[u8]> {
        (self.is_data_set || !self.data.is_empty()).then_some(&self.data)
    }

    /// Adds a later row of the same id, as a load into a [multi](crate::Options::multi) index does.
    /// The two must agree on each attribute that both give, and on their data if both have some.
    ///
    /// ```
    /// use hamdex::Item;
    ///
    /// let mut clip = Item::new([0xff00u64]).attribute("owner", 7);
    /// clip.add_row(Item::new([0xff01]).attribute("owner", 7).data("A cat"))?;
    /// assert_eq!((clip.fingerprints.len(), &clip.data[..]), (2, &b"A cat"[..]));
    /// assert!(clip.add_row(Item::new([0xff02]).attribute("owner", 8)).is_err());
    /// # Ok::<(), hamdex::Error>(())
    /// ```
    pub fn add_row(&mut self, row: Self) -> Result<()> {
        for (name, &later) in &row.attributes {
            let first = self.attributes.get(name).copied();
            check_agreement(name, first, Some(later)).map_err(Error::invalid)?;
        }
        let count = self.fingerprints.len() + row.fingerprints.len();
        join_data(count, &mut self.data, &row.data).map_err(Error::invalid)?;
        self.is_data_set |= row.is_data_set;
        self.attributes.extend(row.attributes);
        self.fingerprints.extend(row.fingerprints);
        Ok(())
    }
}

/// Data that is not set equals empty data, as it does once it is stored.
impl<F: PartialEq> PartialEq for Item<F> {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprints == other.fingerprints
            && self.attributes == other.attributes
            && self.data == other.data
    }
}

/// An item of one fingerprint.
impl<F: Fingerprint> From<F> for Item<F> {
    fn from(fingerprint: F) -> Self {
        Self::new([fingerprint])
    }
}

/// An item of one fingerprint.
impl From<&[u8]> for Item {
    fn from(fingerprint: &[u8]) -> Self {
        Self::new([fingerprint.to_vec()])
    }
}

impl<F: Clone> From<&Item<F>> for Item<F> {
    fn from(item: &Self) -> Self {
        item.clone()
    }
}

/// A whole item as the index passes it on: its fingerprints' words, and its attributes in their order.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Body<'a> {
    pub words: &'a [u64],
    pub attributes: &'a [i64],
    pub data: &'a [u8],
}

impl<'a> Body<'a> {
    #[inline]
    pub fn bare(words: &'a [u64]) -> Self {
        Self { words, attributes: &[], data: &[] }
    }

    pub fn bytes(self) -> usize {
        8 * (self.words.len() + self.attributes.len()) + self.data.len()
    }
}

/// A [`Body`] that owns its parts.
#[derive(Clone, Default)]
pub(crate) struct BodyBuf {
    pub words: Vec<u64>,
    pub attributes: Vec<i64>,
    pub data: Vec<u8>,
}

impl BodyBuf {
    #[inline]
    pub fn get(&self) -> Body<'_> {
        Body { words: &self.words, attributes: &self.attributes, data: &self.data }
    }
}

/// How much of an item to read.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Detail {
    FirstFingerprint,
    Fingerprints,
    All,
}

/// What the items of one index are like.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub is_multi: bool,
    pub attributes: Vec<String>,
}

impl Shape {
    pub fn check_names(&self) -> Result<()> {
        let names = &self.attributes;
        if names.len() > MAX_ATTRIBUTES {
            let cause = format!("an index takes {MAX_ATTRIBUTES} attributes, not {}", names.len());
            return Err(Error::invalid(cause));
        }
        for (count, name) in names.iter().enumerate() {
            check_spelling(name)?;
            let mut taken = names[..count].iter().map(String::as_str).chain(TAKEN_NAMES);
            if taken.any(|other| other.to_lowercase() == name.to_lowercase()) {
                let cause = format!("{name:?} cannot name an attribute, since it is taken");
                return Err(Error::invalid(cause));
            }
        }
        Ok(())
    }

    /// The number of an attribute's column.
    pub fn column(&self, name: &str) -> Result<usize> {
        let cause = match self.attributes.iter().position(|known| known == name) {
            Some(column) => return Ok(column),
            None if self.attributes.is_empty() => {
                format!("there is no attribute {name:?}; the index was made without any")
            }
            None => format!("there is no attribute {name:?}, only {:?}", self.attributes),
        };
        Err(Error::invalid(cause))
    }

    /// The column of each of `names`.
    pub fn columns(&self, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.column(name)).collect()
    }

    /// Whether an index of this shape can store an item with so many `words` and `bytes` of data.
    #[inline]
    pub fn check_sizes(&self, words: usize, bytes: usize, width: Width) -> Result<()> {
        let is_usual = words == width.words() && bytes <= MAX_DATA_BYTES;
        if is_usual { Ok(()) } else { self.check_unusual(words / width.words(), bytes) }
    }

    /// Fails unless an id may have several fingerprints, as `work` needs.
    pub fn check_multi(&self, work: &str) -> Result<()> {
        if self.is_multi {
            return Ok(());
        }
        Err(Error::invalid(message![format!("{work} needs an index made with "), Setting::Multi]))
    }

    fn check_unusual(&self, count: usize, bytes: usize) -> Result<()> {
        let cause: Message = if count == 0 {
            "an item needs a fingerprint".into()
        } else if count > 1 && !self.is_multi {
            let start =
                format!("an item has {count} fingerprints, which needs an index made with ");
            message![start, Setting::Multi]
        } else if count > MAX_FINGERPRINTS {
            too_many_fingerprints().into()
        } else if bytes > MAX_DATA_BYTES {
            format!("data of {bytes} bytes is over the limit of {MAX_DATA_BYTES}").into()
        } else {
            return Ok(());
        };
        Err(Error::invalid(cause))
    }

    pub fn item_of<F: Bits>(&self, body: Body, width: Width) -> Item<F> {
        let names = self.attributes.iter().cloned();
        let fingerprints = body.words.chunks(width.words());
        Item {
            fingerprints: fingerprints.map(|words| F::unpack(words, width)).collect(),
            attributes: names.zip(body.attributes.iter().copied()).collect(),
            data: body.data.to_vec(),
            is_data_set: true,
        }
    }
}

fn check_spelling(name: &str) -> Result<()> {
    let is_plain = |character: char| character.is_alphanumeric() || character == '_';
    let is_allowed = name.len() <= MAX_NAME_BYTES
        && name.starts_with(is_plain)
        && name.ends_with(is_plain)
        && name.chars().all(|character| is_plain(character) || " .-".contains(character));
    if is_allowed {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{name:?} cannot name an attribute; use up to {MAX_NAME_BYTES} bytes of letters, digits \
         and _, with spaces, dots or dashes between them"
    )))
}

#[inline]
pub(crate) fn check_agreement(
    name: &str,
    first: Option<i64>,
    later: Option<i64>,
) -> Result<(), String> {
    match (first, later) {
        (Some(first), Some(later)) if first != later => {
            Err(format!("rows of one item disagree on {name:?}: {first} and then {later}"))
        }
        _ => Ok(()),
    }
}

/// Takes a later row's data into an item that will then have so many fingerprints.
pub(crate) fn join_data(
    fingerprints: usize,
    data: &mut Vec<u8>,
    later: &[u8],
) -> Result<(), String> {
    if fingerprints > MAX_FINGERPRINTS {
        return Err(too_many_fingerprints());
    }
    if data.is_empty() {
        data.extend(later);
    } else if !later.is_empty() && data != later {
        return Err("rows of one item have different data".into());
    }
    Ok(())
}

pub(crate) fn too_many_fingerprints() -> String {
    format!("an item has more than {MAX_FINGERPRINTS} fingerprints")
}
