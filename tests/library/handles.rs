//! Handles as real programs hold them: cloned, sent, raced for, and cancelled.

use std::ops::ControlFlow;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use hamdex::{
    AnyIndex, Error, IdKind, IdRef, Index, Options, OwnedWriter, Plan, Progress, Setting, Stage,
    Width,
};

use crate::support::reference::*;

#[test]
fn an_owned_writer_outlives_its_index_on_another_thread() {
    let (index, folder) = index_of(&Model::from([(1u64, 1u64)]), &Options::new());
    let clone = index.clone();
    let mut tx: OwnedWriter<u64> = index.write_owned().unwrap();
    drop(index);
    let writing = std::thread::spawn(move || {
        tx.with(|tx| tx.insert(2, 20)).unwrap();
        tx.commit().unwrap();
    });
    assert_eq!(clone.write().unwrap().get(2).unwrap(), Some(20), "it waits for the sent writer");
    writing.join().unwrap();
    drop(clone);
    assert_eq!(
        Index::<u64>::open(folder.path().join("test.hdx")).unwrap().snapshot().unwrap().len(),
        2
    );
}

#[test]
fn racers_for_one_name_all_write_to_the_same_index() {
    let folder = tempfile::tempdir().unwrap();
    for round in 0..10 {
        let path = folder.path().join(round.to_string());
        let start = Barrier::new(4);
        let race = |id: u64| {
            start.wait();
            Index::<u64>::open_or_create(&path, &Options::new())
                .unwrap()
                .bulk_load([(id, id)])
                .unwrap()
        };
        std::thread::scope(|scope| (0..4).for_each(|id| drop(scope.spawn(move || race(id)))));
        assert_eq!(hamdex::check(&path, &Options::new()).unwrap().entries, 4);
        assert!(matches!(
            Index::<u128>::open_or_create(&path, &Options::new()),
            Err(Error::WrongWidth { .. })
        ));
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 10);
}

#[test]
fn a_run_time_handle_refuses_the_wrong_length_and_kind_and_goes_on() {
    let width = Width::new(40).unwrap();
    let index: AnyIndex = temporary(&Options::new().width(width));
    let is_wrong_kind = |error| matches!(error, Error::WrongIdKind { found: IdKind::Number, .. });
    let mut loader = index.load().unwrap();
    assert!(matches!(loader.push(1.into(), &[0; 8]), Err(Error::InvalidArgument(_))));
    assert!(is_wrong_kind(loader.push("1".into(), &[0; 5]).unwrap_err()));
    loader.push(1.into(), &[0; 5]).unwrap();
    loader.commit().unwrap();

    let mut tx = index.write().unwrap();
    assert!(matches!(tx.insert(2.into(), &[]), Err(Error::InvalidArgument(_))));
    assert!(is_wrong_kind(tx.insert("2".into(), &[0; 5]).unwrap_err()));
    assert!(
        is_wrong_kind(tx.remove("1".into()).unwrap_err())
            && is_wrong_kind(tx.remove_range(..IdRef::Text("2")).unwrap_err())
    );
    tx.commit().unwrap();

    let view = index.snapshot().unwrap();
    assert!(view.len() == 1 && is_wrong_kind(view.get("1".into()).unwrap_err()));
    for query in [
        view.query().only(["1".into()]),
        view.query().except(["1".into()]),
        view.query().range(IdRef::Text("1")..),
    ] {
        assert!(is_wrong_kind(query.near(&[0; 5]).unwrap_err()));
    }
    assert!(matches!(view.query().near(&[0; 4]), Err(Error::InvalidArgument(_))));
    assert!(matches!(view.query().near_each(&[0; 11]), Err(Error::InvalidArgument(_))));
    assert!(matches!(view.query().k(1).clusters(), Err(Error::InvalidArgument(_))));
}

#[test]
fn an_index_loads_into_another_unless_the_recipes_differ() {
    let made = |options: Options, entries: [(&str, u64); 2]| {
        let index = temporary::<u64, String>(&options);
        index.bulk_load(entries.map(|(id, fingerprint)| (id.to_owned(), fingerprint))).unwrap();
        index
    };
    let ours = made(Options::new().recipe("ours").tables(0), [("a", 1), ("9", 2)]);
    let mut tx = ours.write().unwrap();
    tx.remove("9").unwrap();
    tx.commit().unwrap();
    let ours = ours.snapshot().unwrap();
    let fresh = temporary(&Options::new());
    load_index(&fresh, &ours).unwrap();
    let info = fresh.snapshot().unwrap().info();
    assert_eq!((info.entries, info.recipe.as_deref(), info.highest_id), (1, Some("ours"), Some(9)));

    let theirs = made(Options::new().recipe("theirs"), [("b", 3), ("c", 4)]);
    assert!(matches!(load_index(&theirs, &ours), Err(Error::WrongRecipe { .. })));
    assert_eq!(theirs.snapshot().unwrap().len(), 2);

    let unnamed = made(Options::new(), [("a", 7), ("b", 8)]);
    assert_eq!(load_index(&unnamed, &ours).unwrap().replaced, 1);
    let view = unnamed.snapshot().unwrap();
    assert_eq!((view.get("a").unwrap(), view.info().recipe), (Some(1), None));
}

#[test]
fn every_long_run_reports_to_the_end_and_can_be_cancelled_midway() {
    let stored: Vec<u64> = generate(Shape::Uniform, 20_000, &mut Rng::with_seed(24));
    let index = temporary(&Options::new().threads(1));
    index.bulk_load((0u64..).zip(stored.clone())).unwrap();
    for plan in [Plan::Tables, Plan::Scan] {
        let view = index.snapshot().unwrap().with_plan(plan);
        for run in ["batch", "graph", "clusters"] {
            for is_cancelled in [false, true] {
                let calls = AtomicU64::new(0);
                let left = AtomicU64::new(u64::MAX);
                let query = view.query().radius(6).on_progress(
                    |Progress { stage, done, total, .. }| {
                        assert_eq!(stage == Stage::Pairing, run == "clusters");
                        left.store(total.unwrap() - done, Ordering::Relaxed);
                        match calls.fetch_add(1, Ordering::Relaxed) == 2 && is_cancelled {
                            true => ControlFlow::Break(()),
                            false => ControlFlow::Continue(()),
                        }
                    },
                );
                let outcome = match run {
                    "batch" => query.near_each(&stored[..5000]).map(drop),
                    "graph" => query.graph().try_for_each(|entry| entry.map(drop)),
                    _ => query.clusters().map(drop),
                };
                let is_unfinished = left.load(Ordering::Relaxed) > 0;
                let found =
                    (matches!(outcome, Err(Error::Cancelled)), outcome.is_err(), is_unfinished);
                assert_eq!(found, (is_cancelled, is_cancelled, is_cancelled), "{run}, {plan:?}");
            }
        }
        let pairs = view.query().radius(6).on_progress(|_| ControlFlow::Break(())).pairs().unwrap();
        assert!(matches!(pairs.last(), Some(Err(Error::Cancelled))));
    }
}

#[test]
fn filters_hold_across_many_chunks_and_a_scan_reads_only_what_they_allow() {
    let mut rng = Rng::with_seed(25);
    let model: Model<u64, u64> = (0..50_000).map(|id| (id, rng.u64(..))).collect();
    let (index, _folder) = index_of(&model, &Options::new());
    let view = index.snapshot().unwrap();
    let query = rng.u64(..);
    let is_listed = Vec::from_iter((0..50_000).map(|id| id % 7 == 0));
    let cases: [(_, &dyn Fn(u64) -> bool, u64); 4] = [
        (view.query().only((0..50_000).step_by(7)), &|id| id % 7 == 0, 7500),
        (view.query().range(20_000..=29_999), &|id| (20_000..30_000).contains(&id), 15_000),
        (view.query().except(0..49_990), &|id| id >= 49_990, 60_000),
        (view.query().filter(|&id| is_listed[id as usize]), &|id| id % 7 == 0, 60_000),
    ];
    for (narrowed, is_allowed, most_compared) in cases {
        let allowed = model.clone().into_iter().filter(|entry| is_allowed(entry.0)).collect();
        let (hits, stats) = narrowed.k(12).explain(query).unwrap();
        assert_eq!(plain(hits), search(&allowed, query, 12, 64));
        assert!(stats.candidates <= most_compared, "{stats:?}");
    }
}

#[test]
fn the_first_error_of_a_callback_ends_each_stream() {
    let index: Index<u64, String> = temporary(&Options::new());
    index.bulk_load(["a", "b", "c"].map(|id| (id.to_owned(), 0))).unwrap();
    let query = index.snapshot().unwrap().query().radius(0);
    let mut seen = Vec::new();
    let mut refuse = |line: String| -> Result<(), Box<dyn std::error::Error>> {
        seen.push(line);
        Err("enough".into())
    };
    let errors = [
        query.stream(&[1, 0], |number, hit| refuse(format!("{number} finds {}", hit.id))).err(),
        query.stream_graph(|asker, hit| refuse(format!("{asker} finds {}", hit.id))).err(),
        query.stream_clusters(|group, id| refuse(format!("{group} has {id}"))).err(),
    ];
    assert_eq!(errors.map(|error| error.unwrap().to_string()), ["enough"; 3]);
    assert_eq!(seen, ["1 finds a", "a finds b", "0 has a"]);
}

#[test]
fn a_loader_can_refuse_an_id_with_two_fingerprints() {
    let index: Index<u64> = temporary(&Options::new());
    let mut loader = index.load().unwrap();
    loader.refuse_conflicts();
    loader.push(1, 0xa).unwrap();
    loader.push(1, 0xb).unwrap();
    assert!(loader.commit().unwrap_err().message().settings().any(|named| named == Setting::Multi));
    assert!(index.snapshot().unwrap().is_empty());
}
