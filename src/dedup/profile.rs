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
    /// How many values the record has; 0 if the whole text is the only one.
    pub values: u32,
    /// How many of them have several n-grams, and so can be alike without being equal.
    pub long_values: u32,
    /// The hash of its markup, as [`Record`](crate::text::Record) has it.
    pub markup: u64,
    pub whole: Head,
}

/// The sizes and details of a whole text or of one value. Its *details* are its numbers and signs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// How many features it has.
    pub features: u32,
    /// How many [surroundings](ValueProfile::surroundings) it has.
    pub surroundings: u16,
    /// 1 if a match must have the same details.
    pub needs_details: u16,
    /// The hash of its details. It is 0 if there are none, or if no match could need them.
    pub details: u64,
}

impl Gist {
    pub const WORDS: usize = size_of::<Self>() / 8;

    /// Reads the gist at the start of `words`.
    pub fn of(words: &[u64]) -> Self {
        *from_bytes(cast_slice(&words[..Self::WORDS]))
    }

    pub fn has_several_values(self) -> bool {
        self.values > 1
    }

    /// Whether the rule asks more of a duplicate than to be like the whole text.
    pub fn asks_more_than_whole_text(self) -> bool {
        self.has_several_values() || self.markup != 0 || self.whole.binding_details() != 0
    }
}

impl Head {
    const WORDS: usize = size_of::<Self>() / 8;

    /// The hash of the details that every match has too, or 0.
    pub fn binding_details(self) -> u64 {
        if self.needs_details == 1 { self.details } else { 0 }
    }
}

/// What a profile holds of one value.
#[derive(Clone, Copy)]
pub struct ValueProfile<'a> {
    pub head: Head,
    /// Its set of n-grams.
    pub features: &'a [u64],
    /// If it is shorter than an n-gram, those of the whole text that hold it. A text with one of
    /// them has the value.
    pub surroundings: &'a [u64],
}

/// A record's words in the layout above.
#[derive(Default)]
pub struct Profile {
    pub words: Vec<u64>,
}

impl Profile {
    /// `values` are [encoded](ValueProfile::encode).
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

    pub fn values(&self) -> impl Iterator<Item = ValueProfile<'_>> {
        let mut rest = &self.words[Gist::WORDS + self.features().len()..];
        std::iter::from_fn(move || {
            let head: Head = *from_bytes(cast_slice(rest.split_off(..Head::WORDS)?));
            let features = rest.split_off(..head.features as usize)?;
            let surroundings = rest.split_off(..head.surroundings.into())?;
            Some(ValueProfile { head, features, surroundings })
        })
    }
}

impl ValueProfile<'_> {
    /// Appends it to the words of a profile.
    pub fn encode(self, words: &mut Vec<u64>) {
        words.extend(cast_slice::<_, u64>(&[self.head]));
        words.extend(self.features);
        words.extend(self.surroundings);
    }
}
