//! Who owns a file and who may read it, so that a cleaned copy is no more public than its source.

use std::fs::{File, Metadata};

/// The mode and the owners of a file. An owner or group is `None` where several sources differ in it.
#[derive(Clone, Copy)]
#[cfg_attr(not(unix), allow(dead_code))]
pub struct Access {
    mode: u32,
    owner: Option<u32>,
    group: Option<u32>,
}

impl Access {
    /// Returns `None` where the system has no owners and modes.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn of(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            Some(Self {
                mode: metadata.mode() & 0o777,
                owner: Some(metadata.uid()),
                group: Some(metadata.gid()),
            })
        }
        #[cfg(not(unix))]
        None
    }

    /// Allows only what both allow.
    pub fn and(self, other: Self) -> Self {
        let if_same = |first, second| if first == second { first } else { None };
        Self {
            mode: self.mode & other.mode,
            owner: if_same(self.owner, other.owner),
            group: if_same(self.group, other.group),
        }
    }

    /// Allows the owner everything, since a folder has to be filled and moved.
    pub fn with_full_use(self) -> Self {
        Self { mode: self.mode | 0o700, ..self }
    }

    /// Applies as much as it can: only root gives files away, and some file systems have no modes.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn give_to(self, file: &File) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{PermissionsExt, fchown};
            let has_group = self.group.is_some() && fchown(file, None, self.group).is_ok();
            // Another group gets no more than everyone.
            let withheld = if has_group { 0 } else { 0o070 & !(self.mode << 3) };
            let _ = file.set_permissions(PermissionsExt::from_mode(self.mode & !withheld));
            let _ = fchown(file, self.owner, None);
        }
    }
}
