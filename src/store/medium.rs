//! The bytes beneath redb, which hamdex also reads directly.
//!
//! redb has no call for a value's offset. But it reads and writes each leaf whole through its
//! backend, so a backend that looks for the head of a slab learns where each one lies.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use super::boundary::guard;
use super::mapping::FileMap;
use super::slab::{HEAD_BYTES, MAGIC};
use crate::debug::debug_as;
use crate::work::parallel::lock;
use crate::{Error, Result};

/// A slab's head lies within so many bytes of its leaf's start.
const LOOKED_AT: usize = 64;

pub struct Medium {
    pub path: PathBuf,
    backend: Arc<dyn StorageBackend>,
    /// `None` for a backend that is no file.
    pub file: Option<File>,
    pub may_map: bool,
    map: Mutex<Option<Arc<FileMap>>>,
    /// Address space that the system would not give.
    pub refused: AtomicUsize,
    /// The highest offset that was written to since this was cleared.
    pub written_end: AtomicU64,
    /// The first write that has failed.
    pub failed_write: OnceLock<(ErrorKind, String)>,
    /// By seed and number, where each slab's blocks were last seen.
    seen: Mutex<HashMap<(u64, u64), u64>>,
}

impl Medium {
    pub fn new(path: &Path, backend: Arc<dyn StorageBackend>) -> Self {
        let (file, may_map, map, refused, written_end, failed_write, seen) = Default::default();
        let path = path.into();
        Self { path, backend, file, may_map, map, refused, written_end, failed_write, seen }
    }

    pub fn of_file<B: StorageBackend>(
        path: &Path,
        file: File,
        backend: fn(File) -> B,
        may_map: bool,
    ) -> Result<Self> {
        let own = Some(file.try_clone().map_err(|cause| Error::io(path, cause))?);
        // Windows cannot cut a file that is mapped.
        let may_map = may_map && cfg!(unix);
        Ok(Self { file: own, may_map, ..Self::new(path, Arc::new(backend(file))) })
    }

    pub fn watched(self: &Arc<Self>) -> Watched {
        Watched(self.clone(), self.backend.clone())
    }

    pub fn length(&self) -> Result<u64> {
        guard(&self.path, || Ok(self.backend.len().map_err(redb::StorageError::from)?))
    }

    pub fn read(&self, offset: u64, words: &mut [u64]) -> Result<()> {
        let bytes = bytemuck::cast_slice_mut(words);
        guard(&self.path, || {
            Ok(self.backend.read(offset, bytes).map_err(redb::StorageError::from)?)
        })
    }

    /// A map that reaches `end` of a file of this `length`, unless mapping is off or refused.
    pub fn map_to(&self, end: u64, length: u64) -> Option<Arc<FileMap>> {
        let (file, mut map) = (self.file.as_ref().filter(|_| self.may_map)?, lock(&self.map));
        if map.as_ref().is_none_or(|own| (own.map.len() as u64) < end) {
            *map = FileMap::new(file, length).map(Arc::new);
            if map.is_none() {
                self.refused.fetch_max(length as usize, Ordering::Relaxed);
            }
        }
        map.clone()
    }

    pub fn sighting(&self, seed: u64, slab: u64) -> Option<u64> {
        lock(&self.seen).get(&(seed, slab)).copied()
    }

    pub fn forget_unless(&self, is_kept: impl Fn(u64) -> bool) {
        lock(&self.seen).retain(|&(seed, _), _| is_kept(seed));
    }

    fn look_at(&self, offset: u64, page: &[u8]) {
        let Some(start) = page.first_chunk::<LOOKED_AT>() else { return };
        let words: [u64; LOOKED_AT / 8] = bytemuck::cast(*start);
        if let Some((at, head)) = (0..).zip(words.windows(3)).find(|(_, head)| head[0] == MAGIC) {
            lock(&self.seen).insert((head[1], head[2]), offset + 8 * at + HEAD_BYTES as u64);
        }
    }
}

/// A medium as redb's backend.
pub struct Watched(Arc<Medium>, Arc<dyn StorageBackend>);

debug_as!(<> Watched, "Watched", |own| { backend: own.0.backend });

macro_rules! forward {
    ($field:tt: $($name:ident($($argument:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> Result<$output, BackendError> {
            self.$field.$name($($argument),*)
        }
    )*};
}

impl Watched {
    fn noting_failure(&self, outcome: Result<(), BackendError>) -> Result<(), BackendError> {
        if let Err(BackendError::Io(cause)) = &outcome {
            self.0.failed_write.get_or_init(|| (cause.kind(), cause.to_string()));
        }
        outcome
    }
}

impl StorageBackend for Watched {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.1.read(offset, out).map(|()| self.0.look_at(offset, out))
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.0.written_end.fetch_max(offset + data.len() as u64, Ordering::Relaxed);
        self.noting_failure(self.1.write(offset, data)).map(|()| self.0.look_at(offset, data))
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.noting_failure(self.1.set_len(length))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.noting_failure(self.1.sync_data())
    }

    forward! { 1:
        len() -> u64;
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}

/// A file without locks and without syncs: one that nobody else can open and that no crash can
/// outlast, or one that is only read.
#[derive(Debug)]
pub struct Lockless(FileBackend);

impl Lockless {
    pub fn new(file: File) -> Self {
        Self(FileBackend::new(file))
    }
}

impl StorageBackend for Lockless {
    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    forward! { 0:
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        set_len(length: u64) -> ();
        write(offset: u64, data: &[u8]) -> ();
    }
}
