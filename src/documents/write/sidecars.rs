//! The files beside a shard that would be wrong once it is replaced, and make its readers fail.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::merging::is_partition;
use crate::documents::read::source::Splitting;
use crate::documents::read::splitting::is_cache_name;
use crate::support::draft::folder_of;
use crate::{Error, Result};

/// So many are named in the refusal.
const NAMED: usize = 5;

/// Gathers such files, so that one refusal can name them all.
#[derive(Default)]
pub struct StaleSidecars {
    found: BTreeSet<PathBuf>,
    /// The folder that was last searched for caches.
    searched: PathBuf,
}

impl StaleSidecars {
    /// Looks around a shard that is written to `target`, which lies `depth` folders below the output folder.
    pub fn look_beside(&mut self, target: &Path, depth: usize, splitting: Splitting) {
        if !splitting.has_many_documents() || !target.is_file() {
            return;
        }
        let name = target.file_name().unwrap_or_default();
        let checksums = OsString::from_iter([".".as_ref(), name, ".crc".as_ref()]);
        let mut candidates = vec![target.with_file_name(checksums)];

        let folder = folder_of(target);
        if splitting == Splitting::Parquet {
            candidates.extend(parquet_summaries(target, depth));
        } else if splitting == Splitting::Arrow && self.searched != folder {
            self.searched = folder.into();
            candidates.extend(dataset_caches(folder));
        }
        self.found.extend(candidates.into_iter().filter(|path| path.is_file()));
    }

    pub fn refuse_if_any(self) -> Result<()> {
        let mut found = Vec::from_iter(self.found);
        // Each shard has its checksums, which would crowd out the rest.
        found.sort_by_key(|path| path.extension().is_some_and(|extension| extension == "crc"));

        let names = Vec::from_iter(found.iter().take(NAMED).map(|path| path.display().to_string()));
        let more = match found.len() {
            0 => return Ok(()),
            1..=NAMED => String::new(),
            all => format!(" and {} more", all - NAMED),
        };
        Err(Error::invalid(format!(
            "{}{more} would go on describing the shards that are replaced, and mislead their \
             readers; delete such files first, or write to a new folder",
            names.join(", ")
        )))
    }
}

/// Where a summary of the Parquet file `target` may be: in each folder up to the output folder, and on
/// above any partitions.
fn parquet_summaries(target: &Path, depth: usize) -> Vec<PathBuf> {
    let mut summaries = Vec::new();
    for (height, above) in target.ancestors().skip(1).enumerate() {
        summaries.push(above.join("_metadata"));
        if height >= depth && !above.file_name().is_some_and(is_partition) {
            break;
        }
    }
    summaries
}

/// The results that `datasets` has cached in `folder`, if that is one of its own.
fn dataset_caches(folder: &Path) -> Vec<PathBuf> {
    if !folder.join("dataset_info.json").exists() {
        return Vec::new();
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let caches = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_cache_name));
    caches.map(|entry| entry.path()).collect()
}
