//! Masks such that any two fingerprints within the radius agree on all bits of one (Pagh, 2016).
//!
//! The bits are cut into *stripes*, none across two words, with budgets that sum to the radius plus one.
//! So some word has fewer errors than its stripes' budgets together, and some stripe there fewer than its
//! budget. The first such word, its first such stripe, and that stripe's first mask without an error *own* the
//! pair, so no set of seen pairs is needed.

use std::collections::VecDeque;

use super::code::{Code, MOST_BUDGET, ShorterVectors};
use crate::kernel::set_bits;

/// A larger family would save little more, and leave the threads less to share.
const MOST_IN_A_FAMILY: usize = 4;
/// The masks that are tried as a family's next.
const CANDIDATES: usize = 64;

/// For each bit of one word, the chance that two fingerprints agree in it.
pub type Agreement = [f64; 64];

/// For each word, the budgets of its stripes.
#[derive(Clone, Debug, PartialEq)]
pub struct StripeBudgets(Vec<Vec<u32>>);

/// The masks that miss no pair within one radius.
pub struct Cover {
    /// For each word, its stripes.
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
    earlier_stripes: &'a [Code],
    code: &'a Code,
    shorter: ShorterVectors,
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

/// The index of the first of `candidates` that has the highest score.
fn best_of<T>(candidates: &[T], score: impl Fn(usize, &T) -> f64) -> usize {
    let scores =
        candidates.iter().enumerate().map(|(index, candidate)| (index, score(index, candidate)));
    scores.rev().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(index, _)| index)
}

impl StripeBudgets {
    /// Deals up to so many `stripes` to the words by what those tell. `None` if a budget would be too large.
    pub fn new(agreements: &[Agreement], stripes: u32, radius: u32) -> Option<Self> {
        let stripes = stripes.min(radius + 1);
        if (radius + 1).div_ceil(stripes) > MOST_BUDGET {
            return None;
        }
        let informations = Vec::from_iter(agreements.iter().map(information));
        let mut budgets = vec![Vec::new(); agreements.len()];
        // The first stripes have the most information, and get the larger budgets.
        for stripe in 0..stripes {
            let word =
                best_of(&budgets, |word, dealt| informations[word] / (dealt.len() + 1) as f64);
            budgets[word].push((radius + stripes - stripe) / stripes);
        }
        Some(Self(budgets))
    }

    pub fn mask_count(&self) -> usize {
        self.0.iter().flatten().map(|budget| (1 << budget) - 1).sum()
    }
}

impl Cover {
    pub fn new(agreements: &[Agreement], budgets: &StripeBudgets) -> Self {
        let codes = agreements.iter().zip(&budgets.0).map(|(agreement, budgets)| {
            let stripes = deal_bits(agreement, budgets).into_iter().zip(budgets);
            stripes.map(|(bits, &budget)| Code::new(bits, budget, agreement)).collect()
        });
        Self { codes: codes.collect(), agreements: agreements.to_vec() }
    }

    pub fn masks(&self) -> impl Iterator<Item = Mask<'_>> {
        let stripes = self.codes.iter().enumerate().flat_map(|(word, codes)| {
            codes.iter().enumerate().map(move |(stripe, code)| (word, &codes[..stripe], code))
        });
        stripes.flat_map(move |(word, earlier_stripes, code)| {
            code.vectors().map(move |vector| Mask {
                word,
                bits: code.mask(vector),
                word_radius: self.word_budget(word) - 1,
                cover: self,
                earlier_stripes,
                code,
                shorter: Code::shorter_vectors(vector),
            })
        })
    }

    /// All masks, in families whose common bits tell as much as so many `even_bits`, if a mask alone does.
    pub fn families(&self, even_bits: f64) -> Vec<Family<'_>> {
        let informations = self.agreements.iter().map(|word| word.map(|chance| -chance.log2()));
        let informations = Vec::from_iter(informations);
        let mut rest = VecDeque::from_iter(self.masks());
        let mut families = Vec::new();
        while let Some(first) = rest.pop_front() {
            let word = first.word;
            let mut common_bits = first.bits;
            let told = |bits: u64| set_bits(bits).map(|bit| informations[word][bit]).sum::<f64>();
            let mut masks = vec![first];
            while masks.len() < MOST_IN_A_FAMILY {
                let near = rest.iter().take(CANDIDATES).take_while(|mask| mask.word == word);
                let scores = near.map(|mask| told(common_bits & mask.bits)).enumerate();
                let best = scores.max_by(|(_, a), (_, b)| a.total_cmp(b));
                let Some((index, _)) = best.filter(|&(_, score)| score >= even_bits) else { break };
                common_bits &= rest[index].bits;
                masks.extend(rest.remove(index));
            }
            families.push(Family { common_bits, masks });
        }
        families
    }

    fn word_budget(&self, word: usize) -> u32 {
        self.codes[word].iter().map(|code| code.budget).sum()
    }
}

/// Gives each bit, the best first, to the stripe whose masks would make the most comparisons without it.
fn deal_bits(agreement: &Agreement, budgets: &[u32]) -> Vec<u64> {
    if budgets.is_empty() {
        return Vec::new();
    }
    let mut order = Vec::from_iter(0..64);
    order.sort_by(|&a, &b| agreement[a].total_cmp(&agreement[b]));
    let masks = |stripe: usize| f64::from((1 << budgets[stripe]) - 1);
    let mut comparisons = Vec::from_iter((0..budgets.len()).map(masks));
    let mut stripes = vec![0; budgets.len()];
    for bit in order {
        let stripe = best_of(&comparisons, |_, &count| count);
        stripes[stripe] |= 1 << bit;
        let fraction_with_bit = (masks(stripe) + 1.0) / 2.0 / masks(stripe);
        comparisons[stripe] *= 1.0 - fraction_with_bit * (1.0 - agreement[bit]);
    }
    stripes
}

impl Mask<'_> {
    /// Whether it owns, as far as its word decides, a pair whose words differ in `errors`.
    #[inline(always)]
    pub fn owns_in_word(&self, errors: u64) -> bool {
        // The answer cannot be foreseen, so nothing here takes a branch.
        let is_within_budget = |code: &Code| (errors & code.bits).count_ones() < code.budget;
        let is_taken =
            self.earlier_stripes.iter().fold(false, |any, code| any | is_within_budget(code));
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
