//! One deduplication: texts are pushed as sketches, and then all are decided.

use std::ops::Range;
use std::sync::Arc;

use super::candidates::{Keys, Memberships};
use super::decisions::Decisions;
use super::preference::{Prefer, Value};
use super::seen::{Memory, Recall, Recollection};
use super::settings::Settings;
use super::settle::{Decider, Finding, REMEMBERED};
use super::sketch::{Sketch, Sketcher};
use super::sketches::Sketches;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::Sorter;
use crate::text::{Record, Spelling};
use crate::{Error, Result};

/// Texts decided between reports of progress.
const REPORT_EVERY: usize = 256;

/// What the threads make of one text.
pub(crate) struct Studied {
    sketch: Sketch,
    recollection: Option<Recollection>,
}

pub(crate) struct Run<'a> {
    settings: &'a Settings,
    sketcher: Sketcher,
    memory: Option<Memory>,
    sketches: Sketches,
    keys: Keys,
    /// A sort key for each text of the input, unless the first is preferred.
    preferences: Sorter<Box<[u8]>>,
    /// Positions that take no part after all, ascending.
    withdrawn: Vec<Range<u32>>,
    /// The texts of the input, once the reference has begun.
    inputs: Option<usize>,
    skipped: usize,
}

impl<'a> Run<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self> {
        settings.check()?;
        let memory = settings.seen.as_ref().map(|path| Memory::open(path, settings)).transpose()?;
        let spelling = memory.as_ref().map_or(Spelling::Unified, Memory::spelling);
        let options = &settings.options;
        let folder = std::env::temp_dir();
        Ok(Self {
            settings,
            sketcher: settings.sketcher(spelling),
            memory,
            sketches: Sketches::new(&folder, settings.width, options.memory / 2)?,
            // Larger buffers sort no faster, and fresh memory is dearer than a spill.
            keys: Keys::new(
                &folder,
                (options.memory / 2).min(options.thread_count() * (32 << 20)),
                options.thread_count(),
            ),
            preferences: Sorter::new(folder.into(), options.memory_for_results(), 1),
            withdrawn: Vec::new(),
            inputs: None,
            skipped: 0,
        })
    }

    /// The work on each of the next texts, which any thread can do. It gives `None` for one without words.
    pub fn study(&self) -> impl Fn(&Record) -> Result<Option<Studied>> + Send + Sync + use<> {
        let sketcher = self.sketcher;
        let memory = self.memory.as_ref().filter(|_| self.inputs.is_none());
        let recall: Option<Arc<Recall>> = memory.map(|memory| memory.recall.clone());
        move |record| {
            let Some(mut sketch) = sketcher.sketch(record) else { return Ok(None) };
            let recollection =
                recall.as_ref().map(|recall| recall.recollect(&sketch, record)).transpose()?;
            // Memory is freed faster by the thread that has taken it.
            for signature in sketch.parts.iter_mut().chain([&mut sketch.whole]) {
                signature.minima = Vec::new();
            }
            Ok(Some(Studied { sketch, recollection }))
        }
    }

    /// Takes the next text, with the value of the preferred field.
    pub fn push(&mut self, studied: Option<&Studied>, field: Value) -> Result<()> {
        let (position, sketch) = (self.sketches.len(), studied.map(|own| &own.sketch));
        if position == u32::MAX as usize {
            return Err(Error::invalid(format!("one run takes at most {position} documents")));
        }
        if self.inputs.is_none() {
            let found = studied.and_then(|own| own.recollection.as_ref());
            self.memory.iter_mut().try_for_each(|memory| memory.push(position as u32, found))?;
            self.skipped += usize::from(sketch.is_none());
            let prefer = &self.settings.prefer;
            let words = sketch.map_or(0, |sketch| sketch.length) as f64;
            let value = if *prefer == Prefer::Longest { Value::Number(words, 0) } else { field };
            if *prefer != Prefer::First {
                self.preferences.push(prefer.sort_key(&value, position as u32))?;
            }
        }
        self.sketches.push(sketch)?;
        let mut signatures = sketch.into_iter().flat_map(Sketch::signatures);
        signatures.try_for_each(|signature| self.keys.push(position, &signature.keys))
    }

    /// Keeps the latest texts out of every comparison. So many of them had words.
    #[cfg(feature = "documents")]
    pub fn withdraw(&mut self, count: usize, with_words: usize) {
        let end = self.sketches.len() as u32;
        self.withdrawn.push(end - count as u32..end);
        if self.inputs.is_none() {
            self.skipped += with_words;
            self.memory.iter_mut().for_each(|memory| memory.withdraw(end - count as u32..end));
        }
    }

    /// The texts from now on are the reference.
    pub fn end_input(&mut self) {
        self.inputs = Some(self.sketches.len());
    }

    /// The positions in the order in which they are taken.
    fn order(mut preferences: Sorter<Box<[u8]>>, inputs: u32, total: u32) -> Result<Vec<u32>> {
        let mut order = Vec::with_capacity(total as usize);
        order.extend(inputs..total);
        if preferences.is_empty() {
            order.extend(0..inputs);
        }
        preferences.finish()?;
        preferences.read().for_each(|keys| {
            order.extend(
                keys.iter().flat_map(|key| key.last_chunk()).copied().map(u32::from_be_bytes),
            );
            Ok(())
        })?;
        Ok(order)
    }

    /// Also returns the memory, in which nothing is remembered yet.
    pub fn decide(mut self) -> Result<(Decisions, Option<Memory>)> {
        let options = &self.settings.options;
        let (total, inputs) = (self.sketches.len(), self.inputs.unwrap_or(self.sketches.len()));
        let meter = Meter::new(options.observer.as_deref(), Stage::Pairing, Some(total as u64));
        self.sketches.flush()?;
        let order = Self::order(self.preferences, inputs as u32, total as u32)?;
        let mut ranks = vec![0; total];
        (0..).zip(&order).for_each(|(rank, &position)| ranks[position as usize] = rank);
        let sorted = self.keys.into_memberships(&ranks, &self.withdrawn, &meter)?;

        let references = (total - inputs) as u32;
        let mut decider =
            Decider::new(self.sketches, self.settings, self.sketcher.rule, &order, references);
        let mut decisions = Decisions {
            similarities: vec![1.0; inputs],
            skipped: self.skipped,
            ..Decisions::default()
        };
        let mut memberships = Memberships::new(&sorted);
        let mut buckets = Vec::new();
        for (first, positions) in (0..).step_by(REPORT_EVERY).zip(order.chunks(REPORT_EVERY)) {
            for (rank, &position) in (first..).zip(positions) {
                memberships.take(rank, &mut buckets)?;
                let recalled = self.memory.as_ref().map(|memory| memory.finding(position));
                let Finding { best, is_spared, is_capped } =
                    decider.settle(&buckets, recalled.unwrap_or_default())?;
                decisions.capped += usize::from(is_capped);
                decisions.spared += usize::from(is_spared && best.is_none());
                if let Some(best) = best {
                    decisions.similarities[position as usize] = best.similarity;
                } else if let Some(memory) = self.memory.as_mut().filter(|_| is_spared || is_capped)
                {
                    memory.note_crowded(position);
                }
            }
            meter.advance(positions.len())?;
        }
        let leader = |&rank: &u32| match decider.leaders[rank as usize] {
            REMEMBERED => usize::MAX,
            leader => order[leader as usize] as usize,
        };
        decisions.leaders = ranks[..inputs].iter().map(leader).collect();
        self.memory
            .iter_mut()
            .try_for_each(|memory| memory.conclude(&mut decisions, usize::MAX, total))?;
        Ok((decisions, self.memory))
    }
}
