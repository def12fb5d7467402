//! Writes of one entry each, which share a commit when threads make them at once.
//!
//! One caller at a time leads: it runs all that are queued in one transaction, passes the lead
//! to the first that has come since, and answers them.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::gate::Holder;
use super::merge::Upkeep;
use super::shared::Shared;
use super::writer::AnyWriter;
use crate::support::parallel::lock;
use crate::support::progress::Observer;
use crate::{Error, Result};

/// However long the last commit took, the next waits no longer for company.
const MAX_LINGER: Duration = Duration::from_millis(5);

/// Makes its change, and returns what answers its caller once the commit's fate is known.
type QueuedChange = Box<dyn FnOnce(&mut AnyWriter) -> Answer + Send>;
type Answer = Box<dyn FnOnce(Result<()>)>;

enum Message<T> {
    Lead,
    Done(Result<T>),
}

struct Request {
    job: QueuedChange,
    /// Tells its caller to lead.
    promote: Box<dyn Fn() + Send>,
}

#[derive(Default)]
struct Line {
    /// While there is a leader that has not taken them yet, the first is its own.
    requests: Vec<Request>,
    has_leader: bool,
    /// The callers that were in or behind the last commit, which are likely to be back at once.
    expected: usize,
    linger: Duration,
}

#[derive(Default)]
pub struct Queue {
    line: Mutex<Line>,
    all_are_back: Condvar,
}

/// Passes the lead on, after a panic too.
struct Lead<'a> {
    queue: &'a Queue,
    /// Whether the leader's own request is still in the line.
    is_queued: bool,
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut line = lock(&self.queue.line);
        line.requests.drain(..usize::from(self.is_queued));
        line.has_leader = line.requests.first().map(|next| (next.promote)()).is_some();
    }
}

fn request<T: Send + 'static>(
    change: impl FnOnce(&mut AnyWriter) -> Result<T> + Send + 'static,
    caller: SyncSender<Message<T>>,
) -> Request {
    let leader = caller.clone();
    let job: QueuedChange = Box::new(move |writer| {
        let outcome = change(writer);
        Box::new(move |commit| {
            drop(caller.send(Message::Done(outcome.and_then(|value| commit.map(|()| value)))))
        })
    });
    Request { job, promote: Box::new(move || drop(leader.send(Message::Lead))) }
}

impl Queue {
    /// Runs `change`, which may only fail without changing anything or by aborting the writer, and
    /// returns when it is durable.
    pub fn run<T: Send + 'static>(
        &self,
        shared: &Arc<Shared>,
        change: impl FnOnce(&mut AnyWriter) -> Result<T> + Send + 'static,
        observer: Option<&Observer>,
    ) -> Result<T> {
        shared.gate.refuse_nested()?;
        let (sender, messages) = sync_channel(1);
        let mut line = lock(&self.line);
        line.requests.push(request(change, sender));
        if !std::mem::replace(&mut line.has_leader, true) {
            (line.requests[0].promote)();
        } else if line.requests.len() == line.expected {
            self.all_are_back.notify_one();
        }
        drop(line);
        loop {
            match messages.recv().map_err(|_| Error::WriteAborted)? {
                Message::Lead => {
                    self.lead(shared)?.into_iter().for_each(|upkeep| upkeep.run(observer))
                }
                Message::Done(outcome) => return outcome,
            }
        }
    }

    /// Has passed the lead on when it returns, so that a merge holds up no other caller.
    fn lead(&self, shared: &Arc<Shared>) -> Result<Option<Upkeep>> {
        let mut lead = Lead { queue: self, is_queued: true };
        let mut writer = AnyWriter::new(shared.clone(), Holder::Stays)?;
        let line = lock(&self.line);
        let linger = line.linger;
        let waited = self
            .all_are_back
            .wait_timeout_while(line, linger, |line| line.requests.len() < line.expected);
        let requests =
            std::mem::take(&mut waited.unwrap_or_else(|poison| poison.into_inner()).0.requests);
        lead.is_queued = false;

        let start = Instant::now();
        let answers =
            Vec::from_iter(requests.into_iter().map(|request| (request.job)(&mut writer)));
        let commit = writer.commit_before_upkeep();
        let mut line = lock(&self.line);
        (line.expected, line.linger) =
            (answers.len() + line.requests.len(), MAX_LINGER.min(start.elapsed()));
        drop(line);
        // Each caller that is woken may take this thread's core, so the next commit starts first.
        drop(lead);
        for answer in answers {
            answer(commit.as_ref().map(drop).map_err(Error::for_another_caller));
        }
        Ok(commit.ok())
    }
}
