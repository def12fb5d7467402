//! Where the kept documents go, and whether they can. That is settled before any work is done.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::drafts::{existing_folder, resolve};
use super::notice::{Notice, Place};
use super::options::DocumentOptions;
use super::source::{Source, Splitting, is_standard};
use crate::formats::Format;
use crate::input::{Compression, split_name};
use crate::store::folder_of;
use crate::{Error, Result};

pub enum Destination {
    /// One file, or standard output.
    File(PathBuf),
    /// A file for each source.
    Folder { path: PathBuf, targets: Vec<PathBuf> },
}

pub fn is_folder(path: &Path) -> bool {
    let ends_in_separator = path
        .as_os_str()
        .as_encoded_bytes()
        .last()
        .is_some_and(|&last| std::path::is_separator(last.into()));
    !is_standard(path) && (ends_in_separator || path.is_dir())
}

/// Whether a source has anything to add to one output file. Spark leaves an empty marker beside its shards.
pub fn has_content(source: &Source) -> bool {
    source.size() != Some(0)
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::InvalidArgument(message))
}

/// Fails now if a file could not be written at `path` later.
pub fn check_writable(path: &Path) -> Result<()> {
    if is_standard(path) || path.exists() && !path.is_file() && !path.is_dir() {
        return Ok(());
    }
    if is_folder(path) {
        return refuse(format!("{} is a folder, where a file is to be written", path.display()));
    }
    let target = resolve(path).map_err(|cause| Error::io(path, cause))?;
    tempfile::tempfile_in(folder_of(&target))
        .map(drop)
        .map_err(|cause| Error::io(folder_of(path), cause))
}

impl Destination {
    pub fn new(path: &Path, sources: &[Source], layout: &DocumentOptions) -> Result<Self> {
        if is_folder(path) {
            Self::folder(path, sources)
        } else {
            Self::file(path, sources, layout)
        }
    }

    fn file(path: &Path, sources: &[Source], layout: &DocumentOptions) -> Result<Self> {
        let sources = Vec::from_iter(sources.iter().filter(|source| has_content(source)));
        if let Some(whole) = sources.iter().find(|source| source.splitting == Splitting::Whole) {
            return refuse(format!(
                "one output file takes lines or records, and {} is one document; set `DocumentOptions::lines`, \
                 `DocumentOptions::jsonl`, `DocumentOptions::csv` or `DocumentOptions::include`, or write to a folder",
                whole.place
            ));
        }
        let family = |source: &Source| {
            Some(source.splitting).filter(|own| matches!(own, Splitting::Csv | Splitting::Parquet))
        };
        if let Some(other) = sources.iter().find(|source| family(source) != family(sources[0])) {
            return refuse(format!(
                "{} and {} have different formats; write to a folder",
                sources[0].place, other.place
            ));
        }
        let (splitting, named) =
            (sources.first().map(|first| first.splitting), Format::of_path(path));
        let is_parquet = splitting == Some(Splitting::Parquet);
        let is_named_parquet = named == Some(Format::Parquet);
        let is_own_input = matches!(sources[..], [only] if only.path == path);
        let is_stream = is_standard(path) || path.exists() && !path.is_file();
        if is_parquet
            && !is_stream
            && !is_own_input
            && (!is_named_parquet || split_name(path).0 != Compression::None)
        {
            return refuse(format!(
                "records keep their format, so Parquet needs a name in .parquet, not {}",
                path.display()
            ));
        }
        if is_named_parquet && !is_parquet {
            return refuse(format!(
                "records keep their format, so {} can hold only Parquet input; these can be written as \
                 they are, plain or with a name in .gz or .zst",
                path.display()
            ));
        }
        if let (Some(Splitting::JsonLines), Some(Format::Delimited))
        | (Some(Splitting::Csv), Some(Format::JsonLines)) = (splitting, named)
        {
            layout.notify(Notice::MisnamedOutput(Place::of_file(path)));
        }
        #[cfg(feature = "parquet")]
        if is_parquet {
            super::parquet_copy::check_alike(&sources)?;
        }
        check_writable(path).map(|()| Self::File(path.into()))
    }

    fn folder(path: &Path, sources: &[Source]) -> Result<Self> {
        let (mut targets, mut taken) = (Vec::new(), HashMap::new());
        for source in sources {
            let name =
                source.path.file_name().filter(|_| !is_standard(&source.path)).map(Path::new);
            let Some(relative) = source.relative.as_deref().or(name) else {
                return refuse(format!(
                    "{} has no name to take in a folder; write to a file",
                    source.place
                ));
            };
            let target = path.join(relative);
            if let Some(other) = taken
                .insert(resolve(&target).map_err(|cause| Error::io(&target, cause))?, &source.place)
            {
                return refuse(format!(
                    "{other} and {} would both be written to {}; name the folder above them",
                    source.place,
                    target.display()
                ));
            }
            if target.is_dir() {
                return refuse(format!(
                    "{} is a folder, where a file is to be written",
                    target.display()
                ));
            }
            targets.push(target);
        }
        let probe = resolve(&path.join("probe"))
            .and_then(|probe| tempfile::tempfile_in(existing_folder(&probe)));
        probe.map_err(|cause| Error::io(path, cause))?;
        Ok(Self::Folder { path: path.into(), targets })
    }

    /// Every file that will be written.
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::File(path) => std::slice::from_ref(path),
            Self::Folder { targets, .. } => targets,
        }
    }
}
