//! The report of a deduplication: each removed document beside the kept one, with what differs marked.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::excerpts::{Excerpts, is_cut};
use super::marked::{Marked, Style};
use super::page::{
    BANDS, ChartWords, Fact, GROUPS, GroupRow, GroupWords, Page, SIDE_BYTES, Shown, band_of,
    sample_size,
};
use crate::Result;
use crate::dedup::{Decisions, Settings};
use crate::documents::census::Census;
use crate::documents::labels::Labels;
use crate::text::{By, grams};

/// After this, the marks on two long and shuffled texts are coarser.
const DIFF_TIME: Duration = Duration::from_millis(200);

const CHART: ChartWords = ChartWords {
    score: "similarity",
    counted: "Removed",
    advice: "Read the pairs of the lowest range. If both documents of one should stay, read the next range. \
             Set the threshold to the start of the first range with only true duplicates. About as many as the last column are then removed.",
};
const LARGEST_GROUPS: GroupWords =
    GroupWords { title: "The largest groups", counted: "Removed", named: "In favour of" };

/// All that the page is made from.
pub struct Removals<'a> {
    pub settings: &'a Settings,
    pub decisions: &'a Decisions,
    pub input: &'a Census,
    pub reference: Option<&'a Census>,
    pub labels: &'a Labels,
    pub excerpts: Excerpts,
}

/// Something of a removed document, and the same of its leader.
struct Pair<T> {
    removed: T,
    kept: T,
}

/// The removed documents that have one leader.
struct Group {
    size: u32,
    /// The position of the first of them.
    first: u32,
}

impl Removals<'_> {
    pub fn page(mut self) -> Result<Page> {
        let mut removed: Vec<u32> =
            self.decisions.removed().map(|position| position as u32).collect();
        let mut page = self.summary(removed.len());
        if removed.is_empty() {
            return Ok(page);
        }

        let mut counts = [0; BANDS];
        for &position in &removed {
            counts[band_of(self.decisions.similarities[position as usize])] += 1;
        }
        page.chart(CHART, self.settings.threshold(), &counts);
        page.groups(LARGEST_GROUPS, &self.largest_groups(&mut removed)?);
        self.show_samples(&mut removed, sample_size(&counts), &mut page)?;
        Ok(page)
    }

    /// A page with only the totals.
    fn summary(&self, removed: usize) -> Page {
        let Decisions { leaders, skipped, capped, spared, .. } = self.decisions;
        let mut facts = vec![Fact::new("Rule", self.rule()), Fact::new("Input", self.input)];
        if let Some(reference) = self.reference {
            facts.push(Fact::new("Reference", reference));
        }
        if let Some(index) = &self.settings.seen {
            facts.push(Fact::new("Seen", index.display()));
        }
        if *skipped > 0 {
            facts.push(Fact::new("Skipped", format!("{skipped}, which are kept")));
        }
        if *capped > 0 {
            let value = format!("{capped} had more candidates than are compared");
            facts.push(Fact::new("Capped", value));
        }
        if *spared > 0 {
            let cause = "are kept because they differ from a similar document in a value, a number or a sign";
            facts.push(Fact::new(
                "Spared",
                format!("{spared} {cause}; --loose would not keep them"),
            ));
        }

        let read = leaders.len();
        let lead = format!("Read {read}, kept {}, <b>removed {removed}</b>.", read - removed);
        Page::new("Duplicates", &lead, &facts)
    }

    fn rule(&self) -> String {
        match self.settings.by {
            By::Exact => "equal character for character".into(),
            by => format!(
                "a Jaccard index of at least {}, on {}-grams of {by}",
                self.settings.threshold(),
                self.settings.ngram()
            ),
        }
    }

    /// `removed` must ascend, and is left in another order.
    fn largest_groups(&mut self, removed: &mut [u32]) -> Result<Vec<GroupRow>> {
        let leaders = &self.decisions.leaders;
        let leader = |position: u32| leaders[position as usize];
        removed.sort_by_key(|&position| leader(position));
        let mut groups: Vec<Group> = removed
            .chunk_by(|&a, &b| leader(a) == leader(b))
            .map(|members| Group { size: members.len() as u32, first: members[0] })
            .collect();
        groups.sort_unstable_by_key(|group| (Reverse(group.size), group.first));

        let mut rows = Vec::new();
        for group in groups.iter().take(GROUPS) {
            let text = self.texts(group.first as usize)?.kept;
            let words: Vec<_> = text.split_whitespace().collect();
            rows.push(GroupRow {
                count: group.size as usize,
                id: self.id(leader(group.first))?,
                start: Marked::plain(&words.join(" ")),
            });
        }
        Ok(rows)
    }

    /// Shows at most `sample_size` pairs of each band, evenly spread, from the least similar up.
    fn show_samples(
        &mut self,
        removed: &mut [u32],
        sample_size: usize,
        page: &mut Page,
    ) -> Result<()> {
        let similarities = &self.decisions.similarities;
        let similarity = |position: u32| similarities[position as usize];
        let band = |position: u32| band_of(similarity(position));
        removed.sort_unstable_by(|&a, &b| similarity(a).total_cmp(&similarity(b)).then(a.cmp(&b)));

        for members in removed.chunk_by(|&a, &b| band(a) == band(b)) {
            let shown = members.len().min(sample_size);
            page.band("Similarity", band(members[0]), shown, members.len());
            for step in 0..shown {
                self.show(members[step * members.len() / shown] as usize, page)?;
            }
        }
        Ok(())
    }

    fn show(&mut self, removed: usize, page: &mut Page) -> Result<()> {
        let texts = self.texts(removed)?;
        let marked = mark_differences(&texts, self.settings.by);
        let remark = if is_cut(&texts.removed) || is_cut(&texts.kept) {
            "only the first 64 KiB are shown and marked"
        } else {
            ""
        };
        let sides = [
            Shown { role: "Removed", id: self.id(removed)?, text: marked.removed },
            Shown {
                role: "Kept",
                id: self.id(self.decisions.leaders[removed])?,
                text: marked.kept,
            },
        ];
        page.pair(self.decisions.similarities[removed], remark, sides);
        Ok(())
    }

    fn id(&self, position: usize) -> Result<Marked> {
        Ok(Marked::plain(&self.labels.id(position)?.to_string()))
    }

    /// The excerpts of a removed document and of its leader.
    fn texts(&mut self, removed: usize) -> Result<Pair<String>> {
        let excerpt = self.excerpts.get(removed)?;
        if self.settings.by == By::Exact {
            // The two are equal. What follows a NUL says how the text was divided among its fields.
            let text = excerpt.split('\0').next().unwrap_or_default();
            return Ok(Pair { removed: text.into(), kept: text.into() });
        }
        Ok(Pair { removed: excerpt, kept: self.excerpts.get(self.decisions.leaders[removed])? })
    }
}

/// Marks the words that only one of the texts has at that point.
fn mark_differences(texts: &Pair<String>, by: By) -> Pair<Marked> {
    let removed = Words::new(&texts.removed, by);
    let kept = Words::new(&texts.kept, by);
    let deadline = Some(Instant::now() + DIFF_TIME);
    let mut changes =
        capture_diff_slices_deadline(Algorithm::Myers, &removed.hashes, &kept.hashes, deadline);
    changes.retain(|change| change.tag() != DiffTag::Equal);
    Pair {
        removed: removed.mark(changes.iter().map(DiffOp::old_range)),
        kept: kept.mark(changes.iter().map(DiffOp::new_range)),
    }
}

/// A text, with the hash and the bytes of each of its words.
struct Words<'a> {
    text: &'a str,
    hashes: Vec<u64>,
    spans: Vec<Range<usize>>,
}

impl<'a> Words<'a> {
    fn new(text: &'a str, by: By) -> Self {
        let mut words = Self { text, hashes: Vec::new(), spans: Vec::new() };
        grams::for_each_with_span(text, by, |hash, span| {
            words.hashes.push(hash);
            words.spans.push(span);
        });
        words
    }

    /// The text, with these ranges of words marked.
    fn mark(&self, changes: impl Iterator<Item = Range<usize>>) -> Marked {
        let Self { text, spans, .. } = self;
        let mut marked = Marked::new(SIDE_BYTES);
        let mut end = 0;
        for words in changes {
            // Where only the other side has words, this one is shown all the same.
            let start = spans.get(words.start).map_or(text.len(), |span| span.start).max(end);
            marked.push_ends(&text[end..start], Style::Plain, 1);
            end = words.last().map_or(start, |last| spans[last].end.max(start));
            marked.push_ends(&text[start..end], Style::Highlighted, 2);
        }
        marked.push_ends(&text[end..], Style::Plain, 1);
        marked
    }
}
