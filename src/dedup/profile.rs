//! All that verification needs of a record, as words that can wait in a temporary file.
//!
//! ```text
//! profile: gist | the whole text's features | for each value: head | features | surroundings
//! ```

use bytemuck::{Pod, Zeroable, cast_slice, from_bytes};

/// What can rule a match out before any feature is read.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Gist {
    /// 0 if the whole text is the only one.
    pub values: u32,
    /// Those of several n-grams, which can be alike without being equal.
    pub long_values: u32,
    /// As [`Record`](crate::text::Record) has it.
    pub markup: u64,
    pub whole: Head,
}

/// Of a whole text or of one value.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub features: u32,
    pub surroundings: u16,
    /// 1 if a match must have the same details.
    pub needs_details: u16,
    /// Their hash. It is 0 if there are none, or if no match could need them.
    pub details: u64,
}

impl Gist {
    pub const WORDS: usize = size_of::<Self>() / 8;

    pub fn of(words: &[u64]) -> Self {
        *from_bytes(cast_slice(&words[..Self::WORDS]))
    }

    pub fn has_several_values(self) -> bool {
        self.values > 1
    }

    /// Whether the rule asks more of a duplicate than to be like the whole text.
    pub fn has_parts(self) -> bool {
        self.has_several_values() || self.markup != 0 || self.whole.binding_details() != 0
    }
}

impl Head {
    const WORDS: usize = size_of::<Self>() / 8;

    /// Those that every match has too.
    pub fn binding_details(self) -> u64 {
        if self.needs_details == 1 { self.details } else { 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub head: Head,
    /// Its set of n-grams.
    pub features: &'a [u64],
    /// If it is shorter than an n-gram, those of the whole text that hold it. A text with one of
    /// them has the value.
    pub surroundings: &'a [u64],
}

#[derive(Default)]
pub struct Profile {
    pub words: Vec<u64>,
}

impl Profile {
    /// `values` are [encoded](Value::encode).
    pub fn new(gist: Gist, features: &[u64], values: &[u64]) -> Self {
        Self { words: [cast_slice(&[gist]), features, values].concat() }
    }

    pub fn gist(&self) -> Gist {
        Gist::of(&self.words)
    }

    /// The whole text's set of n-grams.
    pub fn features(&self) -> &[u64] {
        &self.words[Gist::WORDS..][..self.gist().whole.features as usize]
    }

    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        let mut rest = &self.words[Gist::WORDS + self.features().len()..];
        std::iter::from_fn(move || {
            let head: Head = *from_bytes(cast_slice(rest.split_off(..Head::WORDS)?));
            let features = rest.split_off(..head.features as usize)?;
            let surroundings = rest.split_off(..head.surroundings.into())?;
            Some(Value { head, features, surroundings })
        })
    }
}

impl Value<'_> {
    pub fn encode(self, words: &mut Vec<u64>) {
        words.extend(cast_slice::<_, u64>(&[self.head]));
        words.extend(self.features);
        words.extend(self.surroundings);
    }
}
