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
/// The bytes under way for each thread, unless one batch alone has more.
const BYTES_AHEAD: usize = 4 * BATCH_BYTES;

struct Queue<I, O> {
    waiting: VecDeque<(usize, Vec<I>)>,
    /// From the oldest batch that has not been taken; `None` until it is done.
    results: VecDeque<Option<thread::Result<Vec<O>>>>,
    taken: usize,
    is_closed: bool,
}

struct Shared<I, O> {
    queue: Mutex<Queue<I, O>>,
    changed: Condvar,
    work: Box<dyn Fn(I) -> O + Send + Sync>,
}

impl<I, O> Shared<I, O> {
    /// Does a batch if there is one, and else waits for a change.
    fn step<'s>(&'s self, mut queue: MutexGuard<'s, Queue<I, O>>) -> MutexGuard<'s, Queue<I, O>> {
        let Some((number, batch)) = queue.waiting.pop_front() else {
            return self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
        };
        drop(queue);
        let result =
            panic::catch_unwind(AssertUnwindSafe(|| batch.into_iter().map(&self.work).collect()));
        let mut queue = lock(&self.queue);
        let place = number - queue.taken;
        queue.results[place] = Some(result);
        self.changed.notify_all();
        queue
    }
}

pub(crate) struct Pipeline<I, O> {
    shared: Arc<Shared<I, O>>,
    threads: usize,
    workers: Vec<JoinHandle<()>>,
    /// The size of each batch that is under way.
    sizes: VecDeque<usize>,
    current: std::vec::IntoIter<O>,
    /// How the feed ended, once it has. An error waits until what came before it has been taken.
    end: Option<Option<Error>>,
}

impl<I: Send + 'static, O: Send + 'static> Pipeline<I, O> {
    pub fn new(threads: usize, work: impl Fn(I) -> O + Send + Sync + 'static) -> Self {
        let queue = Queue {
            waiting: VecDeque::new(),
            results: VecDeque::new(),
            taken: 0,
            is_closed: false,
        };
        let shared =
            Shared { queue: Mutex::new(queue), changed: Condvar::new(), work: Box::new(work) };
        let (workers, sizes, current) = Default::default();
        Self { shared: Arc::new(shared), threads, workers, sizes, current, end: None }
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
            while self.end.is_none() && self.has_room() {
                self.submit(&mut feed);
            }
            if self.sizes.pop_front().is_none() {
                return self.end.replace(None).flatten().map_or(Ok(None), Err);
            }
            let mut queue = lock(&self.shared.queue);
            let result = loop {
                match queue.results[0].take() {
                    Some(result) => break result,
                    None => queue = self.shared.step(queue),
                }
            };
            queue.results.pop_front();
            queue.taken += 1;
            self.current = result.unwrap_or_else(|panic| panic::resume_unwind(panic)).into_iter();
        }
    }

    fn has_room(&self) -> bool {
        let (batches, bytes) = (self.sizes.len(), self.sizes.iter().sum::<usize>());
        // Large documents still get a thread each, as long as they are not huge.
        let is_thread_idle = batches < self.threads && bytes < 64 * BYTES_AHEAD;
        is_thread_idle || batches < 4 * self.threads && bytes < (self.threads - 1) * 2 * BYTES_AHEAD
    }

    fn submit(&mut self, feed: &mut impl FnMut() -> Result<Option<(I, usize)>>) {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while self.end.is_none() && batch.len() < BATCH_TEXTS && bytes < BATCH_BYTES {
            match feed() {
                Ok(Some((input, size))) => {
                    batch.push(input);
                    bytes += size;
                }
                ended => self.end = Some(ended.err()),
            }
        }
        let mut queue = lock(&self.shared.queue);
        let number = queue.taken + queue.results.len();
        queue.waiting.push_back((number, batch));
        queue.results.push_back(None);
        drop(queue);
        self.shared.changed.notify_one();
        self.sizes.push_back(bytes);
        if self.workers.len() + 1 < self.threads.min(self.sizes.len()) {
            let shared = self.shared.clone();
            let work = move || {
                let mut queue = lock(&shared.queue);
                while !queue.is_closed {
                    queue = shared.step(queue);
                }
            };
            // If the system has no thread to give, the others do its share.
            self.workers.extend(thread::Builder::new().spawn(work));
        }
    }
}

impl<I, O> Drop for Pipeline<I, O> {
    fn drop(&mut self) {
        lock(&self.shared.queue).is_closed = true;
        self.shared.changed.notify_all();
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}
