//! Output files that appear whole or not at all, and only once all of them have been written.
//!
//! A draft has no name until then, so a process that is killed leaves nothing. But each takes a
//! file descriptor, so where there are many they wait in a [`Staging`] folder. Unlike a
//! [`Draft`](crate::support::draft::Draft), these replace the files that are in their way.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::access::Access;
use super::sink::{Out, OutputFile, Sink, existing_folder, failure, resolve};
use super::staging::Staging;
use crate::documents::read::sources::path_of;
use crate::support::draft::{folder_of, give_name, sync_folder};
use crate::support::parallel::lock;
use crate::support::spill::Blobs;
use crate::{Error, Result};

const MAX_NAMELESS: usize = 200;
/// The bytes of memory for the targets of the staged drafts.
const MEMORY: usize = 4 << 20;

/// The outputs that have been written but not published. Several threads may add to them.
pub struct Drafts(Mutex<Waiting>);

struct Waiting {
    nameless: Vec<Nameless>,
    stagings: Vec<StagingIn>,
    /// The target of each staged draft, and the number of its staging folder. The draft's name there
    /// is its number here.
    staged: Blobs<1>,
}

/// A synced draft that only its descriptor keeps alive.
struct Nameless {
    file: File,
    /// The resolved path that it is to have.
    target: PathBuf,
    /// The folder in which it may be staged.
    home: PathBuf,
}

struct StagingIn {
    home: PathBuf,
    staging: Staging,
}

/// A draft in a staging folder.
struct Staged {
    target: PathBuf,
    staging_number: usize,
}

impl Default for Drafts {
    fn default() -> Self {
        let staged = Blobs::new(MEMORY);
        Self(Mutex::new(Waiting { nameless: Vec::new(), stagings: Vec::new(), staged }))
    }
}

impl Drafts {
    /// Lets `write` fill a draft of `output`. A stream has no draft, and is written at once.
    pub fn write(&self, output: &OutputFile, write: impl FnOnce(Out) -> Result<()>) -> Result<()> {
        match Sink::of(output.path) {
            Sink::File => self.write_draft(output, write),
            Sink::StandardOutput => output.fill(&mut io::stdout(), write),
            Sink::StandardError => output.fill(&mut io::stderr(), write),
            Sink::Appended => {
                let stream = File::options().append(true).open(output.path);
                let mut stream = stream.map_err(|cause| Error::io(output.path, cause))?;
                output.fill(&mut stream, write)
            }
        }
    }

    /// As [`Self::write`], for an output that holds only `text`.
    pub fn write_text(&self, output: &OutputFile, text: impl Display) -> Result<()> {
        self.write(output, |out| write!(out, "{text}").map_err(|cause| failure(output.path, cause)))
    }

    fn write_draft(
        &self,
        output: &OutputFile,
        write: impl FnOnce(Out) -> Result<()>,
    ) -> Result<()> {
        let failed = |cause| Error::io(output.path, cause);
        let target = resolve(output.path).map_err(failed)?;
        let folder = existing_folder(&target);
        let mut file = tempfile::tempfile_in(folder).map_err(failed)?;
        output.fill(&mut file, write)?;

        let old_access = output.path.metadata().ok().and_then(|old| Access::of(&old));
        if let Some(access) = old_access.or(output.access) {
            access.give_to(&file);
        }
        file.sync_all().map_err(failed)?;

        // One staging folder serves a whole output folder, as far as a rename reaches.
        let root = output.root.filter(|root| mount_of(root) == mount_of(folder));
        let home = root.unwrap_or(folder).to_owned();
        let mut waiting = lock(&self.0);
        waiting.nameless.push(Nameless { file, target, home });
        if waiting.nameless.len() > MAX_NAMELESS {
            waiting.stage()?;
        }
        Ok(())
    }

    /// Moves every draft to its target, in the order in which they were written.
    ///
    /// `new_folder` is an output folder that does not exist yet. It appears in one step, with all its
    /// files, and is as private as the folders among `inputs`.
    pub fn publish(self, new_folder: Option<&Path>, inputs: &[PathBuf]) -> Result<()> {
        let mut waiting = lock(&self.0);
        waiting.stage()?;
        match new_folder {
            Some(folder) => waiting.move_with_new_folder(folder, inputs),
            None => waiting.move_all(|target| Some(target.into())),
        }
    }
}

impl Waiting {
    /// Gives every nameless draft a name in a staging folder, which frees its descriptor.
    fn stage(&mut self) -> Result<()> {
        for Nameless { file, target, home } in self.nameless.drain(..) {
            let failed = |cause| Error::io(&target, cause);
            let number = match self.stagings.iter().position(|known| known.home == home) {
                Some(number) => number,
                None => {
                    let staging = Staging::new(&home).map_err(failed)?;
                    self.stagings.push(StagingIn { home, staging });
                    self.stagings.len() - 1
                }
            };
            let staged_path = self.stagings[number].staging.path(self.staged.len().to_string());
            give_name(&file, &staged_path).map_err(failed)?;
            self.staged.push(target.as_os_str().as_encoded_bytes(), [number as u64])?;
        }
        Ok(())
    }

    fn staged(&mut self, number: usize) -> Result<Staged> {
        let (target, [staging_number]) = self.staged.get(number)?;
        Ok(Staged { target: path_of(&target), staging_number: staging_number as usize })
    }

    /// Builds `folder` out of sight and renames it, and then moves the drafts that lie outside it.
    fn move_with_new_folder(&mut self, folder: &Path, inputs: &[PathBuf]) -> Result<()> {
        let failed = |cause| Error::io(folder, cause);
        let folder = resolve(folder).map_err(failed)?;
        let staging = Staging::new(existing_folder(&folder)).map_err(failed)?;
        let tree = staging.path("tree");
        fs::create_dir(&tree).map_err(failed)?;
        self.move_all(|target| Some(tree.join(target.strip_prefix(&folder).ok()?)))?;
        if let Some(access) = access_of_folders(inputs) {
            access.with_full_use().give_to(&File::open(&tree).map_err(failed)?);
        }

        let parent = folder_of(&folder);
        create_folders(parent).map_err(failed)?;
        fs::rename(&tree, &folder).map_err(failed)?;
        sync_folder(parent).map_err(failed)?;

        self.move_all(|target| (!target.starts_with(&folder)).then(|| target.into()))
    }

    /// Moves each draft to the path that `new_path` gives for its target, if it gives one.
    fn move_all(&mut self, new_path: impl Fn(&Path) -> Option<PathBuf>) -> Result<()> {
        // Making a folder can fail, so all are made before the first rename.
        let mut folders = BTreeSet::new();
        for number in 0..self.staged.len() {
            let Staged { target, .. } = self.staged(number)?;
            let Some(path) = new_path(&target) else { continue };
            if folders.insert(folder_of(&path).to_owned()) {
                create_folders(folder_of(&path)).map_err(|cause| Error::io(&target, cause))?;
            }
        }

        for number in 0..self.staged.len() {
            let Staged { target, staging_number } = self.staged(number)?;
            let Some(path) = new_path(&target) else { continue };
            let staged_path = self.stagings[staging_number].staging.path(number.to_string());
            fs::rename(staged_path, &path).map_err(|cause| Error::io(&target, cause))?;
        }

        for folder in &folders {
            sync_folder(folder).map_err(|cause| Error::io(folder, cause))?;
        }
        Ok(())
    }
}

/// What all the folders among `paths` allow.
fn access_of_folders(paths: &[PathBuf]) -> Option<Access> {
    let folders = paths.iter().flat_map(|path| path.metadata()).filter(fs::Metadata::is_dir);
    folders.filter_map(|metadata| Access::of(&metadata)).reduce(Access::and)
}

/// What two folders have in common if a file can be renamed from one to the other.
fn mount_of(folder: &Path) -> Option<u64> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        if let Ok(facts) = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID)
            && facts.stx_mask & StatxFlags::MNT_ID.bits() != 0
        {
            return Some(facts.stx_mnt_id);
        }
    }
    #[cfg(unix)]
    return folder.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::dev(&metadata));
    #[cfg(not(unix))]
    None
}

/// Makes `folder` and those above it that are missing, each durable in its parent.
fn create_folders(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|above| !above.exists()).count();
    fs::create_dir_all(folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}
