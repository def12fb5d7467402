//! A billion entries under a budget of 2 GiB, or as many as the disk holds.

use std::path::Path;

use hamdex::{Index, Options, Snapshot};

use crate::bench::{Bench, GIB};
use crate::data::{MILLION, uniform};
use crate::process::{allocated_bytes, anonymous_mib, free_bytes, watched};
use crate::report::{each, figure, seconds};

/// The disk that a load needs for each entry at its peak, with some to spare.
const PEAK_BYTES: f64 = 75.0;

pub fn run(bench: &Bench) {
    let path = bench.fresh("billion.hdx");
    let options = Options::new().memory(2 * GIB);
    load(&path, &options);

    let snapshot = Index::<u64>::open_read_only_with(&path, &options).unwrap().snapshot().unwrap();
    find_planted(&snapshot);
    let fresh = uniform::<u64>(20, 4);
    let nearest = || each(&fresh, |query| snapshot.nearest(query, 10).unwrap());
    figure("10 nearest, each query for the first time", nearest() * 1e3, "ms");
    figure("The same queries again", nearest() * 1e3, "ms");
    check_by_a_scan(&snapshot, &fresh[..4]);
    std::fs::remove_file(path).unwrap();
}

/// Any entry's fingerprint, without holding the others: SplitMix64.
fn stored(id: u64) -> u64 {
    let mut value = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

fn load(path: &Path, options: &Options) {
    // Spill files have no names, so only the file system can count them.
    let folder = path.parent().unwrap();
    let free = free_bytes(folder);
    let used_bytes = || free - free_bytes(folder);
    let millions = ((free / PEAK_BYTES) as usize / MILLION / 10 * 10).min(1000);

    let entries = (0..(millions * MILLION) as u64).map(|id| (id, stored(id)));
    let load = || Index::<u64>::create_with(path, options).unwrap().bulk_load(entries).unwrap();
    let (disk, (memory, time)) = watched(used_bytes, || watched(anonymous_mib, || seconds(load)));
    figure(&format!("Loading {millions}M in 2 GiB"), time, "s");
    figure("Its own peak memory", memory, "MiB");
    figure("Its peak disk, spill files included", disk / 1e9, "GB");
    figure("The file", allocated_bytes(path) / 1e9, "GB");
}

fn find_planted(snapshot: &Snapshot<u64>) {
    let count = snapshot.len();
    // One random number chooses an entry, and up to three bits to flip in it.
    let find = |random: u64| {
        let id = random % count;
        let flips: u64 = (1 << (random >> 58)) | (3 << ((random >> 50) % 61));
        let hits = snapshot.within(stored(id) ^ flips, 3).unwrap();
        assert!(hits.iter().any(|hit| hit.id == id && hit.distance == flips.count_ones()));
    };
    let choices = uniform::<u64>(3000, 5);
    figure("Radius 3, each query for the first time", each(&choices, find) * 1e6, "µs");
    figure("The same queries again", each(&choices, find) * 1e6, "µs");
}

fn check_by_a_scan(snapshot: &Snapshot<u64>, queries: &[u64]) {
    for &query in queries {
        let all = (0..snapshot.len()).map(|id| ((query ^ stored(id)).count_ones(), id));
        let mut close = Vec::from_iter(all.filter(|&(distance, _)| distance <= 14));
        close.sort_unstable();
        let hits = snapshot.nearest(query, 10).unwrap();
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| (hit.distance, hit.id))), close[..10]);
    }
}
