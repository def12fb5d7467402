//! Masks such that any two fingerprints within the radius agree on all bits of one (Pagh, 2016).
//!
//! The bits are cut into *parts*, none across two words, with budgets that sum to the radius plus one.
//! So some word has fewer errors than its parts' budgets together, and some part there fewer than its
//! own. The first such word, its first such part, and that part's first mask without an error *own* the
//! pair, so no set of seen pairs is needed.

use std::collections::VecDeque;

use super::code::{Code, MOST_BUDGET, Shorter};
use crate::kernel::set_bits;

/// A larger family would save little more, and leave the threads less to share.
const MOST_IN_A_FAMILY: usize = 4;
/// The masks that are tried as a family's next.
const CANDIDATES: usize = 64;

/// For each bit of one word, the chance that two fingerprints agree in it.
pub type Agreement = [f64; 64];

/// For each word, the budgets of its parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Budgets(Vec<Vec<u32>>);

pub struct Cover {
    /// For each word, its parts.
    codes: Vec<Vec<Code>>,
    agreements: Vec<Agreement>,
}

/// One table of a join.
pub struct Mask<'a> {
    pub word: usize,
    pub bits: u64,
    /// The most errors in that word of a pair that it may own.
    pub word_radius: u32,
    cover: &'a Cover,
    earlier_parts: &'a [Code],
    code: &'a Code,
    shorter: Shorter,
}

/// Masks of one word that have some bits in common. One partition by those serves them all.
pub struct Family<'a> {
    pub common_bits: u64,
    pub masks: Vec<Mask<'a>>,
}

/// How many even bits tell as much as this word.
pub fn information(agreement: &Agreement) -> f64 {
    agreement.iter().map(|chance| -chance.log2()).sum()
}

fn best_of<T>(items: &[T], score: impl Fn(usize, &T) -> f64) -> usize {
    let scores = items.iter().enumerate().map(|(place, item)| (place, score(place, item)));
    scores.rev().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0)
}

impl Budgets {
    /// Deals up to so many `parts` to the words by what those tell. `None` if a budget would be too large.
    pub fn new(agreements: &[Agreement], parts: u32, radius: u32) -> Option<Self> {
        let parts = parts.min(radius + 1);
        if (radius + 1).div_ceil(parts) > MOST_BUDGET {
            return None;
        }
        let informations = Vec::from_iter(agreements.iter().map(information));
        let mut budgets = vec![Vec::new(); agreements.len()];
        // The first parts have the most information, and get the larger budgets.
        for part in 0..parts {
            let word =
                best_of(&budgets, |word, dealt| informations[word] / (dealt.len() + 1) as f64);
            budgets[word].push((radius + parts - part) / parts);
        }
        Some(Self(budgets))
    }

    pub fn masks(&self) -> usize {
        self.0.iter().flatten().map(|budget| (1 << budget) - 1).sum()
    }
}

impl Cover {
    pub fn new(agreements: &[Agreement], budgets: &Budgets) -> Self {
        let codes = agreements.iter().zip(&budgets.0).map(|(agreement, budgets)| {
            let parts = deal_bits(agreement, budgets).into_iter().zip(budgets);
            parts.map(|(bits, &budget)| Code::new(bits, budget, agreement)).collect()
        });
        Self { codes: codes.collect(), agreements: agreements.to_vec() }
    }

    pub fn masks(&self) -> impl Iterator<Item = Mask<'_>> {
        let parts = self.codes.iter().enumerate().flat_map(|(word, codes)| {
            codes.iter().enumerate().map(move |(part, code)| (word, &codes[..part], code))
        });
        parts.flat_map(move |(word, earlier_parts, code)| {
            code.vectors().map(move |vector| Mask {
                word,
                bits: code.mask(vector),
                word_radius: self.word_budget(word) - 1,
                cover: self,
                earlier_parts,
                code,
                shorter: Code::shorter_vectors(vector),
            })
        })
    }

    /// All masks, in families whose common bits tell as much as so many `even_bits`, if a mask alone does.
    pub fn families(&self, even_bits: f64) -> Vec<Family<'_>> {
        let informations = self.agreements.iter().map(|word| word.map(|chance| -chance.log2()));
        let informations = Vec::from_iter(informations);
        let (mut rest, mut families) = (VecDeque::from_iter(self.masks()), Vec::new());
        while let Some(first) = rest.pop_front() {
            let (word, mut common_bits) = (first.word, first.bits);
            let told = |bits: u64| set_bits(bits).map(|bit| informations[word][bit]).sum::<f64>();
            let mut masks = vec![first];
            while masks.len() < MOST_IN_A_FAMILY {
                let near = rest.iter().take(CANDIDATES).take_while(|mask| mask.word == word);
                let scores = near.map(|mask| told(common_bits & mask.bits)).enumerate();
                let best = scores.max_by(|a, b| a.1.total_cmp(&b.1));
                let Some((place, _)) = best.filter(|best| best.1 >= even_bits) else { break };
                common_bits &= rest[place].bits;
                masks.extend(rest.remove(place));
            }
            families.push(Family { common_bits, masks });
        }
        families
    }

    fn word_budget(&self, word: usize) -> u32 {
        self.codes[word].iter().map(|code| code.budget).sum()
    }
}

/// Gives each bit, the best first, to the part whose masks would make the most comparisons without it.
fn deal_bits(agreement: &Agreement, budgets: &[u32]) -> Vec<u64> {
    let mut order = Vec::from_iter(0..64);
    order.sort_by(|&a, &b| agreement[a].total_cmp(&agreement[b]));
    let masks = |part: usize| f64::from((1 << budgets[part]) - 1);
    let mut comparisons = Vec::from_iter((0..budgets.len()).map(masks));
    let mut parts = vec![0; budgets.len()];
    for bit in order.into_iter().filter(|_| !budgets.is_empty()) {
        let part = best_of(&comparisons, |_, &count| count);
        parts[part] |= 1 << bit;
        let share_with_bit = (masks(part) + 1.0) / 2.0 / masks(part);
        comparisons[part] *= 1.0 - share_with_bit * (1.0 - agreement[bit]);
    }
    parts
}

impl Mask<'_> {
    /// Whether it owns, as far as its word decides, a pair whose words differ in `errors`.
    #[inline(always)]
    pub fn owns_in_word(&self, errors: u64) -> bool {
        let is_within_budget = |code: &Code| (errors & code.bits).count_ones() < code.budget;
        let is_taken =
            self.earlier_parts.iter().fold(false, |any, code| any | is_within_budget(code));
        (errors & self.bits == 0)
            & !is_taken
            & is_within_budget(self.code)
            & self.code.spoils_all(&self.shorter, errors)
    }

    /// Whether it owns a pair of fingerprints that is within the radius.
    pub fn owns(&self, a: &[u64], b: &[u64]) -> bool {
        let errors = a[self.word] ^ b[self.word];
        errors.count_ones() <= self.word_radius
            && self.owns_in_word(errors)
            && self.is_first_word(a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()))
    }

    /// Whether no earlier word owns a pair that has so many errors in each.
    #[inline]
    pub fn is_first_word(&self, errors: impl Iterator<Item = u32>) -> bool {
        errors
            .take(self.word)
            .enumerate()
            .all(|(word, count)| count >= self.cover.word_budget(word))
    }
}
