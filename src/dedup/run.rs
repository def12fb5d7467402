//! One deduplication: texts are pushed as sketches, and then all are decided.

use std::ops::Range;

use super::candidates::{Keys, Memberships};
use super::decisions::Decisions;
use super::finding::{Finding, REMEMBERED};
use super::preference::{Prefer, Value, position_in};
use super::seen::{Recollection, SeenRun, UNNUMBERED};
use super::settings::Settings;
use super::settle::Decider;
use super::sketch::{Sketch, Sketcher};
use super::sketch_file::SketchFile;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::Sorter;
use crate::text::{Record, Spelling};
use crate::{Error, Result};

/// Texts decided between reports of progress.
const REPORT_EVERY: usize = 256;
/// Larger buffers sort the keys no faster, and fresh memory is dearer than a spill.
const KEY_BYTES_PER_THREAD: usize = 32 << 20;

/// What the threads make of one text.
pub(crate) struct Studied {
    sketch: Sketch,
    /// What the remembered texts give for it, if there are any.
    recollection: Option<Recollection>,
}

/// Takes the input, then the reference, and then decides. A text is known by its position among all of those.
pub(crate) struct Run<'a> {
    settings: &'a Settings,
    sketcher: Sketcher,
    /// The texts that earlier runs have kept.
    seen: Option<SeenRun>,
    sketches: SketchFile,
    keys: Keys,
    /// A sort key for each text of the input, unless the first is preferred.
    preferences: Sorter<Box<[u8]>>,
    /// Positions that take no part after all, ascending.
    withdrawn: Vec<Range<u32>>,
    /// How many texts the input has, once the reference has begun.
    inputs: Option<usize>,
    /// How many of them are kept without being compared.
    skipped: usize,
}

impl<'a> Run<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self> {
        settings.check()?;
        let seen = settings.seen.as_ref().map(|path| SeenRun::open(path, settings)).transpose()?;
        let spelling = seen.as_ref().map_or(Spelling::Unified, SeenRun::spelling);

        let options = &settings.options;
        let threads = options.thread_count();
        let key_memory = (options.memory / 2).min(threads * KEY_BYTES_PER_THREAD);
        let folder = std::env::temp_dir();
        Ok(Self {
            settings,
            sketcher: settings.sketcher(spelling),
            seen,
            sketches: SketchFile::new(&folder, settings.width, options.memory / 2)?,
            keys: Keys::new(&folder, key_memory, threads),
            preferences: Sorter::new(folder.into(), options.memory_for_results(), 1),
            withdrawn: Vec::new(),
            inputs: None,
            skipped: 0,
        })
    }

    fn is_in_input(&self) -> bool {
        self.inputs.is_none()
    }

    /// The work on each of the next texts, which any thread can do. It gives `None` for one without words.
    pub fn study(&self) -> impl Fn(&Record) -> Result<Option<Studied>> + Send + Sync + use<> {
        let sketcher = self.sketcher;
        // Reference texts are kept whatever they match, so they are not looked up.
        let recall = self.seen.as_ref().filter(|_| self.is_in_input()).map(SeenRun::recall);
        move |record| {
            let Some(mut sketch) = sketcher.sketch(record) else { return Ok(None) };
            let recollection = match &recall {
                Some(recall) => Some(recall.recollect(&sketch, record)?),
                None => None,
            };
            // Memory is freed faster by the thread that has taken it.
            sketch.drop_minima();
            Ok(Some(Studied { sketch, recollection }))
        }
    }

    /// Takes the next text, with the value of the preferred field.
    pub fn push(&mut self, studied: Option<&Studied>, field: Value) -> Result<()> {
        let position = self.sketches.len();
        if position == u32::MAX as usize {
            return Err(Error::invalid(format!("one run takes at most {position} documents")));
        }
        if self.is_in_input() {
            self.note_input(position as u32, studied, field)?;
        }

        let sketch = studied.map(|studied| &studied.sketch);
        self.sketches.push(sketch)?;
        if let Some(sketch) = sketch {
            for signature in sketch.signatures() {
                self.keys.push(position, &signature.keys)?;
            }
        }
        Ok(())
    }

    /// Notes what a text of the input has and one of the reference has not.
    fn note_input(&mut self, position: u32, studied: Option<&Studied>, field: Value) -> Result<()> {
        if let Some(seen) = &mut self.seen {
            seen.push(position, studied.and_then(|studied| studied.recollection.as_ref()))?;
        }
        self.skipped += usize::from(studied.is_none());

        let prefer = &self.settings.prefer;
        let value = match prefer {
            Prefer::First => return Ok(()),
            Prefer::Longest => {
                let words = studied.map_or(0, |studied| studied.sketch.length);
                Value::Number { float: words as f64, rest: 0 }
            }
            Prefer::Max(_) | Prefer::Min(_) => field,
        };
        self.preferences.push(prefer.sort_key(&value, position))
    }

    /// Keeps the latest `count` texts out of every comparison. `with_words` of them had words.
    #[cfg(feature = "documents")]
    pub fn withdraw(&mut self, count: usize, with_words: usize) {
        let end = self.sketches.len() as u32;
        let start = end - count as u32;
        self.withdrawn.push(start..end);
        if self.is_in_input() {
            self.skipped += with_words;
            if let Some(seen) = &mut self.seen {
                seen.withdraw_from(start);
            }
        }
    }

    /// The texts from now on are the reference.
    pub fn end_input(&mut self) {
        self.inputs = Some(self.sketches.len());
    }

    /// Decides on all texts. Also returns its dealings with the index, in which nothing is remembered yet.
    pub fn decide(mut self) -> Result<(Decisions, Option<SeenRun>)> {
        let total = self.sketches.len();
        let inputs = self.inputs.unwrap_or(total);
        let observer = self.settings.options.observer.as_deref();
        let meter = Meter::new(observer, Stage::Pairing, Some(total as u64));

        self.sketches.flush()?;
        let order = order_of(self.preferences, inputs as u32, total as u32)?;
        let ranks = ranks_of(&order);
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
                let recalled = self.seen.as_ref().map(|seen| seen.finding(position));
                let finding = decider.settle(&buckets, recalled.unwrap_or_default())?;
                record_finding(finding, position, &mut decisions, self.seen.as_mut());
            }
            meter.advance(positions.len())?;
        }

        let leader = |&rank: &u32| match decider.leaders[rank as usize] {
            REMEMBERED => UNNUMBERED,
            leader => order[leader as usize] as usize,
        };
        decisions.leaders = ranks[..inputs].iter().map(leader).collect();
        if let Some(seen) = &mut self.seen {
            seen.conclude(&mut decisions, total)?;
        }
        Ok((decisions, self.seen))
    }
}

/// The positions in the order in which they are taken: the reference, and then the input as preferred.
fn order_of(mut preferences: Sorter<Box<[u8]>>, inputs: u32, total: u32) -> Result<Vec<u32>> {
    let mut order = Vec::with_capacity(total as usize);
    order.extend(inputs..total);
    if preferences.is_empty() {
        order.extend(0..inputs);
    }
    preferences.finish()?;
    preferences.read().for_each(|keys| {
        order.extend(keys.iter().filter_map(|key| position_in(key)));
        Ok(())
    })?;
    Ok(order)
}

/// The rank of each position, which is its turn in the `order`.
fn ranks_of(order: &[u32]) -> Vec<u32> {
    let mut ranks = vec![0; order.len()];
    for (rank, &position) in (0..).zip(order) {
        ranks[position as usize] = rank;
    }
    ranks
}

/// Enters all that was found for the text at `position`, except its leader.
fn record_finding(
    finding: Finding,
    position: u32,
    decisions: &mut Decisions,
    seen: Option<&mut SeenRun>,
) {
    let Finding { best, is_spared, is_capped } = finding;
    decisions.capped += usize::from(is_capped);
    decisions.spared += usize::from(is_spared && best.is_none());
    if let Some(best) = best {
        decisions.similarities[position as usize] = best.similarity;
    } else if let Some(seen) = seen
        && (is_spared || is_capped)
    {
        seen.note_crowded(position);
    }
}
