//! `dedup` on Spark: beside Spark ML, and the bytes that it shuffles.

use std::path::Path;

use crate::bench::Bench;
use crate::corpora::{DOCUMENTS, copies, corpus, mixed};
use crate::peer::{Need, Peer};
use crate::report::{Row, Turn, figure};

pub fn run(bench: &Bench) {
    let path = corpus(bench, "mixed", DOCUMENTS, mixed);
    beside_spark_ml(&path);
    shuffled_bytes(&path);
}

/// In the first run of this size the JVM still compiles, and grows its heap.
fn second_run(peer: &mut Peer) -> f64 {
    peer.run();
    peer.run()
}

fn beside_spark_ml(path: &Path) {
    let mut spark = Peer::start(Need::Spark, "spark_dedup", &[&path]);
    let ours = second_run(&mut spark);
    assert!(spark.documents() == copies(DOCUMENTS));
    drop(spark);

    let mut peer = Peer::start(Need::Spark, "spark_ml", &[&path]);
    let theirs = second_run(&mut peer);
    let row = Row::speed("Spark: `dedup`, 200,000 documents, the second run", &peer.name);
    row.print(&[Turn { ours, theirs }]);

    // The peer misses some of the copies.
    let found = peer.documents();
    assert!(found.len() > 60_000 && found.iter().all(|id| id % 3 == 2));
}

fn shuffled_bytes(path: &Path) {
    let mut spark = Peer::start(Need::Spark, "spark_dedup_as_if_large", &[&path]);
    spark.run();
    assert!(spark.documents() == copies(DOCUMENTS));
    let shuffled = spark.answers[1][0] as f64 / DOCUMENTS as f64;
    figure("Spark: shuffled by `dedup`, without broadcasts", shuffled, "bytes a document");
}
