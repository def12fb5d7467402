//! The Python package beside the Rust that it wraps, and on Spark.

use std::ffi::OsStr;

use bytemuck::cast_slice;
use hamdex::Options;

use crate::data::{Bench, MILLION, load, near, uniform};
use crate::dedup::{corpus, mixed, removed};
use crate::pairing::with_near_copies;
use crate::peer::Peer;
use crate::report::{Target, figure, race, row, timed};

pub fn beside_rust_and_faiss(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let view = bench.warm::<u64>(&path, 1 << 30);
    let batches = [
        (
            "radius 3, 10M, a batch of 1M",
            "within",
            view.query().radius(3),
            near(fingerprints, MILLION, 3),
        ),
        ("10 nearest, 10M, a batch of 10,000", "nearest", view.query().k(10), uniform(10_000, 3)),
    ];
    for (work, kind, query, queries) in batches {
        let file = bench.file("queries.u64", cast_slice(&queries));
        let (mut python, mut sum) = (Peer::package("batch", &[&path, &file, &kind]), 0);
        let rust = || timed(|| sum = query.near_each(&queries).unwrap().ids.iter().sum()).0;
        race(&format!("Python: {work}"), "Rust", Target::AtMost(1.15), || python.run(), rust);
        assert_eq!(python.answers, [[sum]]);
    }

    let (stored, asked) = (bench.file("stored.u64", cast_slice(fingerprints)), 20_000);
    let queries = bench.file("queries.u64", cast_slice(&near(fingerprints, asked, 3)));
    let mut faiss = Peer::start("faiss", "single_within", &[&stored, &queries]);
    let mut python = Peer::package("single_within", &[&path, &queries]);
    let (work, name) = ("Python: radius 3, 10M, one query a call", faiss.name.clone());
    race(
        work,
        &name,
        Target::Faster(4.0),
        || python.run() / asked as f64,
        || faiss.run() / asked as f64,
    );
    assert_eq!(python.answers, faiss.answers);
    drop(faiss);

    python = Peer::package("add", &[&stored, &bench.fresh("python.hdx")]);
    let ours = || {
        bench.fresh("python.hdx");
        python.run()
    };
    let rust = || {
        let path = bench.fresh("rust.hdx");
        timed(|| drop(load(&path, fingerprints))).0
    };
    race("Python: `add` of 10M, all cores", "Rust", Target::AtMost(1.15), ours, rust);
    assert_eq!(python.answers, [[fingerprints.len() as u64]]);

    let (path, mut found) = (corpus(bench, 200_000, mixed), Vec::new());
    python = Peer::package("dedup", &[&path]);
    let command = || timed(|| found = removed(&path, &Options::new())).0;
    let work = "Python: `dedup` on a list of 200,000";
    race(work, "The command", Target::AtMost(1.3), || python.run(), command);
    assert!(python.answers[0].iter().map(|&id| id as usize).eq(found));
}

pub fn beside_hammingbird(bench: &Bench) {
    let race_job = |work: &str, target, job, arguments: &[&dyn AsRef<OsStr>], count: f64| {
        let (mut ours, mut theirs) =
            (Peer::package(job, arguments), Peer::start("hammingbird", job, arguments));
        let rounds = Vec::from_iter((0..5).map(|_| (ours.run() / count, theirs.run() / count)));
        row(work, &theirs.name, Target::Faster(target), &rounds);
        assert!(ours.answers == theirs.answers && ours.answers[0][0] > 0);
    };
    let (narrow, wide) = (with_near_copies::<u64>(3), with_near_copies::<[u8; 32]>(15));
    let cases: [(&[u8], _, &[_], Vec<u8>, _); 2] = [
        (
            cast_slice(&narrow),
            "64",
            &["3"],
            cast_slice(&near(&narrow, 20_000, 3)).into(),
            ("3", 2.0),
        ),
        (
            cast_slice(&wide),
            "256",
            &["2", "8", "15"],
            cast_slice(&near(&wide, 20_000, 8)).into(),
            ("8", 1.0),
        ),
    ];
    for (stored, bits, radii, queries, (radius, target)) in cases {
        let (stored, queries) =
            (bench.file("stored.bin", stored), bench.file("queries.bin", &queries));
        for radius in radii {
            let work =
                format!("Python: all pairs of 1M of {bits} bits, radius {radius}, all cores");
            race_job(&work, 6.0, "array_pairs", &[&stored, &bits, radius], 1.0);
        }
        let work = format!("Python: one `uint8` row a call, 1M of {bits} bits, radius {radius}");
        race_job(&work, target, "row_within", &[&stored, &queries, &bits, &radius], 20_000.0);
    }
}

/// The seconds, and the bytes shuffled.
fn run_dedup(spark: &mut Peer, count: usize) -> (f64, f64) {
    let seconds = spark.run();
    assert!(spark.answers[0].iter().copied().eq((2..count as u64).step_by(3)));
    (seconds, spark.answers[1][0] as f64)
}

pub fn spark_beside_itself(bench: &Bench) {
    let [small, large] = [20_000, 200_000].map(|count| {
        let mut spark = Peer::package("spark_dedup_as_if_large", &[&corpus(bench, count, mixed)]);
        [(); 2].map(|()| run_dedup(&mut spark, count))
    });
    let rounds = [0, 1].map(|round| (large[round].0, small[round].0));
    row(
        "Spark: `dedup`, 200,000 documents, without broadcasts",
        "20,000",
        Target::AtMost(13.0),
        &rounds,
    );
    figure(
        "Its shuffled bytes, beside those of 20,000",
        large[0].1 / small[0].1,
        "times",
        Some(13.0),
    );
    figure("Its shuffled bytes", large[0].1 / 200_000.0, "a document", None);
}

pub fn spark_beside_minhash_lsh(bench: &Bench) {
    let path = corpus(bench, 200_000, mixed);
    let mut spark = Peer::package("spark_dedup", &[&path]);
    let [first, second] = [(); 2].map(|()| run_dedup(&mut spark, 200_000).0);
    drop(spark);
    let mut peer = Peer::package("spark_ml", &[&path]);
    // In the first run of this size the JVM still compiles, and grows its heap.
    for (run, ours, target) in
        [("first", first, Target::Open), ("second", second, Target::Faster(10.0))]
    {
        let rounds = [(ours, peer.run())];
        row(
            &format!("Spark: `dedup`, 200,000 documents, the {run} run"),
            &peer.name,
            target,
            &rounds,
        );
    }
    // It misses some of the copies.
    assert!(peer.answers[0].len() > 60_000 && peer.answers[0].iter().all(|id| id % 3 == 2));
}
