use std::fs::File;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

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
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.0.set_len(length)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.0.write(offset, data)
    }
}
