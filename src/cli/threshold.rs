//! How near counts as a match, and when chance alone would come that near.

use anyhow::Result;
use clap::{Args, value_parser};

use crate::cli::console;
use crate::cli::usage::usage;
use crate::dedup::Dedup;
use crate::text::{By, Recipe};
use crate::{Info, Width};

#[derive(Args, Clone, Copy)]
#[group(id = "threshold", multiple = false)]
pub struct Threshold {
    /// Match fingerprints that differ in at most D bits
    #[arg(long, short, value_name = "D")]
    pub radius: Option<u32>,
    /// Match documents at least this similar, from 0 to 1; converted to a radius
    #[arg(long, short, value_name = "S", value_parser = parse_similarity)]
    pub similarity: Option<f64>,
    /// In place of --similarity for the recipe shingles: the share of word n-grams in common
    #[arg(long, short, value_name = "J", value_parser = parse_similarity)]
    pub jaccard: Option<f64>,
}

#[derive(Args, Clone, Copy)]
pub struct Matched {
    /// Two ids count only if each has at least N different fingerprints within the radius of one of the other's
    #[arg(long = "matched", value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub count: u32,
}

impl Matched {
    /// Warns if chance alone would bring pairs among so many `comparisons`, or if nothing can.
    pub fn warn(self, info: &Info, width: Width, radius: u32, comparisons: f64) {
        if self.count == 1 {
            warn_of_chance(width, radius, comparisons);
        } else if !info.multi {
            console::warn(
                "an index made without --multi has one fingerprint for each id, so --matched finds nothing",
            );
        }
    }
}

fn parse_similarity(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1, such as 0.95")
}

impl Threshold {
    pub fn is_given(self) -> bool {
        self.radius.is_some() || self.similarity.or(self.jaccard).is_some()
    }

    pub fn require(self) -> Result<()> {
        if self.is_given() {
            Ok(())
        } else {
            Err(usage("pass --radius or --similarity, or --jaccard"))
        }
    }

    /// Whether it is one for SimHash.
    pub fn is_estimate(self) -> bool {
        self.radius.is_some() || self.similarity.is_some()
    }

    /// The method that verifies this threshold, by these units.
    pub fn verified(self, (by, ngram): (By, u32), is_loose: bool) -> Result<Dedup> {
        if by == By::Exact && self.jaccard.is_some_and(|jaccard| jaccard < 1.0) {
            return Err(usage("--by exact removes equal documents only, so it takes no --jaccard"));
        }
        let method = Dedup::new().by(by).ngram(ngram).loose(is_loose);
        Ok(match self.jaccard {
            Some(jaccard) => method.jaccard(jaccard),
            None => method,
        })
    }

    /// Refuses a measure that is not the recipe's.
    pub fn check(self, recipe: Recipe) -> Result<()> {
        match (recipe.shingles(), self.similarity, self.jaccard) {
            (Some(_), Some(_), _) => {
                Err(usage("the recipe shingles takes --jaccard in place of --similarity"))
            }
            (Some(_), ..) | (.., None) => Ok(()),
            _ => Err(usage("--jaccard is for the recipe shingles; others take --similarity")),
        }
    }

    /// The whole width if there is no threshold. Says which radius a similarity comes to.
    pub fn radius(self, width: Width, recipe: Recipe) -> Result<u32> {
        self.check(recipe)?;
        match (self.radius, self.similarity.or(self.jaccard)) {
            (Some(radius), _) if radius <= width.bits() => Ok(radius),
            (Some(radius), _) => Err(usage(format!(
                "a radius of {radius} is more than the {} bits there are",
                width.bits()
            ))),
            (None, Some(similarity)) => {
                let radius = recipe.radius_for_similarity(width, similarity)?;
                console::note(format_args!(
                    "similarity {similarity} is radius {radius} at {} bits",
                    width.bits()
                ));
                Ok(radius)
            }
            (None, None) => Ok(width.bits()),
        }
    }
}

/// Says how many documents only the rules on values and details have kept.
pub fn note_spared(count: u64, noun: &str) {
    if count > 0 {
        console::note(format_args!(
            "spared {}, like a kept one but for a value, a number or a sign; --loose would not keep them",
            console::count(count, noun)
        ));
    }
}

pub fn pairs_among(entries: u64) -> f64 {
    entries as f64 * entries.saturating_sub(1) as f64 / 2.0
}

/// Warns if, of this many comparisons of unrelated documents, some are likely to match. Returns
/// whether it did.
pub fn warn_of_chance(width: Width, radius: u32, comparisons: f64) -> bool {
    let expected = comparisons * width.chance_within(radius);
    if expected >= 0.5 {
        let remedy = match width.bits() {
            256.. => "a smaller radius".into(),
            bits => format!("a smaller radius, or fingerprints of more bits (--bits {})", 2 * bits),
        };
        console::warn(format_args!(
            "at radius {radius} of {} bits, expect unrelated entries to match by chance (about {expected:.0} here); \
             use {remedy}",
            width.bits()
        ));
    }
    expected >= 0.5
}
