//! A new file, which gets its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use tempfile::TempPath;

use crate::{Error, Result};

/// The folder that holds `path`, which is `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Fails if anything has this name, even a broken link.
pub fn refuse_if_taken(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Error::AlreadyExists { path: path.to_owned() }),
        Err(_) => Ok(()),
    }
}

/// A file under a temporary name, next to the one that it is to get. Dropping it removes the file.
pub struct Draft<'a> {
    path: &'a Path,
    /// How the names of all drafts of `path` begin.
    prefix: String,
    temporary: TempPath,
}

impl<'a> Draft<'a> {
    pub fn new(path: &'a Path) -> Result<(Self, File)> {
        Self::make(path, |temporary| File::create_new(temporary))
    }

    /// Has `make` create the file, under a name that nothing has yet.
    fn make<T>(path: &'a Path, make: impl FnMut(&Path) -> io::Result<T>) -> Result<(Self, T)> {
        refuse_if_taken(path)?;
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let prefix = format!(".hamdex-{:016x}-", xxhash_rust::xxh3::xxh3_64(name));
        let folder = folder_of(path);
        let named = tempfile::Builder::new().prefix(&prefix).make_in(folder, make);
        let (made, temporary) = named.map_err(|cause| Error::io(folder, cause))?.into_parts();
        Ok((Self { path, prefix, temporary }, made))
    }

    /// Gives the file its name, unless that is taken. The file must have been synced.
    pub fn publish(self) -> Result<()> {
        let Self { path, prefix, temporary } = self;
        let folder = folder_of(path);
        if let Err(failure) = temporary.persist_noclobber(path) {
            // The winner of a race may have removed this draft.
            refuse_if_taken(path)?;
            return Err(Error::io(path, failure.error));
        }
        remove_drafts(folder, &prefix);
        sync_folder(folder).map_err(|cause| Error::io(folder, cause))
    }
}

/// A process that was killed leaves its draft. Once the name is taken, no draft of it has a use.
fn remove_drafts(folder: &Path, prefix: &str) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    for entry in entries.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Publishes a synced file that was written without a name, so that a kill would leave nothing of it.
pub fn publish_nameless(file: &File, path: &Path) -> Result<()> {
    let (draft, ()) = Draft::make(path, |temporary| give_name(file, temporary))?;
    draft.publish()
}

/// Makes the names in `folder` durable, where the system can.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};

    if !cfg!(unix) {
        return Ok(());
    }
    match File::open(folder)?.sync_all() {
        // Some shared file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// Gives a nameless file a name, or where the system cannot, makes a copy that has it.
pub(crate) fn give_name(file: &File, name: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let descriptor = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
        if linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }

    let mut copy = File::create_new(name)?;
    if let Ok(metadata) = file.metadata() {
        // Some file systems have no permissions to set.
        let _ = copy.set_permissions(metadata.permissions());
    }
    let copied = copy_and_sync(file, &mut copy);
    if copied.is_err() {
        let _ = fs::remove_file(name);
    }
    copied
}

fn copy_and_sync(mut source: &File, target: &mut File) -> io::Result<()> {
    source.rewind()?;
    io::copy(&mut source, target)?;
    target.sync_all()
}
