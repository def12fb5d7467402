//! A new file, which gets its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use tempfile::TempPath;

use crate::{Error, Result};

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

/// Dropping it removes the file.
pub struct Draft<'a> {
    path: &'a Path,
    prefix: String,
    draft: TempPath,
}

pub fn refuse_if_taken(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Error::AlreadyExists { path: path.to_owned() }),
        Err(_) => Ok(()),
    }
}

impl<'a> Draft<'a> {
    pub fn new(path: &'a Path) -> Result<(Self, File)> {
        Self::make(path, |draft| File::create_new(draft))
    }

    fn make<T>(path: &'a Path, make: impl FnMut(&Path) -> io::Result<T>) -> Result<(Self, T)> {
        refuse_if_taken(path)?;
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let prefix = format!(".hamdex-{:016x}-", xxhash_rust::xxh3::xxh3_64(name));
        let draft = tempfile::Builder::new().prefix(&prefix).make_in(folder_of(path), make);
        let (made, draft) = draft.map_err(|cause| Error::io(folder_of(path), cause))?.into_parts();
        Ok((Self { path, prefix, draft }, made))
    }

    /// For a file that has been synced.
    pub fn publish(self) -> Result<()> {
        let Self { path, prefix, draft } = self;
        let folder = folder_of(path);
        if let Err(failure) = draft.persist_noclobber(path) {
            // The winner of a race may have removed this draft.
            refuse_if_taken(path)?;
            return Err(Error::io(path, failure.error));
        }
        // A process that was killed leaves its draft. Once the name is taken, no draft of it has a use.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
                let _ = fs::remove_file(entry.path());
            }
        }
        sync_folder(folder).map_err(|cause| Error::io(folder, cause))
    }
}

/// For a synced file that was written without a name, so that a kill leaves nothing of it.
pub fn publish_nameless(file: &File, path: &Path) -> Result<()> {
    Draft::make(path, |draft| give_name(file, draft))?.0.publish()
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};
    match if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) } {
        // Some shared file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// Gives a nameless file a name, or where the system cannot, makes a copy that has it.
pub(crate) fn give_name(mut file: &File, name: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, linkat};
        let own = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
        if linkat(CWD, own, CWD, name, AtFlags::SYMLINK_FOLLOW).is_ok() {
            return Ok(());
        }
    }
    let mut copy = File::create_new(name)?;
    // Some file systems have no permissions to set.
    let _ = file.metadata().map(|own| copy.set_permissions(own.permissions()));
    let copied =
        file.rewind().and_then(|()| io::copy(&mut file, &mut copy)).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| _ = fs::remove_file(name))
}
