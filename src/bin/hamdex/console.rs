//! Standard error and Ctrl-C: progress, notes, warnings and interruption.

use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::Result;
use hamdex::{Progress, Stage};
use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use signal_hook::{consts, flag};

use crate::args::Global;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static QUIET: AtomicBool = AtomicBool::new(false);
/// The bar on display, with its label. It draws nothing unless standard error is a terminal.
static BAR: Mutex<Option<(&str, ProgressBar)>> = Mutex::new(None);

pub fn start(global: &Global) -> Result<()> {
    QUIET.store(global.quiet, Ordering::Relaxed);
    for signal in [consts::SIGINT, consts::SIGTERM] {
        // A second signal ends the process at once.
        flag::register_conditional_default(signal, INTERRUPTED.clone())?;
        flag::register(signal, INTERRUPTED.clone())?;
    }
    // With a handler, a limit on the size of files gives an error rather than a kill.
    #[cfg(unix)]
    flag::register(consts::SIGXFSZ, Arc::default())?;
    if let Some(threads) = global.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    Ok(())
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn check_interrupt() -> hamdex::Result<()> {
    if is_interrupted() { Err(hamdex::Error::Cancelled) } else { Ok(()) }
}

/// The library's progress callback. Reading is shown by whoever opens the input, who knows its size.
pub fn observe(progress: Progress) -> ControlFlow<()> {
    let label = match progress.stage {
        Stage::Writing => Some("writing"),
        Stage::Pairing => Some("comparing"),
        Stage::Checking => Some("checking"),
        _ => None,
    };
    if let Some(label) = label {
        show_progress(label, progress.done, progress.total);
    }
    if is_interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// Shows `done` of `total`, starting a new bar when the label or the total changes.
pub fn show_progress(label: &'static str, done: u64, total: Option<u64>) {
    if QUIET.load(Ordering::Relaxed) {
        return;
    }
    let mut slot = BAR.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, outdated)) =
        slot.take_if(|(shown, bar)| *shown != label || bar.length() != total)
    {
        outdated.finish_and_clear();
    }
    slot.get_or_insert_with(|| (label, new_bar(label, total))).1.set_position(done);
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
    if let Some((_, bar)) = BAR.lock().unwrap_or_else(PoisonError::into_inner).take() {
        bar.finish_and_clear();
    }
}

/// Runs `print` with the bar out of its way.
pub fn without_progress<T>(print: impl FnOnce() -> T) -> T {
    let bar =
        BAR.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(|(_, bar)| bar.clone());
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
