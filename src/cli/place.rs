//! Notices when a file's name stops leading to it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

pub struct Place {
    path: PathBuf,
    file: Handle,
}

impl Place {
    pub fn of(path: &Path) -> Result<Self> {
        let file =
            Handle::from_path(path).with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file })
    }

    pub fn confirm(&self) -> Result<()> {
        ensure!(
            self.path.is_file() && Self::of(&self.path)?.file == self.file,
            "{} was deleted, moved or replaced while in use, so it does not remember the last lines",
            self.path.display()
        );
        Ok(())
    }
}
