//! The bytes beneath redb, which hamdex also reads directly.
//!
//! redb has no call for a value's offset. But it reads and writes each leaf whole through its
//! backend, so a backend that looks for the head of a slab learns where each one lies.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Bound::Included;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use redb::{BackendError, StorageBackend};

use super::boundary::translate;
use super::identity::{Claim, FileName, LastSeen, Outline};
use super::locks::{WRITER_BYTE, Waiter};
use super::mapping::FileMap;
use super::pages::{self, Depth, FileHeader, HEADER_BYTES, Page};
use super::slab::{HEAD_BYTES, HEAD_WORDS, SlabId};
use crate::support::parallel::lock;
use crate::support::progress::Observer;
use crate::{Error, Result};

/// A slab's head lies within so many bytes of its leaf's start.
const HEAD_REACH: usize = 64;

/// Even a caller that will not wait for its turn waits so long for a step of another's merge.
const BRIEF_TRANSACTION: Duration = Duration::from_secs(1);

/// What the store needs of an index's options.
#[derive(Clone)]
pub(crate) struct Settings {
    /// For redb, which needs it mostly for the slabs of one step of writing.
    pub cache_bytes: usize,
    pub may_map: bool,
    /// How long to wait for a lock whose holder shows no sign of life.
    pub lock_patience: Duration,
    /// How long to wait for other writers.
    pub wait: Duration,
    /// It can end those waits.
    pub observer: Option<Arc<Observer<'static>>>,
}

#[derive(PartialEq)]
pub enum LastWriter {
    ThisHandle,
    Another,
}

/// One handle's access to the file, which redb's backend and the parts share.
pub struct Medium {
    pub path: PathBuf,
    pub backend: Arc<dyn StorageBackend>,
    /// `None` for a backend that is no file.
    pub file: Option<File>,
    /// Unset for a file that has no name.
    pub name: OnceLock<FileName>,
    /// Locked while the header or the length is read or changed.
    pub last_seen: Mutex<LastSeen>,
    is_overwritten: AtomicBool,
    /// Rises whenever another writer is found to have changed the file.
    pub changes_by_others: AtomicU64,
    /// Unset in a reader, and until a file that may be a torn copy has been verified.
    pub claim: OnceLock<Claim>,
    pub header_waiter: Waiter,
    pub transaction_waiter: Waiter,
    may_map: bool,
    map: Mutex<Option<Arc<FileMap>>>,
    /// Address space that the system would not give.
    pub refused: AtomicUsize,
    written_end: AtomicU64,
    /// The first failure after which redb refuses to go on.
    pub failure: OnceLock<Error>,
    /// Where each slab's chunks were last seen.
    places: Mutex<HashMap<SlabId, u64>>,
}

impl Medium {
    pub fn new(path: &Path, backend: Arc<dyn StorageBackend>, settings: &Settings) -> Self {
        Self {
            path: path.into(),
            backend,
            file: None,
            name: OnceLock::new(),
            last_seen: Mutex::default(),
            is_overwritten: AtomicBool::new(false),
            changes_by_others: AtomicU64::new(0),
            claim: OnceLock::new(),
            header_waiter: Waiter::new(settings.lock_patience, settings.observer.clone()),
            transaction_waiter: Waiter::new(
                settings.wait.max(BRIEF_TRANSACTION),
                settings.observer.clone(),
            ),
            // Windows cannot cut a file that is mapped.
            may_map: settings.may_map && cfg!(unix),
            map: Mutex::default(),
            refused: AtomicUsize::new(0),
            written_end: AtomicU64::new(0),
            failure: OnceLock::new(),
            places: Mutex::default(),
        }
    }

    pub fn of_file<B: StorageBackend>(
        path: &Path,
        file: File,
        backend: fn(File) -> B,
        settings: &Settings,
    ) -> Result<Self> {
        let handle = file.try_clone().map_err(|cause| Error::io(path, cause))?;
        Ok(Self { file: Some(handle), ..Self::new(path, Arc::new(backend(file)), settings) })
    }

    /// From now on its path must lead to its file.
    pub fn take_name(&self) {
        if let Some(file) = &self.file {
            self.name.get_or_init(|| FileName::new(&self.path, file));
        }
    }

    pub fn translate(&self, error: BackendError) -> Error {
        translate(&self.path, redb::StorageError::from(error).into())
    }

    pub fn length(&self) -> Result<u64> {
        self.backend.len().map_err(|error| self.translate(error))
    }

    pub fn read(&self, offset: u64, words: &mut [u64]) -> Result<()> {
        self.read_bytes(offset, bytemuck::cast_slice_mut(words))
    }

    fn read_bytes(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.backend.read(offset, bytes).map_err(|error| self.translate(error))
    }

    pub fn header(&self) -> Result<FileHeader> {
        let mut header = FileHeader([0; HEADER_BYTES]);
        self.read_bytes(0, &mut header.0)?;
        Ok(header)
    }

    /// Notes that redb writes up to this offset.
    pub fn note_write(&self, end: u64) {
        self.written_end.fetch_max(end, Ordering::Relaxed);
    }

    pub fn forget_writes(&self) {
        self.written_end.store(0, Ordering::Relaxed);
    }

    /// How far the writes since [`Self::forget_writes`] have reached.
    pub fn written_end(&self) -> u64 {
        self.written_end.load(Ordering::Relaxed)
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.file.as_ref()?.metadata().ok()?.modified().ok()
    }

    /// Whether some other handle has the file open for writing.
    pub fn has_other_writer(&self) -> bool {
        self.backend.query_lock_range(Included(WRITER_BYTE), Included(WRITER_BYTE)).unwrap_or(true)
    }

    /// Verifies the pages of the commit that `header` names. Nobody may commit meanwhile.
    pub fn verify(
        &self,
        header: &FileHeader,
        depth: Depth,
        visit: impl FnMut(u64, Page) -> Result<()>,
    ) -> Result<()> {
        let read = |offset, page: &mut [u8]| self.read_bytes(offset, page);
        let is_sound = pages::walk(header, self.length()?, depth, read, visit)?;
        if is_sound { Ok(()) } else { Err(Error::unfit_for_writing(&self.path)) }
    }

    /// Whether another program has been found to have written over the file or to have cut it.
    pub fn is_overwritten(&self) -> bool {
        self.is_overwritten.load(Ordering::Relaxed)
    }

    /// Notes that the file has been overwritten, and returns the error for that.
    pub fn found_overwritten(&self) -> Error {
        self.is_overwritten.store(true, Ordering::Relaxed);
        Error::changed_while_open(&self.path)
    }

    pub fn outline(&self) -> Result<Outline> {
        let length = self.length()?;
        let header = if length < HEADER_BYTES as u64 { None } else { Some(self.header()?) };
        Ok(Outline { header, length })
    }

    /// Says who has last changed the file, and fails if that was no writer of an index.
    pub fn last_writer(&self) -> Result<LastWriter> {
        if self.name.get().is_none() {
            return Ok(LastWriter::ThisHandle);
        }
        let last_seen = lock(&self.last_seen);
        if last_seen.left.is_none() {
            return Ok(LastWriter::Another);
        }
        self.writer_of(self.outline()?, &last_seen)
    }

    /// [`Self::last_writer`] of a file that has this outline now.
    pub fn writer_of(&self, now: Outline, last_seen: &LastSeen) -> Result<LastWriter> {
        if self.is_overwritten() {
            return Err(self.found_overwritten());
        } else if last_seen.left == Some(now) {
            return Ok(LastWriter::ThisHandle);
        }
        // Another writer renews the claim before it changes anything, so that is looked at last.
        let can_be_a_commit = now.header.is_some_and(|header| last_seen.can_become(&header))
            && !self.claim.get().is_some_and(Claim::is_ours);
        if last_seen.left.is_some() && !can_be_a_commit {
            return Err(self.found_overwritten());
        }
        self.changes_by_others.fetch_add(1, Ordering::Release);
        Ok(LastWriter::Another)
    }

    /// From now on it claims the file whenever it writes.
    pub fn start_claiming(&self) -> Option<&Claim> {
        let file = self.file.as_ref()?.try_clone().ok()?;
        Some(self.claim.get_or_init(|| Claim::new(file)))
    }

    /// For a reader: whether the file's commits are still those of the index that it has opened.
    pub fn keeps_its_history(&self) -> bool {
        let last_seen = lock(&self.last_seen);
        !self.is_overwritten() && self.header().is_ok_and(|header| last_seen.can_become(&header))
    }

    /// A map that reaches `end` of a file of this `length`, unless mapping is off or refused.
    pub fn map_to(&self, end: u64, length: u64) -> Option<Arc<FileMap>> {
        if !self.may_map {
            return None;
        }
        let file = self.file.as_ref()?;
        let mut map = lock(&self.map);
        if map.as_ref().is_none_or(|map| map.len() < end) {
            *map = FileMap::new(file, length).map(Arc::new);
            if map.is_none() {
                self.refused.fetch_max(length as usize, Ordering::Relaxed);
            }
        }
        map.clone()
    }

    /// Where a slab lay when redb last read or wrote it.
    pub fn place_of(&self, slab: SlabId) -> Option<u64> {
        lock(&self.places).get(&slab).copied()
    }

    /// Forgets the places of all parts but those whose seed `is_kept`.
    pub fn forget_unless(&self, is_kept: impl Fn(u64) -> bool) {
        lock(&self.places).retain(|slab, _| is_kept(slab.seed));
    }

    /// Notes the place of the slab in a page, and returns whether there is one.
    pub fn note_slab(&self, offset: u64, page: &[u8]) -> bool {
        let Some(start) = page.first_chunk::<HEAD_REACH>() else { return false };
        let words: [u64; HEAD_REACH / 8] = bytemuck::cast(*start);
        for (skipped_words, head) in words.windows(HEAD_WORDS).enumerate() {
            if let Some(slab) = SlabId::in_head(head) {
                let place = offset + (8 * skipped_words + HEAD_BYTES) as u64;
                lock(&self.places).insert(slab, place);
                return true;
            }
        }
        false
    }
}
