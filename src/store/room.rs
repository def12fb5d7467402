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
    let length = grown_length(metadata.len(), used + more);
    (length > getrlimit(Resource::Fsize).current?).then_some(ErrorKind::FileTooLarge)
}

/// The length that redb gives a file until it has room for so many bytes. It doubles the file up to
/// its first whole region, and from then on fills up or adds one region at a time.
#[cfg(target_os = "linux")]
pub(super) fn grown_length(length: u64, needed: u64) -> u64 {
    use super::pages::PAGE_BYTES;
    const REGION_BYTES: u64 = 4 << 30;

    let mut room = length.saturating_sub(PAGE_BYTES).max(1);
    while PAGE_BYTES + room < needed {
        room =
            if room < REGION_BYTES { 2 * room } else { (room + 1).next_multiple_of(REGION_BYTES) };
    }
    PAGE_BYTES + room
}

#[cfg(not(target_os = "linux"))]
fn obstacle(_: &std::fs::File, _: u64, _: u64) -> Option<ErrorKind> {
    None
}
