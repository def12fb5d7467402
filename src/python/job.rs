//! Work without the GIL that Ctrl-C can end, and that reports its progress.
//!
//! Python runs signal handlers only on its main thread, and only when asked to. So the calling
//! thread looks in now and then, and an exception that it meets cancels the work.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use super::error::shielded;
use crate::support::parallel::lock;
use crate::support::progress::Meter;
use crate::{Options, Progress, Result, Stage};

const PERIOD: Duration = Duration::from_millis(50);

thread_local! {
    /// The job that this thread is working on.
    static RUNNING: RefCell<Option<Arc<Job>>> = const { RefCell::new(None) };
    static IS_IMPATIENT: Cell<bool> = const { Cell::new(false) };
}

/// For work without a job, which Ctrl-C could not end: it fails rather than wait for another process.
pub fn impatiently<T>(work: impl FnOnce() -> T) -> T {
    IS_IMPATIENT.set(true);
    let outcome = work();
    IS_IMPATIENT.set(false);
    outcome
}

/// A function of the stage, the work done and its total.
pub type Reporter = Option<Py<PyAny>>;

pub fn options((memory, threads): (usize, usize)) -> Options {
    Options::new().memory(memory).threads(threads)
}

pub struct Job {
    caller: ThreadId,
    reporter: Reporter,
    is_cancelled: AtomicBool,
    unreported: Mutex<Option<Progress>>,
    last_look: Mutex<Instant>,
    exception: Mutex<Option<PyErr>>,
}

impl Job {
    pub fn new(reporter: Reporter) -> Arc<Self> {
        let (is_cancelled, unreported, exception) = Default::default();
        let (caller, last_look) = (thread::current().id(), Mutex::new(Instant::now()));
        Arc::new(Self { caller, reporter, is_cancelled, unreported, last_look, exception })
    }

    /// The library's progress callback.
    pub fn observe(&self, progress: Progress) -> ControlFlow<()> {
        if self.reporter.is_some() {
            *lock(&self.unreported) = Some(progress);
        }
        if thread::current().id() == self.caller && lock(&self.last_look).elapsed() >= PERIOD {
            self.look_in();
        }
        match self.is_cancelled.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    pub fn observing(self: &Arc<Self>, options: Options) -> Options {
        let job = self.clone();
        options.on_progress(move |progress| job.observe(progress))
    }

    /// Ends the work, which then raises the first such exception.
    pub fn cancel(&self, exception: PyErr) {
        lock(&self.exception).get_or_insert(exception);
        self.stop();
    }

    pub fn stop(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    fn look_in(&self) {
        if !self.is_cancelled.load(Ordering::Relaxed) {
            let outcome = Python::attach(|py| py.check_signals().and_then(|()| self.report(py)));
            outcome.unwrap_or_else(|exception| self.cancel(exception));
        }
        *lock(&self.last_look) = Instant::now();
    }

    fn report(&self, py: Python) -> PyResult<()> {
        let Some(reporter) = &self.reporter else { return Ok(()) };
        let Some(Progress { stage, done, total }) = lock(&self.unreported).take() else {
            return Ok(());
        };
        let stage = match stage {
            Stage::Reading => "reading",
            Stage::ReadingFiles => "reading bytes",
            Stage::Writing => "writing",
            Stage::Committing => "committing",
            Stage::Pairing => "comparing",
            Stage::Checking => "checking",
            Stage::Searching => "searching",
            Stage::Waiting => "waiting",
        };
        reporter.call1(py, (stage, done, total)).map(drop)
    }

    fn work_on<T>(self: &Arc<Self>, work: impl FnOnce() -> Result<T>) -> PyResult<T> {
        let outer = RUNNING.replace(Some(self.clone()));
        let outcome = shielded(work);
        RUNNING.set(outer);
        outcome
    }

    /// On this thread: for work that is short, or that reads a Python iterator.
    pub fn run_here<T: Send>(
        self: &Arc<Self>,
        py: Python,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(|| self.work_on(work));
        self.finish(py, outcome)
    }

    /// [`Self::run_here`] for work that calls its argument for each entry.
    pub fn run_pulsed<T: Send>(
        self: &Arc<Self>,
        py: Python,
        work: impl FnOnce(&mut dyn FnMut() -> Result<()>) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.run_here(py, || {
            let (observer, mut count) = (|progress| self.observe(progress), 0);
            let meter = Meter::new(Some(&observer), Stage::Reading, None);
            work(&mut || meter.pulse_at(count * 16).map(|()| count += 1))
        })
    }

    /// On another thread, so that this one can look in whatever the work waits for.
    pub fn run_beside<T: Send>(
        self: &Arc<Self>,
        py: Python,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(|| {
            thread::scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                thread::Builder::new()
                    .spawn_scoped(scope, move || drop(sender.send(self.work_on(work))))?;
                loop {
                    match receiver.recv_timeout(PERIOD) {
                        Ok(outcome) => return outcome,
                        Err(_) => self.look_in(),
                    }
                }
            })
        });
        self.finish(py, outcome)
    }

    fn finish<T>(&self, py: Python, outcome: PyResult<T>) -> PyResult<T> {
        let exception = lock(&self.exception).take();
        exception.map_or(outcome, Err).and_then(|value| self.report(py).map(|()| value))
    }
}

/// The job that an open index's progress callback serves. Only the holder of its turn sets it.
#[derive(Clone, Default)]
pub struct CurrentJob(Arc<Mutex<Option<Arc<Job>>>>);

impl CurrentJob {
    pub fn observing(&self, options: Options) -> Options {
        let current = self.clone();
        options.on_progress(move |progress| {
            // Any call may have to wait, whether or not it holds the turn.
            let is_waiting = progress.stage == Stage::Waiting;
            if is_waiting && IS_IMPATIENT.get() {
                return ControlFlow::Break(());
            }
            let waiting = RUNNING.with_borrow(|job| job.clone().filter(|_| is_waiting));
            let job = waiting.or_else(|| lock(&current.0).clone());
            job.map_or(ControlFlow::Continue(()), |job| job.observe(progress))
        })
    }

    /// Shows `run` a new job.
    pub fn with<T>(&self, reporter: Reporter, run: impl FnOnce(&Arc<Job>) -> T) -> T {
        let job = Job::new(reporter);
        *lock(&self.0) = Some(job.clone());
        let outcome = run(&job);
        *lock(&self.0) = None;
        outcome
    }
}
