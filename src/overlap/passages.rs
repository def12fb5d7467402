//! What a search finds.

/// A text that contains a reference. Both are known by their positions.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Passage {
    /// The text.
    pub text: usize,
    /// The reference.
    pub reference: usize,
    /// The share of the reference's n-grams that the text has.
    pub coverage: f64,
    /// Where the first shortest stretch starts that holds all of those, in characters, not bytes.
    pub start: usize,
    /// The character after that stretch.
    pub end: usize,
}

/// The totals of a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The texts that were searched.
    pub texts: usize,
    /// Those that contain a reference.
    pub matched: usize,
    /// The references that were given.
    pub references: usize,
    /// Those that some text contains.
    pub found: usize,
    /// Those of under 8 words, which match only a text with just their words and signs.
    pub too_short: usize,
    /// Those with fewer than 4 n-grams besides the ones that many share, which match only where they occur whole.
    pub too_common: usize,
    /// Those whose first field has a value of 3 to 7 words, which is found only with the rest of its record.
    pub with_short_value: usize,
}

/// The result of [`References::search`](super::References::search).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Overlaps {
    /// Every match, in the order of the texts and then of the references.
    pub passages: Vec<Passage>,
    /// The totals.
    pub counts: Counts,
}

/// Numbers the texts and counts their matches.
pub(crate) struct Counting {
    pub counts: Counts,
    /// For each reference, how many texts contain it.
    pub hits: Vec<u32>,
}

impl Counting {
    pub fn new(counts: Counts) -> Self {
        Self { counts, hits: vec![0; counts.references] }
    }

    /// Counts the passages of the next text, and gives them its number.
    pub fn push(&mut self, passages: &mut [Passage]) {
        for passage in passages.iter_mut() {
            let hits = &mut self.hits[passage.reference];
            self.counts.found += usize::from(*hits == 0);
            *hits = hits.saturating_add(1);
            passage.text = self.counts.texts;
        }
        self.counts.texts += 1;
        self.counts.matched += usize::from(!passages.is_empty());
    }
}
