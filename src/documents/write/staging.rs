//! A hidden folder in which finished outputs wait for the others.
//!
//! Its maker holds a lock in it. So one whose lock is free was left by a killed run, and the next
//! run in that folder removes it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::documents::read::walk::DRAFT_PREFIX;

const LOCK: &str = "lock";
const CONTENT: &str = "content";

/// A staging folder, which is removed with its content when this is dropped.
pub struct Staging {
    folder: PathBuf,
    _lock: File,
}

fn prefix() -> String {
    format!("{DRAFT_PREFIX}stage-")
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        Self::sweep(parent);
        loop {
            let folder = tempfile::Builder::new().prefix(&prefix()).tempdir_in(parent)?.keep();
            // Another run may sweep it away until it is locked.
            let lock = match File::create_new(folder.join(LOCK)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                lock => lock?,
            };
            // Where there are no locks, nothing is swept either.
            let _ = lock.lock();
            if folder.join(LOCK).exists() {
                let staging = Self { folder, _lock: lock };
                fs::create_dir(staging.path(""))?;
                return Ok(staging);
            }
        }
    }

    /// Where the file or folder called `name` waits.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(CONTENT).join(name)
    }

    /// Removes the staging folders in `parent` that no process holds, as far as it may.
    pub fn sweep(parent: &Path) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let has_prefix = entry.file_name().as_encoded_bytes().starts_with(prefix().as_bytes());
            if has_prefix && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                Self::remove_if_abandoned(entry.path());
            }
        }
    }

    fn remove_if_abandoned(folder: PathBuf) {
        match File::options().write(true).open(folder.join(LOCK)) {
            Ok(lock) if lock.try_lock().is_ok() => drop(Self { folder, _lock: lock }),
            Ok(_) => {}
            // Its maker did not get as far as the lock. This removes only an empty folder.
            Err(_) => _ = fs::remove_dir(folder),
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The lock goes last, so that a kill in between leaves what the next sweep can take.
        let _ = fs::remove_dir_all(self.folder.join(CONTENT));
        let _ = fs::remove_file(self.folder.join(LOCK));
        let _ = fs::remove_dir(&self.folder);
    }
}
