//! Plain arrays of a million: in Rust beside Moz's `find_all`, and in Python beside `hammingbird`.

use std::ffi::OsStr;

use bytemuck::Pod;
use hamdex::Options;

use crate::bench::Bench;
use crate::data::{MILLION, near, uniform};
use crate::peer::{Need, Peer};
use crate::report::{Row, seconds};

pub fn run(bench: &Bench) {
    let narrow = with_near_copies::<u64>(3);
    let stored = bench.file("stored.u64", &narrow);
    race_moz(&narrow, Peer::start(Need::Moz, "all_pairs", &[&stored]));

    let work = "Python: all pairs of 1M of 64 bits, radius 3, all cores";
    race_hammingbird(work, "array_pairs", &[&stored, &"64", &"3"], 1);
    let queries = bench.file("queries.u64", &near(&narrow, 20_000, 3));
    let work = "Python: one `uint8` row a call, 1M of 64 bits, radius 3";
    race_hammingbird(work, "row_within", &[&stored, &queries, &"64", &"3"], 20_000);

    let stored = bench.file("stored.raw", &with_near_copies::<[u8; 32]>(15));
    let work = "Python: all pairs of 1M of 256 bits, radius 15, all cores";
    race_hammingbird(work, "array_pairs", &[&stored, &"256", &"15"], 1);
}

/// A million values, of which a hundredth are near others.
fn with_near_copies<F: Pod>(most_flips: usize) -> Vec<F> {
    let mut values = uniform(MILLION - 10_000, 8);
    values.extend(near(&values, 10_000, most_flips));
    values
}

fn race_moz(values: &[u64], mut peer: Peer) {
    let options = Options::new().threads(1);
    let mut pairs = Vec::new();
    let ours = || seconds(|| pairs = hamdex::pairs(values, 3, &options).unwrap());
    Row::speed("All pairs of an array of 1M, radius 3", &peer.name).race(ours, || peer.run());

    // The peer takes a set of values, so it knows neither ids nor equal entries.
    let mut found = Vec::new();
    for pair in pairs.iter().filter(|pair| pair.distance > 0) {
        let a = values[pair.a as usize];
        let b = values[pair.b as usize];
        found.push(vec![a.min(b), a.max(b)]);
    }
    found.sort();
    found.dedup();
    assert!(!found.is_empty() && found == peer.answers);
}

/// Both scripts have a job of this name. The time is that of one of its calls.
fn race_hammingbird(work: &str, job: &str, arguments: &[&dyn AsRef<OsStr>], calls: usize) {
    let mut ours = Peer::start(Need::Wheel, job, arguments);
    let mut theirs = Peer::start(Need::Hammingbird, job, arguments);
    let calls = calls as f64;
    Row::speed(work, &theirs.name).race(|| ours.run() / calls, || theirs.run() / calls);
    assert!(ours.answers == theirs.answers && ours.answers[0][0] > 0);
}
