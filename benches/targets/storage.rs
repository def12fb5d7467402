//! Loading, opening and writing an index, and the disk and memory that it takes.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use hamdex::{Index, Snapshot};

use crate::bench::{Bench, MIB, load, preloaded};
use crate::data::{MILLION, near, sorted_ids, uniform};
use crate::job::read_through;
use crate::peer::{Need, Peer};
use crate::process::{allocated_bytes, anonymous_mib};
use crate::report::{Row, each, figure, seconds};

/// The first argument of a process that is to [`print_memory`].
pub const MEMORY_CHILD: &str = "memory-child";

pub fn run(bench: &Bench) {
    let faiss_index = bench.fresh("faiss.index");
    race_loading(bench, &faiss_index);
    race_opening(bench, &faiss_index);
    disk(bench);
    memory(bench);
    small_writes(bench);
    aged_beside_fresh(bench);
}

fn race_loading(bench: &Bench, faiss_index: &Path) {
    let stored = bench.ten_million();
    let mut peer = Peer::start(Need::Faiss, "load_durably", &[&stored.raw, &faiss_index]);
    let ours = || {
        let path = bench.fresh("load.hdx");
        seconds(|| drop(load(&path, &stored.fingerprints)))
    };
    Row::speed("Durable load of 10M, all cores", &peer.name).turns(3).race(ours, || peer.run());
    assert_eq!(peer.answers, [[stored.fingerprints.len() as u64]]);
}

fn race_opening(bench: &Bench, faiss_index: &Path) {
    let stored = bench.ten_million();
    let open = || Index::<u64>::open_read_only(&stored.index).unwrap().snapshot().unwrap();
    read_through(&stored.index);

    let query = near(&stored.fingerprints, 1, 3);
    let asked = bench.file("queries.u64", &query);
    let mut peer = Peer::start(Need::Faiss, "open_and_ask", &[&faiss_index, &asked]);
    let ask = || open().within(query[0], 3).unwrap();
    Row::speed("Open and answer one query, 10M", &peer.name).race(|| seconds(ask), || peer.run());
    assert_eq!(peer.answers, [sorted_ids(&ask())]);

    let flat_index = bench.fresh("flat.index");
    peer = Peer::start(Need::Faiss, "open_mapped_and_get", &[&stored.raw, &flat_index, &"77"]);
    let get = || open().get(77).unwrap();
    Row::speed("Open and read one entry, 10M", &peer.name).race(|| seconds(get), || peer.run());
    assert_eq!(peer.answers, [Vec::from_iter(get())]);
}

fn disk(bench: &Bench) {
    let stored = bench.ten_million();
    let count = stored.fingerprints.len();
    let print_size =
        |work, path| figure(work, allocated_bytes(path) / count as f64, "bytes an entry");
    print_size("Disk, 10M, allocated after a fresh load", &stored.index);

    let path = bench.fresh("scattered.hdx");
    let entries = uniform::<u64>(count, 13).into_iter().zip(stored.fingerprints.iter().copied());
    Index::<u64>::create(&path).unwrap().bulk_load(entries).unwrap();
    print_size("Disk, 10M with random 64-bit ids, allocated", &path);
}

/// A new process measures this, since it has nothing else in its memory.
fn memory(bench: &Bench) {
    let mut child = Command::new(std::env::current_exe().unwrap());
    assert!(child.arg(MEMORY_CHILD).arg(&bench.ten_million().index).status().unwrap().success());
}

pub fn print_memory(index: &str) {
    let snapshot = Index::<u64>::open_read_only(index).unwrap().snapshot().unwrap();
    each(&uniform(10_000, 4), |query| snapshot.nearest(query, 10).unwrap());
    figure("Own memory, 10M, after 10,000 queries for the 10 nearest", anonymous_mib(), "MiB");

    snapshot.preload().unwrap();
    let bytes = anonymous_mib() * MIB as f64 / snapshot.len() as f64;
    figure("Own memory, 10M, preloaded", bytes, "bytes an entry");
}

fn small_writes(bench: &Bench) {
    const EACH_THREAD: usize = 200;
    let index = load(&bench.fresh("small.hdx"), &uniform::<u64>(MILLION, 1));
    let next_id = AtomicU64::new(MILLION as u64);
    let store = || {
        for _ in 0..EACH_THREAD {
            let id = next_id.fetch_add(1, Ordering::Relaxed);
            index.insert(id, Rng::with_seed(id).u64(..)).unwrap();
        }
    };
    let store_on = |threads: usize| {
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(store);
            }
        });
    };
    let time = |threads| seconds(|| store_on(threads)) / (EACH_THREAD * threads) as f64;
    Row::speed("Storing one entry at a time, durably, in 1M: 16 threads", "One thread")
        .race(|| time(16), || time(1));
    assert_eq!(index.snapshot().unwrap().len(), next_id.into_inner());
}

/// Adds a million entries in 1,000 commits, and then removes one entry in a hundred.
fn age(index: &Index<u64>) {
    let mut next_id = index.snapshot().unwrap().len();
    for added in uniform::<u64>(MILLION, 12).chunks(1000) {
        let mut writer = index.write().unwrap();
        for &fingerprint in added {
            writer.insert(next_id, fingerprint).unwrap();
            next_id += 1;
        }
        writer.commit().unwrap();
    }

    let mut rng = Rng::with_seed(1);
    let mut writer = index.write().unwrap();
    for id in (0..next_id).filter(|_| rng.u8(..100) < 1) {
        writer.remove(id).unwrap();
    }
    writer.commit().unwrap();
}

fn aged_beside_fresh(bench: &Bench) {
    let fingerprints = &bench.ten_million().fingerprints;
    let aged_path = bench.fresh("aged.hdx");
    let index = load(&aged_path, fingerprints);
    age(&index);

    let fresh_path = bench.fresh("fresh.hdx");
    let mut loader = Index::<u64>::create(&fresh_path).unwrap().load().unwrap();
    loader.push_index(&index.snapshot().unwrap()).unwrap();
    loader.commit().unwrap();

    let aged = preloaded(bench.open::<u64>(&aged_path));
    let fresh = preloaded(bench.open::<u64>(&fresh_path));
    let queries = near(fingerprints, 100_000, 3);
    assert!(aged.within_batch(&queries, 3).unwrap() == fresh.within_batch(&queries, 3).unwrap());
    let time =
        |snapshot: &Snapshot<u64>| each(&queries, |query| snapshot.within(query, 3).unwrap());
    Row::time("Radius 3, 10M, after 1,000 commits of 1,000 and 1% removed", "Freshly loaded")
        .race(|| time(&aged), || time(&fresh));
}
