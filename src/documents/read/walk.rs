//! From the paths that the caller named to the files that they stand for.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::source::{Bytes, is_standard};
use super::sources::Sources;
use crate::documents::notice::{Notice, Place, Problem};
use crate::documents::options::DocumentOptions;
use crate::{Error, Result};

/// How the names of hamdex's own unfinished outputs start. They are never documents.
pub const DRAFT_PREFIX: &str = ".hamdex-";

/// What is the same however a file is reached: its device and inode. The default is standard input.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Identity(#[cfg(unix)] (u64, u64), #[cfg(not(unix))] PathBuf);

impl Identity {
    #[cfg(unix)]
    fn new(_: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self((metadata.dev(), metadata.ino()))
    }

    #[cfg(not(unix))]
    fn new(path: &Path, _: &Metadata) -> Self {
        Self(path.canonicalize().unwrap_or_else(|_| path.into()))
    }

    /// `None` if nothing is there.
    pub fn of(path: &Path) -> Option<Self> {
        Some(if is_standard(path) {
            Self::default()
        } else {
            Self::new(path, &path.metadata().ok()?)
        })
    }
}

pub struct Walk<'a> {
    options: &'a DocumentOptions,
    /// Each with whether it is for the whole path.
    globs: Vec<(GlobMatcher, bool)>,
    /// Files that are not to be found again, and folders that are not to be entered.
    pub seen: HashSet<Identity>,
    /// Whether the folder that is being walked has a file that the globs include.
    has_match: bool,
}

impl<'a> Walk<'a> {
    pub fn new(options: &'a DocumentOptions) -> Result<Self> {
        let glob = |pattern: &String| {
            let glob =
                GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
            let invalid = |error| Error::invalid(format!("`DocumentOptions::include`: {error}"));
            Ok((glob.map_err(invalid)?.compile_matcher(), pattern.contains('/')))
        };
        let globs = options.include.iter().map(glob).collect::<Result<_>>()?;
        Ok(Self { options, globs, seen: HashSet::new(), has_match: false })
    }

    /// In the order given, each folder's files sorted by path, and each file once.
    pub fn sources(&mut self, paths: &[PathBuf]) -> Result<Sources> {
        let mut sources = Sources::new();
        for path in paths {
            let metadata = (!is_standard(path)).then(|| path.metadata()).transpose();
            let metadata = metadata.map_err(|cause| Error::io(path, cause))?;
            if metadata.as_ref().is_some_and(Metadata::is_dir) {
                self.has_match = self.globs.is_empty();
                self.add_folder(path, Path::new(""), &mut sources)?;
                if !self.has_match {
                    let cause = "none of its files matches `DocumentOptions::include`";
                    return Err(Place::of_file(path).invalid(cause));
                }
                continue;
            }
            let identity = metadata.as_ref().map(|own| Identity::new(path, own));
            if self.seen.insert(identity.unwrap_or_default()) {
                sources.push(path, Path::new(""), Bytes::of(metadata.as_ref()))?;
            }
        }
        Ok(sources)
    }

    /// Links are not followed, since a link and its target are one file, not duplicates.
    fn add_folder(&mut self, folder: &Path, within: &Path, sources: &mut Sources) -> Result<()> {
        // Only the names are held, which a folder of a million files can afford.
        let names = fs::read_dir(folder).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().into_boxed_os_str())).collect()
        });
        let mut names: Vec<Box<OsStr>> = self.or_skip(folder, names, sources).unwrap_or_default();
        names.sort_unstable();
        for name in names {
            let starts_with = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
            if starts_with(if self.options.hidden { DRAFT_PREFIX } else { "." }) {
                continue;
            }
            let (path, relative) = (folder.join(&*name), within.join(&*name));
            let Some(metadata) = self.or_skip(&path, path.symlink_metadata(), sources) else {
                continue;
            };
            let identity = Identity::new(&path, &metadata);
            if metadata.is_dir() {
                if !self.seen.contains(&identity) {
                    self.add_folder(&path, &relative, sources)?;
                }
            } else if self.is_included(&name, &relative) {
                self.has_match = true;
                if !metadata.is_file() {
                    self.skip(&path, "a link or a special file".into(), sources);
                } else if self.seen.insert(identity) {
                    sources.push(&path, &relative, Bytes::of(Some(&metadata)))?;
                }
            }
        }
        Ok(())
    }

    fn is_included(&self, name: &OsStr, relative: &Path) -> bool {
        let matches = |(glob, is_for_path): &(GlobMatcher, bool)| {
            glob.is_match(if *is_for_path { relative } else { name.as_ref() })
        };
        self.globs.is_empty() || self.globs.iter().any(matches)
    }

    fn or_skip<T>(&self, path: &Path, outcome: io::Result<T>, sources: &mut Sources) -> Option<T> {
        outcome.map_err(|cause| self.skip(path, cause.to_string(), sources)).ok()
    }

    fn skip(&self, path: &Path, cause: String, sources: &mut Sources) {
        sources.unreadable += 1;
        let (place, problem) = (Place::of_file(path), Problem::Unreadable(cause));
        sources.first_unreadable.get_or_insert_with(|| (place.clone(), problem.clone()));
        self.options.notify(Notice::Skipped(place, problem));
    }
}
