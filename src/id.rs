use std::fmt::{self, Debug, Display};
use std::hash::Hash;

use crate::{Error, Result};

/// The longest text id, in bytes of UTF-8.
pub const MAX_ID_BYTES: usize = 16 * 1024;

/// Whether an index is keyed by numbers or by text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IdKind {
    /// `u64` ids.
    Number,
    /// `String` ids.
    Text,
}

impl Display for IdKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Number => "number",
            Self::Text => "text",
        })
    }
}

/// What names an entry: `u64` or `String`. Text ids order by their UTF-8 bytes, as `str` does.
pub trait Id: Sealed + Clone + Ord + Hash + Debug + Display + Send + Sync + 'static {
    /// Which of the two this is.
    const KIND: IdKind;

    /// How an id is passed to a method: `u64` or `&str`.
    type Ref<'a>: Copy + Into<AnyId<'a>>;

    /// This id as a method's argument.
    fn to_ref(&self) -> Self::Ref<'_>;

    /// The id that an argument stands for.
    fn from_ref(id: Self::Ref<'_>) -> Self;
}

/// Lets the code below the public types handle both kinds without being generic.
#[derive(Clone, Copy)]
pub enum AnyId<'a> {
    Number(u64),
    Text(&'a str),
}

impl From<u64> for AnyId<'_> {
    #[inline]
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for AnyId<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

pub trait Sealed: Sized {
    /// The id of the row `number`, whose text is only worked out if this kind needs it.
    fn of_row(number: u64, text: impl FnOnce() -> Result<String>) -> Result<Self>;
}

impl Id for u64 {
    const KIND: IdKind = IdKind::Number;
    type Ref<'a> = u64;

    #[inline]
    fn to_ref(&self) -> u64 {
        *self
    }

    #[inline]
    fn from_ref(id: u64) -> Self {
        id
    }
}

impl Sealed for u64 {
    #[inline]
    fn of_row(number: u64, _: impl FnOnce() -> Result<String>) -> Result<Self> {
        Ok(number)
    }
}

impl Id for String {
    const KIND: IdKind = IdKind::Text;
    type Ref<'a> = &'a str;

    #[inline]
    fn to_ref(&self) -> &str {
        self
    }

    fn from_ref(id: &str) -> Self {
        id.to_owned()
    }
}

impl Sealed for String {
    fn of_row(_: u64, text: impl FnOnce() -> Result<String>) -> Result<Self> {
        text()
    }
}

/// The number that prints as exactly `text`, so that `007` and `+7` are never taken for `7`.
pub(crate) fn plain_number(text: &str) -> Option<u64> {
    let padded = text.len() > 1 && text.starts_with(['0', '+']);
    if padded { None } else { text.parse().ok() }
}

pub(crate) fn check_length(text: &str) -> Result<()> {
    if text.len() <= MAX_ID_BYTES {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "an id of {} bytes is over the limit of {MAX_ID_BYTES}",
        text.len()
    )))
}
