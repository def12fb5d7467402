//! The two files in which `datasets` describes the shards of a folder, as they must be for the cleaned ones.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::replacing::EarlierFile;
use super::selection::{Fate, Selection};
use crate::Result;
use crate::documents::read::source::{Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::support::draft::folder_of;

const STATE: &str = "state.json";
const INFO: &str = "dataset_info.json";

/// What becomes of the shards in one folder.
#[derive(Default)]
struct RowCounts {
    read: usize,
    written: usize,
    is_changed: bool,
    /// A hash of which are written.
    choice: u64,
}

/// The counts of each folder of the input that has Arrow shards.
pub struct Datasets(HashMap<PathBuf, RowCounts>);

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

impl Datasets {
    /// `earlier` tells the file that a shard's rows are added to.
    pub fn new(
        sources: &Sources,
        selection: &Selection,
        fate: Fate,
        earlier: impl Fn(&Source) -> Result<Option<EarlierFile>>,
    ) -> Result<Self> {
        let mut folders = HashMap::<_, RowCounts>::new();
        for shard in sources.with(|splitting| splitting == Splitting::Arrow) {
            let shard = shard?;
            let keep = selection.of(&shard, fate);
            let written = match earlier(&shard)? {
                Some(EarlierFile { records, is_complete: true }) => records,
                Some(EarlierFile { records, .. }) => records + selection.count(&shard, fate),
                None => selection.count(&shard, fate),
            };
            let rows = folders.entry(folder_of(&shard.path).into()).or_default();
            rows.read += keep.len();
            rows.written += written;
            rows.is_changed |= keep.contains(&false) || written != keep.len();
            rows.choice = xxh3_64_with_seed(cast_slice(keep), rows.choice ^ written as u64);
        }
        Ok(Self(folders))
    }

    /// The new text of a sidecar, or `None` if it stays as it is.
    pub fn rewritten(&self, sidecar: &Source) -> Option<String> {
        let folder = folder_of(&sidecar.path);
        let name =
            sidecar.path.file_name()?.to_str().filter(|name| [STATE, INFO].contains(name))?;
        let before = read_json(&sidecar.path)?;
        let after = match name {
            STATE => self.new_state(before.clone(), folder)?,
            _ => self.new_info(before.clone(), folder)?,
        };
        (after != before).then(|| format!("{after:#}"))
    }

    /// Changes the fingerprint. `datasets` would take an equal one for equal rows, and its `map` would
    /// return those that it has cached.
    fn new_state(&self, mut state: Value, folder: &Path) -> Option<Value> {
        let rows = self.0.get(folder).filter(|rows| rows.is_changed)?;
        let fingerprint = state.get_mut("_fingerprint")?;
        let new = xxh3_64_with_seed(fingerprint.to_string().as_bytes(), rows.choice);
        *fingerprint = format!("{new:016x}").into();
        Some(state)
    }

    /// Recounts each split that has changed.
    fn new_info(&self, mut info: Value, folder: &Path) -> Option<Value> {
        let splits = info.get_mut("splits")?.as_object_mut()?;
        let is_only_split = splits.len() == 1;
        for (name, split) in splits {
            if let Some(rows) = self.of_split(name, folder, is_only_split)
                && rows.is_changed
            {
                recount(split, rows);
            }
        }
        Some(info)
    }

    /// The counts of the split called `name`. Each folder of a `DatasetDict` describes all splits.
    fn of_split(&self, name: &str, folder: &Path, is_only_split: bool) -> Option<&RowCounts> {
        let is_in_dict = folder.with_file_name("dataset_dict.json").exists();
        if is_in_dict && !is_only_split {
            return self.0.get(&folder.with_file_name(name));
        }
        let is_here = is_only_split || read_json(&folder.join(STATE))?["_split"] == name;
        self.0.get(folder).filter(|_| is_here)
    }
}

/// Updates the description of a split. Its bytes shrink in proportion to its rows.
fn recount(split: &mut Value, rows: &RowCounts) {
    let Some(split) = split.as_object_mut() else { return };
    let former = split.insert("num_examples".into(), rows.written.into());
    let former = former.and_then(|count| count.as_f64()).unwrap_or(rows.read as f64).max(1.0);
    if let Some(bytes) = split.get_mut("num_bytes") {
        *bytes = ((bytes.as_f64().unwrap_or(0.0) * rows.written as f64 / former) as u64).into();
    }
    split.remove("shard_lengths");
}
