//! What redb reads, writes and locks through. It also keeps a writer from building on damaged pages.
//!
//! redb trusts what it reads, frees whatever that points to, and writes it back under fresh
//! checksums. So its bookkeeping is verified before it reads any, at the open and after each
//! other writer, and remembered: a page that redb reads later must be as it was then, or as redb has
//! written it since.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Bound;
use std::sync::{Arc, Mutex};

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};
use xxhash_rust::xxh3::xxh3_64;

use super::locks::{TRANSACTION_BYTE, Waiter};
use super::medium::{LastWriter, Medium};
use super::pages::{Depth, FileHeader, HEADER_BYTES, LEAF, Page};
use crate::support::debug::debug_as;
use crate::support::parallel::lock;
use crate::{Error, Result};

type BackendResult<T> = Result<T, BackendError>;

/// Why the file is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Reading,
    /// Reading the last commit of a crashed file that cannot be recovered.
    Rescuing,
    Writing,
}

/// A medium as redb's backend.
pub struct Backend {
    medium: Arc<Medium>,
    purpose: Purpose,
    /// Empty unless it is for writing.
    known_pages: KnownPages,
}

debug_as!(<> Backend, "Backend", |backend| { path: backend.medium.path });

/// redb passes this on, and the boundary unwraps it.
fn wrapped(error: Error) -> BackendError {
    BackendError::Other(Box::new(error))
}

impl Backend {
    pub fn new(medium: &Arc<Medium>, purpose: Purpose) -> Self {
        Self { medium: medium.clone(), purpose, known_pages: KnownPages::default() }
    }

    /// Remembers a failure after which redb refuses to go on, since redb will not say why.
    fn fatal(&self, error: Error) -> BackendError {
        self.medium.failure.get_or_init(|| error.for_another_caller());
        wrapped(error)
    }

    fn read_header(&self) -> Result<FileHeader> {
        let mut last_seen = lock(&self.medium.last_seen);
        let header = match self.purpose {
            Purpose::Rescuing => self.medium.header()?.as_if_recovered(),
            _ => self.medium.header()?,
        };
        if !last_seen.can_become(&header) {
            return Err(self.medium.found_overwritten());
        }
        let left = last_seen.left.and_then(|left| left.header);
        if left.is_some_and(|left| left.published() != header.published()) {
            // Another writer may have used any page again.
            self.known_pages.clear();
        }
        last_seen.header = Some(header);
        Ok(header)
    }

    /// Call it once redb has the lock for a transaction, and before it reads a page or writes anything.
    /// If another writer has been there, its bookkeeping is verified.
    fn take_over(&self) -> Result<()> {
        let medium = &self.medium;
        let mut last_seen = lock(&medium.last_seen);
        let now = medium.outline()?;
        if medium.writer_of(now, &last_seen)? == LastWriter::Another {
            self.known_pages.clear();
            if let Some(header) = now.header.filter(FileHeader::is_trusted) {
                medium.verify(&header, Depth::Bookkeeping, |offset, page| {
                    self.known_pages.note(offset, page);
                    Ok(())
                })?;
            }
            last_seen.left = Some(now);
        }
        if let Some(claim) = medium.claim.get().filter(|claim| !claim.is_ours()) {
            claim.renew();
        }
        Ok(())
    }

    /// Takes over if the lock that has just been taken is that of a transaction.
    fn after_locking(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        if !is_transaction_lock(start, end) {
            return Ok(());
        }
        self.take_over().map_err(|error| {
            let _ = self.unlock_range(start, end);
            wrapped(error)
        })
    }

    /// Every change of the file goes through here, so that none spoils what another program wrote.
    fn change(
        &self,
        change: impl FnOnce(&dyn StorageBackend) -> BackendResult<()>,
    ) -> BackendResult<()> {
        if self.medium.is_overwritten() {
            return Err(self.fatal(self.medium.found_overwritten()));
        }
        change(&*self.medium.backend).map_err(|error| self.fatal(self.medium.translate(error)))
    }

    /// Returns whether the lock was taken in time.
    fn wait_for(
        &self,
        waiter: &Waiter,
        try_lock: impl Fn() -> BackendResult<bool>,
    ) -> Result<bool> {
        let medium = &self.medium;
        waiter.wait(|| try_lock().map_err(|error| medium.translate(error)), || medium.modified())
    }

    fn wait_for_header(&self, try_lock: impl Fn() -> BackendResult<bool>) -> Result<()> {
        let is_taken = self.wait_for(&self.medium.header_waiter, try_lock)?;
        if is_taken { Ok(()) } else { Err(Error::stalled(&self.medium.path)) }
    }
}

fn is_transaction_lock(start: Bound<u64>, end: Bound<u64>) -> bool {
    start == Bound::Included(TRANSACTION_BYTE) && end == start
}

impl StorageBackend for Backend {
    fn len(&self) -> BackendResult<u64> {
        self.medium.backend.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> BackendResult<()> {
        if offset == 0 && out.len() == HEADER_BYTES {
            let header = self.read_header().map_err(|error| self.fatal(error))?;
            out.copy_from_slice(&header.0);
            return Ok(());
        }
        self.medium.backend.read(offset, out)?;
        if !self.known_pages.admit(offset, out) {
            return Err(self.fatal(Error::unfit_for_writing(&self.medium.path)));
        }
        self.medium.note_slab(offset, out);
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> BackendResult<()> {
        if offset == 0
            && let Ok(header) = data.try_into()
        {
            let mut last_seen = lock(&self.medium.last_seen);
            self.change(|file| file.write(0, data))?;
            last_seen.header = Some(FileHeader(header));
            if let Some(left) = &mut last_seen.left {
                left.header = Some(FileHeader(header));
            }
            return Ok(());
        }
        self.medium.note_write(offset + data.len() as u64);
        self.change(|file| file.write(offset, data))?;
        let is_slab = self.medium.note_slab(offset, data) && data[0] == LEAF;
        self.known_pages.note(offset, if is_slab { Page::Slab } else { Page::Bookkeeping(data) });
        Ok(())
    }

    fn set_len(&self, length: u64) -> BackendResult<()> {
        let mut last_seen = lock(&self.medium.last_seen);
        self.change(|file| file.set_len(length))?;
        if let Some(left) = &mut last_seen.left {
            left.length = length;
        }
        Ok(())
    }

    fn sync_data(&self) -> BackendResult<()> {
        self.change(|file| file.sync_data())
    }

    fn close(&self) -> BackendResult<()> {
        let medium = &self.medium;
        // The claim stays for as long as the file may have to be recovered.
        let is_clean = || medium.header().is_ok_and(|header| !header.needs_recovery());
        if let Some(claim) = medium.claim.get()
            && (medium.is_overwritten() || is_clean() && !medium.has_other_writer())
        {
            claim.withdraw();
        }
        medium.backend.close()
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        let is_taken = self.medium.backend.try_lock_range(start, end)?;
        if is_taken {
            self.after_locking(start, end)?;
        }
        Ok(is_taken)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        self.medium.backend.try_lock_shared_range(start, end)
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        let try_lock = || self.medium.backend.try_lock_range(start, end);
        if !is_transaction_lock(start, end) {
            // It is the header's, in the middle of a commit.
            return self.wait_for_header(try_lock).map_err(|error| self.fatal(error));
        }
        if !self.wait_for(&self.medium.transaction_waiter, try_lock).map_err(wrapped)? {
            return Err(wrapped(Error::locked(&self.medium.path)));
        }
        self.after_locking(start, end)
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        self.wait_for_header(|| self.try_lock_shared_range(start, end)).map_err(wrapped)
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        self.medium.backend.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        self.medium.backend.query_lock_range(start, end)
    }
}

/// What a page must look like when redb reads it.
#[derive(Clone, Copy)]
enum Expected {
    Digest(u64),
    /// Its chunks have checksums of their own. Taken for a branch, it would free others' pages.
    SlabLeaf,
}

/// The pages that a writer has verified or written.
#[derive(Default)]
struct KnownPages {
    by_offset: Mutex<HashMap<u64, Expected>>,
}

impl KnownPages {
    fn note(&self, offset: u64, page: Page) {
        let expected = match page {
            Page::Bookkeeping(bytes) => Expected::Digest(xxh3_64(bytes)),
            Page::Slab => Expected::SlabLeaf,
            Page::Records => return,
        };
        lock(&self.by_offset).insert(offset, expected);
    }

    fn clear(&self) {
        lock(&self.by_offset).clear();
    }

    /// Whether nothing speaks against a page that has been read.
    fn admit(&self, offset: u64, page: &[u8]) -> bool {
        let expected = lock(&self.by_offset).get(&offset).copied();
        match expected {
            Some(Expected::Digest(digest)) => xxh3_64(page) == digest,
            Some(Expected::SlabLeaf) => page.first() == Some(&LEAF),
            None => true,
        }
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
    fn len(&self) -> BackendResult<u64> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> BackendResult<()> {
        self.0.read(offset, out)
    }

    fn write(&self, offset: u64, data: &[u8]) -> BackendResult<()> {
        self.0.write(offset, data)
    }

    fn set_len(&self, length: u64) -> BackendResult<()> {
        self.0.set_len(length)
    }

    fn sync_data(&self) -> BackendResult<()> {
        Ok(())
    }
}
