//! Whether a handle's file is still the one that it opened: under its name, and with its content.

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::pages::FileHeader;

/// A path, and the file that it led to.
pub struct Name {
    /// Absolute, since the process may change its folder.
    pub path: PathBuf,
    inode: Option<(u64, u64)>,
}

impl Name {
    pub fn new(path: &Path, file: &File) -> Self {
        Self {
            path: std::path::absolute(path).unwrap_or_else(|_| path.into()),
            inode: file.metadata().ok().and_then(|metadata| inode(&metadata)),
        }
    }

    /// Whether the path now leads to another file, or to none.
    pub fn is_lost(&self) -> bool {
        match self.path.metadata() {
            Ok(metadata) => self.inode.is_some() && inode(&metadata) != self.inode,
            // A service may have given up the right to look.
            Err(cause) => cause.kind() != ErrorKind::PermissionDenied,
        }
    }
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.dev(), metadata.ino()))
}

/// The time of its making has to stand in.
#[cfg(not(unix))]
fn inode(metadata: &Metadata) -> Option<(u64, u64)> {
    let age = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some((age.as_secs(), age.subsec_nanos().into()))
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
