//! From the paths that the caller named to the files that they stand for.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use super::source::{Origin, is_standard};
use super::sources::Sources;
use crate::documents::notice::{Location, Notice, Problem};
use crate::documents::options::DocumentOptions;
use crate::message::{Message, Setting, message};
use crate::{Error, Result};

/// How the names of hamdex's unfinished outputs start. They are never documents.
pub const DRAFT_PREFIX: &str = ".hamdex-";

/// What is the same however a file is reached. The default is standard input.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    #[cfg(unix)]
    device: u64,
    #[cfg(unix)]
    inode: u64,
    #[cfg(not(unix))]
    canonical_path: PathBuf,
}

impl Identity {
    #[cfg(unix)]
    fn new(_: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    fn new(path: &Path, _: &Metadata) -> Self {
        Self { canonical_path: path.canonicalize().unwrap_or_else(|_| path.into()) }
    }

    /// `None` if nothing is there.
    pub fn of(path: &Path) -> Option<Self> {
        if is_standard(path) {
            return Some(Self::default());
        }
        Some(Self::new(path, &path.metadata().ok()?))
    }
}

/// One of the globs that choose a folder's files.
struct Glob {
    matcher: GlobMatcher,
    /// Whether it is for the path within the folder, and not for the file's name.
    is_for_path: bool,
}

impl Glob {
    fn new(pattern: &str) -> Result<Self> {
        let glob = GlobBuilder::new(pattern.trim_start_matches("./"))
            .literal_separator(true)
            .build()
            .map_err(|error| Error::invalid(message![Setting::Include, format!(": {error}")]))?;
        Ok(Self { matcher: glob.compile_matcher(), is_for_path: pattern.contains('/') })
    }

    fn matches(&self, name: &Path, relative: &Path) -> bool {
        self.matcher.is_match(if self.is_for_path { relative } else { name })
    }
}

/// Finds files, each once however many lists of paths lead to it.
pub struct Walk<'a> {
    options: &'a DocumentOptions,
    globs: Vec<Glob>,
    /// Files that are not to be found again, and folders that are not to be entered.
    pub seen: HashSet<Identity>,
    /// Whether the folder that is being walked has a file that the globs include.
    has_match: bool,
}

impl<'a> Walk<'a> {
    pub fn new(options: &'a DocumentOptions) -> Result<Self> {
        let globs =
            options.include.iter().map(|pattern| Glob::new(pattern)).collect::<Result<_>>()?;
        Ok(Self { options, globs, seen: HashSet::new(), has_match: false })
    }

    /// The files in the order given, with each folder's sorted by path.
    pub fn sources(&mut self, paths: &[PathBuf]) -> Result<Sources> {
        let mut sources = Sources::new();
        for path in paths {
            if is_standard(path) {
                self.add_named(path, None, &mut sources)?;
                continue;
            }
            let metadata = path.metadata().map_err(|cause| Error::io(path, cause))?;
            if metadata.is_dir() {
                self.add_folder(path, &mut sources)?;
            } else {
                self.add_named(path, Some(&metadata), &mut sources)?;
            }
        }
        Ok(sources)
    }

    /// Adds a file or a pipe. `metadata` is `None` for standard input.
    fn add_named(
        &mut self,
        path: &Path,
        metadata: Option<&Metadata>,
        sources: &mut Sources,
    ) -> Result<()> {
        let identity = match metadata {
            Some(metadata) => Identity::new(path, metadata),
            None => Identity::default(),
        };
        if self.seen.insert(identity) {
            sources.push(path, Path::new(""), Origin::of(metadata))?;
        }
        Ok(())
    }

    /// Links within the folder are not followed, since a link and its target are one file, not duplicates.
    fn add_folder(&mut self, folder: &Path, sources: &mut Sources) -> Result<()> {
        self.has_match = self.globs.is_empty();
        // The paths in one folder differ only in their names, and compare faster without being parsed.
        let by_name = |left: &DirEntry, right: &DirEntry| {
            left.path().as_os_str().cmp(right.path().as_os_str())
        };
        let mut listing = WalkDir::new(folder).min_depth(1).sort_by(by_name).into_iter();
        while let Some(listed) = listing.next() {
            match listed {
                Ok(listed) => {
                    let enters = self.visit(folder, &listed, sources)?;
                    if listed.file_type().is_dir() && !enters {
                        listing.skip_current_dir();
                    }
                }
                Err(error) => self.skip_failed(folder, &error, sources),
            }
        }

        if !self.has_match {
            let cause = message!["none of its files matches ", Setting::Include];
            return Err(Location::of_file(folder).invalid(cause));
        }
        Ok(())
    }

    /// Adds what is listed, if it is a wanted file. Returns whether it is a folder to enter.
    fn visit(&mut self, folder: &Path, listed: &DirEntry, sources: &mut Sources) -> Result<bool> {
        let name = listed.file_name();
        let unread_prefix = if self.options.hidden { DRAFT_PREFIX } else { "." };
        if name.as_encoded_bytes().starts_with(unread_prefix.as_bytes()) {
            return Ok(false);
        }

        let path = listed.path();
        let metadata = match listed.metadata() {
            Ok(metadata) => metadata,
            Err(error) => {
                self.skip_failed(path, &error, sources);
                return Ok(false);
            }
        };
        let identity = Identity::new(path, &metadata);
        if metadata.is_dir() {
            return Ok(!self.seen.contains(&identity));
        }

        let relative = path.strip_prefix(folder).unwrap_or(path);
        if self.is_included(name.as_ref(), relative) {
            self.has_match = true;
            if !metadata.is_file() {
                self.skip(path, "a link or a special file", sources);
            } else if self.seen.insert(identity) {
                sources.push(path, relative, Origin::of(Some(&metadata)))?;
            }
        }
        Ok(false)
    }

    fn is_included(&self, name: &Path, relative: &Path) -> bool {
        self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(name, relative))
    }

    /// Skips what the error names, or else `fallback`.
    fn skip_failed(&self, fallback: &Path, error: &walkdir::Error, sources: &mut Sources) {
        // The system's words suffice, since the notice has the path already.
        let cause = match error.io_error() {
            Some(cause) => cause.to_string(),
            None => error.to_string(),
        };
        self.skip(error.path().unwrap_or(fallback), cause, sources);
    }

    fn skip(&self, path: &Path, cause: impl Into<Message>, sources: &mut Sources) {
        let location = Location::of_file(path);
        let problem = Problem::unreadable(cause);
        sources.note_unreadable(&location, &problem);
        self.options.notify(Notice::Skipped(location, problem));
    }
}
