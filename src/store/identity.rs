//! Whether a file is still the one that it was: under its name, with its content, and no copy.

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::pages::FileHeader;

/// Tells a file from the others that exist at the same time.
#[derive(PartialEq)]
struct FileId {
    #[cfg(unix)]
    device: u64,
    #[cfg(unix)]
    inode: u64,
    /// The time of its making has to stand in for an inode.
    #[cfg(not(unix))]
    created: std::time::SystemTime,
}

impl FileId {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }

    #[cfg(not(unix))]
    fn of(metadata: &Metadata) -> Option<Self> {
        Some(Self { created: metadata.created().ok()? })
    }
}

/// A path, and the file that it led to.
pub struct FileName {
    /// Absolute, since the process may change its folder.
    pub path: PathBuf,
    id: Option<FileId>,
}

impl FileName {
    pub fn new(path: &Path, file: &File) -> Self {
        Self {
            path: std::path::absolute(path).unwrap_or_else(|_| path.into()),
            id: file.metadata().ok().and_then(|metadata| FileId::of(&metadata)),
        }
    }

    /// Whether the path now leads to another file, or to none.
    pub fn is_lost(&self) -> bool {
        match self.path.metadata() {
            Ok(metadata) => self.id.is_some() && FileId::of(&metadata) != self.id,
            // A service may have given up the right to look.
            Err(cause) => cause.kind() != ErrorKind::PermissionDenied,
        }
    }
}

/// The file as this handle has last read or written it.
#[derive(Default)]
pub struct LastSeen {
    pub header: Option<FileHeader>,
    /// Known only to a writer.
    pub length: Option<u64>,
}

impl LastSeen {
    /// Whether a file with `header` can be this one, after more commits or none.
    pub fn can_become(&self, header: &FileHeader) -> bool {
        let earlier = self.header.and_then(|earlier| earlier.published());
        match earlier.zip(header.published()) {
            Some((earlier, now)) => now == earlier || now.number > earlier.number,
            // redb refuses a slot that fails its checksum.
            None => true,
        }
    }
}

/// Tells a file that a crashed writer left from a copy of a file in use.
///
/// Both look unclean to redb, whose quick recovery trusts every page. That holds after a crash, but
/// a copy may mix the pages of several commits. So a writer notes the file's inode in an extended
/// attribute while it has the file open, and an unclean file without that note is verified whole.
///
/// The claim is withdrawn when it is dropped. Where it cannot be made, recovery is only slower.
pub struct Claim(Option<File>);

impl Claim {
    pub fn new(file: Option<File>) -> Self {
        if let Some(file) = &file {
            attribute::set(file);
        }
        Self(file)
    }

    /// Lets the claim stand. This is for a writer that has failed, which leaves the file as a crash would.
    pub fn leave(mut self) {
        self.0 = None;
    }

    pub fn stands_on(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| attribute::names_this_file(&file))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            attribute::remove(file);
        }
    }
}

#[cfg(target_os = "linux")]
mod attribute {
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};

    const NAME: &str = "user.hamdex.writer";

    /// The inode's number with its time of birth, since the numbers of deleted files are used again.
    fn inode(file: &File) -> Option<[u8; 16]> {
        let metadata = file.metadata().ok()?;
        let birth = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        Some(bytemuck::cast([metadata.ino(), birth.as_nanos() as u64]))
    }

    pub fn set(file: &File) {
        if let Some(inode) = inode(file) {
            let _ = fsetxattr(file, NAME, &inode, XattrFlags::empty());
        }
    }

    pub fn names_this_file(file: &File) -> bool {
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
    pub fn names_this_file(_: &std::fs::File) -> bool {
        false
    }
}
