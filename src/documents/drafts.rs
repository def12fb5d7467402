//! Output files that appear whole or not at all, and only once all of them have been written.
//!
//! A draft has no name until then, so a process that is killed leaves nothing.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempPath;

use crate::parallel::lock;
use crate::store::folder_of;
use crate::{Error, Result};

/// Each nameless draft holds a file descriptor. Beyond this many, they get hidden names.
const MAX_NAMELESS: usize = 200;
const PREFIX: &str = ".hamdex-";

/// Where a path leads, through any links, even if nothing is there yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    // The system gives up after as many links.
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { break };
        path = folder_of(&path).join(target);
    }
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
            Ok(resolve(parent)?.join(name))
        }
        (outcome, _) => outcome,
    }
}

/// The nearest folder above a resolved path that exists.
pub fn existing_folder(path: &Path) -> &Path {
    path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(path)
}

#[derive(Default)]
pub struct Drafts {
    /// Each with its resolved path.
    nameless: Mutex<Vec<(File, PathBuf)>>,
    named: Mutex<Vec<(TempPath, PathBuf)>>,
}

impl Drafts {
    /// A device or a pipe at `path` is written at once.
    pub fn write(&self, path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        let failed = |cause| Error::io(path, cause);
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return write(&mut File::create(path).map_err(failed)?);
        }
        let target = resolve(path).map_err(failed)?;
        let mut draft = tempfile::tempfile_in(existing_folder(&target)).map_err(failed)?;
        write(&mut draft)?;
        draft.sync_all().map_err(failed)?;
        let mut nameless = lock(&self.nameless);
        nameless.push((draft, target));
        if nameless.len() > MAX_NAMELESS { self.name(&mut nameless) } else { Ok(()) }
    }

    fn name(&self, nameless: &mut Vec<(File, PathBuf)>) -> Result<()> {
        for (draft, target) in nameless.drain(..) {
            let name = || {
                let named = tempfile::Builder::new()
                    .prefix(PREFIX)
                    .make_in(existing_folder(&target), |name| link(&draft, name))?;
                target
                    .metadata()
                    .map_or(Ok(()), |old| fs::set_permissions(named.path(), old.permissions()))?;
                Ok(named.into_temp_path())
            };
            let named = name().map_err(|cause| Error::io(&target, cause))?;
            lock(&self.named).push((named, target));
        }
        Ok(())
    }

    /// Puts every draft in its place. `new_folder` is a resolved path at which nothing is yet; it
    /// appears in one step, with all its files.
    pub fn publish(self, new_folder: Option<&Path>) -> Result<()> {
        self.name(&mut lock(&self.nameless))?;
        let mut drafts = std::mem::take(&mut *lock(&self.named));
        if let Some(folder) = new_folder {
            let publish = |inside: Vec<(TempPath, PathBuf)>| {
                let mut staged =
                    tempfile::Builder::new().prefix(PREFIX).tempdir_in(existing_folder(folder))?;
                let within = |target: &Path| {
                    staged.path().join(target.strip_prefix(folder).unwrap_or(target))
                };
                rename_all(
                    inside.into_iter().map(|(draft, target)| (draft, within(&target))).collect(),
                )?;
                fs::create_dir_all(folder_of(folder))?;
                fs::rename(staged.path(), folder)?;
                staged.disable_cleanup(true);
                sync(folder_of(folder))
            };
            let inside = drafts.extract_if(.., |(_, target)| target.starts_with(folder)).collect();
            publish(inside).map_err(|cause| Error::io(folder, cause))?;
        }
        let first =
            drafts.first().map(|(_, target)| folder_of(target).to_owned()).unwrap_or_default();
        rename_all(drafts).map_err(|cause| Error::io(&first, cause))
    }
}

fn rename_all(drafts: Vec<(TempPath, PathBuf)>) -> io::Result<()> {
    let mut folders = Vec::from_iter(drafts.iter().map(|(_, target)| folder_of(target).to_owned()));
    folders.sort_unstable();
    folders.dedup();
    // What can fail comes before the first rename.
    folders.iter().try_for_each(fs::create_dir_all)?;
    drafts
        .into_iter()
        .try_for_each(|(draft, target)| draft.persist(target).map_err(|failure| failure.error))?;
    folders.iter().try_for_each(|folder| sync(folder))
}

fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Gives a nameless file a name, or where the system cannot, makes a copy that has it.
fn link(mut draft: &File, name: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(draft));
        if linkat(CWD, own, CWD, name, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    let mut copy = File::create_new(name)?;
    let copied =
        draft.rewind().and_then(|()| io::copy(&mut draft, &mut copy)).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| _ = fs::remove_file(name))
}
