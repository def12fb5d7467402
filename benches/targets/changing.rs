//! An index that changes while it is used.

use std::io::BufRead;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use hamdex::Index;

use crate::data::{Bench, MILLION, load, near, uniform};
use crate::peer::Peer;
use crate::report::{Target, race, timed};

pub const WRITER: &str = "writer-child";

/// Commits the next of [`added`] for each line of standard input, and speaks as a [`Peer`].
pub fn writer(words: &[String]) {
    let index = Index::<u64>::open(&words[0]).unwrap();
    println!("Another process");
    for ((id, fingerprint), _) in added().zip(std::io::stdin().lock().lines()) {
        index.insert(id, fingerprint).unwrap();
        println!("[0, []]");
    }
}

fn added() -> impl Iterator<Item = (u64, u64)> {
    (10 * MILLION as u64..).zip(uniform(1000, 11))
}

pub fn beside_another_process(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let (own, path) = (load(&bench.fresh("own.hdx"), fingerprints), bench.fresh("followed.hdx"));
    drop(load(&path, fingerprints));
    let mut writer =
        Peer::spawn(Command::new(std::env::current_exe().unwrap()).arg(WRITER).arg(&path));
    let follower = Index::<u64>::open_read_only(&path).unwrap();
    let queries = &near(fingerprints, 100_000, 3);

    // The time is that of the snapshots and the queries, without the commits.
    let timer = |index: Index<u64>| {
        index.snapshot().unwrap().preload().unwrap();
        let mut entries = added();
        move |commit: &mut dyn FnMut(u64, u64)| {
            let part = |(queries, (id, fingerprint)): (&[u64], _)| {
                commit(id, fingerprint);
                let (seconds, ()) = timed(|| {
                    let view = index.snapshot().unwrap().with_kernel(bench.kernel);
                    assert_eq!(view.within(fingerprint, 3).unwrap()[0].id, id);
                    assert!(
                        queries.iter().all(|&query| !view.within(query, 3).unwrap().is_empty())
                    );
                });
                seconds / 1e5
            };
            queries.chunks(1000).zip(&mut entries).map(part).sum()
        }
    };
    let (mut following, mut writing) = (timer(follower), timer(own.clone()));
    race(
        "Radius 3, 10M, while another process commits an entry every 1,000 queries",
        "On the writer's own handle",
        Target::AtMost(2.0),
        || following(&mut |_, _| _ = writer.run()),
        || writing(&mut |id, fingerprint| own.insert(id, fingerprint).unwrap()),
    );
}

pub fn small_writes(bench: &Bench) {
    let index = load(&bench.fresh("small.hdx"), &uniform::<u64>(MILLION, 1));
    let next = AtomicU64::new(MILLION as u64);
    let store = || {
        for _ in 0..200 {
            let id = next.fetch_add(1, Ordering::Relaxed);
            index.insert(id, fastrand::Rng::with_seed(id).u64(..)).unwrap();
        }
    };
    let time = |threads: usize| {
        let all =
            || std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(store))));
        timed(all).0 / (200 * threads) as f64
    };
    let work = "Storing one entry at a time, durably, in 1M: 16 threads";
    race(work, "One thread", Target::Faster(8.0), || time(16), || time(1));
    assert_eq!(index.snapshot().unwrap().len(), next.into_inner());
}
