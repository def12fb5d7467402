//! One deduplication: texts are pushed as sketches, and then all are decided.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Sketch, Sketcher};
use super::candidates::{Keys, Memberships};
use super::decisions::Decisions;
use super::preference::{Prefer, Value};
use super::seen::{Memory, Recall, Recollection};
use super::settings::Settings;
use super::settle::{Decider, REMEMBERED};
use super::sketches::Sketches;
use super::waiting::Waiting;
use crate::spill::Sorter;
use crate::work::progress::{Meter, Stage};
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
    /// The texts that had more candidates in the memory than are compared.
    capped: Vec<u32>,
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
        let (sketcher, width, options) = (settings.sketcher()?, settings.width, &settings.options);
        let folder = std::env::temp_dir();
        Ok(Self {
            settings,
            sketcher,
            memory: settings.seen.as_ref().map(|path| Memory::open(path, settings)).transpose()?,
            capped: Vec::new(),
            sketches: Sketches::new(&folder, width, options.memory / 2)?,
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
    pub fn study(&self) -> impl Fn(&str) -> Result<Option<Studied>> + Send + Sync + use<> {
        let memory = self.memory.as_ref().filter(|_| self.inputs.is_none());
        let (sketcher, recall): (_, Option<Arc<Recall>>) =
            (self.sketcher, memory.map(|own| own.recall.clone()));
        move |text| {
            let Some(mut sketch) = sketcher.sketch(text)? else { return Ok(None) };
            let recollection =
                recall.as_ref().map(|own| own.recollect(&sketch, text)).transpose()?;
            // Memory is freed faster by the thread that has taken it.
            sketch.minima = Vec::new();
            Ok(Some(Studied { sketch, recollection }))
        }
    }

    /// Takes the next text, with the value of the preferred field.
    pub fn push(&mut self, studied: Option<&Studied>, field: Value) -> Result<()> {
        let (position, sketch) = (self.sketches.len(), studied.map(|own| &own.sketch));
        if position == u32::MAX as usize {
            return Err(Error::InvalidArgument(format!(
                "one run takes at most {position} documents"
            )));
        }
        if self.inputs.is_none() {
            let found = studied.and_then(|own| own.recollection.as_ref());
            self.memory.iter_mut().try_for_each(|memory| memory.push(position as u32, found))?;
            self.capped.extend(found.filter(|found| found.is_capped).map(|_| position as u32));
            self.skipped += usize::from(sketch.is_none());
            let prefer = &self.settings.prefer;
            let words = sketch.map_or(0, |sketch| sketch.shingles.words) as f64;
            let value = if *prefer == Prefer::Longest { Value::Number(words, 0) } else { field };
            if *prefer != Prefer::First {
                self.preferences.push(prefer.sort_key(&value, position as u32))?;
            }
        }
        self.sketches.push(sketch)?;
        sketch.map_or(Ok(()), |sketch| self.keys.push(position, &sketch.keys))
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
        let Settings { width, against_only, ref options, .. } = *self.settings;
        let (total, inputs) = (self.sketches.len(), self.inputs.unwrap_or(self.sketches.len()));
        let meter = Meter::new(options.observer.as_deref(), Stage::Pairing, Some(total as u64));
        self.sketches.flush()?;
        let order = Self::order(self.preferences, inputs as u32, total as u32)?;
        let mut ranks = vec![0; total];
        (0..).zip(&order).for_each(|(rank, &position)| ranks[position as usize] = rank);
        let sorted = self.keys.into_memberships(&ranks, &self.withdrawn, &meter)?;

        let mut settler = Decider::new(
            self.sketches,
            Waiting::new(options.memory / 4),
            &order,
            (self.settings.threshold(), width),
            (total - inputs) as u32,
            against_only,
        );
        let (mut memberships, mut own, mut similarities) =
            (Memberships::new(&sorted), Vec::new(), vec![1.0; total]);
        for (first, positions) in (0..).step_by(REPORT_EVERY).zip(order.chunks(REPORT_EVERY)) {
            for (rank, &position) in (first..).zip(positions) {
                memberships.take(rank, &mut own)?;
                let (recalled, capped) =
                    (self.memory.as_ref().and_then(|own| own.match_of(position)), settler.capped);
                similarities[position as usize] =
                    settler.settle(&own, recalled.map(|own| own.0))?;
                if self.capped.binary_search(&position).is_ok() {
                    settler.capped = capped + 1;
                }
            }
            meter.advance(positions.len())?;
        }
        let leader = |&rank: &u32| match settler.leaders[rank as usize] {
            REMEMBERED => usize::MAX,
            leader => order[leader as usize] as usize,
        };
        similarities.truncate(inputs);
        let leaders = ranks[..inputs].iter().map(leader).collect();
        let (skipped, capped) = (self.skipped, settler.capped);
        let mut decisions =
            Decisions { leaders, similarities, skipped, capped, ..Decisions::default() };
        self.memory
            .iter_mut()
            .try_for_each(|memory| memory.conclude(&mut decisions, usize::MAX, total))?;
        Ok((decisions, self.memory))
    }
}
