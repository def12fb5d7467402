//! Writes that wait for another thread's, share a commit when it ends, or are cancelled before that.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use hamdex::{Error, Filter, Index, Options, Result, Stage, Writer};

use crate::support::reference::temporary;

/// Only a test that would otherwise hang waits for so long.
const DEADLINE: Duration = Duration::from_secs(60);

/// A call on another thread, which is held up by an open write.
struct Waiter<T> {
    is_cancelled: Arc<AtomicBool>,
    outcome: Receiver<thread::Result<Result<T>>>,
}

impl<T: Send + 'static> Waiter<T> {
    /// Returns once the call has reported that it waits, so waiters line up in the order of their starts.
    fn start(
        index: &Index<u64>,
        call: impl FnOnce(&Index<u64>) -> Result<T> + Send + 'static,
    ) -> Self {
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let must_stop = is_cancelled.clone();
        let (report, stages) = channel();
        let index = index.on_progress(move |progress| {
            // Only the first reports have a listener.
            let _ = report.send(progress.stage);
            match must_stop.load(Ordering::Relaxed) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });

        let (finish, outcome) = channel();
        thread::spawn(move || finish.send(catch_unwind(AssertUnwindSafe(|| call(&index)))));
        // A load reads before it waits.
        let mut reported = std::iter::from_fn(|| stages.recv_timeout(DEADLINE).ok());
        assert_eq!(reported.find(|&stage| stage != Stage::Reading), Some(Stage::Waiting));
        Self { is_cancelled, outcome }
    }

    fn outcome_or_panic(self) -> thread::Result<Result<T>> {
        self.outcome.recv_timeout(DEADLINE).expect("the call has not returned")
    }

    fn outcome(self) -> Result<T> {
        self.outcome_or_panic().expect("the call has panicked")
    }

    #[track_caller]
    fn cancel(self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        assert!(matches!(self.outcome(), Err(Error::Cancelled)));
    }
}

fn entries(index: &Index<u64>) -> Vec<(u64, u64)> {
    index.snapshot().unwrap().iter().map(Result::unwrap).collect()
}

/// Inserts under the next free id. Returns that, and the thread that did it.
fn append(tx: &mut Writer<u64>, fingerprint: u64) -> Result<(u64, thread::ThreadId)> {
    let id = tx.highest_id()?.map_or(0, |highest| highest + 1);
    tx.insert(id, fingerprint)?;
    Ok((id, thread::current().id()))
}

fn fail_halfway(tx: &mut Writer<u64>) -> Result<()> {
    tx.remove(0)?;
    tx.insert(1, 0xbad)?;
    tx.insert(99, 0xbad)?;
    Err(Error::Source("halfway".into()))
}

fn index_with_one_entry() -> Index<u64> {
    let index = temporary(&Options::new());
    index.insert(0, 0xff).unwrap();
    index
}

#[test]
fn a_change_that_fails_halfway_leaves_nothing() {
    let index = index_with_one_entry();
    assert!(matches!(index.apply(fail_halfway), Err(Error::Source(_))));
    assert_eq!(entries(&index), [(0, 0xff)]);
    assert_eq!(index.apply(|tx| append(tx, 0xa)).unwrap().0, 1);
}

#[test]
fn failures_do_not_disturb_the_changes_that_share_their_commit() {
    let index = index_with_one_entry();
    let tx = index.write().unwrap();
    let leader = Waiter::start(&index, |index| index.apply(fail_halfway));
    let before = Waiter::start(&index, |index| index.apply(|tx| append(tx, 0xa)));
    let failing = Waiter::start(&index, |index| index.apply(fail_halfway));
    let after = Waiter::start(&index, |index| index.apply(|tx| append(tx, 0xb)));
    drop(tx);

    for waiter in [leader, failing] {
        let outcome = waiter.outcome();
        assert!(matches!(outcome, Err(Error::Source(cause)) if cause.to_string() == "halfway"));
    }
    let (first_id, first_thread) = before.outcome().unwrap();
    let (second_id, second_thread) = after.outcome().unwrap();
    assert_eq!(first_thread, second_thread, "one thread runs all that share a commit");
    assert_eq!([first_id, second_id], [1, 2]);
    assert_eq!(entries(&index), [(0, 0xff), (1, 0xa), (2, 0xb)]);
}

#[test]
fn a_change_that_ignores_its_abort_fails_alone() {
    let index = index_with_one_entry();
    // Only a removal from a segment reports its progress.
    index.bulk_load((100..5000).map(|id| (id, id))).unwrap();
    let tx = index.write().unwrap();
    let leader = Waiter::start(&index, |index| index.insert(1, 0xa));
    let (report, stages) = channel();
    let cancelling = index.on_progress(move |progress| {
        let _ = report.send(progress.stage);
        match progress.stage {
            Stage::Waiting => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    });
    let careless = thread::spawn(move || {
        cancelling.apply(|tx| Ok(tx.remove_matching(&Filter::new().only([100])).is_err()))
    });
    assert_eq!(stages.recv_timeout(DEADLINE), Ok(Stage::Waiting));
    drop(tx);

    leader.outcome().unwrap();
    assert!(matches!(careless.join().unwrap(), Err(Error::WriteAborted)));
    assert_eq!(entries(&index)[..3], [(0, 0xff), (1, 0xa), (100, 100)]);
}

#[test]
fn a_panic_reaches_the_caller_whose_change_it_was() {
    let index = index_with_one_entry();
    let tx = index.write().unwrap();
    let leader = Waiter::start(&index, |index| index.insert(1, 0xa));
    let panicking = Waiter::start(&index, |index| {
        index.apply(|tx| -> Result<()> {
            tx.insert(2, 0xbad)?;
            panic_any(42_u8)
        })
    });
    let after = Waiter::start(&index, |index| index.insert(3, 0xb));
    drop(tx);

    assert_eq!(panicking.outcome_or_panic().unwrap_err().downcast_ref(), Some(&42_u8));
    leader.outcome().unwrap();
    after.outcome().unwrap();
    index.insert(4, 0xc).unwrap();
    assert_eq!(entries(&index), [(0, 0xff), (1, 0xa), (3, 0xb), (4, 0xc)]);
}

#[test]
fn a_change_that_writes_through_the_index_is_refused() {
    let index = index_with_one_entry();
    let inner = index.clone();
    assert!(matches!(index.apply(move |_| inner.insert(1, 0xa)), Err(Error::NestedWrite)));
    assert_eq!(entries(&index), [(0, 0xff)]);
}

#[test]
fn each_kind_of_write_can_be_cancelled_while_it_waits() {
    let index = index_with_one_entry();
    let mut tx = index.write().unwrap();
    Waiter::start(&index, |index| index.write().map(drop)).cancel();
    Waiter::start(&index, |index| index.write_owned().map(drop)).cancel();
    Waiter::start(&index, |index| index.insert(2, 0xbad)).cancel();
    Waiter::start(&index, |index| index.remove(0)).cancel();
    Waiter::start(&index, |index| index.bulk_load([(3, 0xbad)])).cancel();
    Waiter::start(&index, |index| index.compact()).cancel();
    tx.insert(1, 0xa).unwrap();
    tx.commit().unwrap();

    index.insert(4, 0xb).unwrap();
    assert_eq!(entries(&index), [(0, 0xff), (1, 0xa), (4, 0xb)]);
}

#[test]
fn those_that_wait_on_are_served_whichever_others_are_cancelled() {
    // The first in the line, one in the middle, the last, and all in either order.
    for cancelled in [&[1][..], &[2], &[3], &[1, 2, 3], &[3, 2, 1]] {
        let index = index_with_one_entry();
        let tx = index.write().unwrap();
        let start = |id: u64| (id, Waiter::start(&index, move |index| index.insert(id, id)));
        let mut waiters = std::collections::BTreeMap::from([1, 2, 3].map(start));
        for id in cancelled {
            waiters.remove(id).unwrap().cancel();
        }
        waiters.extend([start(4)]);
        drop(tx);

        let mut expected = vec![(0, 0xff)];
        for (id, waiter) in waiters {
            waiter.outcome().unwrap();
            expected.push((id, id));
        }
        assert_eq!(entries(&index), expected, "{cancelled:?}");
    }
}

#[test]
fn a_caller_that_cancels_too_late_cancels_no_other_in_its_commit() {
    let index: Index<u64> = temporary(&Options::new());
    index.bulk_load((0..20_000).map(|id| (id, !id))).unwrap();
    let tx = index.write().unwrap();
    let leader = Waiter::start(&index, |index| index.insert(20_000, 0));
    let is_leader_cancelled = leader.is_cancelled.clone();
    let other = Waiter::start(&index, move |index| {
        index.apply(move |tx| {
            is_leader_cancelled.store(true, Ordering::Relaxed);
            tx.remove_range(..10_000)
        })
    });
    drop(tx);

    assert_eq!(other.outcome().unwrap(), 10_000);
    leader.outcome().unwrap();
    assert_eq!(index.snapshot().unwrap().len(), 10_001);
}
