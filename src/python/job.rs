//! Work without the GIL that Ctrl-C can end, and that reports its progress.
//!
//! Python runs signal handlers only on its main thread, and only when asked to. So the calling
//! thread looks in now and then, and an exception that it meets cancels the work.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hamdex::{Error, Options, Progress, Result, Stage};
use pyo3::prelude::*;

use crate::error::shielded;

/// How often the calling thread looks in.
pub const PERIOD: Duration = Duration::from_millis(50);
/// A loop over entries reads the clock only once in so many.
const ENTRIES_A_PULSE: u64 = 256;

thread_local! {
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
    static IS_IMPATIENT: Cell<bool> = const { Cell::new(false) };
}

/// The job that a thread is working on.
struct Running {
    job: Arc<Job>,
    /// Whether Python made the call on this thread, which must then look in by itself.
    is_caller: bool,
}

/// A function of the stage, the work done and its total.
pub type Reporter = Option<Py<PyAny>>;

/// What a loop calls for each entry. It fails once the job is cancelled.
pub type Pulse<'a> = &'a mut dyn FnMut() -> Result<()>;

/// What a job may use.
#[derive(Clone, Copy, FromPyObject)]
pub struct Resources {
    memory: usize,
    threads: usize,
    /// In seconds, which may be infinite.
    wait: f64,
}

impl Resources {
    pub fn options(self) -> Options {
        let wait = Duration::try_from_secs_f64(self.wait).unwrap_or(Duration::MAX);
        Options::new().memory(self.memory).threads(self.threads).wait(wait)
    }
}

/// No panic leaves a value of this crate's half changed, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For work without a job, which Ctrl-C could not end: it fails rather than wait for another process.
pub fn impatiently<T>(work: impl FnOnce() -> T) -> T {
    IS_IMPATIENT.set(true);
    let outcome = work();
    IS_IMPATIENT.set(false);
    outcome
}

/// One call, or all calls of one transaction, load or search for pairs.
pub struct Job {
    reporter: Reporter,
    is_cancelled: AtomicBool,
    unreported: Mutex<Option<Progress>>,
    last_look: Mutex<Instant>,
    exception: Mutex<Option<PyErr>>,
}

/// Hearing from the library.
impl Job {
    pub fn new(reporter: Reporter) -> Arc<Self> {
        Arc::new(Self {
            reporter,
            is_cancelled: AtomicBool::new(false),
            unreported: Mutex::new(None),
            last_look: Mutex::new(Instant::now()),
            exception: Mutex::new(None),
        })
    }

    /// A progress callback for the library.
    pub fn observer(
        self: &Arc<Self>,
    ) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let job = self.clone();
        move |progress| job.observe(progress)
    }

    /// The callback for the options of an index that this job opens. The index outlives the job, and
    /// from then on each thread's waits for another process go to the job that it is working on.
    pub fn observer_for_opening(
        self: &Arc<Self>,
    ) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let opening = Arc::downgrade(self);
        move |progress| {
            if progress.stage == Stage::Waiting && IS_IMPATIENT.get() {
                return ControlFlow::Break(());
            }
            let running = || RUNNING.with_borrow(|running| Some(running.as_ref()?.job.clone()));
            match opening.upgrade().or_else(running) {
                Some(job) => job.observe(progress),
                None => ControlFlow::Continue(()),
            }
        }
    }

    fn observe(&self, progress: Progress) -> ControlFlow<()> {
        // To a reporter, "committing" is the last word. The merges that follow count under that stage.
        let is_merging = progress.stage == Stage::Committing && progress.total.is_some();
        if self.reporter.is_some() && !is_merging {
            *lock(&self.unreported) = Some(progress);
        }
        if self.should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// First looks in, if that is due and this is the calling thread.
    fn should_stop(&self) -> bool {
        let is_ours = |running: &Running| running.is_caller && std::ptr::eq(&*running.job, self);
        let is_caller = RUNNING.with_borrow(|running| running.as_ref().is_some_and(is_ours));
        if is_caller && lock(&self.last_look).elapsed() >= PERIOD {
            self.look_in();
        }
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// Ends the work, which then raises the first such exception.
    pub fn cancel(&self, exception: PyErr) {
        lock(&self.exception).get_or_insert(exception);
        self.stop();
    }

    pub fn stop(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Runs Python's signal handlers and the reporter.
    fn look_in(&self) {
        if !self.is_cancelled.load(Ordering::Relaxed) {
            let outcome = Python::attach(|py| py.check_signals().and_then(|()| self.report(py)));
            if let Err(exception) = outcome {
                self.cancel(exception);
            }
        }
        *lock(&self.last_look) = Instant::now();
    }

    fn report(&self, py: Python) -> PyResult<()> {
        let Some(reporter) = &self.reporter else { return Ok(()) };
        let Some(progress) = lock(&self.unreported).take() else { return Ok(()) };
        reporter.call1(py, (name_of(progress.stage), progress.done, progress.total)).map(drop)
    }
}

/// Running.
impl Job {
    /// On this thread: for work that is short, or that reads a Python iterator.
    pub fn run_here<T: Send>(
        self: &Arc<Self>,
        py: Python,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(|| work_as(Running { job: self.clone(), is_caller: true }, work));
        self.finish(py, outcome)
    }

    /// [`Self::run_here`] for work that loops over entries.
    pub fn run_pulsed<T: Send>(
        self: &Arc<Self>,
        py: Python,
        work: impl FnOnce(Pulse) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut count = 0u64;
        let mut pulse = || {
            let is_due = count.is_multiple_of(ENTRIES_A_PULSE);
            count += 1;
            if is_due && self.should_stop() { Err(Error::Cancelled) } else { Ok(()) }
        };
        self.run_here(py, || work(&mut pulse))
    }

    /// On another thread, so that this one can look in whatever the work waits for.
    pub fn run_beside<T: Send>(
        self: &Arc<Self>,
        py: Python,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let running = Running { job: self.clone(), is_caller: false };
        let outcome = py.detach(|| {
            thread::scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                thread::Builder::new()
                    .spawn_scoped(scope, move || drop(sender.send(work_as(running, work))))?;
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
        if let Some(exception) = lock(&self.exception).take() {
            return Err(exception);
        }
        let value = outcome?;
        self.report(py)?;
        Ok(value)
    }
}

fn work_as<T>(running: Running, work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    // A reporter or an iterator may itself call hamdex.
    let outer = RUNNING.replace(Some(running));
    let outcome = shielded(work);
    RUNNING.set(outer);
    outcome
}

fn name_of(stage: Stage) -> &'static str {
    match stage {
        Stage::Reading => "reading",
        Stage::ReadingFiles => "reading bytes",
        Stage::Writing => "writing",
        Stage::Committing => "committing",
        Stage::Pairing => "comparing",
        Stage::Checking => "checking",
        Stage::Searching => "searching",
        Stage::Waiting => "waiting",
        _ => "working",
    }
}
