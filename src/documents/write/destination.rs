//! Where the kept or the removed documents go, and whether they can. That is settled before any
//! work is done.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::merging::{self, check_partitions, with_content};
use super::names;
use super::sidecars::StaleSidecars;
use super::sink::{existing_folder, is_on_disk, resolve};
use super::staging::Staging;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Source, Splitting, is_standard};
use crate::documents::read::sources::Sources;
use crate::documents::read::walk::Identity;
use crate::message::message;
use crate::store::has_redb_signature;
use crate::support::draft::folder_of;
use crate::{Error, Message, Result};

const FOLDER_IN_THE_WAY: &str = "is a folder, where a file is to be written";

/// Where the documents of a run go.
pub struct Destinations {
    pub kept: Option<Destination>,
    pub removed: Option<Destination>,
    /// Whether the kept lines or records replace an input.
    pub is_in_place: bool,
}

/// One file or stream, or a folder with a file for each source.
pub struct Destination {
    pub path: PathBuf,
    pub is_folder: bool,
}

impl Destination {
    /// Fails if `sources` cannot be written to `path`. `check` sees every file that will be written.
    pub fn new(
        path: &Path,
        sources: &Sources,
        fields: &Arc<Fields>,
        check: impl FnMut(&Path) -> Result<()>,
    ) -> Result<Self> {
        let destination = Self { path: path.into(), is_folder: is_folder(path) };
        let mut stale = StaleSidecars::default();
        if destination.is_folder {
            destination.check_targets(sources, &mut stale, check)?;
            destination.check_folder_writable()?;
        } else {
            destination.check_one_file(sources, fields, &mut stale, check)?;
        }
        check_partitions(sources, destination.is_folder)?;
        stale.refuse_if_any()?;
        Ok(destination)
    }

    /// The output folder, or while it does not exist the nearest above it.
    pub fn root(&self) -> Result<PathBuf> {
        let within =
            resolve(&self.path.join("any")).map_err(|cause| Error::io(&self.path, cause))?;
        Ok(existing_folder(&within).into())
    }

    /// The file that a source goes to.
    pub fn target(&self, source: &Source) -> Result<PathBuf> {
        if !self.is_folder {
            return Ok(self.path.clone());
        }
        let name = source.path.file_name().filter(|_| !is_standard(&source.path)).map(Path::new);
        match source.relative.as_deref().or(name) {
            Some(relative) => Ok(self.path.join(relative)),
            None => {
                refuse(&source.location.path, "has no name to take in a folder; write to a file")
            }
        }
    }

    /// The files that are in the way of its targets, other than empty ones.
    pub fn occupants(&self, sources: &Sources) -> impl Iterator<Item = Result<Occupant>> {
        let targets = if self.is_folder { sources.len() } else { 1 };
        let sources_each = if self.is_folder { 1 } else { sources.len() };
        (0..targets).filter_map(move |first| {
            self.occupant(sources, first..first + sources_each).transpose()
        })
    }

    /// The file in the way of the target that the sources with these `numbers` share.
    fn occupant(&self, sources: &Sources, numbers: Range<usize>) -> Result<Option<Occupant>> {
        let first = if self.is_folder {
            Some(sources.get(numbers.start)?).filter(|source| source.splitting.is_read())
        } else {
            with_content(sources).next().transpose()?
        };
        let target = match &first {
            Some(first) => self.target(first)?,
            None => self.path.clone(),
        };
        let splitting = first.map_or(Splitting::Whole, |first| first.splitting);

        let file = Source::existing(&target, splitting);
        let file = file.filter(|file| file.size() != Some(0) && is_on_disk(&target));
        Ok(file.map(|file| Occupant { file, numbers }))
    }

    fn check_one_file(
        &self,
        sources: &Sources,
        fields: &Arc<Fields>,
        stale: &mut StaleSidecars,
        mut check: impl FnMut(&Path) -> Result<()>,
    ) -> Result<()> {
        let path = &self.path;
        let first_two = with_content(sources).take(2).collect::<Result<Vec<_>>>()?;
        let is_the_only_input = matches!(&first_two[..], [only] if is_in_place(only, path));
        merging::check(sources, fields)?;

        // A file that is cleaned in place keeps its name, whatever that promises.
        if !is_the_only_input && is_on_disk(path) {
            names::refuse_foreign(path)?;
            if let Some(first) = first_two.first() {
                names::check_format(path, first)?;
            }
        }
        check(path)?;
        check_writable(path)?;
        if let Some(first) = first_two.first() {
            stale.look_beside(path, 0, first.splitting);
        }
        Ok(())
    }

    /// In a folder, each source needs a target of its own, and one that can be a file.
    fn check_targets(
        &self,
        sources: &Sources,
        stale: &mut StaleSidecars,
        mut check: impl FnMut(&Path) -> Result<()>,
    ) -> Result<()> {
        let mut hashes = HashSet::new();
        for source in sources.with(is_written_to_folder) {
            let source = source?;
            let target = self.target(&source)?;
            let resolved = resolve_target(&target)?;
            if !hashes.insert(xxh3_64(resolved.as_os_str().as_encoded_bytes())) {
                self.refuse_shared_target(sources, &source, &target, &resolved)?;
            }
            if target.is_dir() {
                return refuse(&target, FOLDER_IN_THE_WAY);
            }
            check(&target)?;
            let depth = source.relative.as_ref().map_or(0, |relative| relative.iter().count() - 1);
            stale.look_beside(&target, depth, source.splitting);
        }
        Ok(())
    }

    /// Looks for an earlier source with the same target. There is none if only the hashes agreed.
    fn refuse_shared_target(
        &self,
        sources: &Sources,
        source: &Source,
        target: &Path,
        resolved: &Path,
    ) -> Result<()> {
        for other in sources.with(is_written_to_folder) {
            let other = other?;
            if other.number < source.number && resolve_target(&self.target(&other)?)? == resolved {
                let cause = format!(
                    "and {} would both be written to {}; name the folder above them",
                    source.location,
                    target.display()
                );
                return refuse(&other.location.path, cause);
            }
        }
        Ok(())
    }

    /// As [`check_writable`], for a folder. A killed run may have staged files in it or beside it.
    fn check_folder_writable(&self) -> Result<()> {
        let root = self.root()?;
        root.ancestors().take(2).for_each(Staging::sweep);
        tempfile::tempfile_in(root).map(drop).map_err(|cause| Error::io(&self.path, cause))
    }
}

/// A file that is where an output is to be written.
pub struct Occupant {
    /// It is divided as the first source that goes there is.
    pub file: Source,
    /// The numbers of the sources that have it as their target.
    numbers: Range<usize>,
}

impl Occupant {
    /// The sources whose documents would replace it.
    pub fn successors(&self, sources: &Sources) -> impl Iterator<Item = Result<Source>> + Clone {
        let read = self.numbers.clone().filter(|&number| sources.splittings[number].is_read());
        let is_alone = self.numbers.len() == 1;
        let has_content = move |source: &Source| is_alone || source.size() != Some(0);
        read.map(|number| sources.get(number))
            .filter(move |source| source.as_ref().map_or(true, has_content))
    }
}

fn is_written_to_folder(splitting: Splitting) -> bool {
    splitting.is_read() || splitting == Splitting::Sidecar
}

fn resolve_target(target: &Path) -> Result<PathBuf> {
    resolve(target).map_err(|cause| Error::io(target, cause))
}

/// Whether `path` is a folder, or asks for one by ending in a separator.
pub fn is_folder(path: &Path) -> bool {
    let last_byte = path.as_os_str().as_encoded_bytes().last();
    let ends_in_separator = last_byte.is_some_and(|&last| std::path::is_separator(last.into()));
    !is_standard(path) && (ends_in_separator || path.is_dir())
}

/// Fails with a sentence whose subject is `path`.
pub fn refuse<T>(path: &Path, predicate: impl Into<Message>) -> Result<T> {
    Err(Error::invalid(message![format!("{} ", path.display()), predicate.into()]))
}

/// Whether writing to `target` would replace `source` itself.
pub fn is_in_place(source: &Source, target: &Path) -> bool {
    source.is_file() && is_on_disk(target) && Identity::of(target) == Identity::of(&source.path)
}

/// Fails now if a file could not be written at `path` later, and removes what killed runs left there.
pub fn check_writable(path: &Path) -> Result<()> {
    if !is_on_disk(path) {
        return Ok(());
    }
    if is_folder(path) {
        return refuse(path, FOLDER_IN_THE_WAY);
    }
    if has_redb_signature(path) {
        return refuse(path, "is an index, which no output replaces");
    }
    let target = resolve_target(path)?;
    Staging::sweep(folder_of(&target));
    tempfile::tempfile_in(folder_of(&target))
        .map(drop)
        .map_err(|cause| Error::io(folder_of(path), cause))
}
