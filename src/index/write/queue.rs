//! Brief writes, which share a commit when threads make them at once.
//!
//! One caller at a time leads: it runs all that are queued in one transaction, passes the lead
//! to the first that has come since, and answers them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use super::merge::MergeDuty;
use super::transaction::Transaction;
use crate::index::state::gate::{Mobility, POLL};
use crate::index::state::open_file::OpenFile;
use crate::store::Patience;
use crate::support::parallel::lock;
use crate::support::progress::HandleObserver;
use crate::{Error, Result};

/// However long the last commit took, the next waits no longer for company.
const MAX_LINGER: Duration = Duration::from_millis(5);

/// What a change returned, or its panic.
type Outcome<T> = thread::Result<Result<T>>;

/// What a waiting caller is told.
enum Notice<T> {
    Lead,
    Done(Outcome<T>),
}

/// A queued change, whatever it returns.
trait Request: Send {
    fn caller(&self) -> ThreadId;

    /// Makes the change, and returns whether that succeeded.
    fn run(&mut self, transaction: &mut Transaction) -> bool;

    /// Tells its caller to lead.
    fn promote(&self);

    /// Tells its caller how it went, once the commit's fate is known.
    fn answer(self: Box<Self>, commit: Result<()>);
}

struct QueuedChange<C, T> {
    change: C,
    /// The outcome of its latest run.
    outcome: Outcome<T>,
    caller: ThreadId,
    observer: HandleObserver,
    notices: SyncSender<Notice<T>>,
}

impl<T: Send, C: Fn(&mut Transaction) -> Result<T> + Send> Request for QueuedChange<C, T> {
    fn caller(&self) -> ThreadId {
        self.caller
    }

    fn run(&mut self, transaction: &mut Transaction) -> bool {
        transaction.begin_request();
        // Only its caller may cancel a change, whoever leads.
        let of_leader = std::mem::replace(&mut transaction.observer, self.observer.clone());
        // A panic belongs to the thread that queued the change.
        self.outcome = catch_unwind(AssertUnwindSafe(|| (self.change)(transaction)));
        transaction.observer = of_leader;
        // A change that has ignored such an error must not take the others' with it.
        if transaction.is_aborted() && matches!(self.outcome, Ok(Ok(_))) {
            self.outcome = Ok(Err(Error::WriteAborted));
        }
        matches!(self.outcome, Ok(Ok(_)))
    }

    fn promote(&self) {
        // A caller waits for as long as its request is in the line.
        let _ = self.notices.send(Notice::Lead);
    }

    fn answer(self: Box<Self>, commit: Result<()>) {
        let outcome = self.outcome.map(|result| result.and_then(|value| commit.map(|()| value)));
        let _ = self.notices.send(Notice::Done(outcome));
    }
}

/// The requests that wait for the next commit.
#[derive(Default)]
struct Line {
    /// While there is a leader that has not taken them yet, the first is the leader's.
    requests: Vec<Box<dyn Request>>,
    has_leader: bool,
    /// The callers that were in or behind the last commit, which are likely to be back at once.
    expected: usize,
    /// How long the next leader waits for them.
    linger: Duration,
}

/// Where the brief writes of one index meet.
#[derive(Default)]
pub struct Queue {
    line: Mutex<Line>,
    all_are_back: Condvar,
}

/// Passes the lead on, after a failure too.
struct Lead<'a> {
    queue: &'a Queue,
    /// Whether the leader's request is still in the line.
    is_queued: bool,
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut line = lock(&self.queue.line);
        if self.is_queued {
            line.requests.remove(0);
        }
        match line.requests.first() {
            Some(next) => next.promote(),
            None => line.has_leader = false,
        }
    }
}

impl Queue {
    /// Runs `change`, and returns when it is durable. If it fails, none of it is committed.
    pub fn run<T: Send + 'static>(
        &self,
        file: &Arc<OpenFile>,
        observer: &HandleObserver,
        change: impl Fn(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        file.gate.refuse_nested()?;
        let patience = file.options.patience(observer.as_deref());
        let (sender, notices) = sync_channel(1);
        self.join_line(Box::new(QueuedChange {
            change,
            outcome: Ok(Err(Error::WriteAborted)),
            caller: thread::current().id(),
            observer: observer.clone(),
            notices: sender,
        }));
        loop {
            match notices.recv_timeout(POLL) {
                Ok(Notice::Lead) => {
                    if let Some(duty) = self.lead(file, observer, &patience)? {
                        duty.run(observer.as_deref());
                    }
                }
                Ok(Notice::Done(outcome)) => {
                    return outcome.unwrap_or_else(|panic| resume_unwind(panic));
                }
                Err(RecvTimeoutError::Timeout) => {
                    if let Err(error) = patience.check(file.store.path())
                        && self.leave_line()
                    {
                        return Err(error);
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return Err(Error::WriteAborted),
            }
        }
    }

    fn join_line(&self, request: Box<dyn Request>) {
        let mut line = lock(&self.line);
        line.requests.push(request);
        if !line.has_leader {
            line.has_leader = true;
            line.requests[0].promote();
        } else if line.requests.len() == line.expected {
            self.all_are_back.notify_one();
        }
    }

    /// Withdraws this thread's request, unless that is running or is the next to lead.
    fn leave_line(&self) -> bool {
        let current = thread::current().id();
        let mut line = lock(&self.line);
        match line.requests.iter().position(|request| request.caller() == current) {
            None | Some(0) => false,
            Some(number) => {
                line.requests.remove(number);
                true
            }
        }
    }

    /// Commits all queued requests. It has passed the lead on when it returns, so that a merge holds up
    /// no other caller.
    fn lead(
        &self,
        file: &Arc<OpenFile>,
        observer: &HandleObserver,
        patience: &Patience,
    ) -> Result<Option<MergeDuty>> {
        let mut lead = Lead { queue: self, is_queued: true };
        let mut transaction =
            Transaction::new(file.clone(), observer.clone(), Mobility::stays_here(), patience)?;
        let mut requests = self.take_requests();
        lead.is_queued = false;

        let start = Instant::now();
        let commit = run_all(&mut requests, &mut transaction)
            .and_then(|()| transaction.commit_before_merging());
        let mut line = lock(&self.line);
        line.expected = requests.len() + line.requests.len();
        line.linger = MAX_LINGER.min(start.elapsed());
        drop(line);

        // Each caller that is woken may take this thread's core, so the next commit starts first.
        drop(lead);
        for request in requests {
            request.answer(commit.as_ref().map(drop).map_err(Error::for_another_caller));
        }
        Ok(commit.ok())
    }

    /// Empties the line, after waiting a moment for the callers of the last commit.
    fn take_requests(&self) -> Vec<Box<dyn Request>> {
        let line = lock(&self.line);
        let linger = line.linger;
        let is_short = |line: &mut Line| line.requests.len() < line.expected;
        let waited = self.all_are_back.wait_timeout_while(line, linger, is_short);
        let (mut line, _) = waited.unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut line.requests)
    }
}

/// Leaves `transaction` with the changes of those requests that succeed. Where one fails halfway, it
/// starts over without that one.
fn run_all(requests: &mut [Box<dyn Request>], transaction: &mut Transaction) -> Result<()> {
    let mut is_left_out = vec![false; requests.len()];
    let mut next = 0;
    while let Some(request) = requests.get_mut(next) {
        let steps_before = transaction.steps();
        let has_failed = !is_left_out[next] && !request.run(transaction);
        if has_failed && transaction.steps() != steps_before {
            is_left_out[next] = true;
            transaction.start_over()?;
            next = 0;
        } else {
            next += 1;
        }
    }
    Ok(())
}
