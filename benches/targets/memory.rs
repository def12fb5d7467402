//! A process's own memory, which leaves out the pages of the mapped file.

use hamdex::Index;

use crate::data::{Bench, uniform};
use crate::process::{in_child, own_mib};
use crate::report::{each, figure};

pub const CHILD: &str = "memory-child";

/// Prints the MiB that the process has after queries, and after `preload` too.
pub fn child(words: &[String]) {
    let view = Index::<u64>::open_read_only(&words[0]).unwrap().snapshot().unwrap();
    each(&uniform(10_000, 4), |query| view.nearest(query, 10).unwrap());
    let touched = own_mib();
    view.preload().unwrap();
    println!("[{touched}, {}]", own_mib());
}

pub fn touched_and_preloaded(bench: &Bench) {
    let (fingerprints, path) = bench.ten_million();
    let [touched, preloaded]: [f64; 2] = in_child(&[&CHILD, &path]);
    figure("Own memory, 10M, after 10,000 queries for the 10 nearest", touched, "MiB", Some(24.0));
    let bytes = preloaded * f64::from(1 << 20) / fingerprints.len() as f64;
    figure("Own memory, 10M, preloaded", bytes, "bytes an entry", Some(42.8));
}
