//! Where the kept or the removed documents go, and whether they can. That is settled before any work is done.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::merging::{self, check_partitions, with_content};
use super::names;
use super::sidecars::StaleSidecars;
use super::sink::{Sink, existing_folder, resolve};
use super::stage::Stage;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Source, Splitting, is_standard};
use crate::documents::read::sources::Sources;
use crate::documents::read::walk::Identity;
use crate::store::has_redb_signature;
use crate::support::draft::folder_of;
use crate::{Error, Result};

/// One file or stream, or a folder with a file for each source.
pub struct Destination {
    pub path: PathBuf,
    pub is_folder: bool,
}

/// A file that is in an output's place, and the sources whose documents go there.
pub struct Group {
    /// It is divided as the first of them is.
    pub existing: Source,
    numbers: Range<usize>,
}

impl Group {
    pub fn members(&self, sources: &Sources) -> impl Iterator<Item = Result<Source>> + Clone {
        let read = self.numbers.clone().filter(|&number| sources.splittings[number].is_read());
        let is_alone = self.numbers.len() == 1;
        let has_content = move |source: &Source| is_alone || source.size() != Some(0);
        read.map(|number| sources.get(number))
            .filter(move |source| source.as_ref().map_or(true, has_content))
    }
}

pub fn is_folder(path: &Path) -> bool {
    let ends_in_separator = path
        .as_os_str()
        .as_encoded_bytes()
        .last()
        .is_some_and(|&last| std::path::is_separator(last.into()));
    !is_standard(path) && (ends_in_separator || path.is_dir())
}

pub fn refuse<T>(path: &Path, cause: &str) -> Result<T> {
    Err(Error::invalid(format!("{} {cause}", path.display())))
}

/// Whether writing to `target` would replace `source` itself.
pub fn is_in_place(source: &Source, target: &Path) -> bool {
    source.is_file()
        && Sink::of(target) == Sink::File
        && Identity::of(target) == Identity::of(&source.path)
}

/// Fails now if a file could not be written at `path` later, and removes what killed runs left there.
pub fn check_writable(path: &Path) -> Result<()> {
    if Sink::of(path) != Sink::File {
        return Ok(());
    }
    if is_folder(path) {
        return refuse(path, "is a folder, where a file is to be written");
    }
    if has_redb_signature(path) {
        return refuse(path, "is an index, which no output replaces");
    }
    let target = resolve(path).map_err(|cause| Error::io(path, cause))?;
    Stage::sweep(folder_of(&target));
    tempfile::tempfile_in(folder_of(&target))
        .map(drop)
        .map_err(|cause| Error::io(folder_of(path), cause))
}

impl Destination {
    /// `check` sees every file that will be written.
    pub fn new(
        path: &Path,
        sources: &Sources,
        fields: &Arc<Fields>,
        mut check: impl FnMut(&Path) -> Result<()>,
    ) -> Result<Self> {
        let destination = Self { path: path.into(), is_folder: is_folder(path) };
        let mut stale = StaleSidecars::default();
        if destination.is_folder {
            destination.check_targets(sources, &mut stale, check)?;
            let root = destination.root()?;
            root.ancestors().take(2).for_each(Stage::sweep);
            tempfile::tempfile_in(root).map_err(|cause| Error::io(path, cause))?;
        } else {
            let firsts = with_content(sources).take(2).collect::<Result<Vec<_>>>()?;
            let is_own_input = matches!(&firsts[..], [only] if is_in_place(only, path));
            merging::check(sources, fields)?;
            if !is_own_input && Sink::of(path) == Sink::File {
                names::check(path, firsts.first())?;
            }
            check(path)?;
            check_writable(path)?;
            firsts.iter().take(1).for_each(|first| stale.look_beside(path, 0, first.splitting));
        }
        check_partitions(sources, destination.is_folder)?;
        stale.refuse_if_any().map(|()| destination)
    }

    /// One for each of its files that exists and is not empty.
    pub fn existing_groups(&self, sources: &Sources) -> impl Iterator<Item = Result<Group>> {
        let group = move |numbers: Range<usize>| -> Result<Option<Group>> {
            let first = match self.is_folder {
                true => {
                    Some(sources.get(numbers.start)?).filter(|source| source.splitting.is_read())
                }
                false => with_content(sources).next().transpose()?,
            };
            let (target, splitting) = match first {
                Some(first) => (self.target(&first)?, first.splitting),
                None => (self.path.clone(), Splitting::Whole),
            };
            let existing = Source::existing(&target, splitting);
            let existing =
                existing.filter(|file| file.size() != Some(0) && Sink::of(&target) == Sink::File);
            Ok(existing.map(|existing| Group { existing, numbers }))
        };
        let (groups, size) = if self.is_folder { (sources.len(), 1) } else { (1, sources.len()) };
        (0..groups).filter_map(move |first| group(first..first + size).transpose())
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
            None => refuse(&source.place.path, "has no name to take in a folder; write to a file"),
        }
    }

    fn check_targets(
        &self,
        sources: &Sources,
        stale: &mut StaleSidecars,
        mut check: impl FnMut(&Path) -> Result<()>,
    ) -> Result<()> {
        let resolved = |target: &Path| resolve(target).map_err(|cause| Error::io(target, cause));
        let written =
            sources.with(|splitting| splitting.is_read() || splitting == Splitting::Sidecar);
        let mut hashes = HashSet::new();
        for source in written.clone() {
            let source = source?;
            let target = self.target(&source)?;
            let own = resolved(&target)?;
            if !hashes.insert(xxh3_64(own.as_os_str().as_encoded_bytes())) {
                for other in written.clone() {
                    let other = other?;
                    if other.number < source.number && resolved(&self.target(&other)?)? == own {
                        let (place, target) = (&source.place, target.display());
                        let cause = format!(
                            "and {place} would both be written to {target}; name the folder above them"
                        );
                        return refuse(&other.place.path, &cause);
                    }
                }
            }
            if target.is_dir() {
                return refuse(&target, "is a folder, where a file is to be written");
            }
            check(&target)?;
            let depth = source.relative.as_ref().map_or(0, |relative| relative.iter().count() - 1);
            stale.look_beside(&target, depth, source.splitting);
        }
        Ok(())
    }
}
