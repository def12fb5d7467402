//! Creating, opening and recovering the file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use redb::backends::FileBackend;
use redb::{Builder, ConcurrencyMode};

use super::boundary::{guard, retry};
use super::claim::Claim;
use super::database::{Handle, Settings, Store, builder};
use super::header::Header;
use super::medium::{Lockless, Medium};
use super::verify::verify_pages;
use super::view::View;
use crate::io::draft::Draft;
use crate::{Error, Result};

/// How long a writer waits for the lock, which a reader holds briefly while it recovers the file.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);
/// A writer verifies a file of up to this size first, which takes some milliseconds. redb trusts its
/// records of free space, and damage to those can make it abort the process.
const MOST_VERIFIED_BYTES: u64 = 32 << 20;
/// A reader takes only the header, the manifest and the journal from redb.
const READER_CACHE_BYTES: usize = 4 << 20;
/// How long a reader waits for another process to finish recovering the file.
const READER_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn has_redb_signature(path: &Path) -> bool {
    let mut start = [0; 9];
    // Reading a pipe would take its bytes.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"redb\x1a\x0a\xa9\x0d\x0a"
}

impl Store {
    /// Builds an empty index under another name and renames it, so that `path` is never partial.
    pub fn create(path: &Path, header: Header, settings: Settings) -> Result<Arc<Self>> {
        let (draft, file) = Draft::new(path)?;
        let claimed = file.try_clone().ok();
        let store = Self::create_in(path, file, header, settings)?;
        store.claim.get_or_init(|| Claim::new(claimed));
        draft.publish().map(|()| store)
    }

    /// An empty index in an empty `file`, which is to get the name `path`.
    pub fn create_in(path: &Path, file: File, header: Header, how: Settings) -> Result<Arc<Self>> {
        let medium = Medium::of_file(path, file, FileBackend::new, how.may_map)?;
        Self::start(medium, &builder(how.cache_bytes), Some(header), how)
    }

    /// An index in a file without a name, which vanishes with its last handle.
    pub fn temporary(folder: &Path, header: Header, settings: Settings) -> Result<Arc<Self>> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io(folder, cause))?;
        let path = folder.join("(temporary index)");
        let medium = Medium::of_file(&path, file, Lockless::new, settings.may_map)?;
        let mut builder = builder(settings.cache_bytes);
        builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
        Self::start(medium, &builder, Some(header), settings)
    }

    /// Opens `medium` for writing. Given a header, starts an empty index in it.
    pub(super) fn start(
        medium: Medium,
        builder: &Builder,
        header: Option<Header>,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        let medium = Arc::new(medium);
        let database = guard(&medium.path, || Ok(builder.create_with_backend(medium.watched())?))?;
        let store = Self::new(medium, Handle::Writable(database), settings.cache_bytes);
        match header {
            Some(mut header) => store.publish(&mut header, &[], &[])?,
            // A crash may have left a compaction half done.
            None => _ = store.record_places()?,
        }
        Ok(store)
    }

    pub fn open(path: &Path, settings: Settings) -> Result<Arc<Self>> {
        // Opening for writing marks the file, so first make sure that it is ours to mark.
        match Self::try_read_only(path, settings) {
            Ok(store) => {
                // An upgrade deletes trees that it has not read, which frees whatever their pointers lead to.
                let is_legacy = View::latest(&store)?.header.is_legacy();
                if is_legacy || store.medium.length()? <= MOST_VERIFIED_BYTES {
                    drop(store);
                    verify_pages(path, settings.cache_bytes)?;
                }
            }
            Err(Error::NeedsRecovery { .. } | Error::Locked { .. }) => {}
            Err(error) => return Err(error),
        }
        while_locked(WRITER_PATIENCE, || Self::try_writable(path, settings))
    }

    /// Recovers the file first if its last writer crashed.
    pub fn open_read_only(path: &Path, settings: Settings) -> Result<Arc<Self>> {
        while_locked(READER_PATIENCE, || match Self::try_read_only(path, settings) {
            Err(unclean @ Error::NeedsRecovery { .. }) => {
                if File::options().write(true).open(path).is_err() {
                    return Err(unclean);
                }
                let _recovered = Self::try_writable(path, settings)?;
                Self::try_read_only(path, settings)
            }
            other => other,
        })
    }

    fn try_writable(path: &Path, settings: Settings) -> Result<Arc<Self>> {
        let may_be_torn = Self::try_read_only(path, settings).is_err() && !Claim::stands_on(path);
        let file = File::options().read(true).write(true).open(path);
        let file = file.map_err(|cause| Error::io(path, cause))?;
        let medium = Medium::of_file(path, file, FileBackend::new, settings.may_map)?;
        // redb would make a database of an empty file.
        if medium.length()? == 0 {
            return Err(Error::NotAnIndex { path: path.to_owned() });
        }
        let mut builder = builder(settings.cache_bytes);
        let store =
            Self::start(medium, builder.set_check_integrity_on_open(may_be_torn), None, settings)?;
        store.claim.get_or_init(|| Claim::new(File::open(path).ok()));
        Ok(store)
    }

    fn try_read_only(path: &Path, settings: Settings) -> Result<Arc<Self>> {
        // Opening a named pipe would block.
        let metadata = fs::metadata(path).map_err(|cause| Error::io(path, cause))?;
        if !metadata.is_file() {
            return Err(Error::NotAnIndex { path: path.to_owned() });
        }
        let file = File::open(path).map_err(|cause| Error::io(path, cause))?;
        let medium = Arc::new(Medium::of_file(path, file, FileBackend::new, settings.may_map)?);
        let cache_bytes = settings.cache_bytes.min(READER_CACHE_BYTES);
        let backend = medium.watched();
        let database =
            guard(path, || Ok(builder(cache_bytes).open_read_only_with_backend(backend)?))?;
        Ok(Self::new(medium, Handle::ReadOnly(database), cache_bytes))
    }
}

fn while_locked<T>(patience: Duration, attempt: impl Fn() -> Result<T>) -> Result<T> {
    retry(patience, |error| matches!(error, Error::Locked { .. }), attempt)
}
