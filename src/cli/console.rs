//! Standard error: progress, notes and warnings.

use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressState, ProgressStyle};

use crate::cli::flags::with_flags;
use crate::cli::interrupt;
use crate::index::any::AnySnapshot;
use crate::support::parallel::lock;
use crate::{Progress, Stage};

static QUIET: AtomicBool = AtomicBool::new(false);
/// The bar on display, whose prefix is its label. It draws nothing unless standard error is a terminal.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
static UNMETERED: Mutex<Option<Unmetered>> = Mutex::new(None);

/// An input of a load that shows no progress by itself.
#[derive(Clone, Copy)]
struct Unmetered {
    /// The load's count before it.
    earlier: u64,
    entries: u64,
}

pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
}

pub fn set_unmetered(earlier: u64, entries: Option<u64>) {
    *lock(&UNMETERED) = entries.map(|entries| Unmetered { earlier, entries });
}

/// The library's progress callback. Reading is mostly shown by whoever opens the input, who knows
/// its size.
pub fn observe(progress: Progress) -> ControlFlow<()> {
    let Progress { stage, done, total, .. } = progress;
    match stage {
        Stage::Reading => {
            let unmetered = *lock(&UNMETERED);
            if let Some(Unmetered { earlier, entries }) = unmetered {
                show_progress("reading", done.saturating_sub(earlier), Some(entries));
            }
        }
        // Someone who types the input wants no bar in the way.
        Stage::ReadingFiles if done > 64 << 10 => show_progress("reading bytes", done, total),
        Stage::Writing => show_progress("writing", done, total),
        Stage::Pairing => show_progress("comparing", done, total),
        Stage::Checking => show_progress("checking", done, total),
        Stage::Searching => show_progress("searching", done, total),
        _ => {}
    }
    stop_if_interrupted(progress)
}

/// [`observe`] for a job with one commit, which is always finished once it has begun.
pub fn observe_to_commit(progress: Progress) -> ControlFlow<()> {
    match progress.stage {
        Stage::Committing if interrupt::begin_commit().is_ok() => ControlFlow::Continue(()),
        _ => observe(progress),
    }
}

/// A progress callback that shows no bar.
pub fn stop_if_interrupted(progress: Progress) -> ControlFlow<()> {
    if progress.stage == Stage::Waiting {
        static NOTED: Once = Once::new();
        NOTED.call_once(|| note("waiting for another process that has locked the index"));
        interrupt::abandon_commit_if_raised();
    }
    if interrupt::stops_work() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// Shows `done` of `total`, starting a new bar when the label or the total changes.
pub fn show_progress(label: &'static str, done: u64, total: Option<u64>) {
    if QUIET.load(Ordering::Relaxed) {
        return;
    }
    let mut shown = lock(&BAR);
    if let Some(outdated) = shown.take_if(|bar| bar.prefix() != label || bar.length() != total) {
        outdated.finish_and_clear();
    }
    shown.get_or_insert_with(|| new_bar(label, total)).set_position(done);
}

fn new_bar(label: &'static str, total: Option<u64>) -> ProgressBar {
    let template = match (label.ends_with("bytes"), total) {
        (true, Some(_)) => "reading {wide_bar} {percent:>3}%  {binary_bytes_per_sec}  {eta} left",
        (true, None) => "reading {binary_bytes}  {binary_bytes_per_sec}",
        (false, Some(_)) => "{prefix} {wide_bar} {percent:>3}%  {rate}/s  {eta} left",
        (false, None) => "{prefix} {human_pos}  {rate}/s",
    };
    let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{}", HumanCount(state.per_sec() as u64));
    };
    let style = ProgressStyle::with_template(template)
        .expect("the templates are valid")
        .with_key("rate", rate);
    total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style).with_prefix(label)
}

pub fn clear_progress() {
    if let Some(bar) = lock(&BAR).take() {
        bar.finish_and_clear();
    }
}

/// Runs `print` with the bar out of its way.
pub fn without_progress<T>(print: impl FnOnce() -> T) -> T {
    let bar = lock(&BAR).clone();
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

fn say(kind: &str, message: impl Display) {
    // File names come from anywhere, and must not steer the terminal.
    let message = message.to_string().replace(char::is_control, "\u{fffd}");
    // There is nowhere to report that standard error is closed.
    let _ = without_progress(|| writeln!(std::io::stderr(), "{kind}{message}"));
}

pub fn note(message: impl Display) {
    if !QUIET.load(Ordering::Relaxed) {
        say("", message);
    }
}

pub fn warn(message: impl Display) {
    say("warning: ", message);
}

pub fn warn_of_shortfall(view: &AnySnapshot) {
    if view.cache_shortfall() > 0 {
        let bytes = HumanBytes(view.cache_shortfall() as u64);
        warn(format_args!(
            "the system refused {bytes} of address space for the index, so searches may be slow; raise `ulimit -v`"
        ));
    }
}

pub fn warn_of_merge(cause: &crate::Error) {
    warn(format_args!(
        "the write is done, but segments could not be merged, which slows queries: {}",
        with_flags(&cause.message())
    ));
}

pub fn error(message: impl Display) {
    say("error: ", message);
}

/// `1 entry`, `2 entries`.
pub fn count(number: u64, singular: &str) -> String {
    match (number, singular.strip_suffix('y')) {
        (1, _) => format!("1 {singular}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {singular}s"),
    }
}
