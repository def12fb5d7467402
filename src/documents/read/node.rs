//! A value in a record, as every container shows it.

use std::borrow::Cow;

use crate::AnyId;
use crate::documents::notice::Problem;
use crate::id::plain_number;

pub type Outcome<T = ()> = Result<T, Problem>;
/// A record's or an object's field. Of two with one name, the first counts.
pub type Member<'a, N> = (Cow<'a, str>, N);

pub enum Content<'a, N> {
    Null,
    Text(Cow<'a, str>),
    /// Text that is still to be decoded.
    Bytes(&'a [u8]),
    /// As JSON spells one.
    Number(Cow<'a, str>),
    /// Its items come from [`Node::for_each_item`], since they may be millions.
    List,
    Object(Vec<Member<'a, N>>),
}

pub trait Node<'a>: Copy {
    fn content(self) -> Outcome<Content<'a, Self>>;

    fn for_each_item(self, visit: &mut dyn FnMut(Self) -> Outcome) -> Outcome;

    /// What a path finds when it goes on inside this value.
    fn inside(self) -> Self {
        self
    }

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
