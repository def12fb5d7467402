//! A hundred million entries. Loads and small-budget queries run in a child process, whose peak
//! memory is its own.

use std::path::{Path, PathBuf};

use hamdex::{Index, Options, Snapshot};

use crate::data::{Bench, MILLION, near, uniform};
use crate::loading::allocated_bytes;
use crate::process::{self, own_mib, peak_mib};
use crate::report::{Target, each, figure, race, row, timed};

pub const CHILD: &str = "child";
const BUDGET_MIB: usize = 256;

fn fingerprints(count: usize) -> impl Iterator<Item = u64> {
    let mut rng = fastrand::Rng::with_seed(10);
    (0..count).map(move |_| rng.u64(..))
}

/// Prints the seconds that the job took and MiB: the peak of a load, or what queries leave.
pub fn child(words: &[String]) {
    let [job, path, count] = words else { panic!("expected a job, a path and a count") };
    let (options, count) = (Options::new().memory(BUDGET_MIB << 20), count.parse().unwrap());
    let seconds = if job == "load" {
        timed(|| {
            Index::create_with(path, &options)
                .unwrap()
                .bulk_load((0u64..).zip(fingerprints(count)))
                .unwrap()
        })
        .0
    } else {
        let view = Index::<u64>::open_read_only_with(path, &options).unwrap().snapshot().unwrap();
        view.preload().unwrap();
        view.nearest_batch(&uniform(2000, 4), 10).unwrap();
        let seconds = each(&Vec::from_iter(fingerprints(count)), |query| {
            assert!(!view.within(query ^ 0b111, 3).unwrap().is_empty())
        });
        return println!("[{seconds}, {}]", own_mib());
    };
    println!("[{seconds}, {}]", peak_mib());
}

fn in_child(job: &str, path: &Path, count: usize) -> (f64, f64) {
    process::in_child(&[&CHILD, &job, &path, &count.to_string()])
}

pub fn a_hundred_million(bench: &Bench) {
    let (mut path, mut peak) = (PathBuf::new(), 0f64);
    let mut round = |_| {
        let small = in_child("load", &bench.fresh("load.hdx"), 10 * MILLION);
        path = bench.fresh("100m.hdx");
        let large = in_child("load", &path, 100 * MILLION);
        peak = peak.max(small.1).max(large.1);
        (large.0, small.0)
    };
    row(
        "Loading 100M in 256 MiB",
        "10M",
        Target::AtMost(13.0),
        &Vec::from_iter((0..3).map(&mut round)),
    );
    let most = Some((BUDGET_MIB * 3 / 2 + 64) as f64);
    figure("Peak memory of those loads", peak, "MiB", most);
    figure("Disk, 100M, allocated", allocated_bytes(&path) / 1e8, "bytes an entry", Some(42.0));
    let (_, peak) = in_child("query", &path, 50_000);
    figure("Own memory after queries on 100M in 256 MiB", peak, "MiB", most);

    let stored = Vec::from_iter(fingerprints(100 * MILLION));
    let (queries, fresh) = (near(&stored, 200_000, 3), uniform(300, 4));
    let warm = bench.warm(&path, 8 << 30);
    compare_with_brute_force(
        &[&warm, &bench.open(&path, BUDGET_MIB << 20)],
        &stored,
        &[&queries[..15], &fresh[..5]].concat(),
    );
    let (small_stored, small_path) = bench.ten_million();
    let (small, small_queries) =
        (bench.warm::<u64>(&small_path, 1 << 30), near(small_stored, 200_000, 3));
    let time = |view: &Snapshot<u64>, queries: &[u64]| {
        each(queries, |query| view.within(query, 3).unwrap())
    };
    race(
        "Radius 3, 100M, warm",
        "10M",
        Target::AtMost(2.5),
        || time(&warm, &queries),
        || time(&small, &small_queries),
    );
    drop((warm, small));
    crate::release::a_hundred_million(bench, &stored, path);
}

fn compare_with_brute_force(views: &[&Snapshot<u64>], stored: &[u64], queries: &[u64]) {
    for &query in queries {
        let all = stored.iter().zip(0u64..).map(|(stored, id)| ((stored ^ query).count_ones(), id));
        let mut near: Vec<_> = all.filter(|hit| hit.0 <= 16).collect();
        near.sort_unstable();
        let plain =
            |hits: Vec<hamdex::Hit>| Vec::from_iter(hits.iter().map(|hit| (hit.distance, hit.id)));
        for view in views {
            assert_eq!(plain(view.nearest(query, 10).unwrap()), near[..10]);
            assert_eq!(
                plain(view.within(query, 3).unwrap()),
                near[..near.partition_point(|hit| hit.0 <= 3)]
            );
        }
    }
}
