//! Output files that appear whole or not at all, and only once all of them have been written.
//!
//! A draft has no name until then, so a process that is killed leaves nothing. But each takes a
//! file descriptor, so where there are many they wait in a [`Stage`].

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::access::Access;
use super::sink::{Out, Sink, Target, existing_folder, resolve};
use super::stage::Stage;
use crate::documents::read::sources::path_of;
use crate::support::draft::{folder_of, give_name, sync_folder};
use crate::support::parallel::lock;
use crate::support::spill::Blobs;
use crate::{Error, Result};

const MAX_NAMELESS: usize = 200;
/// For the paths of the staged drafts.
const MEMORY: usize = 4 << 20;

/// A file, its resolved path, and the folder in which it may be staged.
type Nameless = (File, PathBuf, PathBuf);

pub struct Drafts(Mutex<Waiting>);

struct Waiting {
    nameless: Vec<Nameless>,
    /// Each with the folder that it is in.
    stages: Vec<(PathBuf, Stage)>,
    /// The resolved path and the stage of each staged draft, whose name there is its position here.
    staged: Blobs<1>,
}

impl Default for Drafts {
    fn default() -> Self {
        let (nameless, stages) = Default::default();
        Self(Mutex::new(Waiting { nameless, stages, staged: Blobs::new(MEMORY) }))
    }
}

/// What two folders share if a file can be renamed from one to the other.
fn mount_of(folder: &Path) -> Option<u64> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        let facts = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID).ok();
        if let Some(facts) = facts.filter(|facts| facts.stx_mask & StatxFlags::MNT_ID.bits() != 0) {
            return Some(facts.stx_mnt_id);
        }
    }
    #[cfg(unix)]
    return folder.metadata().ok().map(|own| std::os::unix::fs::MetadataExt::dev(&own));
    #[cfg(not(unix))]
    None
}

/// Each new folder is durable in the one above it.
fn create_folders(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|above| !above.exists()).count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

impl Drafts {
    /// A stream is written at once.
    pub fn write(&self, target: &Target, write: impl FnOnce(Out) -> Result<()>) -> Result<()> {
        let (path, failed) = (target.path, |cause| Error::io(target.path, cause));
        match Sink::of(path) {
            Sink::StandardOutput => return target.fill(&mut io::stdout(), write),
            Sink::StandardError => return target.fill(&mut io::stderr(), write),
            Sink::Appended => {
                let mut stream = File::options().append(true).open(path).map_err(failed)?;
                return target.fill(&mut stream, write);
            }
            Sink::File => {}
        }
        let resolved = resolve(path).map_err(failed)?;
        let folder = existing_folder(&resolved);
        let mut draft = tempfile::tempfile_in(folder).map_err(failed)?;
        target.fill(&mut draft, write)?;
        let old = path.metadata().ok().and_then(|old| Access::of(&old));
        old.or(target.access).iter().for_each(|access| access.give_to(&draft));
        draft.sync_all().map_err(failed)?;

        let root = target.root.filter(|root| mount_of(root) == mount_of(folder));
        let (home, mut waiting) = (root.unwrap_or(folder).to_owned(), lock(&self.0));
        waiting.nameless.push((draft, resolved, home));
        if waiting.nameless.len() > MAX_NAMELESS { waiting.stage() } else { Ok(()) }
    }

    /// Puts every draft in its place, in the order in which they were written. Nothing is yet at `new_folder`; it appears in one step, with all
    /// its files, and is as private as the folders among `inputs`.
    pub fn publish(self, new_folder: Option<&Path>, inputs: &[PathBuf]) -> Result<()> {
        let waiting = &mut *lock(&self.0);
        waiting.stage()?;
        let Some(folder) = new_folder else {
            return waiting.move_all(|target| Some(target.into()));
        };
        let failed = |cause| Error::io(folder, cause);
        let folder = resolve(folder).map_err(failed)?;
        let stage = Stage::new(existing_folder(&folder)).map_err(failed)?;
        let tree = stage.path("tree");
        fs::create_dir(&tree).map_err(failed)?;
        waiting.move_all(|target| Some(tree.join(target.strip_prefix(&folder).ok()?)))?;
        let folders = inputs.iter().flat_map(|path| path.metadata()).filter(|own| own.is_dir());
        if let Some(access) = folders.flat_map(|own| Access::of(&own)).reduce(Access::and) {
            access.with_full_use().give_to(&File::open(&tree).map_err(failed)?);
        }
        let parent = folder_of(&folder);
        let rename = || create_folders(parent).and_then(|()| fs::rename(&tree, &folder));
        rename().and_then(|()| sync_folder(parent)).map_err(failed)?;
        waiting.move_all(|target| (!target.starts_with(&folder)).then(|| target.into()))
    }
}

impl Waiting {
    fn stage(&mut self) -> Result<()> {
        for (draft, target, home) in self.nameless.drain(..) {
            let failed = |cause| Error::io(&target, cause);
            let stage =
                self.stages.iter().position(|(own, _)| *own == home).unwrap_or(self.stages.len());
            if stage == self.stages.len() {
                self.stages.push((home.clone(), Stage::new(&home).map_err(failed)?));
            }
            give_name(&draft, &self.stages[stage].1.path(self.staged.len().to_string()))
                .map_err(failed)?;
            self.staged.push(target.as_os_str().as_encoded_bytes(), [stage as u64])?;
        }
        Ok(())
    }

    /// Moves each draft to the place that `place` gives for its target, if any.
    fn move_all(&mut self, place: impl Fn(&Path) -> Option<PathBuf>) -> Result<()> {
        let mut folders = BTreeSet::new();
        // What can fail comes before the first rename.
        for is_renaming in [false, true] {
            for position in 0..self.staged.len() {
                let (target, [stage]) = self.staged.get(position)?;
                let Some(path) = place(&path_of(&target)) else { continue };
                let done = if is_renaming {
                    fs::rename(self.stages[stage as usize].1.path(position.to_string()), &path)
                } else if folders.insert(folder_of(&path).to_owned()) {
                    create_folders(folder_of(&path))
                } else {
                    Ok(())
                };
                done.map_err(|cause| Error::io(&path_of(&target), cause))?;
            }
        }
        folders.iter().try_for_each(|own| sync_folder(own).map_err(|cause| Error::io(own, cause)))
    }
}
