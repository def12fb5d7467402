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

pub struct Stage {
    folder: PathBuf,
    _lock: File,
}

fn prefix() -> String {
    format!("{DRAFT_PREFIX}stage-")
}

impl Stage {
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
                let stage = Self { folder, _lock: lock };
                return fs::create_dir(stage.path("")).map(|()| stage);
            }
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(CONTENT).join(name)
    }

    /// Removes the stages in `parent` that no process holds, as far as it may.
    pub fn sweep(parent: &Path) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let is_stage = entry.file_name().as_encoded_bytes().starts_with(prefix().as_bytes());
            if is_stage && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                match File::options().write(true).open(entry.path().join(LOCK)) {
                    Ok(lock) if lock.try_lock().is_ok() => {
                        drop(Self { folder: entry.path(), _lock: lock })
                    }
                    Ok(_) => {}
                    Err(_) => _ = fs::remove_dir(entry.path()),
                }
            }
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // The lock goes last, so that a kill in between leaves what the next sweep can take.
        let _ = fs::remove_dir_all(self.folder.join(CONTENT));
        let _ = fs::remove_file(self.folder.join(LOCK));
        let _ = fs::remove_dir(&self.folder);
    }
}
