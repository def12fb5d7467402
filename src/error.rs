use std::io;
use std::path::{Path, PathBuf};

use crate::id::IdKind;
use crate::message::{Message, message};

const STOPPED_PROCESS: &str =
    "a process that seems to be stopped; continue or end that, and open it again";

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. A failed write leaves the index as it was, with the one
/// exception that [`Error::Io`] describes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is explained by its message")]
pub enum Error {
    /// The file to open or read does not exist.
    #[error("{path}: no such file; check the path")]
    #[non_exhaustive]
    NotFound { path: PathBuf },

    /// The file to create exists.
    #[error("{path} exists already; open it, or choose another name")]
    #[non_exhaustive]
    AlreadyExists { path: PathBuf },

    /// The file holds something other than an index.
    #[error("{path} is not a hamdex index, or its header is damaged")]
    #[non_exhaustive]
    NotAnIndex { path: PathBuf },

    /// A later release wrote the file.
    #[error("{path} has format version {found}, newer than {supported}; upgrade hamdex")]
    #[non_exhaustive]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },

    /// The index holds fingerprints of another width.
    #[error("{path} holds {found}-bit fingerprints, not {expected}-bit ones")]
    #[non_exhaustive]
    WrongWidth { path: PathBuf, found: u32, expected: u32 },

    /// The index holds the other kind of id.
    #[error("{path} has {found} ids, not {expected} ids")]
    #[non_exhaustive]
    WrongIdKind { path: PathBuf, found: IdKind, expected: IdKind },

    /// The index holds fingerprints made by another recipe.
    #[error("{path} was made with the recipe {found}, which cannot be compared with {expected}")]
    #[non_exhaustive]
    WrongRecipe { path: PathBuf, found: String, expected: String },

    /// The file failed a checksum, contradicts itself, or was cut or overwritten while it was open.
    #[error("{path} is damaged ({detail}); {advice}")]
    #[non_exhaustive]
    Damaged { path: PathBuf, detail: String, advice: &'static str },

    /// The path no longer leads to the file that is open, so a write would be lost with the handle.
    #[error("{path} was deleted, moved or replaced while it was open; open it again")]
    #[non_exhaustive]
    Replaced { path: PathBuf },

    /// The file's last writer crashed, and this process may not write the recovery.
    #[error(
        "{path} was not closed cleanly and cannot be recovered without write access; \
         open it once as a user who has that, or open a writable copy"
    )]
    #[non_exhaustive]
    NeedsRecovery { path: PathBuf },

    /// Other writers have kept a write [waiting](crate::Options::wait) for too long, and it has changed
    /// nothing. Or a process has held the lock on the file's header for a minute without a sign of life;
    /// a writer must then reopen the index, as after [`Error::Io`].
    #[error("{path} is locked by {holder}")]
    #[non_exhaustive]
    Locked { path: PathBuf, holder: &'static str },

    /// A write was asked of a handle that was opened read-only.
    #[error("{path} was opened read-only; open it for writing")]
    #[non_exhaustive]
    ReadOnly { path: PathBuf },

    /// This thread has a write open already, so waiting for it would never end.
    #[error("this thread is already writing to the index; commit or drop that write first")]
    NestedWrite,

    /// An earlier error ended this write.
    #[error("an earlier error aborted this write; drop it and start another")]
    WriteAborted,

    /// Compaction needs the file to itself.
    #[error("{path} cannot be compacted while a snapshot is open; try again when readers are done")]
    #[non_exhaustive]
    SnapshotOpen { path: PathBuf },

    /// The operating system refused a read or a write; a full disk is one cause.
    ///
    /// After such an error on the index file, reopen it. A commit that failed this way took
    /// effect either whole or not at all.
    #[error("{path}: {cause}")]
    #[non_exhaustive]
    Io { path: PathBuf, cause: io::Error },

    /// An argument or option is outside its limits.
    #[error("{0}")]
    InvalidArgument(Message),

    /// A file of fingerprints is malformed or ambiguous. Lines count from 1.
    #[error("{}: {cause}", location(.path, *.line))]
    #[non_exhaustive]
    InvalidInput { path: PathBuf, line: Option<u64>, cause: Message },

    /// The iterator given to [`Index::try_bulk_load`](crate::Index::try_bulk_load) failed.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),

    /// The [progress callback](crate::Options::on_progress) asked to stop.
    #[error("cancelled")]
    Cancelled,
}

/// What every use of a handle reports after its first failure.
#[derive(Debug, thiserror::Error)]
#[error("an earlier read or write failed; reopen the index")]
pub(crate) struct EarlierFailure;

fn location(path: &Path, line: Option<u64>) -> String {
    match line {
        Some(line) => format!("{}, line {line}", path.display()),
        None => path.display().to_string(),
    }
}

impl Error {
    /// What it displays as, with the options that it names as values; see [`Message`].
    pub fn message(&self) -> Message {
        match self {
            Self::InvalidArgument(cause) => cause.clone(),
            Self::InvalidInput { path, line, cause } => {
                message![location(path, *line), ": ", cause.clone()]
            }
            other => other.to_string().into(),
        }
    }

    #[cold]
    pub(crate) fn invalid(cause: impl Into<Message>) -> Self {
        Self::InvalidArgument(cause.into())
    }

    pub(crate) fn echoes_another(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.get_ref().is_some_and(|inner| inner.is::<EarlierFailure>()))
    }

    /// The same failure of a commit, for each caller that shared it.
    pub(crate) fn for_another_caller(&self) -> Self {
        match self {
            Self::Io { path, cause } => Self::Io {
                path: path.clone(),
                cause: io::Error::new(cause.kind(), cause.to_string()),
            },
            Self::Damaged { path, detail, advice } => {
                Self::Damaged { path: path.clone(), detail: detail.clone(), advice }
            }
            Self::Locked { path, holder } => Self::Locked { path: path.clone(), holder },
            Self::NotFound { path } => Self::NotFound { path: path.clone() },
            Self::Replaced { path } => Self::Replaced { path: path.clone() },
            _ => Self::WriteAborted,
        }
    }

    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        match cause.kind() {
            io::ErrorKind::NotFound => Self::NotFound { path },
            io::ErrorKind::AlreadyExists => Self::AlreadyExists { path },
            _ => Self::Io { path, cause },
        }
    }

    pub(crate) fn damaged(path: &Path, detail: impl Into<String>) -> Self {
        let advice = "restore it from a backup or load it afresh";
        Self::Damaged { path: path.to_owned(), detail: detail.into(), advice }
    }

    pub(crate) fn unfit_for_writing(path: &Path) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            detail: "a page that writing relies on fails its checksum".into(),
            advice: "nothing was changed, and `backup` can save what is readable to a new file",
        }
    }

    #[cold]
    pub(crate) fn changed_while_open(path: &Path) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            detail: "it was cut or overwritten while it was open, or its disk failed".into(),
            advice: "open it again",
        }
    }

    pub(crate) fn locked(path: &Path) -> Self {
        let holder = "another writer, and the time to wait for it is up";
        Self::Locked { path: path.to_owned(), holder }
    }

    pub(crate) fn stalled(path: &Path) -> Self {
        Self::Locked { path: path.to_owned(), holder: STOPPED_PROCESS }
    }

    /// Whether it is a lock whose holder is still at work, and will let go.
    pub(crate) fn is_passing_lock(&self) -> bool {
        matches!(self, Self::Locked { holder, .. } if *holder != STOPPED_PROCESS)
    }
}
