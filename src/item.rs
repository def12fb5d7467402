//! What an index keeps for one id.

use std::collections::BTreeMap;

use crate::{Error, Result, Width};

/// The most fingerprints of one [`Item`].
pub const MAX_FINGERPRINTS: usize = 1_000_000;
/// The most data of one [`Item`], in bytes.
pub const MAX_DATA_BYTES: usize = 4 << 20;
const MAX_ATTRIBUTES: usize = 16;
const MAX_NAME_BYTES: usize = 64;
/// Exported files and the results of queries have columns of these names.
const TAKEN_NAMES: [&str; 7] =
    ["id", "fingerprint", "data", "data_base64", "query", "distance", "matched"];

/// All that an index keeps for one id: its fingerprints, attributes and data. The run-time handles
/// take each fingerprint as bytes, which is the default of `F`.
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Item<F = Vec<u8>> {
    /// One, or in a [multi](crate::Options::multi) index up to [`MAX_FINGERPRINTS`]. They keep their order.
    pub fingerprints: Vec<F>,
    /// A value for each of [the index's attributes](crate::Options::attributes).
    pub attributes: BTreeMap<String, i64>,
    /// Up to [`MAX_DATA_BYTES`], or empty.
    pub data: Vec<u8>,
}

impl<F> Item<F> {
    /// An item without attributes or data.
    pub fn new(fingerprints: impl IntoIterator<Item = F>) -> Self {
        let (attributes, data) = Default::default();
        Self { fingerprints: fingerprints.into_iter().collect(), attributes, data }
    }

    /// Sets an attribute.
    #[must_use]
    pub fn attribute(mut self, name: impl Into<String>, value: i64) -> Self {
        self.attributes.insert(name.into(), value);
        self
    }

    /// Sets the data.
    #[must_use]
    pub fn data(self, data: impl Into<Vec<u8>>) -> Self {
        Self { data: data.into(), ..self }
    }
}

/// An item as the engine passes it on: its fingerprints' words, and its attributes in their order.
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

    pub fn set(&mut self, body: Body) {
        body.words.clone_into(&mut self.words);
        body.attributes.clone_into(&mut self.attributes);
        body.data.clone_into(&mut self.data);
    }
}

impl From<Body<'_>> for BodyBuf {
    fn from(Body { words, attributes, data }: Body) -> Self {
        Self { words: words.into(), attributes: attributes.into(), data: data.into() }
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

fn invalid<T>(cause: String) -> Result<T> {
    Err(Error::invalid(cause))
}

impl Shape {
    pub fn check_names(&self) -> Result<()> {
        let (names, is_plain) = (&self.attributes, |c: char| c.is_alphanumeric() || c == '_');
        if names.len() > MAX_ATTRIBUTES {
            return invalid(format!(
                "an index takes {MAX_ATTRIBUTES} attributes, not {}",
                names.len()
            ));
        }
        for (position, name) in names.iter().enumerate() {
            let mut others = names[..position].iter().map(String::as_str).chain(TAKEN_NAMES);
            if name.len() > MAX_NAME_BYTES
                || !(name.starts_with(is_plain) && name.ends_with(is_plain))
                || !name.chars().all(|c| is_plain(c) || " .-".contains(c))
            {
                return invalid(format!(
                    "{name:?} cannot name an attribute; use up to {MAX_NAME_BYTES} bytes of letters, digits and _, with spaces, dots or dashes between them"
                ));
            } else if others.any(|other| other.to_lowercase() == name.to_lowercase()) {
                return invalid(format!("{name:?} cannot name an attribute, since it is taken"));
            }
        }
        Ok(())
    }

    /// An attribute's position.
    pub fn column(&self, name: &str) -> Result<usize> {
        match self.attributes.iter().position(|own| own == name) {
            Some(position) => Ok(position),
            None if self.attributes.is_empty() => {
                invalid(format!("there is no attribute {name:?}; the index was made without any"))
            }
            None => invalid(format!("there is no attribute {name:?}, only {:?}", self.attributes)),
        }
    }

    /// For each of its attributes, the position among `names`, which must be the same ones.
    pub fn order_of(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        names.iter().try_for_each(|name| self.column(name.as_ref()).map(drop))?;
        let find = |own: &String| names.iter().position(|name| name.as_ref() == own);
        self.attributes.iter().map(|own| find(own).map_or_else(|| missing(own), Ok)).collect()
    }

    /// Whether an index of this shape can store `body`.
    #[inline]
    pub fn check(&self, body: Body, width: Width) -> Result<()> {
        let is_plain = body.words.len() == width.words() && body.data.len() <= MAX_DATA_BYTES;
        match is_plain && body.attributes.len() == self.attributes.len() {
            true => Ok(()),
            false => self.check_unusual(body, body.words.len() / width.words()),
        }
    }

    fn check_unusual(&self, body: Body, count: usize) -> Result<()> {
        match (self.attributes.get(body.attributes.len()), body.data.len()) {
            (Some(name), _) => missing(name),
            _ if count == 0 => invalid("an item needs a fingerprint".into()),
            _ if count > 1 && !self.is_multi => invalid(format!(
                "an item has {count} fingerprints, which needs an index made with `Options::multi`"
            )),
            _ if count > MAX_FINGERPRINTS => invalid(too_many_fingerprints()),
            (_, bytes) if bytes > MAX_DATA_BYTES => {
                invalid(format!("data of {bytes} bytes is over the limit of {MAX_DATA_BYTES}"))
            }
            _ => Ok(()),
        }
    }

    /// Adds later rows to an item. The error is the cause, for a message.
    pub fn extend(&self, item: &mut BodyBuf, rows: Body, width: Width) -> Result<(), String> {
        let mut values = self.attributes.iter().zip(item.attributes.iter().zip(rows.attributes));
        if let Some((name, (first, later))) = values.find(|(_, (first, later))| first != later) {
            return Err(format!("rows of one item disagree on {name:?}: {first} and then {later}"));
        } else if item.words.len() + rows.words.len() > MAX_FINGERPRINTS * width.words() {
            return Err(too_many_fingerprints());
        } else if item.data.is_empty() {
            item.data.extend(rows.data);
        } else if !rows.data.is_empty() && item.data != rows.data {
            return Err("rows of one item have different data".into());
        }
        item.words.extend(rows.words);
        Ok(())
    }

    /// `words` are those of the item's fingerprints.
    pub fn body_of<F>(&self, item: &Item<F>, words: Vec<u64>) -> Result<BodyBuf> {
        item.attributes.keys().try_for_each(|name| self.column(name).map(drop))?;
        let value =
            |name: &String| item.attributes.get(name).map_or_else(|| missing(name), |&own| Ok(own));
        let attributes = self.attributes.iter().map(value).collect::<Result<_>>()?;
        Ok(BodyBuf { words, attributes, data: item.data.clone() })
    }

    pub fn item_of<F>(&self, body: Body, width: Width, make: impl Fn(&[u64]) -> F) -> Item<F> {
        let attributes = self.attributes.iter().cloned().zip(body.attributes.iter().copied());
        let item = Item::new(body.words.chunks(width.words()).map(make)).data(body.data);
        Item { attributes: attributes.collect(), ..item }
    }
}

fn missing<T>(name: &str) -> Result<T> {
    invalid(format!("the attribute {name:?} is missing; each item of this index needs it"))
}

pub(crate) fn too_many_fingerprints() -> String {
    format!("an item has more than {MAX_FINGERPRINTS} fingerprints")
}
