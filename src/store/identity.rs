//! Whether a file is still the one that it was: under its name, with its content, and no copy.

use std::fs::{File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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
    created: SystemTime,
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

/// The file as this handle knows it.
#[derive(Default)]
pub struct LastSeen {
    /// As it was last read or written.
    pub header: Option<FileHeader>,
    /// As it was at the end of this handle's last transaction. `None` in a reader.
    pub left: Option<Outline>,
}

/// What changes with every commit, and when the file is cut or overwritten.
#[derive(Clone, Copy, PartialEq)]
pub struct Outline {
    /// `None` in a file that is too short to have one.
    pub header: Option<FileHeader>,
    pub length: u64,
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

/// A note on the file's inode, in an extended attribute, of the handle that wrote last. It settles two
/// things that the file's bytes cannot.
///
/// - A file that a crashed writer left and a copy of a file in use both look unclean to redb, whose quick
///   recovery trusts every page. But a copy may mix the pages of several commits, so an unclean file
///   without the note is verified whole.
/// - A writer finds the file changed after another's commit, and after a copy over it. Only the first
///   has put its name in the note.
///
/// Where there can be no note, recovery is slower, and a copy of a later state passes for a commit.
pub struct Claim {
    file: File,
    /// The inode's identity, and then a random number for this handle. `None` if the first is unknown.
    note: Option<[u64; 3]>,
}

impl Claim {
    pub fn new(file: File) -> Self {
        let handle = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
        let note = attribute::inode(&file).map(|[number, birth]| [number, birth, handle]);
        Self { file, note }
    }

    /// Whether no other handle has written since this one [renewed](Self::renew) it.
    pub fn is_ours(&self) -> bool {
        self.note.is_some() && attribute::read(&self.file) == self.note
    }

    pub fn renew(&self) {
        // Another handle's note would make that one take this handle's commits for a copy.
        if !self.note.is_some_and(|note| attribute::write(&self.file, note)) {
            self.withdraw();
        }
    }

    pub fn withdraw(&self) {
        attribute::remove(&self.file);
    }

    /// Whether some handle's claim stands on the file.
    pub fn stands_on(path: &Path) -> bool {
        let Ok(file) = File::open(path) else { return false };
        let Some([number, birth, _]) = attribute::read(&file) else { return false };
        attribute::inode(&file) == Some([number, birth])
    }
}

#[cfg(target_os = "linux")]
mod attribute {
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;

    use bytemuck::{bytes_of, bytes_of_mut};
    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};

    const NAME: &str = "user.hamdex.writer";

    /// The inode's number with its time of birth, since the numbers of deleted files are used again.
    pub fn inode(file: &File) -> Option<[u64; 2]> {
        let metadata = file.metadata().ok()?;
        let birth = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        Some([metadata.ino(), birth.as_nanos() as u64])
    }

    /// The note of an older release lacks the last word, which is then 0.
    pub fn read(file: &File) -> Option<[u64; 3]> {
        let mut note = [0; 3];
        fgetxattr(file, NAME, bytes_of_mut(&mut note)).ok()?;
        Some(note)
    }

    pub fn write(file: &File, note: [u64; 3]) -> bool {
        fsetxattr(file, NAME, bytes_of(&note), XattrFlags::empty()).is_ok()
    }

    pub fn remove(file: &File) {
        let _ = fremovexattr(file, NAME);
    }
}

#[cfg(not(target_os = "linux"))]
mod attribute {
    use std::fs::File;

    pub fn inode(_: &File) -> Option<[u64; 2]> {
        None
    }

    pub fn read(_: &File) -> Option<[u64; 3]> {
        None
    }

    pub fn write(_: &File, _: [u64; 3]) -> bool {
        false
    }

    pub fn remove(_: &File) {}
}
