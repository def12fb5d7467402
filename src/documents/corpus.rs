//! Reading documents without writing any: as fingerprints, or as a stream of lines.

use std::fmt;
use std::path::{Path, PathBuf};

use super::census::Census;
use super::options::DocumentOptions;
use super::read::fields::Fields;
use super::read::reading::{Document, Reading, Step};
use super::read::skips::Demands;
use super::read::source::{Counter, Origin, Source, Splitting};
use super::read::sources::Sources;
use super::read::splitting::Splitter;
use super::read::stream::Stream;
use super::read::walk::{Identity, Walk};
use super::read::whole;
use crate::text::{By, Recipe, Record};
use crate::{Error, Options, Result, Width};

/// The documents of some files and folders, to be read once.
pub struct Corpus {
    sources: Sources,
    options: DocumentOptions,
    fields: Fields,
}

impl Corpus {
    /// Finds the files: in the order given, each folder's sorted by path, and each once however it
    /// is reached. Links within folders are not followed. The path `-` is standard input.
    pub fn open(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        options: &DocumentOptions,
    ) -> Result<Self> {
        Self::open_without(paths, options, [""; 0])
    }

    /// [`open`](Self::open), leaving out some files and folders, such as the caller's own output.
    pub fn open_without(
        paths: impl IntoIterator<Item: AsRef<Path>>,
        options: &DocumentOptions,
        left_out: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<Self> {
        let fields = Fields::new(options, None)?;
        let mut walk = Walk::new(options)?;
        walk.seen.extend(left_out.into_iter().filter_map(|path| Identity::of(path.as_ref())));

        let paths = Vec::from_iter(paths.into_iter().map(|path| PathBuf::from(path.as_ref())));
        let mut sources = walk.sources(&paths)?;
        Splitter::new(options, &fields).divide(&mut sources)?;
        Ok(Self { sources, options: options.clone(), fields })
    }

    /// The text of one whole file; of an HTML page, the visible text. Of the options it uses the
    /// encoding and `html`.
    pub fn read_file(path: impl AsRef<Path>, options: &DocumentOptions) -> Result<String> {
        let path = path.as_ref();
        let fields = Fields::new(options, None)?;
        let source = Source::new(path.into(), Origin::of(path.metadata().ok().as_ref()));
        match whole::read_text(&source, &fields, &Counter::default()) {
            Ok(text) => Ok(text.words.into()),
            Err(problem) => Err(source.location.invalid(problem.message())),
        }
    }

    /// Whether any document is a whole file, whose id is its path.
    pub fn has_whole_files(&self) -> bool {
        self.sources.splittings.contains(&Splitting::Whole)
    }

    /// Every document with its fingerprint, in order. Of `options` it uses the threads and the
    /// progress callback.
    pub fn fingerprints(
        mut self,
        recipe: Recipe,
        width: Width,
        options: &Options,
    ) -> Result<Fingerprints> {
        // A width that the recipe cannot give is refused before any file is read.
        recipe.fingerprint_bytes("", width)?;
        self.fields.compare_by(recipe.shingles().map_or(By::Words, |(by, _)| by));
        let work = move |record: &Record| recipe.fingerprint_bytes(record.text(), width);
        let reading = Reading::new(
            self.sources.into(),
            &self.options,
            self.fields.into(),
            options,
            Demands::default(),
            work,
        )?;
        Ok(Fingerprints { reading: Some(reading), census: None })
    }

    /// Its lines and records one at a time, as they arrive, to be compared `by` some unit. A file
    /// that would be one document is taken by its lines. Formats whose records are no lines or rows
    /// of text are refused.
    pub fn stream(mut self, by: By) -> Result<Stream> {
        self.fields.compare_by(by);
        let lacks_lines = |splitting: Splitting| splitting.is_read() && !splitting.has_lines();
        if let Some(source) = self.sources.with(lacks_lines).next().transpose()? {
            let format = source.splitting.name();
            let cause = format!("{} is {format}, which has no lines to pass on", source.location);
            return Err(Error::invalid(cause));
        }
        Ok(Stream::new(self.sources, self.options, self.fields.into()))
    }
}

impl fmt::Debug for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Corpus").field("files", &self.sources.len()).finish_non_exhaustive()
    }
}

/// The documents from [`Corpus::fingerprints`]. Ends after an error, and it is one if none of the
/// input could be read.
#[must_use]
pub struct Fingerprints {
    /// `None` after the end or an error.
    reading: Option<Reading<Vec<u8>>>,
    census: Option<Census>,
}

impl Fingerprints {
    /// What the files were understood to be, once all have been read.
    pub fn census(&self) -> Option<&Census> {
        self.census.as_ref()
    }
}

impl Iterator for Fingerprints {
    type Item = Result<Document>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.reading.as_mut()?.next() {
                Ok(Some(Step::Document(document))) => return Some(Ok(document)),
                Ok(Some(Step::LeftOut(_))) => {}
                Ok(None) => self.census = self.reading.take().map(|reading| reading.census),
                Err(error) => {
                    self.reading = None;
                    return Some(Err(error));
                }
            }
        }
    }
}

impl fmt::Debug for Fingerprints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fingerprints").finish_non_exhaustive()
    }
}
