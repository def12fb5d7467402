//! A billion entries under a budget of 2 GiB, or as many as the disk holds.

use std::path::Path;

use hamdex::{Index, Options};

use crate::data::{Bench, MILLION, uniform};
use crate::loading::allocated_bytes;
use crate::process::{own_mib, watched};
use crate::report::{each, figure, timed};

/// The disk that a load needs for each entry at its peak, with some to spare.
const PEAK_BYTES: f64 = 75.0;
const SCANNED: usize = 4;

/// Any entry's fingerprint, without holding the others: SplitMix64.
fn stored(id: u64) -> u64 {
    let mix =
        |value: u64, (shift, factor): (u32, u64)| (value ^ value >> shift).wrapping_mul(factor);
    let steps = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
    steps.into_iter().fold(id.wrapping_mul(0x9e37_79b9_7f4a_7c15), mix)
}

/// Spill files have no names, so only the file system can count them.
fn free_bytes(folder: &Path) -> f64 {
    #[cfg(target_os = "linux")]
    return rustix::fs::statvfs(folder).map(|own| (own.f_bavail * own.f_frsize) as f64).unwrap();
    #[cfg(not(target_os = "linux"))]
    panic!("this needs Linux to measure {}", folder.display())
}

pub fn load_and_query(bench: &Bench) {
    let path = bench.fresh("billion.hdx");
    let (folder, options) = (path.parent().unwrap(), Options::new().memory(2 << 30));
    let free = free_bytes(folder);
    let millions = ((free / PEAK_BYTES) as usize / MILLION / 10 * 10).min(1000);
    let count = (millions * MILLION) as u64;
    let load = || {
        Index::create_with(&path, &options)
            .unwrap()
            .bulk_load((0..count).map(|id| (id, stored(id))))
            .unwrap()
    };
    let (disk, (memory, (seconds, _))) =
        watched(|| free - free_bytes(folder), || watched(own_mib, || timed(load)));
    figure(&format!("Loading {millions}M in 2 GiB"), seconds, "s", None);
    figure("Its own peak memory", memory, "MiB", Some(3136.0));
    figure("Its peak disk, spill files included", disk / 1e9, "GB", None);
    figure("The file", allocated_bytes(&path) / 1e9, "GB", None);

    let view = Index::<u64>::open_read_only_with(&path, &options).unwrap().snapshot().unwrap();
    let planted = Vec::from_iter(
        uniform::<u64>(3000, 5)
            .iter()
            .map(|own| (own % count, 1 << (own >> 58) | 3 << ((own >> 50) % 61))),
    );
    let find = |(id, flips): (u64, u64)| {
        let hits = view.within(stored(id) ^ flips, 3).unwrap();
        assert!(hits.iter().any(|hit| (hit.id, hit.distance) == (id, flips.count_ones())));
    };
    figure("Radius 3, each query for the first time", each(&planted, find) * 1e6, "µs", None);
    figure("The same queries again", each(&planted, find) * 1e6, "µs", None);
    let fresh = uniform::<u64>(20, 4);
    let nearest = || each(&fresh, |query| view.nearest(query, 10).unwrap()) * 1e3;
    figure("10 nearest, each query for the first time", nearest(), "ms", None);
    figure("The same queries again", nearest(), "ms", None);

    let mut scanned = [const { Vec::new() }; SCANNED];
    for (id, value) in (0..count).map(|id| (id, stored(id))) {
        for (query, near) in fresh.iter().zip(&mut scanned) {
            near.extend(Some(((query ^ value).count_ones(), id)).filter(|hit| hit.0 <= 14));
        }
    }
    for (&query, mut near) in fresh.iter().zip(scanned) {
        near.sort_unstable();
        assert!(
            view.nearest(query, 10)
                .unwrap()
                .iter()
                .map(|hit| (hit.distance, hit.id))
                .eq(near[..10].iter().copied())
        );
    }
    std::fs::remove_file(path).unwrap();
}
