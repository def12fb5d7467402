//! The report of a search for passages: each in its document, beside the reference.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use super::excerpts::{Excerpts, excerpt};
use super::marked::{Marked, Style};
use super::page::{
    BANDS, ChartWords, Fact, GROUPS, GroupRow, GroupWords, PAIRS, Page, SIDE_BYTES, Shown, band_of,
    sample_size,
};
use crate::documents::labels::Labels;
use crate::documents::report::OverlapReport;
use crate::overlap::{Counts, Overlap, Passage};
use crate::text::grams;
use crate::{AnyId, Result};

/// The characters that are shown on either side of a passage.
const CONTEXT: usize = 200;

const CHART: ChartWords = ChartWords {
    score: "coverage",
    counted: "Matches",
    advice: "Coverage is the share of a reference’s n-grams that a document has. Read the lowest range, and raise \
             the coverage if those are no copies. In a reference, what the passage has too is marked.",
};
const MOST_FOUND: GroupWords = GroupWords {
    title: "The references found most often",
    counted: "Documents",
    named: "Reference",
};

/// A match that the page may show.
struct Sample {
    passage: Passage,
    id: Marked,
    /// The passage in its context.
    text: Marked,
    /// The start of the passage alone.
    quoted: String,
}

impl Sample {
    fn new(id: &AnyId, text: &str, passage: Passage) -> Self {
        // A passage counts characters, and slices count bytes.
        let byte_at =
            |character| text.char_indices().nth(character).map_or(text.len(), |(byte, _)| byte);
        let before = byte_at(passage.start.saturating_sub(CONTEXT));
        let start = byte_at(passage.start);
        let end = byte_at(passage.end);
        let after = byte_at(passage.end + CONTEXT);

        let mut marked = Marked::new(SIDE_BYTES);
        if before > 0 {
            marked.push("… ", Style::Plain);
        }
        marked.push(&text[before..start], Style::Plain);
        marked.push_ends(&text[start..end], Style::Highlighted, 8);
        marked.push(&text[end..after], Style::Plain);
        if after < text.len() {
            marked.push(" …", Style::Plain);
        }

        let id = Marked::plain(&id.to_string());
        Self { passage, id, text: marked, quoted: excerpt(&text[start..end]) }
    }
}

/// Gathers samples while the input is searched, and then makes the page.
pub struct Quotations<'a> {
    overlap: &'a Overlap,
    reference_labels: &'a Labels,
    reference_excerpts: Excerpts,
    /// How many matches each band has.
    counts: [usize; BANDS],
    /// The first matches of each band.
    samples: [Vec<Sample>; BANDS],
}

impl<'a> Quotations<'a> {
    pub fn new(
        overlap: &'a Overlap,
        reference_labels: &'a Labels,
        reference_excerpts: Excerpts,
    ) -> Self {
        let samples = Default::default();
        Self { overlap, reference_labels, reference_excerpts, counts: [0; BANDS], samples }
    }

    /// Takes the passages that were found in one document.
    pub fn note(&mut self, id: &AnyId, text: &str, passages: &[Passage]) {
        for &passage in passages {
            let band = band_of(passage.coverage);
            self.counts[band] += 1;
            if self.samples[band].len() < PAIRS {
                self.samples[band].push(Sample::new(id, text, passage));
            }
        }
    }

    /// `hits` has, for each reference, the number of documents that contain it.
    pub fn page(mut self, report: &OverlapReport, hits: &[u32]) -> Result<Page> {
        let mut page = self.summary(report);
        if report.counts.matched == 0 {
            return Ok(page);
        }
        page.chart(CHART, self.overlap.rule.coverage, &self.counts);
        page.groups(MOST_FOUND, &self.most_found(hits)?);

        for (band, mut samples) in std::mem::take(&mut self.samples).into_iter().enumerate() {
            if samples.is_empty() {
                continue;
            }
            samples.sort_by(|a, b| a.passage.coverage.total_cmp(&b.passage.coverage));
            samples.truncate(sample_size(&self.counts));
            page.band("Coverage", band, samples.len(), self.counts[band]);
            for sample in samples {
                self.show(sample, &mut page)?;
            }
        }
        Ok(page)
    }

    /// A page with only the totals.
    fn summary(&self, report: &OverlapReport) -> Page {
        let Counts { texts, matched, references, found, too_short, too_common, .. } = report.counts;
        let rule = self.overlap.rule;
        let rule = format!(
            "a coverage of at least {}, on {}-grams of {}",
            rule.coverage, rule.ngram, rule.by
        );
        let only_whole = format!(
            "{too_short} references of under 8 words, and {too_common} that are mostly wording which many share"
        );
        let facts = [
            Fact::new("Rule", rule),
            Fact::new("Input", &report.input),
            Fact::new("Reference", &report.reference),
            Fact::new("Found only whole", only_whole),
        ];
        let lead = format!(
            "<b>{matched} of {texts} documents</b> contain a reference. {found} of {references} references were found."
        );
        Page::new("Passages", &lead, &facts)
    }

    fn most_found(&mut self, hits: &[u32]) -> Result<Vec<GroupRow>> {
        let mut found: Vec<usize> =
            (0..hits.len()).filter(|&reference| hits[reference] > 0).collect();
        found.sort_unstable_by_key(|&reference| (Reverse(hits[reference]), reference));

        let mut rows = Vec::new();
        for &reference in found.iter().take(GROUPS) {
            rows.push(GroupRow {
                count: hits[reference] as usize,
                id: self.reference_id(reference)?,
                start: Marked::plain(&self.reference_excerpts.get(reference)?),
            });
        }
        Ok(rows)
    }

    fn show(&mut self, sample: Sample, page: &mut Page) -> Result<()> {
        let Passage { reference, coverage, start, end, .. } = sample.passage;
        let reference_text = self.reference_excerpts.get(reference)?;
        let marked = mark_shared(&reference_text, &sample.quoted, self.overlap);
        let sides = [
            Shown { role: "Document", id: sample.id, text: sample.text },
            Shown { role: "Reference", id: self.reference_id(reference)?, text: marked },
        ];
        page.pair(coverage, &format!("characters {start} to {end}"), sides);
        Ok(())
    }

    fn reference_id(&self, reference: usize) -> Result<Marked> {
        Ok(Marked::plain(&self.reference_labels.id(reference)?.to_string()))
    }
}

/// The reference, with the n-grams marked that the passage has.
fn mark_shared(reference: &str, passage: &str, overlap: &Overlap) -> Marked {
    let mut marked = Marked::new(SIDE_BYTES);
    let mut done = 0;
    for Range { start, end } in shared_stretches(reference, passage, overlap) {
        marked.push_ends(&reference[done..start], Style::Plain, 2);
        marked.push_ends(&reference[start..end], Style::Highlighted, 8);
        done = end;
    }
    marked.push_ends(&reference[done..], Style::Plain, 2);
    marked
}

/// The bytes of `reference` that those n-grams cover. Stretches at most a byte apart are joined.
fn shared_stretches(reference: &str, passage: &str, overlap: &Overlap) -> Vec<Range<usize>> {
    let rule = overlap.rule;
    let quoted: HashSet<u64> = rule.ngrams(rule.words(passage)).into_iter().collect();
    let mut word_spans = Vec::new();
    grams::for_each_with_span(reference, rule.by, |_, span| word_spans.push(span));

    let mut stretches: Vec<Range<usize>> = Vec::new();
    for (first_word, ngram) in rule.ngrams(rule.words(reference)).iter().enumerate() {
        if !quoted.contains(ngram) {
            continue;
        }
        let start = word_spans[first_word].start;
        let end = word_spans[first_word + rule.ngram as usize - 1].end;
        match stretches.last_mut() {
            Some(last) if start <= last.end + 1 => last.end = end,
            _ => stretches.push(start..end),
        }
    }
    stretches
}
