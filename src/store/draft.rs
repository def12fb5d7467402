//! A new file, which gets its name only when it is whole.

use std::fs::{self, File};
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

fn refuse_if_taken(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Error::AlreadyExists { path: path.to_owned() }),
        Err(_) => Ok(()),
    }
}

impl<'a> Draft<'a> {
    /// A private one starts as its owner's alone, and not as the umask has it.
    pub fn new(path: &'a Path, is_private: bool) -> Result<(Self, File)> {
        refuse_if_taken(path)?;
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let prefix = format!(".hamdex-{:016x}-", xxhash_rust::xxh3::xxh3_64(name));
        let create_new = |draft: &Path| File::create_new(draft);
        let mut builder = tempfile::Builder::new();
        builder.prefix(&prefix);
        let draft = match is_private {
            true => builder.tempfile_in(folder_of(path)),
            false => builder.make_in(folder_of(path), create_new),
        };
        let (file, draft) = draft.map_err(|cause| Error::io(folder_of(path), cause))?.into_parts();
        Ok((Self { path, prefix, draft }, file))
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
        #[cfg(unix)]
        File::open(folder).and_then(|f| f.sync_all()).map_err(|cause| Error::io(folder, cause))?;
        Ok(())
    }
}
