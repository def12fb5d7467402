//! Ctrl-C. Long jobs look for it and end cleanly. One that has not done so in time, in the middle
//! of a sort or behind a full pipe, is ended by force, which an index survives as it does a crash.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use signal_hook::{consts, flag};

use crate::AnyIndex;
use crate::support::parallel::lock;

const MESSAGE: &str = "interrupted; nothing was left half done";
const MESSAGE_AFTER_COMMIT: &str = "interrupted after the last write, which was finished";
const POLL: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_millis(500);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// This is `None` once there is to be no forced end.
static UNFINISHED: Mutex<Option<Unfinished>> = Mutex::new(Some(Unfinished { new_index: None }));

/// What a forced end clears away.
#[derive(Default)]
struct Unfinished {
    new_index: Option<AnyIndex>,
}

fn unfinished() -> MutexGuard<'static, Option<Unfinished>> {
    lock(&UNFINISHED)
}

pub fn start() -> std::io::Result<()> {
    for signal in [consts::SIGINT, consts::SIGTERM] {
        // A second signal ends the process at once.
        flag::register_conditional_default(signal, INTERRUPTED.clone())?;
        flag::register(signal, INTERRUPTED.clone())?;
    }
    // With a handler, a limit on the size of files gives an error rather than a kill.
    #[cfg(unix)]
    flag::register(consts::SIGXFSZ, Arc::default())?;
    std::thread::Builder::new().spawn(end_by_force).map(drop)
}

fn end_by_force() {
    while !is_raised() {
        std::thread::sleep(POLL);
    }
    std::thread::sleep(GRACE);
    if let Some(Unfinished { new_index }) = &*unfinished() {
        if let Some(index) = new_index {
            index.remove_if_unused();
        }
        let _ = writeln!(std::io::stderr(), "error: {MESSAGE}");
        std::process::exit(1);
    }
}

pub fn is_raised() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Whether a job is to stop. One that has begun its last commit is not.
pub fn stops_work() -> bool {
    is_raised() && unfinished().is_some()
}

pub fn message() -> &'static str {
    if unfinished().is_some() { MESSAGE } else { MESSAGE_AFTER_COMMIT }
}

pub fn check() -> crate::Result<()> {
    if is_raised() { Err(crate::Error::Cancelled) } else { Ok(()) }
}

/// Names an index that is of no use unless the command finishes.
pub fn set_new_index(index: Option<AnyIndex>) {
    if let Some(unfinished) = &mut *unfinished() {
        unfinished.new_index = index;
    }
}

/// The last chance to stop before the command's last commit, which is then always finished.
pub fn begin_commit() -> crate::Result<()> {
    let mut unfinished = unfinished();
    check()?;
    *unfinished = None;
    Ok(())
}

/// For a wait on another process, which may never end. Even the last commit then gives way to Ctrl-C,
/// and has taken effect whole or not at all.
pub fn abandon_commit_if_raised() {
    if is_raised() {
        unfinished().get_or_insert_default();
    }
}
