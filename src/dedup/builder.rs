use super::decisions::Decisions;
use super::preference::{Prefer, Value};
use super::run::{Run, Settings};
use crate::text::Recipe;
use crate::work::pipeline::Pipeline;
use crate::work::progress::{Meter, Stage};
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
        let (width, prefer, options) =
            (Recipe::Shingles(3).default_width(), Prefer::First, Options::new());
        Self {
            settings: Settings {
                jaccard: 0.7,
                ngram: 3,
                width,
                prefer,
                against_only: false,
                options,
            },
        }
    }

    /// The least similarity at which a text is removed: from 0.3 to 1, which means equal sets.
    /// Case, punctuation and symbols never count, so `2+2` and `2*2` are equal.
    pub fn jaccard(mut self, threshold: f64) -> Self {
        self.settings.jaccard = threshold;
        self
    }

    /// The words in an n-gram, from 1 to 32.
    pub fn ngram(mut self, words: u32) -> Self {
        self.settings.ngram = words;
        self
    }

    /// The width of the fingerprints that rank the candidates. More than the default 768 bits are
    /// slower, and miss fewer duplicates among texts from one template.
    pub fn width(mut self, width: Width) -> Self {
        self.settings.width = width;
        self
    }

    /// Which of two duplicates is kept.
    pub fn prefer(mut self, prefer: Prefer) -> Self {
        self.settings.prefer = prefer;
        self
    }

    /// Compares the input with the reference alone, not with itself.
    pub fn against_only(mut self, against_only: bool) -> Self {
        self.settings.against_only = against_only;
        self
    }

    /// Takes the memory budget, the threads and the progress callback from `options`.
    pub fn options(mut self, options: &Options) -> Self {
        self.settings.options = options.clone();
        self
    }

    /// Decides on each text. One without words is kept, and matches nothing.
    pub fn run(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Decisions> {
        self.run_against(texts, [""; 0])
    }

    /// [`run`](Self::run) with reference texts, which all count as kept, ahead of the input.
    pub fn run_against(
        &self,
        texts: impl IntoIterator<Item: AsRef<str>>,
        reference: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Decisions> {
        if let Some(field) = self.settings.prefer.field() {
            return Err(Error::InvalidArgument(format!(
                "bare texts have no field {field:?} to prefer by; pass them in the order of preference"
            )));
        }
        let mut run = Run::new(&self.settings)?;
        let meter = Meter::new(self.settings.options.observer.as_deref(), Stage::Reading, None);
        self.push_all(&mut run, texts.into_iter(), &meter)?;
        run.end_input();
        self.push_all(&mut run, reference.into_iter(), &meter)?;
        run.decide()
    }

    fn push_all(
        &self,
        run: &mut Run,
        mut texts: impl Iterator<Item: AsRef<str>>,
        meter: &Meter,
    ) -> Result<()> {
        let (sketcher, threads) = (run.sketcher, self.settings.options.thread_count());
        let mut sketches = Pipeline::new(threads, move |text: String| sketcher.sketch(&text));
        let mut feed =
            || Ok(texts.next().map(|text| (text.as_ref().to_owned(), text.as_ref().len())));
        while let Some(sketch) = sketches.next(&mut feed)? {
            run.push(sketch?.as_ref(), Value::Missing)?;
            meter.advance(1)?;
        }
        Ok(())
    }
}

impl Default for Dedup {
    fn default() -> Self {
        Self::new()
    }
}
