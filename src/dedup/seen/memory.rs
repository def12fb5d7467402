//! One run's dealings with the index: what it found there, and what it adds.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::catalogue::{ALIAS, Batch};
use super::entry::data_of;
use super::opening::SeenIndex;
use super::recall::{Recall, Recollection};
use crate::dedup::decisions::Decisions;
use crate::dedup::settings::Settings;
use crate::dedup::settle::{Finding, Match, REMEMBERED};
use crate::item::Body;
use crate::support::spill::Blobs;
use crate::text::Spelling;
use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 255;

pub(crate) struct Memory {
    pub(in crate::dedup) recall: Arc<Recall>,
    seen: SeenIndex,
    /// The batches that count.
    earlier: Vec<Batch>,
    /// The batch that is being remembered, as the index has it so far.
    batch: Option<Batch>,
    is_repeat: bool,
    /// With a batch, each text's fingerprint, that of its alias, and its packed record. The numbers are
    /// the alias's bytes, and the two halves of its identity.
    records: Blobs<3>,
    /// One for each text.
    marks: Vec<Marks>,
    matches: Vec<Recalled>,
    /// By position, the id of each document that is that very text.
    same: Vec<(u32, u64)>,
    /// Once decided, the ids of the remembered leaders, ascending.
    leaders: Vec<u64>,
    against_only: bool,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    is_spared: bool,
    is_capped: bool,
    needs_alias: bool,
    is_too_large: bool,
    is_withdrawn: bool,
}

/// A text's best match in the index.
struct Recalled {
    position: u32,
    similarity: f64,
    id: u64,
}

impl Memory {
    /// With a batch it takes the index's lock, and holds it until it is dropped.
    pub(in crate::dedup) fn open(path: &Path, settings: &Settings) -> Result<Self> {
        let name = settings.batch.as_deref();
        if name.is_some_and(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
            let cause = format!("a batch's name has 1 to {MAX_NAME_BYTES} bytes");
            return Err(Error::invalid(cause));
        }
        let seen = SeenIndex::open(path, settings, name.is_some())?;
        let mut earlier = seen.batches()?;
        let place = earlier.iter().position(|batch| Some(&*batch.name) == name);
        let new = name.map(|name| Batch::after(&earlier, name));
        let batch = place.and_then(|place| earlier.drain(place..).next()).or(new);
        let repeated = batch.as_ref().map_or(ALIAS..ALIAS, Batch::ids);
        let rule = settings.sketcher(seen.scheme.spelling).rule;
        Ok(Self {
            recall: Recall::new(&seen, rule, repeated, batch.is_some())?.into(),
            seen,
            earlier,
            batch,
            is_repeat: place.is_some(),
            records: Blobs::new(settings.options.memory / 16),
            marks: Vec::new(),
            matches: Vec::new(),
            same: Vec::new(),
            leaders: Vec::new(),
            against_only: settings.against_only,
        })
    }

    pub(in crate::dedup) fn spelling(&self) -> Spelling {
        self.seen.scheme.spelling
    }

    /// Takes each text of the input in turn.
    pub(in crate::dedup) fn push(
        &mut self,
        position: u32,
        found: Option<&Recollection>,
    ) -> Result<()> {
        let nothing = Recollection::default();
        let found = found.unwrap_or(&nothing);
        self.matches.extend(found.best.map(|(similarity, id)| Recalled {
            position,
            similarity,
            id,
        }));
        self.same.extend(found.same.iter().map(|&id| (position, id)));
        self.marks.push(Marks {
            is_spared: found.is_spared,
            is_capped: found.is_capped,
            // Texts that are not compared with each other may be a crowd unnoticed.
            needs_alias: found.is_in_crowd || self.against_only,
            is_too_large: found.is_too_large(),
            is_withdrawn: false,
        });
        if self.batch.is_none() {
            return Ok(());
        }
        let Recollection { fingerprint, alias, packed, identity, .. } =
            if found.best.is_some() || found.is_too_large() { &nothing } else { found };
        let record = [cast_slice(fingerprint), cast_slice(alias), &packed[..]].concat();
        self.records
            .push(&record, [8 * alias.len() as u64, *identity as u64, (identity >> 64) as u64])
    }

    /// The latest texts take no part after all.
    #[cfg_attr(not(feature = "documents"), allow(dead_code))]
    pub(in crate::dedup) fn withdraw(&mut self, positions: Range<u32>) {
        self.matches
            .truncate(self.matches.partition_point(|found| found.position < positions.start));
        self.same.truncate(self.same.partition_point(|&(position, _)| position < positions.start));
        self.marks[positions.start as usize..]
            .fill(Marks { is_withdrawn: true, ..Marks::default() });
    }

    /// What the index has given for a text.
    pub(in crate::dedup) fn finding(&self, position: u32) -> Finding {
        let Marks { is_spared, is_capped, .. } =
            self.marks.get(position as usize).copied().unwrap_or_default();
        let at = self.matches.binary_search_by_key(&position, |found| found.position);
        let best =
            at.ok().map(|at| Match { similarity: self.matches[at].similarity, leader: REMEMBERED });
        Finding { best, is_spared, is_capped }
    }

    /// The bands of this text as a whole do not tell it from others.
    pub(in crate::dedup) fn note_crowded(&mut self, position: u32) {
        self.marks[position as usize].needs_alias = true;
    }

    /// Numbers the remembered leaders from `first` on, where `decisions` has `unnumbered` for them.
    /// Refuses a run that can only be a mistake.
    pub(in crate::dedup) fn conclude(
        &mut self,
        decisions: &mut Decisions,
        unnumbered: usize,
        first: usize,
    ) -> Result<()> {
        self.matches.retain(|found| decisions.leaders[found.position as usize] == unnumbered);
        self.leaders = Vec::from_iter(self.matches.iter().map(|found| found.id));
        self.leaders.sort_unstable();
        self.leaders.dedup();
        for &Recalled { position, id, .. } in &self.matches {
            decisions.leaders[position as usize] =
                first + self.leaders.partition_point(|&leader| leader < id);
        }
        let is_too_large =
            |&position: &usize| self.marks[position].is_too_large && decisions.is_kept(position);
        decisions.too_large = (0..self.marks.len()).filter(is_too_large).collect();
        self.refuse_mistakes(decisions)
    }

    /// The ids of the documents that are among the texts at some positions, ascending.
    fn documents_among(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<u64> {
        let wanted = self.same.iter().filter(|&&(position, _)| is_wanted(position as usize));
        let mut ids = Vec::from_iter(wanted.map(|&(_, id)| id));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    fn refuse_mistakes(&self, decisions: &Decisions) -> Result<()> {
        let path = self.seen.path.display();
        if let Some(batch @ Batch { name, documents, .. }) =
            self.batch.as_ref().filter(|_| self.is_repeat)
        {
            let kept_again =
                batch.count_among(&self.documents_among(|position| decisions.is_kept(position)));
            if let lost @ 1.. = documents.saturating_sub(kept_again) {
                return Err(Error::invalid(format!(
                    "{path} has a batch {name:?} already, and this run would forget {lost} of its {documents} documents; if this is other data give it a new name, and else forget that batch first"
                )));
            }
        }
        let unremembered =
            decisions.removed().count() + decisions.skipped + decisions.too_large.len();
        let held = self.documents_among(|_| unremembered == decisions.leaders.len());
        let is_held =
            |batch: &&Batch| batch.documents > 0 && batch.count_among(&held) >= batch.documents;
        match self.earlier.iter().rfind(is_held) {
            Some(Batch { name, .. }) => Err(Error::invalid(format!(
                "the input holds the whole batch {name:?} of {path} and nothing new, so nothing would be kept; to repeat that batch, give its name"
            ))),
            None => Ok(()),
        }
    }

    /// How many remembered documents are leaders.
    pub fn leader_count(&self) -> usize {
        self.leaders.len()
    }

    /// One of those as `BATCH:ID`.
    pub fn leader_name(&self, number: usize) -> Result<String> {
        let id = self.leaders[number];
        let batch = self.earlier.binary_search_by_key(&((id >> 32) as u32), |batch| batch.number);
        let name = self.recall.shelf.name(id)?;
        Ok(format!("{}:{name}", batch.map_or("", |at| &self.earlier[at].name)))
    }

    #[cfg(feature = "documents")]
    pub fn leader_text(&self, number: usize) -> Result<String> {
        Ok(self.recall.shelf.record(self.leaders[number])?.text)
    }

    /// Whether the run's batch is one that the index does not have yet.
    #[cfg(feature = "documents")]
    pub fn is_new_batch(&self) -> bool {
        self.batch.is_some() && !self.is_repeat
    }

    /// Commits the kept texts as the batch, if there is one. `name` gives the id at a position.
    pub fn remember(
        mut self,
        decisions: &Decisions,
        name: impl Fn(usize) -> Result<String>,
    ) -> Result<()> {
        let Some(mut batch) = self.batch.take() else { return Ok(()) };
        let mut loader = self.seen.index.load()?;
        // Equal texts are all kept if they are not compared with each other, and one of them is enough.
        let mut identities = HashSet::new();
        let mut reused_ids = HashSet::new();
        for position in (0..self.records.len()).filter(|&position| decisions.is_kept(position)) {
            let (record, [alias_bytes, identity @ ..]) = self.records.get(position)?;
            let marks = self.marks[position];
            if record.is_empty()
                || marks.is_withdrawn
                || self.against_only && !identities.insert(identity)
            {
                continue;
            }
            let (fingerprint, rest) = record.split_at(self.seen.index.width().bytes());
            let (alias, packed) = rest.split_at(alias_bytes as usize);
            let stored = self
                .ids_of(position)
                .find(|&id| batch.ids().contains(&id) && reused_ids.insert(id));
            let id = stored.map_or_else(|| batch.add(), Ok)?;
            let data = &data_of(&name(position)?, packed);
            loader.push_body(
                id.into(),
                Body { data, ..Body::bare(&pod_collect_to_vec(fingerprint)) },
                None,
            )?;
            if marks.needs_alias && !alias.is_empty() {
                loader.push_body(
                    (id | ALIAS).into(),
                    Body::bare(&pod_collect_to_vec(alias)),
                    None,
                )?;
            }
        }
        self.seen.list(&batch, |id, body| loader.push_body(id.into(), body, None))?;
        // Its snapshot would keep the space of what is merged from being used again.
        drop((self.recall, self.records));
        self.seen.keep_file();
        loader.commit().map(drop)
    }

    /// Those under which the index has a text already.
    fn ids_of(&self, position: usize) -> impl Iterator<Item = u64> {
        let first = self.same.partition_point(|&(other, _)| (other as usize) < position);
        let found =
            self.same[first..].iter().take_while(move |&&(other, _)| other as usize == position);
        found.map(|&(_, id)| id)
    }
}
