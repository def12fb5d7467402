//! A value in a record, as JSON, CSV and Arrow all show it.

use std::borrow::Cow;

use crate::AnyId;
use crate::documents::notice::Problem;
use crate::id::plain_number;

/// A result whose failure concerns one document only.
pub type Outcome<T = ()> = Result<T, Problem>;

/// A record's or an object's field. Of two with one name, the first counts.
pub type Member<'a, N> = (Cow<'a, str>, N);

/// What a [`Node`] holds.
pub enum Content<'a, N> {
    Null,
    Text(Cow<'a, str>),
    /// Text that is still to be decoded.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code, reason = "only Arrow has bytes"))]
    Bytes(&'a [u8]),
    /// As JSON spells one.
    Number(Cow<'a, str>),
    /// Its items come from [`Node::for_each_item`], since they may be millions.
    List,
    Object(Vec<Member<'a, N>>),
}

impl<'a, N> Content<'a, N> {
    /// The same content, with each value of an object wrapped as another kind of node.
    pub fn map_nodes<M>(self, wrap: impl Fn(N) -> M) -> Content<'a, M> {
        match self {
            Self::Null => Content::Null,
            Self::Text(text) => Content::Text(text),
            Self::Bytes(bytes) => Content::Bytes(bytes),
            Self::Number(number) => Content::Number(number),
            Self::List => Content::List,
            Self::Object(members) => Content::Object(
                members.into_iter().map(|(key, value)| (key, wrap(value))).collect(),
            ),
        }
    }
}

/// A value that is parsed only as far as it is asked for.
pub trait Node<'a>: Copy {
    fn content(self) -> Outcome<Content<'a, Self>>;

    /// Shows `visit` the items of a list in order, until it fails.
    fn for_each_item(self, visit: &mut dyn FnMut(Self) -> Outcome) -> Outcome;

    /// What a path finds when it goes on inside this value.
    fn inside(self) -> Self {
        self
    }

    /// What it counts as when it is a record's id. A null is no id.
    fn id(self) -> Outcome<Option<AnyId>>;

    /// What it counts as when records are preferred by it: a number's digits, or text.
    fn preference(self) -> Outcome<Option<Cow<'a, str>>>;
}

/// An id that has no type of its own is a number if it is a plain one.
pub fn untyped_id(text: &str) -> AnyId {
    plain_number(text).map_or_else(|| AnyId::Text(text.into()), AnyId::Number)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Spells a number by its value, since a column of floats holds the 1 of a JSON record as 1.0.
pub fn plain_spelling(number: &str) -> String {
    /// Below this, a float holds every whole number exactly.
    const EXACT_FLOATS: f64 = 9e15;

    let Ok(value) = number.parse::<serde_json::Number>() else { return number.into() };
    match value.as_f64() {
        Some(float) if float.fract() == 0.0 && float.abs() < EXACT_FLOATS => {
            (float as i64).to_string()
        }
        // A float would make one number of two long ids.
        _ if !number.contains(['.', 'e', 'E']) => number.into(),
        _ => value.to_string(),
    }
}
