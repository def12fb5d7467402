//! Ids: numbers or texts, owned or borrowed.

use std::fmt::{self, Debug, Display};
use std::hash::Hash;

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

/// What names an entry: `u64`, `String`, or [`AnyId`] for whichever of the two a file has. Text ids
/// order by their UTF-8 bytes, as `str` does.
pub trait Id: FromAnyId + Clone + Ord + Hash + Debug + Display + Send + Sync + 'static {
    /// The kind of id that this type holds; `None` if it holds either.
    const KIND: Option<IdKind>;

    /// How an id is passed to a method: `u64`, `&str` or [`IdRef`].
    type Ref<'a>: Copy + Into<IdRef<'a>>;

    /// This id as a method's argument.
    fn to_ref(&self) -> Self::Ref<'_>;

    /// The id that an argument stands for.
    fn from_ref(id: Self::Ref<'_>) -> Self;
}

/// An id of either kind, for programs that know the kind only at run time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the kinds explain themselves")]
pub enum AnyId {
    Number(u64),
    Text(String),
}

/// A borrowed [`AnyId`], as methods take it. `u64`, `&str` and `&AnyId` convert to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the kinds explain themselves")]
pub enum IdRef<'a> {
    Number(u64),
    Text(&'a str),
}

impl<'a> IdRef<'a> {
    /// Reads an id of `kind`. A number must be plain, so that `007` is never taken for `7`.
    #[inline]
    pub(crate) fn parse(kind: IdKind, text: &'a str) -> Option<Self> {
        match kind {
            IdKind::Number => plain_number(text).map(Self::Number),
            IdKind::Text => Some(Self::Text(text)),
        }
    }

    /// Which of the two this is.
    #[inline]
    pub(crate) fn kind(self) -> IdKind {
        match self {
            Self::Number(_) => IdKind::Number,
            Self::Text(_) => IdKind::Text,
        }
    }

    #[inline]
    pub(crate) fn text_bytes(self) -> usize {
        if let Self::Text(text) = self { text.len() } else { 0 }
    }

    /// Its value, if it is a number or text that is a plain number.
    #[inline]
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Text(text) => plain_number(text),
        }
    }
}

impl From<u64> for IdRef<'_> {
    #[inline]
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for IdRef<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a AnyId> for IdRef<'a> {
    #[inline]
    fn from(id: &'a AnyId) -> Self {
        match id {
            AnyId::Number(number) => Self::Number(*number),
            AnyId::Text(text) => Self::Text(text),
        }
    }
}

impl From<IdRef<'_>> for AnyId {
    #[inline]
    fn from(id: IdRef) -> Self {
        match id {
            IdRef::Number(number) => Self::Number(number),
            IdRef::Text(text) => Self::Text(text.to_owned()),
        }
    }
}

impl Display for AnyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => Display::fmt(number, f),
            Self::Text(text) => Display::fmt(text, f),
        }
    }
}

/// A type in which an index can hand out ids. It also seals [`Id`].
pub trait FromAnyId: Ord + Send + Sized + 'static {
    /// The caller has made sure that a text is only ever asked for as a type that can hold it.
    fn from_any_id(id: AnyId) -> Self;
}

impl Id for AnyId {
    const KIND: Option<IdKind> = None;
    type Ref<'a> = IdRef<'a>;

    #[inline]
    fn to_ref(&self) -> IdRef<'_> {
        self.into()
    }

    fn from_ref(id: IdRef) -> Self {
        id.into()
    }
}

impl FromAnyId for AnyId {
    #[inline]
    fn from_any_id(id: AnyId) -> Self {
        id
    }
}

impl Id for u64 {
    const KIND: Option<IdKind> = Some(IdKind::Number);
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

impl FromAnyId for u64 {
    #[inline]
    fn from_any_id(id: AnyId) -> Self {
        match id {
            AnyId::Number(number) => number,
            AnyId::Text(_) => unreachable!("a handle checks the kind when it is made"),
        }
    }
}

impl Id for String {
    const KIND: Option<IdKind> = Some(IdKind::Text);
    type Ref<'a> = &'a str;

    #[inline]
    fn to_ref(&self) -> &str {
        self
    }

    fn from_ref(id: &str) -> Self {
        id.to_owned()
    }
}

impl FromAnyId for String {
    #[inline]
    fn from_any_id(id: AnyId) -> Self {
        match id {
            AnyId::Number(number) => number.to_string(),
            AnyId::Text(text) => text,
        }
    }
}

/// The number that prints as exactly `text`, so that `007` and `+7` are never taken for `7`.
#[inline]
pub(crate) fn plain_number(text: &str) -> Option<u64> {
    let padded = text.len() > 1 && text.starts_with(['0', '+']);
    if padded { None } else { text.parse().ok() }
}

/// The error is the cause, for a message.
#[inline]
pub(crate) fn check_length(text: &str) -> Result<(), String> {
    if text.len() <= MAX_ID_BYTES {
        return Ok(());
    }
    Err(format!("an id of {} bytes is over the limit of {MAX_ID_BYTES}", text.len()))
}

/// The number for a row without an id, in an index that has held ids up to `highest`. `None` if none is left.
#[inline]
pub(crate) fn number_after(highest: Option<u64>) -> Option<u64> {
    highest.map_or(Some(0), |highest| highest.checked_add(1))
}
