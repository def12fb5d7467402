//! Verifying redb's own checksums, without writing and without keeping a writer out.

use std::fs::File;
use std::path::Path;

use redb::{Builder, ConcurrencyMode};

use super::boundary::guard;
use super::database::builder;
use super::medium::Lockless;
use crate::{Error, Result};

/// Verifies every page of a file that is closed cleanly or has a live writer.
///
/// Only redb's exclusive mode covers the free-space records as well as the trees. It is tried
/// without locks first, so as to hinder nobody. A writer can make that fail on a sound file, so a
/// failure is confirmed under the lock or, if the file is in use, on the trees alone.
pub(crate) fn verify_pages(path: &Path, cache_bytes: usize) -> Result<()> {
    let verifying = |mode| -> Builder {
        let mut builder = builder(cache_bytes);
        builder.set_concurrency_mode(mode).set_check_integrity_on_open(true);
        builder
    };
    let exclusive = verifying(ConcurrencyMode::ExclusiveWriter);
    let unlocked = guard(path, || {
        let backend = Lockless::new(File::open(path)?);
        Ok(exclusive.open_read_only_with_backend(backend).map(drop)?)
    });
    if unlocked.is_ok() {
        return Ok(());
    }
    match guard(path, || Ok(exclusive.open_read_only(path).map(drop)?)) {
        Err(Error::Locked { .. } | Error::NeedsRecovery { .. }) => {
            let shared = verifying(ConcurrencyMode::SingleWriter);
            guard(path, || Ok(shared.open_read_only(path).map(drop)?))
        }
        outcome => outcome,
    }
}
