//! A disk in memory that fails from a chosen operation on, and can lose what was not synced.

use std::io;
use std::ops::Bound;
use std::sync::{Arc, Mutex};

use redb::{BackendError, StorageBackend};

use crate::support::parallel::lock;

const SECTOR: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Disk(pub Arc<Mutex<DiskState>>);

#[derive(Debug, Default)]
pub struct DiskState {
    /// What reads see, and what a killed process leaves.
    pub current: Vec<u8>,
    /// What a power cut is sure to leave.
    pub synced: Vec<u8>,
    unsynced: Vec<UnsyncedWrite>,
    /// Writes, resizes and syncs so far.
    pub operations: usize,
    /// The operations that fail, by their numbers.
    pub failing: std::ops::Range<usize>,
    pub bytes_read: usize,
    pub calls: Vec<Call>,
}

#[derive(Debug)]
struct UnsyncedWrite {
    offset: usize,
    data: Vec<u8>,
}

/// What redb has asked of the disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Read { offset: u64, length: usize },
    Write { offset: u64, length: usize },
    SetLength(u64),
    Lock(Bound<u64>),
}

impl Disk {
    pub fn holding(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Mutex::new(DiskState {
            current: bytes.clone(),
            synced: bytes,
            ..DiskState::default()
        })))
    }

    /// Counts the operations afresh, and makes these fail.
    pub fn fail_from_now(&self, failing: std::ops::Range<usize>) {
        let mut state = lock(&self.0);
        state.operations = 0;
        state.failing = failing;
    }

    /// What a power cut may leave: any of the unsynced sectors, and either length.
    pub fn after_power_cut(&self, rng: &mut fastrand::Rng) -> Vec<u8> {
        let state = lock(&self.0);
        let mut bytes = state.synced.clone();
        if rng.bool() {
            bytes.resize(state.current.len(), 0);
        }
        for UnsyncedWrite { offset, data } in &state.unsynced {
            for (start, sector) in (*offset..).step_by(SECTOR).zip(data.chunks(SECTOR)) {
                let Some(target) = bytes.get_mut(start..start + sector.len()) else { continue };
                let is_written = rng.u8(..4) > 0;
                if is_written {
                    target.copy_from_slice(sector);
                }
            }
        }
        bytes
    }

    /// Counts an operation, and runs it unless it is to fail.
    fn operate(&self, operation: impl FnOnce(&mut DiskState)) -> Result<(), BackendError> {
        let mut state = lock(&self.0);
        state.operations += 1;
        if state.failing.contains(&(state.operations - 1)) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        operation(&mut state);
        Ok(())
    }
}

/// Nobody else has the disk, so every lock is granted.
impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(lock(&self.0).current.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mut state = lock(&self.0);
        state.bytes_read += out.len();
        state.calls.push(Call::Read { offset, length: out.len() });
        let bytes = state.current.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        lock(&self.0).calls.push(Call::SetLength(length));
        self.operate(|state| state.current.resize(length as usize, 0))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.operate(|state| {
            state.synced.clone_from(&state.current);
            state.unsynced.clear();
        })
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.operate(|state| {
            state.current[offset as usize..][..data.len()].copy_from_slice(data);
            state.calls.push(Call::Write { offset, length: data.len() });
            state.unsynced.push(UnsyncedWrite { offset: offset as usize, data: data.to_vec() });
        })
    }

    fn try_lock_range(&self, start: Bound<u64>, _: Bound<u64>) -> Result<bool, BackendError> {
        lock(&self.0).calls.push(Call::Lock(start));
        Ok(true)
    }

    fn try_lock_shared_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<bool, BackendError> {
        Ok(true)
    }

    fn lock_range(&self, start: Bound<u64>, _: Bound<u64>) -> Result<(), BackendError> {
        lock(&self.0).calls.push(Call::Lock(start));
        Ok(())
    }

    fn lock_shared_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<(), BackendError> {
        Ok(())
    }

    fn unlock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<(), BackendError> {
        Ok(())
    }

    fn query_lock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<bool, BackendError> {
        Ok(false)
    }
}
