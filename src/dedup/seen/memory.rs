//! One run's dealings with the index: what it found there, and what it adds.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::catalogue::{BEGUN, Batch, batches_of, first_id, scheme_of};
use super::recall::{Recall, Recollection, data_of};
use super::scheme::Scheme;
use crate::dedup::decisions::Decisions;
use crate::dedup::settings::Settings;
use crate::item::Body;
use crate::spill::Blobs;
use crate::{AnyIndex, Error, IdKind, Item, MAX_DATA_BYTES, MAX_ID_BYTES, Result};

const MAX_NAME_BYTES: usize = 255;
const MAX_PACKED_BYTES: usize = MAX_DATA_BYTES - MAX_ID_BYTES - 2;

pub(crate) struct Memory {
    /// Declared first, so that the file is removed while it is still locked.
    created: Created,
    index: AnyIndex,
    pub(in crate::dedup) recall: Arc<Recall>,
    /// The batches that count.
    earlier: Vec<Batch>,
    /// The batch that is being remembered, as the index has it so far.
    own: Option<Batch>,
    is_listed: bool,
    #[cfg(feature = "documents")]
    is_begun: bool,
    /// With a batch, each text's fingerprint and packed text, and whether it was too large.
    records: Blobs<1>,
    /// By position: the similarity and id of its match; the id of each text with the same set.
    matches: Vec<(u32, f64, u64)>,
    equal: Vec<(u32, u64)>,
    /// Once decided, the ids of the remembered leaders, ascending.
    leaders: Vec<u64>,
    withdrawn: Vec<std::ops::Range<u32>>,
    /// The sets that have been remembered, where equal ones may all be kept.
    sets: Option<HashSet<[u64; 2]>>,
}

/// The file in which some of a run's documents stay if they are kept.
pub(crate) struct Home {
    /// A hash of its resolved path.
    pub file: u64,
    pub positions: std::ops::Range<usize>,
}

/// An index that this run has made, which goes again unless something is committed to it.
struct Created(Option<PathBuf>);

impl Drop for Created {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}

fn open(path: &Path, wanted: Scheme, settings: &Settings) -> Result<(AnyIndex, Created)> {
    let options = &settings.options;
    let Some(name) = &settings.batch else {
        return Ok((AnyIndex::open_read_only(path, options)?, Created(None)));
    };
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(Error::InvalidArgument(format!(
            "a batch's name has 1 to {MAX_NAME_BYTES} bytes"
        )));
    }
    let new =
        options.clone().recipe(wanted).tables(wanted.tables()).multi(false).attributes([""; 0]);
    match AnyIndex::create(path, wanted.width()?, IdKind::Number, &new) {
        Err(Error::AlreadyExists { .. }) => Ok((AnyIndex::open(path, options)?, Created(None))),
        index => Ok((index?, Created(Some(path.into())))),
    }
}

impl Memory {
    /// With a batch it takes the index's lock, and holds it until it is dropped.
    pub(in crate::dedup) fn open(path: &Path, settings: &Settings) -> Result<Self> {
        let (jaccard, wanted) = (
            settings.threshold(),
            Scheme::new(settings.by, settings.ngram(), settings.threshold()),
        );
        let (index, created) = open(path, wanted, settings)?;
        let view = index.snapshot()?;
        let (scheme, shown) = (scheme_of(&view, path)?, path.display());
        if (scheme.by, scheme.ngram) != (wanted.by, wanted.ngram) {
            return Err(Error::InvalidArgument(format!(
                "{shown} remembers texts by {} with an n-gram of {}, not by {} with {}; compare them in that way, or name a new index",
                scheme.by, scheme.ngram, wanted.by, wanted.ngram
            )));
        } else if !scheme.serves(jaccard) {
            return Err(Error::InvalidArgument(format!(
                "{shown} serves thresholds from {}, and at {jaccard} would miss duplicates; a new index serves the threshold of its first run",
                scheme.least_jaccard()
            )));
        }
        let mut earlier = batches_of(&view, path)?;
        let next = earlier.last().map_or(1, |last| last.number.saturating_add(1));
        let place = earlier.iter().position(|own| Some(&own.name) == settings.batch.as_ref());
        let new = settings.batch.clone().map(|name| Batch {
            name,
            documents: 0,
            number: next,
            homes: Default::default(),
        });
        let own = place.and_then(|place| earlier.drain(place..).next()).or(new);
        let ids = own.as_ref().map_or(first_id(next)..first_id(next), Batch::ids);
        let (matches, equal, leaders, withdrawn) = Default::default();
        Ok(Self {
            #[cfg(feature = "documents")]
            is_begun: own.is_some()
                && view.data(BEGUN)? == settings.batch.clone().map(String::into_bytes),
            recall: Recall::new(view, path.into(), scheme, ids, jaccard)?.into(),
            records: Blobs::new(settings.options.memory / 16),
            is_listed: place.is_some(),
            sets: settings.against_only.then(HashSet::new),
            created,
            index,
            earlier,
            own,
            matches,
            equal,
            leaders,
            withdrawn,
        })
    }

    /// Takes each text of the input in turn.
    pub(in crate::dedup) fn push(
        &mut self,
        position: u32,
        found: Option<&Recollection>,
    ) -> Result<()> {
        let (mut record, mut is_too_large) = (Vec::new(), false);
        if let Some(Recollection { best, equal, fingerprint, packed, .. }) = found {
            self.matches.extend(best.map(|(similarity, id)| (position, similarity, id)));
            self.equal.extend(equal.iter().map(|&id| (position, id)));
            is_too_large = packed.len() > MAX_PACKED_BYTES;
            if self.own.is_some() && best.is_none() && !is_too_large {
                record = [cast_slice(fingerprint), &packed[..]].concat();
            }
        }
        self.own.iter().try_for_each(|_| self.records.push(&record, [is_too_large.into()]))
    }

    /// The latest texts take no part after all.
    #[cfg(feature = "documents")]
    pub(in crate::dedup) fn withdraw(&mut self, positions: std::ops::Range<u32>) {
        self.matches.truncate(self.matches.partition_point(|own| own.0 < positions.start));
        self.equal.truncate(self.equal.partition_point(|own| own.0 < positions.start));
        self.withdrawn.push(positions);
    }

    fn is_withdrawn(&self, position: u32) -> bool {
        let next = self.withdrawn.get(self.withdrawn.partition_point(|own| own.end <= position));
        next.is_some_and(|own| own.contains(&position))
    }

    /// The similarity and id of a text's match.
    pub(in crate::dedup) fn match_of(&self, position: u32) -> Option<(f64, u64)> {
        let at = self.matches.binary_search_by_key(&position, |own| own.0).ok()?;
        Some((self.matches[at].1, self.matches[at].2))
    }

    /// Numbers the remembered leaders from `first` on, where `decisions` has `unnumbered` for them.
    /// Refuses a run that can only be a mistake.
    pub(in crate::dedup) fn conclude(
        &mut self,
        decisions: &mut Decisions,
        unnumbered: usize,
        first: usize,
    ) -> Result<()> {
        self.matches.retain(|own| decisions.leaders[own.0 as usize] == unnumbered);
        self.leaders = Vec::from_iter(self.matches.iter().map(|own| own.2));
        self.leaders.sort_unstable();
        self.leaders.dedup();
        for &(position, _, id) in &self.matches {
            decisions.leaders[position as usize] =
                first + self.leaders.partition_point(|&own| own < id);
        }
        for position in 0..self.records.len() {
            if self.records.numbers(position)? == [1]
                && decisions.is_kept(position)
                && !self.is_withdrawn(position as u32)
            {
                decisions.too_large.push(position);
            }
        }
        self.refuse_mistakes(decisions)
    }

    fn refuse_mistakes(&self, decisions: &Decisions) -> Result<()> {
        let distinct_ids = |is_wanted: &dyn Fn(usize) -> bool| {
            let mut ids = Vec::from_iter(
                self.equal.iter().filter(|own| is_wanted(own.0 as usize)).map(|own| own.1),
            );
            ids.sort_unstable();
            ids.dedup();
            move |batch: &Batch| batch.count_among(&ids)
        };
        let path = self.recall.path.display();
        if let Some(batch @ Batch { name, documents, .. }) =
            self.own.as_ref().filter(|_| self.is_listed)
            && let lost @ 1.. = documents
                .saturating_sub(distinct_ids(&|position| decisions.is_kept(position))(batch))
        {
            return Err(Error::InvalidArgument(format!(
                "{path} has a batch {name:?} already, and this run would forget {lost} of its {documents} documents; if this is other data give it a new name, and else forget that batch first"
            )));
        }
        let kept = decisions.leaders.len()
            - decisions.removed().count()
            - decisions.skipped
            - decisions.too_large.len();
        let held = distinct_ids(&|_| kept == 0);
        match self
            .earlier
            .iter()
            .rfind(|batch| batch.documents > 0 && held(batch) >= batch.documents)
        {
            Some(Batch { name, .. }) => Err(Error::InvalidArgument(format!(
                "the input holds the whole batch {name:?} of {path} and nothing new, so nothing would be kept; to repeat that batch, give its name"
            ))),
            None => Ok(()),
        }
    }

    /// The earlier batch that left its documents in this file, if they are all still there. To clean
    /// the file in place would remove each as a duplicate of itself.
    #[cfg(feature = "documents")]
    pub fn batch_in(&self, Home { file, positions }: &Home) -> Option<&str> {
        let first = |position| self.equal.partition_point(|own| (own.0 as usize) < position);
        let mut ids = Vec::from_iter(
            self.equal[first(positions.start)..first(positions.end)].iter().map(|own| own.1),
        );
        ids.sort_unstable();
        ids.dedup();
        let is_there = |batch: &&Batch| {
            batch.homes.get(file).is_some_and(|&count| batch.count_among(&ids) >= count)
        };
        self.earlier.iter().find(is_there).map(|batch| &*batch.name)
    }

    /// How many remembered documents are leaders.
    pub fn leader_count(&self) -> usize {
        self.leaders.len()
    }

    /// One of those as `BATCH:ID`, and its text if that is wanted.
    pub fn leader(&self, number: usize, wants_text: bool) -> Result<(String, String)> {
        let id = self.leaders[number];
        let batch = self.earlier.binary_search_by_key(&((id >> 32) as u32), |own| own.number);
        let (name, text) = self.recall.read(id, wants_text)?;
        Ok((format!("{}:{name}", batch.map_or("", |at| &self.earlier[at].name)), text))
    }

    /// Whether an earlier run of this batch may have put its outputs in place.
    #[cfg(feature = "documents")]
    pub fn is_repeat(&self) -> bool {
        self.is_listed || self.is_begun
    }

    /// Notes that inputs are about to be replaced, so that a run after a kill knows itself for a repeat.
    #[cfg(feature = "documents")]
    pub fn begin(&mut self) -> Result<()> {
        let Some(batch) = self.own.as_ref().filter(|_| !self.is_repeat()) else { return Ok(()) };
        self.created.0 = None;
        self.index.insert_item(BEGUN, &self.plain_item(batch.name.clone().into()))
    }

    fn plain_item(&self, data: Vec<u8>) -> Item {
        Item::new([vec![0; self.index.width().bytes()]]).data(data)
    }

    /// Commits the kept texts as the batch, if there is one. `name` gives the id at a position.
    pub fn remember(
        mut self,
        decisions: &Decisions,
        homes: &[Home],
        name: impl Fn(usize) -> Result<String>,
    ) -> Result<()> {
        let Some(mut batch) = self.own.take() else { return Ok(()) };
        batch.homes.clear();
        let (mut loader, set_at) = (self.index.load()?, self.recall.scheme.bands / 2);
        for position in (0..self.records.len()).filter(|&position| decisions.is_kept(position)) {
            let (record, _) = self.records.get(position)?;
            let Some((words, packed)) = record.split_at_checked(self.index.width().bytes()) else {
                continue;
            };
            let words: &[u64] = &pod_collect_to_vec(words);
            if self.is_withdrawn(position as u32)
                || self
                    .sets
                    .as_mut()
                    .is_some_and(|sets| !sets.insert([words[set_at], words[set_at + 1]]))
            {
                continue;
            }
            let equal =
                &self.equal[self.equal.partition_point(|own| (own.0 as usize) < position)..];
            let mut equal =
                equal.iter().take_while(|own| own.0 as usize == position).map(|own| own.1);
            let id = equal.find(|id| batch.ids().contains(id)).unwrap_or_else(|| {
                batch.documents += 1;
                batch.ids().start + batch.documents - 1
            });
            let home = homes.get(homes.partition_point(|own| own.positions.end <= position));
            if let Some(home) = home.filter(|own| own.positions.contains(&position)) {
                *batch.homes.entry(home.file).or_default() += 1;
            }
            let data = &data_of(&name(position)?, packed);
            loader.push_body(id.into(), Body { data, ..Body::bare(words) }, None)?;
        }
        loader.push_item(u64::from(batch.number), &self.plain_item(batch.data()))?;
        if self.index.snapshot()?.data(BEGUN)?.is_some_and(|begun| begun == batch.name.as_bytes()) {
            loader.push_item(BEGUN, &self.plain_item(Vec::new()))?;
        }
        // Its snapshot would keep the space of what is merged from being used again.
        drop((self.recall, self.records));
        self.created.0 = None;
        loader.commit().map(drop)
    }
}
