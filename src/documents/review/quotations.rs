//! The report of a search for passages: each in its document, beside the reference.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::excerpts::{Excerpts, excerpt};
use super::marked::Marked;
use super::page::{BANDS, GROUPS, PAIRS, Page, SIDE_BYTES, Shown, band_of, sample_size};
use crate::documents::labels::Labels;
use crate::documents::report::OverlapReport;
use crate::overlap::{Counts, Overlap, Passage};
use crate::text::grams;
use crate::{AnyId, Result};

/// The characters that are shown on either side of a passage.
const CONTEXT: usize = 200;

struct Sample {
    passage: Passage,
    id: Marked,
    text: Marked,
    /// The start of the passage alone.
    quoted: String,
}

pub struct Quotations<'a> {
    overlap: &'a Overlap,
    /// Both of the references.
    labels: &'a Labels,
    excerpts: Excerpts,
    counts: [usize; BANDS],
    /// The first matches of each band.
    samples: [Vec<Sample>; BANDS],
}

impl<'a> Quotations<'a> {
    pub fn new(overlap: &'a Overlap, labels: &'a Labels, excerpts: Excerpts) -> Self {
        Self { overlap, labels, excerpts, counts: [0; BANDS], samples: Default::default() }
    }

    pub fn note(&mut self, id: &AnyId, text: &str, passages: &[Passage]) {
        for &passage @ Passage { coverage, start, end, .. } in passages {
            self.counts[band_of(coverage)] += 1;
            let samples = &mut self.samples[band_of(coverage)];
            if samples.len() < PAIRS {
                let byte =
                    |character| text.char_indices().nth(character).map_or(text.len(), |own| own.0);
                let [before, start, end, after] =
                    [start.saturating_sub(CONTEXT), start, end, end + CONTEXT].map(byte);
                let mut marked = Marked::new(SIDE_BYTES);
                marked.push(if before > 0 { "… " } else { "" }, false);
                marked.push(&text[before..start], false);
                marked.push_ends(&text[start..end], true, 8);
                marked.push(&text[end..after], false);
                marked.push(if after < text.len() { " …" } else { "" }, false);
                samples.push(Sample {
                    passage,
                    id: Marked::plain(&id.to_string()),
                    text: marked,
                    quoted: excerpt(&text[start..end]),
                });
            }
        }
    }

    /// `hits` has, for each reference, the documents that contain it.
    pub fn page(mut self, report: &OverlapReport, hits: &[u32]) -> Result<Page> {
        let (Counts { texts, matched, references, found, too_short, too_common, .. }, rule) =
            (report.counts, self.overlap.rule);
        let facts = [
            (
                "Rule",
                format!(
                    "a coverage of at least {}, on {}-grams of {}",
                    rule.coverage, rule.ngram, rule.by
                ),
            ),
            ("Input", report.input.to_string()),
            ("Reference", report.reference.to_string()),
            (
                "Found only whole",
                format!(
                    "{too_short} references of under 8 words, and {too_common} that are mostly wording which many share"
                ),
            ),
        ];
        let lead = format!(
            "<b>{matched} of {texts} documents</b> contain a reference. {found} of {references} references were found."
        );
        let mut page = Page::new("Passages", &lead, &facts);
        if matched == 0 {
            return Ok(page);
        }
        let advice = "Coverage is the share of a reference’s n-grams that a document has. Read the lowest range, and raise \
                      the coverage if those are no copies. In a reference, what the passage has too is marked.";
        page.chart(["coverage", "Matches", advice], rule.coverage, &self.counts);

        let mut most = Vec::from_iter(
            (0u32..).zip(hits).filter(|own| *own.1 > 0).map(|(at, &count)| (Reverse(count), at)),
        );
        most.sort_unstable();
        let id = |reference| self.labels.id(reference).map(|id| Marked::plain(&id.to_string()));
        let row = |&(Reverse(count), at): &(Reverse<u32>, u32)| {
            Ok((count as usize, id(at as usize)?, Marked::plain(&self.excerpts.get(at as usize)?)))
        };
        page.groups(
            ["The references found most often", "Documents", "Reference"],
            &most.iter().take(GROUPS).map(row).collect::<Result<Vec<_>>>()?,
        );

        for (band, mut samples) in
            self.samples.into_iter().enumerate().filter(|own| !own.1.is_empty())
        {
            samples.sort_by(|a, b| a.passage.coverage.total_cmp(&b.passage.coverage));
            samples.truncate(sample_size(&self.counts));
            page.band("Coverage", band, samples.len(), self.counts[band]);
            for Sample {
                passage: Passage { reference, coverage, start, end, .. },
                id: own,
                text,
                quoted,
            } in samples
            {
                let shared = shared_with(&self.excerpts.get(reference)?, &quoted, self.overlap);
                let sides = [
                    Shown { role: "Document", id: own, text },
                    Shown { role: "Reference", id: id(reference)?, text: shared },
                ];
                page.pair(coverage, &format!("characters {start} to {end}"), sides);
            }
        }
        Ok(page)
    }
}

/// The reference, with the n-grams marked that the passage has.
fn shared_with(reference: &str, passage: &str, Overlap { rule, .. }: &Overlap) -> Marked {
    let quoted = HashSet::<u64>::from_iter(rule.ngrams(rule.words(passage)));
    let (mut places, mut stretches) = (Vec::new(), Vec::<[usize; 2]>::new());
    grams::for_each_placed(reference, rule.by, |_, place| places.push(place));
    for (first, _) in
        rule.ngrams(rule.words(reference)).iter().enumerate().filter(|own| quoted.contains(own.1))
    {
        let [start, end] = [places[first].start, places[first + rule.ngram as usize - 1].end];
        match stretches.last_mut() {
            Some(last) if start <= last[1] + 1 => last[1] = end,
            _ => stretches.push([start, end]),
        }
    }
    let (mut marked, mut done) = (Marked::new(SIDE_BYTES), 0);
    for [start, end] in stretches {
        marked.push_ends(&reference[done..start], false, 2);
        marked.push_ends(&reference[start..end], true, 8);
        done = end;
    }
    marked.push_ends(&reference[done..], false, 2);
    marked
}
