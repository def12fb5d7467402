//! Turns redb's errors, and its panics on damaged pages, into ours.

use std::any::Any;
use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::ops::{Deref, DerefMut};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::EarlierFailure;
use crate::{Error, Result};

/// How much of a panic's message goes into an error.
const MAX_PANIC_CHARS: usize = 200;

thread_local! {
    static INSIDE_REDB: Cell<bool> = const { Cell::new(false) };
}

static IS_HOOK_KEPT: AtomicBool = AtomicBool::new(false);

/// Makes hamdex leave the process's panic hook alone. Call it before any index is opened.
///
/// redb panics on some damaged pages, which hamdex catches and returns as
/// [`Error::Damaged`]. By default it also wraps the hook, to keep those panics
/// off standard error. After this call the program's hook sees them too, so it must not end the
/// process.
pub fn keep_panic_hook() {
    IS_HOOK_KEPT.store(true, Ordering::Relaxed);
}

/// Calls into redb. Keep `call` narrow: any panic in it is reported as damage.
pub fn guard<T>(path: &Path, call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    match silently(call) {
        Ok(outcome) => outcome.map_err(|error| translate(path, error)),
        Err(panic) => {
            let message: String = panic_text(&*panic).chars().take(MAX_PANIC_CHARS).collect();
            Err(Error::damaged(path, format!("a page is malformed: {}", message.escape_debug())))
        }
    }
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    match panic.downcast_ref::<String>() {
        Some(text) => text,
        None => panic.downcast_ref::<&str>().copied().unwrap_or("no message"),
    }
}

/// Catches a panic in `call`, and keeps it from the panic hook.
fn silently<T>(call: impl FnOnce() -> T) -> std::thread::Result<T> {
    wrap_panic_hook();
    let was_inside = INSIDE_REDB.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    INSIDE_REDB.set(was_inside);
    result
}

fn wrap_panic_hook() {
    static HOOK: Once = Once::new();
    // The hook cannot be changed during a panic.
    if !std::thread::panicking() && !IS_HOOK_KEPT.load(Ordering::Relaxed) {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !INSIDE_REDB.get() || IS_HOOK_KEPT.load(Ordering::Relaxed) {
                    previous(info);
                }
            }));
        });
    }
}

pub fn translate(path: &Path, error: redb::Error) -> Error {
    use redb::Error as Redb;
    match error {
        Redb::DatabaseAlreadyOpen | Redb::LockProtocolMismatch => Error::locked(path),
        Redb::RepairAborted => Error::NeedsRecovery { path: path.into() },
        Redb::TransactionInProgress => Error::SnapshotOpen { path: path.into() },
        Redb::UpgradeRequired(_) => Error::NotAnIndex { path: path.into() },
        Redb::Io(cause) => match cause.kind() {
            ErrorKind::InvalidData | ErrorKind::IsADirectory => {
                Error::NotAnIndex { path: path.into() }
            }
            ErrorKind::UnexpectedEof => Error::damaged(path, "it ends too soon"),
            _ => Error::io(path, cause),
        },
        Redb::PreviousIo => Error::io(path, io::Error::other(EarlierFailure)),
        Redb::Unsupported => {
            Error::io(path, io::Error::other("the file system has no range locks"))
        }
        Redb::Backend(cause) => match cause.downcast() {
            Ok(ours) => *ours,
            Err(cause) => Error::io(path, io::Error::other(cause)),
        },
        Redb::Corrupted(detail) => Error::damaged(path, detail.escape_debug().to_string()),
        // hamdex names its trees and their types alike in every release.
        Redb::TableDoesNotExist(_)
        | Redb::TableExists(_)
        | Redb::TableIsMultimap(_)
        | Redb::TableTypeMismatch(_)
        | Redb::TypeDefinitionChanged(_) => {
            Error::damaged(path, error.to_string().escape_debug().to_string())
        }
        other => Error::io(path, io::Error::other(other.to_string())),
    }
}

/// A redb handle. Dropping one reads and writes pages, so that is guarded too.
pub struct Guarded<T>(Option<T>);

impl<T> Guarded<T> {
    pub fn new(handle: T) -> Self {
        Self(Some(handle))
    }

    pub fn into_inner(mut self) -> T {
        self.0.take().expect("present until consumed")
    }
}

impl<T> Deref for Guarded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("present until consumed")
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("present until consumed")
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        let _ = silently(|| drop(self.0.take()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_is_no_sign_of_damage_is_reported_as_itself() {
        let error = translate(Path::new("a.hdx"), redb::Error::DatabaseClosed);
        let expected = format!("a.hdx: {}", redb::Error::DatabaseClosed);
        assert!(matches!(error, Error::Io { .. }) && error.to_string() == expected, "{error}");
    }
}
