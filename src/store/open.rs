//! Creating, opening, recovering and verifying the file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use redb::ConcurrencyMode::{ExclusiveWriter, MultiWriter};
use redb::backends::FileBackend;
use redb::{Builder, ConcurrencyMode, StorageBackend};

use super::backend::{Backend, Lockless, Purpose};
use super::boundary::guard;
use super::database::{Handle, Store, builder};
use super::header::Header;
use super::identity::Claim;
use super::locks::retry_while_locked;
use super::medium::{Medium, Settings};
use super::rights::Right;
use super::stored_commit::StoredCommit;
use crate::support::draft::Draft;
use crate::{Error, IdKind, Result, Width};

/// A reader holds the file for a moment while it recovers that.
const LEAST_WRITER_PATIENCE: Duration = Duration::from_secs(1);
/// A reader takes only the header, the manifest and the journal from redb.
const READER_CACHE_BYTES: usize = 4 << 20;
/// How long a reader waits for another process to finish recovering the file.
const READER_PATIENCE: Duration = Duration::from_secs(60);

const REDB_SIGNATURE: [u8; 9] = *b"redb\x1a\x0a\xa9\x0d\x0a";

/// Whether `path` is a file that starts as a redb database does.
pub(crate) fn has_redb_signature(path: &Path) -> bool {
    let mut start = [0; REDB_SIGNATURE.len()];
    // Reading a pipe would take its bytes.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == REDB_SIGNATURE
}

impl Store {
    /// Builds an empty index under another name and renames it, so that `path` is never partial.
    pub fn create(path: &Path, header: Header, settings: &Settings) -> Result<Arc<Self>> {
        let (draft, file) = Draft::new(path)?;
        let store = Self::create_in(path, file, header, settings)?;
        store.claim_now();
        draft.publish()?;
        store.medium.take_name();
        Ok(store)
    }

    /// An empty index in an empty `file`, which is to get the name `path`.
    pub fn create_in(
        path: &Path,
        file: File,
        header: Header,
        settings: &Settings,
    ) -> Result<Arc<Self>> {
        let medium = Medium::of_file(path, file, FileBackend::new, settings)?;
        Self::start(medium, &builder(settings.cache_bytes), Some(header), settings)
    }

    /// An index in a file without a name, which vanishes with its last handle.
    pub fn temporary(folder: &Path, header: Header, settings: &Settings) -> Result<Arc<Self>> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        let path = folder.join("(temporary index)");
        let medium = Medium::of_file(&path, file, Lockless::new, settings)?;
        let mut builder = builder(settings.cache_bytes);
        builder.set_concurrency_mode(ExclusiveWriter);
        Self::start(medium, &builder, Some(header), settings)
    }

    /// A store in the system's temporary folder, for parts that no manifest will list.
    pub fn for_scratch(settings: &Settings) -> Result<Arc<Self>> {
        let header = Header::new(Width::new(64)?, 0, IdKind::Number, None);
        Self::temporary(&std::env::temp_dir(), header, settings)
    }

    /// Opens `medium` for writing. Given a header, starts an empty index in it.
    pub(super) fn start(
        medium: Medium,
        builder: &Builder,
        header: Option<Header>,
        settings: &Settings,
    ) -> Result<Arc<Self>> {
        let medium = Arc::new(medium);
        let backend = Backend::new(&medium, Purpose::Writing);
        let database = guard(&medium.path, || Ok(builder.create_with_backend(backend)?))?;
        let store = Self::new(medium, Handle::Writable(database), settings.cache_bytes);
        match header {
            Some(mut header) => store.publish(&mut header, &[], &[])?,
            None => store.finish_killed_compaction()?,
        }
        Ok(store)
    }

    /// Gives readers the places back, unless another writer is at work and will do so.
    fn finish_killed_compaction(self: &Arc<Self>) -> Result<()> {
        if let Some(_turn) = self.try_right(Right::Turn)? {
            self.record_places()?;
        }
        Ok(())
    }

    /// Opens the file for writing, and recovers it if its last writer crashed. It waits for a writer of an
    /// older release, which shares the file with no other.
    pub fn open(path: &Path, settings: &Settings) -> Result<Arc<Self>> {
        retry_while_locked(
            settings.wait.max(LEAST_WRITER_PATIENCE),
            settings.observer.as_deref(),
            || {
                match Self::try_reading(path, Purpose::Reading, settings) {
                    Ok(reader) => {
                        // Opening for writing marks the file, so first make sure that it is ours to mark.
                        StoredCommit::latest(&reader)?;
                        drop(reader);
                        Self::try_writing(path, false, settings)
                    }
                    Err(Error::NeedsRecovery { .. }) => Self::try_recovering(path, settings),
                    Err(error) => Err(error),
                }
            },
        )
    }

    /// Recovers the file first if its last writer crashed.
    pub fn open_read_only(path: &Path, settings: &Settings) -> Result<Arc<Self>> {
        let open = |purpose| Self::try_reading(path, purpose, settings);
        retry_while_locked(READER_PATIENCE, settings.observer.as_deref(), || {
            match open(Purpose::Reading) {
                Err(Error::NeedsRecovery { .. }) if is_writable(path) => {
                    match Self::try_recovering(path, settings) {
                        Ok(_writer) => open(Purpose::Reading),
                        // The last commit is whole, and a reader needs none of the bookkeeping.
                        Err(Error::Damaged { .. }) => open(Purpose::Rescuing),
                        Err(error) => Err(error),
                    }
                }
                outcome => outcome,
            }
        })
    }

    /// Leaves the file as if its last writer had closed it, unless one has it open.
    pub fn recover(path: &Path, settings: &Settings) -> Result<()> {
        retry_while_locked(READER_PATIENCE, settings.observer.as_deref(), || {
            match Self::try_reading(path, Purpose::Reading, settings) {
                Err(Error::NeedsRecovery { .. }) if is_writable(path) => {
                    let writer = Self::try_recovering(path, settings)?;
                    let medium = writer.medium.clone();
                    // Closing writes too, and may be what fails.
                    drop(writer);
                    match medium.failure.get() {
                        Some(failure) => Err(failure.for_another_caller()),
                        None => Ok(()),
                    }
                }
                outcome => StoredCommit::latest(&outcome?).map(drop),
            }
        })
    }

    fn try_recovering(path: &Path, settings: &Settings) -> Result<Arc<Self>> {
        let may_be_torn = !Claim::stands_on(path);
        Self::try_writing(path, may_be_torn, settings)
    }

    /// A file that `may_be_torn` is verified whole, since it may mix the pages of several commits.
    fn try_writing(path: &Path, may_be_torn: bool, settings: &Settings) -> Result<Arc<Self>> {
        let file = File::options().read(true).write(true).open(path);
        let file = file.map_err(|cause| Error::io(path, cause))?;
        let medium = Medium::of_file(path, file, FileBackend::new, settings)?;
        // redb would make a database of an empty file.
        if medium.length()? == 0 {
            return Err(Error::NotAnIndex { path: path.to_owned() });
        }
        medium.take_name();

        let mut builder = builder(settings.cache_bytes);
        builder.set_check_integrity_on_open(may_be_torn);
        if !may_be_torn {
            medium.start_claiming();
        }
        let store = Self::start(medium, &builder, None, settings)?;
        if may_be_torn {
            store.claim_now();
        }
        Ok(store)
    }

    /// For a file that this handle has marked as open already.
    fn claim_now(&self) {
        if let Some(claim) = self.medium.start_claiming() {
            claim.renew();
        }
    }

    fn try_reading(path: &Path, purpose: Purpose, settings: &Settings) -> Result<Arc<Self>> {
        // Opening a named pipe would block.
        let metadata = fs::metadata(path).map_err(|cause| Error::io(path, cause))?;
        if !metadata.is_file() {
            return Err(Error::NotAnIndex { path: path.to_owned() });
        }
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let medium = Arc::new(Medium::of_file(path, file, FileBackend::new, settings)?);
        medium.take_name();

        let cache_bytes = settings.cache_bytes.min(READER_CACHE_BYTES);
        let may_be_torn = purpose == Purpose::Rescuing && !Claim::stands_on(path);
        let mut builder = builder(cache_bytes);
        builder.set_check_integrity_on_open(may_be_torn);
        let backend = Backend::new(&medium, purpose);
        let database = guard(path, || Ok(builder.open_read_only_with_backend(backend)?))?;
        Ok(Self::new(medium, Handle::ReadOnly(database), cache_bytes))
    }
}

fn is_writable(path: &Path) -> bool {
    File::options().write(true).open(path).is_ok()
}

/// Verifies redb's checksums on every page of a file that is closed cleanly or has a live writer. It
/// neither writes nor keeps a writer out.
///
/// Only redb's exclusive mode covers the free-space records as well as the trees. It is tried
/// without locks first, so as to hinder nobody. A writer can make that fail on a sound file, so a
/// failure is confirmed under the lock or, if the file is in use, on the trees alone.
pub(crate) fn verify_pages(path: &Path, settings: &Settings) -> Result<()> {
    if open_verifying(path, Lockless::new, ExclusiveWriter, settings).is_ok() {
        return Ok(());
    }
    match open_verifying(path, FileBackend::new, ExclusiveWriter, settings) {
        Err(Error::Locked { .. } | Error::NeedsRecovery { .. }) => {
            open_verifying(path, FileBackend::new, MultiWriter, settings)
        }
        outcome => outcome,
    }
}

fn open_verifying<B: StorageBackend>(
    path: &Path,
    backend: fn(File) -> B,
    mode: ConcurrencyMode,
    settings: &Settings,
) -> Result<()> {
    let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
    let medium = Arc::new(Medium::of_file(path, file, backend, settings)?);
    let mut builder = builder(settings.cache_bytes);
    builder.set_concurrency_mode(mode).set_check_integrity_on_open(true);
    let backend = Backend::new(&medium, Purpose::Reading);
    guard(path, || Ok(builder.open_read_only_with_backend(backend).map(drop)?))
}
