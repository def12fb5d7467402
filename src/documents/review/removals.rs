//! The report of a deduplication: each removed document beside the kept one, with what differs marked.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::excerpts::{Excerpts, is_cut};
use super::marked::Marked;
use super::page::{BANDS, GROUPS, Page, SIDE_BYTES, Shown, band_of, sample_size};
use crate::Result;
use crate::dedup::{Decisions, Settings};
use crate::documents::census::Census;
use crate::documents::labels::Labels;
use crate::text::{By, grams};

/// After this, the marks on two long and shuffled texts are coarser.
const DIFF_TIME: Duration = Duration::from_millis(200);

pub struct Removals<'a> {
    pub settings: &'a Settings,
    pub decisions: &'a Decisions,
    pub sides: (&'a Census, Option<&'a Census>),
    pub labels: &'a Labels,
    pub excerpts: Excerpts,
}

impl Removals<'_> {
    pub fn page(mut self) -> Result<Page> {
        let Decisions { leaders, similarities, .. } = self.decisions;
        let mut removed = Vec::from_iter(self.decisions.removed().map(|position| position as u32));
        let mut page = self.start(removed.len());
        if removed.is_empty() {
            return Ok(page);
        }
        let (similarity, mut counts) =
            (|position: &u32| similarities[*position as usize], [0; BANDS]);
        removed.iter().for_each(|position| counts[band_of(similarity(position))] += 1);
        let advice = "Read the pairs of the lowest range. If both documents of one should stay, read the next range. \
                      Set the threshold to the start of the first range with only true duplicates. About as many as the last column are then removed.";
        page.chart(["similarity", "Removed", advice], self.settings.threshold(), &counts);

        removed.sort_by_key(|&position| leaders[position as usize]);
        let groups = removed.chunk_by(|&a, &b| leaders[a as usize] == leaders[b as usize]);
        let mut groups =
            Vec::from_iter(groups.map(|group| (Reverse(group.len() as u32), group[0])));
        groups.sort_unstable();
        let row = |&(Reverse(count), first): &(Reverse<u32>, u32)| {
            let text =
                self.texts(first as usize)?[1].split_whitespace().collect::<Vec<_>>().join(" ");
            Ok((count as usize, self.id(leaders[first as usize])?, Marked::plain(&text)))
        };
        page.groups(
            ["The largest groups", "Removed", "In favour of"],
            &groups.iter().take(GROUPS).map(row).collect::<Result<Vec<_>>>()?,
        );

        removed.sort_unstable_by(|a, b| similarity(a).total_cmp(&similarity(b)).then(a.cmp(b)));
        for band in removed.chunk_by(|a, b| band_of(similarity(a)) == band_of(similarity(b))) {
            let shown = band.len().min(sample_size(&counts));
            page.band("Similarity", band_of(similarity(&band[0])), shown, band.len());
            (0..shown).try_for_each(|step| {
                self.show(band[step * band.len() / shown] as usize, &mut page)
            })?;
        }
        Ok(page)
    }

    fn start(&self, removed: usize) -> Page {
        let (Decisions { leaders, skipped, capped, spared, .. }, Settings { by, seen, .. }) =
            (self.decisions, self.settings);
        let rule = match by {
            By::Exact => "equal character for character".into(),
            _ => format!(
                "a Jaccard index of at least {}, on {}-grams of {by}",
                self.settings.threshold(),
                self.settings.ngram()
            ),
        };
        let mut facts = vec![("Rule", rule), ("Input", self.sides.0.to_string())];
        facts.extend(self.sides.1.map(|census| ("Reference", census.to_string())));
        facts.extend(seen.iter().map(|path| ("Seen", path.display().to_string())));
        facts.extend((*skipped > 0).then(|| ("Skipped", format!("{skipped}, which are kept"))));
        facts.extend(
            (*capped > 0)
                .then(|| ("Capped", format!("{capped} had more candidates than are compared"))),
        );
        facts.extend((*spared > 0).then(|| {
            let cause = "are kept because they differ from a similar document in a value, a number or a sign";
            ("Spared", format!("{spared} {cause}; --loose would not keep them"))
        }));
        let lead = format!(
            "Read {}, kept {}, <b>removed {removed}</b>.",
            leaders.len(),
            leaders.len() - removed
        );
        Page::new("Duplicates", &lead, &facts)
    }

    fn id(&self, position: usize) -> Result<Marked> {
        Ok(Marked::plain(&self.labels.id(position)?.to_string()))
    }

    /// Those of a removed document and of its leader.
    fn texts(&mut self, removed: usize) -> Result<[String; 2]> {
        let own = self.excerpts.get(removed)?;
        if self.settings.by != By::Exact {
            return Ok([own, self.excerpts.get(self.decisions.leaders[removed])?]);
        }
        // What follows a NUL says how the text was divided among its fields.
        Ok([(); 2].map(|()| own.split('\0').next().unwrap_or_default().into()))
    }

    fn show(&mut self, removed: usize, page: &mut Page) -> Result<()> {
        let texts = self.texts(removed)?;
        let [own, kept] = differences(&texts, self.settings.by);
        let remark = if texts.iter().any(|text| is_cut(text)) {
            "only the first 64 KiB are shown and marked"
        } else {
            ""
        };
        let sides = [
            Shown { role: "Removed", id: self.id(removed)?, text: own },
            Shown { role: "Kept", id: self.id(self.decisions.leaders[removed])?, text: kept },
        ];
        page.pair(self.decisions.similarities[removed], remark, sides);
        Ok(())
    }
}

/// Marks the words that only one of the texts has at that point.
fn differences(texts: &[String; 2], by: By) -> [Marked; 2] {
    let words = texts.each_ref().map(|text| {
        let mut words: (Vec<u64>, Vec<Range<usize>>) = Default::default();
        grams::for_each_placed(text, by, |hash, place| words.extend([(hash, place)]));
        words
    });
    let steps = capture_diff_slices_deadline(
        Algorithm::Myers,
        &words[0].0,
        &words[1].0,
        Some(Instant::now() + DIFF_TIME),
    );
    [0, 1].map(|side| {
        let (text, places, mut marked, mut end) =
            (&texts[side], &words[side].1, Marked::new(SIDE_BYTES), 0);
        for step in steps.iter().filter(|step| step.tag() != DiffTag::Equal) {
            let own = if side == 0 { step.old_range() } else { step.new_range() };
            // Where only the other side has words, this one is shown all the same.
            let start = places.get(own.start).map_or(text.len(), |place| place.start).max(end);
            marked.push_ends(&text[end..start], false, 1);
            end = own.last().map_or(start, |last| places[last].end.max(start));
            marked.push_ends(&text[start..end], true, 2);
        }
        marked.push_ends(&text[end..], false, 1);
        marked
    })
}
