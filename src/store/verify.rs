//! Verifying redb's own checksums, without writing and without keeping a writer out.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use redb::ConcurrencyMode::{ExclusiveWriter, SingleWriter};
use redb::backends::FileBackend;
use redb::{ConcurrencyMode, StorageBackend};

use super::backend::{Backend, Lockless, Purpose};
use super::boundary::guard;
use super::database::builder;
use super::medium::{Medium, Settings};
use crate::{Error, Result};

/// Verifies every page of a file that is closed cleanly or has a live writer.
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
            open_verifying(path, FileBackend::new, SingleWriter, settings)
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
