//! Who owns a file and who may read it, so that a cleaned copy is no more public than its source.

use std::fs::{File, Metadata};

#[derive(Clone, Copy)]
#[cfg_attr(not(unix), allow(dead_code))]
pub struct Access {
    mode: u32,
    owner: Option<u32>,
    group: Option<u32>,
}

impl Access {
    /// `None` where the system has no such thing.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn of(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let (owner, group) = (Some(metadata.uid()), Some(metadata.gid()));
            Some(Self { mode: metadata.mode() & 0o777, owner, group })
        }
        #[cfg(not(unix))]
        None
    }

    /// What both allow.
    pub fn and(self, other: Self) -> Self {
        let common = |own, others| if own == others { own } else { None };
        let (owner, group) = (common(self.owner, other.owner), common(self.group, other.group));
        Self { mode: self.mode & other.mode, owner, group }
    }

    /// For a folder, which its owner must be able to fill and move.
    pub fn with_full_use(self) -> Self {
        Self { mode: self.mode | 0o700, ..self }
    }

    /// As far as it can: only root gives files away, and some file systems have no modes.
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
