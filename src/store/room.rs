//! Whether a merge can be written. A write that fails would fail the handle, and so all small writes.

use std::io::{self, ErrorKind};

use super::database::Store;
use crate::{Error, Result};

impl Store {
    /// Fails unless the file, of which `used` bytes are in use, can take so many `more`.
    pub fn check_room(&self, used: u64, more: u64) -> Result<()> {
        let Some(kind) = self.medium.file.as_ref().and_then(|file| obstacle(file, used, more))
        else {
            return Ok(());
        };
        let cause = format!("{kind}: merging needs room for {} MiB more", more.div_ceil(1 << 20));
        Err(Error::io(self.path(), io::Error::new(kind, cause)))
    }
}

#[cfg(target_os = "linux")]
fn obstacle(file: &std::fs::File, used: u64, more: u64) -> Option<ErrorKind> {
    use std::os::unix::fs::MetadataExt;

    use rustix::process::{Resource, getrlimit};

    let (metadata, disk) = (file.metadata().ok()?, rustix::fs::fstatvfs(file).ok()?);
    let room = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_add(512 * metadata.blocks());
    // Some file systems report no size at all.
    if disk.f_blocks > 0 && room < used + more {
        return Some(ErrorKind::StorageFull);
    }
    // redb doubles the file's length until it is enough.
    let doubled =
        std::iter::successors(Some(metadata.len().max(1)), |length| length.checked_mul(2));
    let length = doubled.into_iter().find(|&length| length >= used + more)?;
    (length > getrlimit(Resource::Fsize).current?).then_some(ErrorKind::FileTooLarge)
}

#[cfg(not(target_os = "linux"))]
fn obstacle(_: &std::fs::File, _: u64, _: u64) -> Option<ErrorKind> {
    None
}
