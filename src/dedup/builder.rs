//! [`Dedup`], which takes the settings of a deduplication and runs it.

use std::path::Path;

use super::decisions::Decisions;
use super::preference::{Prefer, Value};
use super::run::Run;
use super::seen::Screen;
use super::settings::Settings;
use crate::support::progress::{Meter, Stage};
use crate::text::parallel::for_each_record;
use crate::text::{By, Record};
use crate::{Error, Options, Result, Width};

/// Finds the near-duplicates among texts; see [the module](super).
///
/// The decisions do not depend on the threads or the memory. Each text is read once, and its
/// features, 8 bytes a word, wait in a nameless file in the system's temporary folder. About 40
/// bytes a text are outside the memory budget.
#[derive(Clone, Debug)]
#[must_use]
pub struct Dedup {
    pub(crate) settings: Settings,
}

impl Dedup {
    /// The defaults: a threshold of 0.7, on 3-grams, and the first of two duplicates is kept.
    pub fn new() -> Self {
        Self { settings: Settings::default() }
    }

    /// The least similarity at which a text is removed: from 0.3 to 1, which means equal sets.
    pub fn jaccard(mut self, threshold: f64) -> Self {
        self.settings.jaccard = threshold;
        self
    }

    /// Lets the n-grams of the whole texts alone decide, whatever their values, numbers and signs. That
    /// suits logs, and lists of sentences.
    pub fn loose(mut self, is_loose: bool) -> Self {
        self.settings.is_loose = is_loose;
        self
    }

    /// What texts are compared by. [`By::Exact`] takes no notice of the threshold and the n-gram.
    pub fn by(mut self, by: By) -> Self {
        self.settings.by = by;
        self
    }

    /// The words or characters in an n-gram, from 1 to 32, in place of 3 words or 5 characters.
    pub fn ngram(mut self, length: u32) -> Self {
        self.settings.ngram = Some(length);
        self
    }

    /// The width of the fingerprints that rank the candidates. More than the default 768 bits are
    /// slower, and miss fewer duplicates among texts from one template.
    pub(crate) fn width(mut self, width: Width) -> Self {
        self.settings.width = width;
        self
    }

    /// Which of two duplicates is kept.
    pub fn prefer(mut self, prefer: Prefer) -> Self {
        self.settings.prefer = prefer;
        self
    }

    /// Compares the input with the reference and the remembered texts alone, not with itself.
    pub fn against_only(mut self, against_only: bool) -> Self {
        self.settings.against_only = against_only;
        self
    }

    /// Counts the texts that an index remembers as kept, ahead of the input. They are verified like any
    /// other. [`Seen`](super::Seen) lists them.
    ///
    /// It is an error if the input holds the whole of a batch, and none of it would be kept.
    pub fn seen(mut self, index: impl AsRef<Path>) -> Self {
        self.settings.seen = Some(index.as_ref().into());
        self
    }

    /// Remembers the kept texts in [that index](Self::seen), in one commit at the end of the run. The
    /// index is created if it is absent. A bare text's id is its position.
    ///
    /// A name that it has already is a repeat, for which only the batches before that one count. It is
    /// an error if a repeat does not keep all that the batch has.
    ///
    /// ```
    /// use hamdex::dedup::Dedup;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("seen.hdx");
    /// let dedup = Dedup::new().seen(path);
    /// dedup.clone().batch("monday").run(["Rain at nine", "Snow at ten"])?;
    /// let decisions = dedup.batch("tuesday").run(["Sun at noon", "SNOW at ten!"])?;
    /// assert_eq!((decisions.leaders, &*decisions.remembered[0]), (vec![0, 2], "monday:1"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn batch(mut self, name: impl Into<String>) -> Self {
        self.settings.batch = Some(name.into());
        self
    }

    /// Takes the memory budget, the threads and the progress callback from `options`.
    pub fn options(mut self, options: &Options) -> Self {
        self.settings.options = options.clone();
        self
    }

    /// Decides on each text or [`Record`]. One without words is kept, and matches nothing.
    pub fn run(&self, texts: impl IntoIterator<Item: Into<Record>>) -> Result<Decisions> {
        self.run_against(texts, [""; 0])
    }

    /// [`run`](Self::run) with reference texts, which all count as kept, ahead of the input.
    pub fn run_against(
        &self,
        texts: impl IntoIterator<Item: Into<Record>>,
        reference: impl IntoIterator<Item: Into<Record>>,
    ) -> Result<Decisions> {
        if let Some(field) = self.settings.prefer.field() {
            return Err(Error::invalid(format!(
                "bare texts have no field {field:?} to prefer by; pass them in the order of preference"
            )));
        }

        let mut run = Run::new(&self.settings)?;
        let meter = Meter::new(self.settings.options.observer.as_deref(), Stage::Reading, None);
        self.push_all(&mut run, texts, &meter)?;
        run.end_input();
        self.push_all(&mut run, reference, &meter)?;

        let (mut decisions, memory) = run.decide()?;
        if let Some(memory) = memory {
            let names = (0..memory.leader_count()).map(|number| memory.leader_name(number));
            decisions.remembered = names.collect::<Result<_>>()?;
            // This is the last chance to cancel.
            meter.advance(0)?;
            memory.remember(&decisions, |position| Ok(position.to_string()))?;
        }
        Ok(decisions)
    }

    /// For records that come one at a time and cannot wait. It needs [`seen`](Self::seen), and creates
    /// that index if it is absent. With a `window`, only so many of the latest are remembered.
    pub(crate) fn screen(&self, window: Option<u64>) -> Result<Screen> {
        Screen::open(&self.settings, window)
    }

    /// Studies the texts on all threads, and pushes them in their order.
    fn push_all(
        &self,
        run: &mut Run,
        texts: impl IntoIterator<Item: Into<Record>>,
        meter: &Meter,
    ) -> Result<()> {
        for_each_record(texts, self.settings.options.thread_count(), run.study(), |studied| {
            run.push(studied?.as_ref(), Value::Missing)?;
            meter.advance(1)
        })
    }
}

impl Default for Dedup {
    fn default() -> Self {
        Self::new()
    }
}
