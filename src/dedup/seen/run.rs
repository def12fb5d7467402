//! One run's dealings with the index: what it found there, and what it adds.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::catalogue::{ALIAS, Batch};
use super::drafts::Drafts;
use super::opening::SeenIndex;
use super::packing::data_of;
use super::recall::{Recall, Recollection, RememberedMatch};
use crate::dedup::decisions::Decisions;
use crate::dedup::finding::{Finding, Leader, REMEMBERED};
use crate::dedup::settings::Settings;
use crate::patch::Patch;
use crate::store::HeldByte;
use crate::text::Spelling;
use crate::{Error, Result};

/// Stands for a remembered leader in the decisions, until [`SeenRun::conclude`] has numbered those.
pub const UNNUMBERED: usize = usize::MAX;
const MAX_NAME_BYTES: usize = 255;

/// The index of remembered documents as one run sees it. Texts are known by their positions in the input.
pub(crate) struct SeenRun {
    recall: Arc<Recall>,
    seen: SeenIndex,
    /// The batches that count.
    earlier: Vec<Batch>,
    /// The batch that is being remembered, as the index has it so far.
    batch: Option<Batch>,
    /// Whether the index has that batch already.
    is_repeat: bool,
    /// With a batch, one for each text.
    drafts: Drafts,
    /// One for each text.
    marks: Vec<Marks>,
    /// The texts that have a match, by ascending position.
    matches: Vec<Matched>,
    /// The texts that the index has already, by ascending position.
    copies: Vec<StoredCopy>,
    /// Once decided, the ids of the remembered leaders, ascending.
    leaders: Vec<u64>,
    against_only: bool,
    /// Keeps the list of batches as it is, until this run's has joined it.
    _right: Option<HeldByte>,
}

/// What has been noticed about one text.
#[derive(Clone, Copy, Default)]
struct Marks {
    is_spared: bool,
    is_capped: bool,
    needs_alias: bool,
    is_too_large: bool,
    is_withdrawn: bool,
}

/// A text's best match in the index.
struct Matched {
    position: u32,
    best: RememberedMatch,
}

/// A document in the index that is the very text at a position.
struct StoredCopy {
    position: u32,
    id: u64,
}

impl SeenRun {
    /// With a batch it waits for any other run that has one.
    pub fn open(path: &Path, settings: &Settings) -> Result<Self> {
        let name = settings.batch.as_deref();
        if name.is_some_and(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
            let cause = format!("a batch's name has 1 to {MAX_NAME_BYTES} bytes");
            return Err(Error::invalid(cause));
        }
        let seen = SeenIndex::open(path, settings, name.is_some())?;
        let right = name.map(|_| seen.index.right_to_batches()).transpose()?;

        let mut earlier = seen.batches()?;
        let repeated = earlier.iter().position(|batch| Some(&*batch.name) == name);
        let batch = match repeated {
            // For a repeat, only the batches before it count.
            Some(index) => earlier.drain(index..).next(),
            None => name.map(|name| Batch::after(&earlier, name)),
        };

        let batch_ids = batch.as_ref().map_or(ALIAS..ALIAS, Batch::ids);
        let rule = settings.rule(seen.scheme.spelling);
        Ok(Self {
            recall: Recall::new(&seen, rule, batch_ids, batch.is_some())?.into(),
            seen,
            earlier,
            batch,
            is_repeat: repeated.is_some(),
            drafts: Drafts::new(settings.options.memory / 16),
            marks: Vec::new(),
            matches: Vec::new(),
            copies: Vec::new(),
            leaders: Vec::new(),
            against_only: settings.against_only,
            _right: right,
        })
    }

    /// What the threads look texts up with.
    pub fn recall(&self) -> Arc<Recall> {
        self.recall.clone()
    }

    /// How the index spells its words, which the run must follow.
    pub fn spelling(&self) -> Spelling {
        self.seen.scheme.spelling
    }

    /// Takes what was found for each text of the input in turn, which is nothing for one without words.
    pub fn push(&mut self, position: u32, found: Option<&Recollection>) -> Result<()> {
        let nothing = Recollection::default();
        let found = found.unwrap_or(&nothing);
        if let Some(best) = found.best {
            self.matches.push(Matched { position, best });
        }
        self.copies.extend(found.same.iter().map(|&id| StoredCopy { position, id }));
        self.marks.push(Marks {
            is_spared: found.is_spared,
            is_capped: found.is_capped,
            // Texts that are not compared with each other may be a crowd unnoticed.
            needs_alias: found.is_in_crowd || self.against_only,
            is_too_large: found.is_too_large(),
            is_withdrawn: false,
        });

        if self.batch.is_some() {
            let may_be_remembered = found.best.is_none() && !found.is_too_large();
            self.drafts.push(if may_be_remembered { found } else { &nothing })?;
        }
        Ok(())
    }

    /// The texts from this position on take no part after all.
    #[cfg(feature = "documents")]
    pub fn withdraw_from(&mut self, first: u32) {
        self.matches.truncate(self.matches.partition_point(|matched| matched.position < first));
        self.copies.truncate(self.copies.partition_point(|copy| copy.position < first));
        self.marks[first as usize..].fill(Marks { is_withdrawn: true, ..Marks::default() });
    }

    /// What the index has given for a text.
    pub fn finding(&self, position: u32) -> Finding {
        // Reference texts have no marks.
        let marks = self.marks.get(position as usize).copied().unwrap_or_default();
        let index = self.matches.binary_search_by_key(&position, |matched| matched.position).ok();
        let best = index.map(|index| Leader {
            similarity: self.matches[index].best.similarity,
            rank: REMEMBERED,
        });
        Finding { best, is_spared: marks.is_spared, is_capped: marks.is_capped }
    }

    /// Notes that the bands of this text as a whole do not tell it from others.
    pub fn note_crowded(&mut self, position: u32) {
        self.marks[position as usize].needs_alias = true;
    }

    /// Completes the decisions, with the remembered leaders numbered from `first` on. Refuses a run that
    /// can only be a mistake.
    pub fn conclude(&mut self, decisions: &mut Decisions, first: usize) -> Result<()> {
        self.number_leaders(decisions, first);

        let is_too_large =
            |&position: &usize| self.marks[position].is_too_large && decisions.is_kept(position);
        decisions.too_large = (0..self.marks.len()).filter(is_too_large).collect();

        self.refuse_lossy_repeat(decisions)?;
        self.refuse_unnamed_repeat(decisions)
    }

    fn number_leaders(&mut self, decisions: &mut Decisions, first: usize) {
        self.matches.retain(|matched| decisions.leaders[matched.position as usize] == UNNUMBERED);
        self.leaders = Vec::from_iter(self.matches.iter().map(|matched| matched.best.id));
        self.leaders.sort_unstable();
        self.leaders.dedup();
        for Matched { position, best } in &self.matches {
            let number = self.leaders.partition_point(|&leader| leader < best.id);
            decisions.leaders[*position as usize] = first + number;
        }
    }

    /// Refuses a repeat of a batch that does not keep all that the batch has.
    fn refuse_lossy_repeat(&self, decisions: &Decisions) -> Result<()> {
        let Some(batch) = self.batch.as_ref().filter(|_| self.is_repeat) else { return Ok(()) };
        let kept = self.documents_among(|position| decisions.is_kept(position));
        let lost = batch.documents.saturating_sub(batch.count_among(&kept));
        if lost == 0 {
            return Ok(());
        }

        let path = self.seen.path.display();
        let Batch { name, documents, .. } = batch;
        Err(Error::invalid(format!(
            "{path} has a batch {name:?} already, and this run would forget {lost} of its {documents} documents; if this is other data give it a new name, and else forget that batch first"
        )))
    }

    /// Refuses an input that holds the whole of an earlier batch and nothing new.
    fn refuse_unnamed_repeat(&self, decisions: &Decisions) -> Result<()> {
        let unremembered =
            decisions.removed().count() + decisions.skipped + decisions.too_large.len();
        if unremembered != decisions.leaders.len() {
            return Ok(());
        }
        let held = self.documents_among(|_| true);
        let is_held =
            |batch: &&Batch| batch.documents > 0 && batch.count_among(&held) >= batch.documents;
        let Some(Batch { name, .. }) = self.earlier.iter().rfind(is_held) else { return Ok(()) };

        let path = self.seen.path.display();
        Err(Error::invalid(format!(
            "the input holds the whole batch {name:?} of {path} and nothing new, so nothing would be kept; to repeat that batch, give its name"
        )))
    }

    /// The ids of the documents that are among the texts at some positions, ascending.
    fn documents_among(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<u64> {
        let wanted = self.copies.iter().filter(|copy| is_wanted(copy.position as usize));
        let mut ids = Vec::from_iter(wanted.map(|copy| copy.id));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// How many remembered documents are leaders.
    pub fn leader_count(&self) -> usize {
        self.leaders.len()
    }

    /// The name of a remembered leader, as `BATCH:ID`.
    pub fn leader_name(&self, number: usize) -> Result<String> {
        let id = self.leaders[number];
        let batch_number = (id >> 32) as u32;
        let index = self.earlier.binary_search_by_key(&batch_number, |batch| batch.number);
        let batch = index.map_or("", |index| &self.earlier[index].name);
        Ok(format!("{batch}:{}", self.recall.shelf.name(id)?))
    }

    /// The text of a remembered leader.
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
        let fingerprint_bytes = self.seen.index.width().bytes();

        let mut identities = HashSet::new();
        let mut reused_ids = HashSet::new();
        for position in (0..self.drafts.len()).filter(|&position| decisions.is_kept(position)) {
            let Some(draft) = self.drafts.get(position, fingerprint_bytes)? else { continue };
            let marks = self.marks[position];
            // Equal texts are all kept if they are not compared with each other, and one of them is enough.
            if marks.is_withdrawn || self.against_only && !identities.insert(draft.identity) {
                continue;
            }

            // In a repeat, a document keeps the id that it has.
            let reused_id = self
                .ids_of(position)
                .find(|&id| batch.ids().contains(&id) && reused_ids.insert(id));
            let id = match reused_id {
                Some(id) => id,
                None => batch.add()?,
            };

            let data = &data_of(&name(position)?, draft.packed());
            loader.load.push(
                id.into(),
                Patch { data: Some(data), ..Patch::bare(&draft.fingerprint()) },
                None,
            )?;
            if marks.needs_alias
                && let Some(alias) = draft.alias()
            {
                loader.load.push((id | ALIAS).into(), Patch::bare(&alias), None)?;
            }
        }
        self.seen.list(&batch, |id, patch| loader.load.push(id.into(), patch, None))?;

        // Its snapshot would keep the space of what is merged from being used again.
        drop(self.recall);
        drop(self.drafts);
        self.seen.keep_file();
        loader.commit().map(drop)
    }

    /// The ids under which the index has a text already.
    fn ids_of(&self, position: usize) -> impl Iterator<Item = u64> {
        let first = self.copies.partition_point(|copy| (copy.position as usize) < position);
        let copies = self.copies[first..].iter();
        copies.take_while(move |copy| copy.position as usize == position).map(|copy| copy.id)
    }
}
