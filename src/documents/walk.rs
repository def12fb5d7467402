//! From the paths that the caller named to the files that they stand for.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use super::notice::{Notice, Place, Problem};
use super::options::DocumentOptions;
use super::source::{Source, is_standard};
use crate::{Error, Result};

/// What is the same however a file is reached.
#[derive(PartialEq, Eq, Hash)]
pub enum Identity {
    StandardInput,
    #[cfg(unix)]
    Inode(u64, u64),
    #[cfg(not(unix))]
    Path(PathBuf),
}

impl Identity {
    #[cfg(unix)]
    fn new(_: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self::Inode(metadata.dev(), metadata.ino())
    }

    #[cfg(not(unix))]
    fn new(path: &Path, _: &Metadata) -> Self {
        Self::Path(path.canonicalize().unwrap_or_else(|_| path.into()))
    }

    /// `None` if nothing is there.
    pub fn of(path: &Path) -> Option<Self> {
        if is_standard(path) {
            Some(Self::StandardInput)
        } else {
            Some(Self::new(path, &path.metadata().ok()?))
        }
    }
}

pub struct Walk<'a> {
    options: &'a DocumentOptions,
    /// Each with whether it is for the whole path.
    globs: Vec<(GlobMatcher, bool)>,
    /// Files that are not to be found again, and folders that are not to be entered.
    pub seen: HashSet<Identity>,
    /// How many things in folders could not be read.
    pub unreadable: u64,
}

impl<'a> Walk<'a> {
    pub fn new(options: &'a DocumentOptions) -> Result<Self> {
        let glob = |pattern: &String| {
            let glob =
                GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
            let invalid =
                |error| Error::InvalidArgument(format!("`DocumentOptions::include`: {error}"));
            Ok((glob.map_err(invalid)?.compile_matcher(), pattern.contains('/')))
        };
        let globs = options.include.iter().map(glob).collect::<Result<_>>()?;
        Ok(Self { options, globs, seen: HashSet::new(), unreadable: 0 })
    }

    /// In the order given, each folder's files sorted by path, and each file once.
    pub fn sources(&mut self, paths: &[PathBuf]) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for path in paths {
            let metadata = (!is_standard(path)).then(|| path.metadata()).transpose();
            match metadata.map_err(|cause| Error::io(path, cause))? {
                Some(metadata) if metadata.is_dir() => self.add_folder(path, &mut sources)?,
                metadata => {
                    if self.seen.insert(
                        metadata
                            .as_ref()
                            .map_or(Identity::StandardInput, |own| Identity::new(path, own)),
                    ) {
                        sources.push(Source::new(path.clone(), None, metadata.as_ref()));
                    }
                }
            }
        }
        for source in &mut sources {
            // Of several named pipes, a later one may get its writer only when an earlier one has ended.
            source.choose_splitting(self.options, paths.len() == 1 || is_standard(&source.path));
        }
        Ok(sources)
    }

    /// Links are not followed, since a link and its target are one file, not duplicates.
    fn add_folder(&mut self, folder: &Path, sources: &mut Vec<Source>) -> Result<()> {
        let (mut entries, mut has_match) =
            (WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter(), false);
        while let Some(entry) = entries.next() {
            let (entry, metadata) =
                match entry.and_then(|entry| entry.metadata().map(|metadata| (entry, metadata))) {
                    Ok(found) => found,
                    Err(error) => {
                        let cause =
                            error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                        self.skip(error.path().unwrap_or(folder), cause);
                        continue;
                    }
                };
            let identity = Identity::new(entry.path(), &metadata);
            let is_hidden =
                !self.options.hidden && entry.file_name().as_encoded_bytes().starts_with(b".");
            let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            if metadata.is_dir() {
                if is_hidden || self.seen.contains(&identity) {
                    entries.skip_current_dir();
                }
            } else if !is_hidden && self.is_included(&entry, relative) {
                has_match = true;
                if !metadata.is_file() {
                    self.skip(entry.path(), "a link or a special file".into());
                } else if self.seen.insert(identity) {
                    sources.push(Source::new(
                        entry.path().into(),
                        Some(relative.into()),
                        Some(&metadata),
                    ));
                }
            }
        }
        if !has_match && !self.globs.is_empty() {
            return Err(Place::of_file(folder)
                .invalid("none of its files matches `DocumentOptions::include`"));
        }
        Ok(())
    }

    fn is_included(&self, entry: &DirEntry, relative: &Path) -> bool {
        let matches = |(glob, is_for_path): &(GlobMatcher, bool)| {
            glob.is_match(if *is_for_path { relative } else { entry.file_name().as_ref() })
        };
        self.globs.is_empty() || self.globs.iter().any(matches)
    }

    fn skip(&mut self, path: &Path, cause: String) {
        self.unreadable += 1;
        self.options.notify(Notice::Skipped(Place::of_file(path), Problem::Unreadable(cause)));
    }
}
