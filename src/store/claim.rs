//! Tells a file that a crashed writer left from a copy of a file in use.
//!
//! Both look unclean to redb, whose quick recovery trusts every page. That holds after a crash, but
//! a copy may mix the pages of several commits. So a writer notes the file's inode in an extended
//! attribute while it has the file open, and an unclean file without that note is verified whole.

use std::fs::File;
use std::path::Path;

/// Withdrawn when dropped. Where it cannot be made, recovery is only slower.
pub struct Claim(Option<File>);

impl Claim {
    pub fn new(file: Option<File>) -> Self {
        file.iter().for_each(attribute::set);
        Self(file)
    }

    /// For a writer that has failed, which leaves the file as a crash would.
    pub fn leave(mut self) {
        self.0 = None;
    }

    pub fn stands_on(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| attribute::is_own(&file))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.iter().for_each(attribute::remove);
    }
}

#[cfg(target_os = "linux")]
mod attribute {
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};

    const NAME: &str = "user.hamdex.writer";

    /// With its time of birth, since the numbers of deleted files are used again.
    fn inode(file: &File) -> Option<[u8; 16]> {
        let metadata = file.metadata().ok()?;
        let birth = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        Some(bytemuck::cast([metadata.ino(), birth.as_nanos() as u64]))
    }

    pub fn set(file: &File) {
        let _ = inode(file).map(|inode| fsetxattr(file, NAME, &inode, XattrFlags::empty()));
    }

    pub fn is_own(file: &File) -> bool {
        let mut value = [0; 16];
        fgetxattr(file, NAME, &mut value[..]).is_ok() && Some(value) == inode(file)
    }

    pub fn remove(file: &File) {
        let _ = fremovexattr(file, NAME);
    }
}

#[cfg(not(target_os = "linux"))]
mod attribute {
    pub fn set(_: &std::fs::File) {}
    pub fn remove(_: &std::fs::File) {}
    pub fn is_own(_: &std::fs::File) -> bool {
        false
    }
}
