//! Other threads write while segments are merged, and their changes carry over.

use std::ops::ControlFlow;
use std::sync::mpsc::sync_channel;
use std::sync::{Mutex, Once};

use fastrand::Rng;
use hamdex::{Index, Options, Plan, Progress, Stage};

use crate::support::reference::*;

/// Holds `merge` up, when it first counts work in `stage`, until another thread has made its changes.
fn writes_go_on_during<I: TestId>(stage: Stage, merge: fn(&Index<u64, I>, Model<I, u64>)) {
    let mut rng = Rng::with_seed(50);
    let (halt, halted) = sync_channel(1);
    let (resume, resumed) = sync_channel(1);
    let mut model = model_of::<I, u64>(generate(Shape::Uniform, 9000, &mut rng));
    let later = model.split_off(&model.keys().nth(8500).unwrap().clone());
    let folder = index_of(&model, &Options::new()).1;
    let once = Once::new();
    let resumed = Mutex::new(resumed);
    let options = Options::new().threads(1).on_progress(move |progress: Progress| {
        // A small load reports once, when it is done.
        if progress.stage == stage && progress.done > 0 && Some(progress.done) < progress.total {
            once.call_once(|| {
                halt.send(()).unwrap();
                resumed.lock().unwrap().recv_timeout(std::time::Duration::from_secs(60)).unwrap()
            });
        }
        ControlFlow::Continue(())
    });
    let path = folder.path().join("test.hdx");
    let index = Index::<u64, I>::open_with(&path, &options).unwrap();
    model.extend(later.clone());
    std::thread::scope(|scope| {
        scope.spawn(|| merge(&index, later));
        halted.recv().unwrap();
        // Enough to fill the journal, so that the bitmap which the merge reads is replaced.
        for count in [3, 1500, 3] {
            let mut tx = index.write().unwrap();
            for id in rng.choose_multiple(model.keys().cloned(), count) {
                let fingerprint = rng.bool().then(|| rng.u64(..));
                assert!(tx.remove(id.to_ref()).unwrap() && model.remove(&id).is_some());
                fingerprint.into_iter().for_each(|new| tx.insert(id.to_ref(), new).unwrap());
                model.extend(fingerprint.map(|new| (id, new)));
            }
            tx.commit().unwrap();
        }
        resume.send(()).unwrap();
    });
    let view = index.snapshot().unwrap().with_plan(Plan::Tables);
    assert!(view.iter().map(Result::unwrap).eq(model.clone()));
    assert!(plain(view.within(0, 64).unwrap()) == search(&model, 0, usize::MAX, 64));
    assert!(hamdex::check(&path, &Options::new()).unwrap().segments <= 2);
}

fn compact<I: TestId>(index: &Index<u64, I>, later: Model<I, u64>) {
    index.bulk_load(later).unwrap();
    index.compact().unwrap();
}

/// Removes many entries and loads them again, which makes a merge due.
fn rewrite<I: TestId>(index: &Index<u64, I>, mut later: Model<I, u64>) {
    let view = index.snapshot().unwrap();
    let some = Vec::from_iter(view.iter().step_by(3).map(Result::unwrap));
    let mut tx = index.write().unwrap();
    some.iter().take(2000).for_each(|(id, _)| assert!(tx.remove(id.to_ref()).unwrap()));
    tx.commit().unwrap();
    drop(view);
    later.extend(some);
    index.bulk_load(later).unwrap();
}

#[test]
fn during_a_compaction() {
    writes_go_on_during::<u64>(Stage::Writing, compact);
    writes_go_on_during::<String>(Stage::Writing, compact);
}

#[test]
fn during_a_merge_after_a_load() {
    writes_go_on_during::<u64>(Stage::Committing, rewrite);
    writes_go_on_during::<String>(Stage::Committing, rewrite);
}
