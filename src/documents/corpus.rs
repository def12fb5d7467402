use std::fmt;
use std::path::{Path, PathBuf};

use super::fields::Fields;
use super::notice::Place;
use super::options::DocumentOptions;
use super::reading::{Document, Reading};
use super::source::{Counter, Source, Splitting};
use super::stream::Stream;
use super::walk::{Identity, Walk};
use super::whole;
use crate::text::Recipe;
use crate::{Error, Options, Result, Width};

/// The documents of some files and folders, to be read once.
pub struct Corpus {
    sources: Vec<Source>,
    options: DocumentOptions,
    fields: Fields,
    /// How many things in its folders could not be read.
    unreadable: u64,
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
        let (fields, mut walk) = (Fields::new(options, None)?, Walk::new(options)?);
        walk.seen.extend(left_out.into_iter().filter_map(|path| Identity::of(path.as_ref())));
        let sources = walk
            .sources(&Vec::from_iter(paths.into_iter().map(|path| PathBuf::from(path.as_ref()))))?;
        Ok(Self { sources, options: options.clone(), fields, unreadable: walk.unreadable })
    }

    /// The text of one whole file; of an HTML page, the visible text. Of the options it uses the
    /// encoding.
    pub fn read_file(path: impl AsRef<Path>, options: &DocumentOptions) -> Result<String> {
        let (path, decoder) = (path.as_ref(), Fields::new(options, None)?.decoder);
        let source = Source::new(path.into(), None, path.metadata().ok().as_ref());
        whole::read(&source, decoder, &Counter::default())
            .map_err(|problem| source.place.invalid(problem.to_string()))
    }

    /// Whether any document is a whole file, whose id is its path.
    pub fn has_whole_files(&self) -> bool {
        self.sources.iter().any(|source| source.splitting == Splitting::Whole)
    }

    /// Every document with its fingerprint, in order. Of `options` it uses the threads and the
    /// progress callback.
    pub fn fingerprints(
        self,
        recipe: Recipe,
        width: Width,
        options: &Options,
    ) -> Result<Fingerprints> {
        recipe.fingerprint_bytes("", width)?;
        let work = move |text: &str| recipe.fingerprint_bytes(text, width);
        let mut reading =
            Reading::new(self.sources.into(), &self.options, self.fields, options, work);
        reading.unreadable = self.unreadable;
        Ok(Fingerprints(Some(reading)))
    }

    /// Its lines and records one at a time, as they arrive. A file that would be one document is
    /// taken by its lines. Parquet, which has no lines, is refused.
    pub fn stream(self) -> Result<Stream> {
        if let Some(source) =
            self.sources.iter().find(|source| source.splitting == Splitting::Parquet)
        {
            let Place { path, .. } = &source.place;
            return Err(Error::InvalidArgument(format!(
                "{} is Parquet, which has no lines to pass on",
                path.display()
            )));
        }
        Ok(Stream::new(self.sources, self.options, self.fields))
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
pub struct Fingerprints(Option<Reading<Vec<u8>>>);

impl Iterator for Fingerprints {
    type Item = Result<Document>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.0.as_mut()?.next().transpose();
        self.0.take_if(|_| !matches!(next, Some(Ok(_))));
        next
    }
}

impl fmt::Debug for Fingerprints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fingerprints").finish_non_exhaustive()
    }
}
