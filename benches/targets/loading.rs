//! Loading, opening, committing, and size on disk.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;
use hamdex::Index;
use hamdex::formats::{ReadOptions, Reader};

use crate::data::{Bench, MILLION, load, near, uniform};
use crate::peer::Peer;
use crate::queries::sorted_ids;
use crate::report::{Target, each, figure, median, race, timed};

pub fn load_and_open_beside_faiss(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let (stored, theirs) =
        (bench.file("stored.u64", cast_slice(fingerprints)), bench.fresh("faiss.index"));
    let mut peer = Peer::start("faiss", "load_durably", &[&stored, &theirs]);
    let ours = || {
        let path = bench.fresh("load.hdx");
        timed(|| drop(load(&path, fingerprints))).0
    };
    race("Durable load of 10M, all cores", &peer.name.clone(), Target::Faster(1.5), ours, || {
        peer.run()
    });
    assert_eq!(peer.answers, [[fingerprints.len() as u64]]);

    let query = near(fingerprints, 1, 3);
    peer = Peer::start(
        "faiss",
        "open_and_ask",
        &[&theirs, &bench.file("queries.u64", cast_slice(&query))],
    );
    let ask = || {
        Index::<u64>::open_read_only(&path)
            .unwrap()
            .snapshot()
            .unwrap()
            .within(query[0], 3)
            .unwrap()
    };
    race(
        "Open and answer one query, 10M",
        &peer.name.clone(),
        Target::Faster(500.0),
        || timed(ask).0,
        || peer.run(),
    );
    assert_eq!(peer.answers, [sorted_ids(&ask())]);

    peer =
        Peer::start("faiss", "open_mapped_and_ask", &[&stored, &bench.fresh("flat.index"), &"77"]);
    let get = || Index::<u64>::open_read_only(&path).unwrap().snapshot().unwrap().get(77).unwrap();
    race(
        "Open and read one entry, 10M",
        &peer.name.clone(),
        Target::Open,
        || timed(get).0,
        || peer.run(),
    );
    assert_eq!(peer.answers, [Vec::from_iter(get())]);
}

#[cfg(unix)]
pub fn allocated_bytes(path: &Path) -> f64 {
    std::os::unix::fs::MetadataExt::blocks(&path.metadata().unwrap()) as f64 * 512.0
}

#[cfg(not(unix))]
pub fn allocated_bytes(path: &Path) -> f64 {
    path.metadata().unwrap().len() as f64
}

pub fn size_commits_and_parsing(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let (path, count) = (bench.fresh("large.hdx"), fingerprints.len() as f64);
    let large = load(&path, fingerprints);
    figure(
        "Disk, 10M, allocated after a fresh load",
        allocated_bytes(&path) / count,
        "bytes an entry",
        Some(38.0),
    );
    large.compact().unwrap();
    drop(large);
    let length = path.metadata().unwrap().len() as f64;
    figure(
        "Disk, 10M, length after `compact`, closed",
        length / count,
        "bytes an entry",
        Some(38.0),
    );

    let large = Index::<u64>::open(&path).unwrap();
    let scattered = bench.fresh("scattered.hdx");
    let entries =
        uniform::<u64>(fingerprints.len(), 13).into_iter().zip(fingerprints.iter().copied());
    Index::<u64>::create(&scattered).unwrap().bulk_load(entries).unwrap();
    let bytes = allocated_bytes(&scattered) / count;
    figure("Disk, 10M with random 64-bit ids, allocated", bytes, "bytes an entry", Some(47.0));

    let small = load(&bench.fresh("small.hdx"), &fingerprints[..MILLION]);
    let work = "One insert, its commit and 1,000 queries, 10M";
    let (mut ours, mut theirs) =
        (commits(&large, fingerprints), commits(&small, &fingerprints[..MILLION]));
    race(work, "At 1M", Target::AtMost(3.0), &mut ours, &mut theirs);

    let mut lines = String::new();
    fingerprints.iter().for_each(|fingerprint| writeln!(lines, "{fingerprint:016x}").unwrap());
    let (hex, raw) = (
        bench.file("stored.txt", lines.as_bytes()),
        bench.file("stored.u64", cast_slice(fingerprints)),
    );
    let load_file = |file: &PathBuf| {
        let index = Index::<u64>::create(bench.fresh("load.hdx")).unwrap();
        let time = timed(|| {
            index
                .try_bulk_load(Reader::open(file, &ReadOptions::default()).unwrap().entries(0))
                .unwrap()
        })
        .0;
        assert!(
            index
                .snapshot()
                .unwrap()
                .iter()
                .map(|entry| entry.unwrap().1)
                .eq(fingerprints.iter().copied())
        );
        time
    };
    race(
        "Loading 10M hex lines",
        "From a raw file",
        Target::AtMost(2.0),
        || load_file(&hex),
        || load_file(&raw),
    );
}

/// Times an insert, its commit, and fresh queries on the snapshot after it.
fn commits(index: &Index<u64>, stored: &[u64]) -> impl FnMut() -> f64 {
    index.snapshot().unwrap().preload().unwrap();
    let (queries, mut id) = (near(stored, 200_000, 3), stored.len());
    move || {
        let mut once = || {
            id += 1;
            let mut tx = index.write().unwrap();
            tx.insert(id as u64, !queries[id % 1000]).unwrap();
            tx.commit().unwrap();
            let view = index.snapshot().unwrap();
            each(&queries[id % 200 * 1000..][..1000], |query| {
                assert!(!view.within(query, 3).unwrap().is_empty())
            });
        };
        median((0..21).map(|_| timed(&mut once).0).collect())
    }
}
