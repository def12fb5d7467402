//! Work on a stream of batches, on several threads, with the results in order.
//!
//! The caller's thread feeds the stream and takes the results, so neither need be `Send`. It does
//! a batch itself whenever it would otherwise wait.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use crate::support::parallel::lock;
use crate::{Error, Result};

/// A batch of texts is full with this many, or with this many bytes.
const BATCH_TEXTS: usize = 256;
const BATCH_BYTES: usize = 256 << 10;
/// So many batches may be under way for each thread.
const BATCHES_AHEAD: usize = 4;
/// So many bytes may be under way for each thread but the caller's.
const BYTES_AHEAD: usize = 8 * BATCH_BYTES;
/// Large documents get a thread each all the same, until so many bytes are under way.
const MOST_BYTES_FOR_IDLE_THREADS: usize = 256 * BATCH_BYTES;

struct Batch<I> {
    /// Counted from the start of the stream.
    number: usize,
    inputs: Vec<I>,
}

struct Queue<I, O> {
    waiting: VecDeque<Batch<I>>,
    /// From the oldest batch that has not been taken; `None` until it is done.
    results: VecDeque<Option<thread::Result<Vec<O>>>>,
    /// The batches whose results have been taken.
    taken: usize,
    is_closed: bool,
}

/// The work and its queue, which all threads use.
struct Workshop<I, O> {
    queue: Mutex<Queue<I, O>>,
    changed: Condvar,
    work: Box<dyn Fn(I) -> O + Send + Sync>,
}

impl<I, O> Workshop<I, O> {
    fn new(work: Box<dyn Fn(I) -> O + Send + Sync>) -> Self {
        let queue = Queue {
            waiting: VecDeque::new(),
            results: VecDeque::new(),
            taken: 0,
            is_closed: false,
        };
        Self { queue: Mutex::new(queue), changed: Condvar::new(), work }
    }

    fn submit(&self, inputs: Vec<I>) {
        let mut queue = lock(&self.queue);
        let number = queue.taken + queue.results.len();
        queue.waiting.push_back(Batch { number, inputs });
        queue.results.push_back(None);
        drop(queue);
        self.changed.notify_one();
    }

    /// Does a batch if there is one, and else waits for a change.
    fn step<'s>(&'s self, mut queue: MutexGuard<'s, Queue<I, O>>) -> MutexGuard<'s, Queue<I, O>> {
        let Some(Batch { number, inputs }) = queue.waiting.pop_front() else {
            return self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        };
        drop(queue);
        let result =
            panic::catch_unwind(AssertUnwindSafe(|| inputs.into_iter().map(&self.work).collect()));

        let mut queue = lock(&self.queue);
        let index = number - queue.taken;
        queue.results[index] = Some(result);
        self.changed.notify_all();
        queue
    }

    /// The results of the oldest batch. It helps with the work until they are there, and passes on a panic.
    fn take_oldest(&self) -> Vec<O> {
        let mut queue = lock(&self.queue);
        let result = loop {
            match queue.results[0].take() {
                Some(result) => break result,
                None => queue = self.step(queue),
            }
        };
        queue.results.pop_front();
        queue.taken += 1;
        result.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    fn work_until_closed(&self) {
        let mut queue = lock(&self.queue);
        while !queue.is_closed {
            queue = self.step(queue);
        }
    }

    fn close(&self) {
        lock(&self.queue).is_closed = true;
        self.changed.notify_all();
    }
}

/// Turns inputs `I` into outputs `O`. It starts threads only as batches pile up.
pub(crate) struct Pipeline<I, O> {
    workshop: Arc<Workshop<I, O>>,
    threads: usize,
    workers: Vec<JoinHandle<()>>,
    /// The size of each batch that is under way.
    sizes: VecDeque<usize>,
    /// What is left of the batch that was taken last.
    current: std::vec::IntoIter<O>,
    has_feed_ended: bool,
    /// It waits until what came before it has been taken.
    feed_error: Option<Error>,
}

impl<I: Send + 'static, O: Send + 'static> Pipeline<I, O> {
    pub fn new(threads: usize, work: impl Fn(I) -> O + Send + Sync + 'static) -> Self {
        Self {
            workshop: Arc::new(Workshop::new(Box::new(work))),
            threads,
            workers: Vec::new(),
            sizes: VecDeque::new(),
            current: Vec::new().into_iter(),
            has_feed_ended: false,
            feed_error: None,
        }
    }

    /// The next result. `feed` gives the next input with its size in bytes, or `None` at the end.
    pub fn next(
        &mut self,
        mut feed: impl FnMut() -> Result<Option<(I, usize)>>,
    ) -> Result<Option<O>> {
        loop {
            if let Some(result) = self.current.next() {
                return Ok(Some(result));
            }
            while !self.has_feed_ended && self.has_room() {
                self.submit_batch(&mut feed);
                self.start_worker_if_needed();
            }
            if self.sizes.pop_front().is_none() {
                self.has_feed_ended = true;
                return match self.feed_error.take() {
                    Some(error) => Err(error),
                    None => Ok(None),
                };
            }
            self.current = self.workshop.take_oldest().into_iter();
        }
    }

    /// Whether another batch may be under way.
    fn has_room(&self) -> bool {
        let batches = self.sizes.len();
        let bytes: usize = self.sizes.iter().sum();
        if batches < self.threads && bytes < MOST_BYTES_FOR_IDLE_THREADS {
            return true;
        }
        batches < BATCHES_AHEAD * self.threads && bytes < (self.threads - 1) * BYTES_AHEAD
    }

    fn submit_batch(&mut self, feed: &mut impl FnMut() -> Result<Option<(I, usize)>>) {
        let mut inputs = Vec::new();
        let mut bytes = 0;
        while !self.has_feed_ended && inputs.len() < BATCH_TEXTS && bytes < BATCH_BYTES {
            match feed() {
                Ok(Some((input, size))) => {
                    inputs.push(input);
                    bytes += size;
                }
                Ok(None) => self.has_feed_ended = true,
                Err(error) => {
                    self.has_feed_ended = true;
                    self.feed_error = Some(error);
                }
            }
        }
        self.workshop.submit(inputs);
        self.sizes.push_back(bytes);
    }

    fn start_worker_if_needed(&mut self) {
        let running = self.workers.len() + 1;
        if running >= self.threads.min(self.sizes.len()) {
            return;
        }
        let workshop = self.workshop.clone();
        // If the system has no thread to give, the others do its share.
        if let Ok(worker) = thread::Builder::new().spawn(move || workshop.work_until_closed()) {
            self.workers.push(worker);
        }
    }
}

impl<I, O> Drop for Pipeline<I, O> {
    fn drop(&mut self) {
        self.workshop.close();
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}
