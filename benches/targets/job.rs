//! The jobs that both this build and the last release run, each in a process of its own.
//! `benches/run` builds this file against the release too, so it may use only what that has.
//!
//! A job speaks as those of `peers.py` do.

use std::io::BufRead;
use std::time::Instant;

use hamdex::{Hit, Index, Options};

fn values(path: &str) -> Vec<u64> {
    bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap())
}

/// The arguments are the last four: a job, the stored values, the queries, and a path for the index.
pub fn main() {
    let arguments = Vec::from_iter(std::env::args());
    let [.., job, stored, queries, path] = &arguments[..] else { panic!("too few arguments") };
    let (stored, queries) = (values(stored), values(queries));
    let load = || {
        let index = Index::<u64>::create(path).unwrap();
        index.bulk_load((0..).zip(stored.iter().copied())).unwrap().added
    };
    let view = (job != "load").then(|| {
        if !std::path::Path::new(path).exists() {
            load();
        }
        let view =
            Index::<u64>::open_read_only_with(path, &Options::new()).unwrap().snapshot().unwrap();
        view.preload().unwrap();
        view.with_threads(1)
    });
    let digest = |hits: Vec<Hit>| hits.iter().fold(0, |sum, hit| 3 * sum % (1 << 40) + hit.id);
    let run = || match (job.split_once('=').unwrap_or((job, "")), &view) {
        (("radius", radius), Some(view)) => {
            let radius = radius.parse().unwrap();
            queries.iter().map(|&query| digest(view.within(query, radius).unwrap())).collect()
        }
        (("nearest", _), Some(view)) => {
            queries.iter().map(|&query| digest(view.nearest(query, 10).unwrap())).collect()
        }
        (_, Some(view)) => {
            view.nearest_batch(&queries, 10).unwrap().into_iter().map(digest).collect()
        }
        (_, None) => vec![load()],
    };
    println!("The release");
    for _ in std::io::stdin().lock().lines() {
        if view.is_none() {
            let _ = std::fs::remove_file(path);
        }
        let start = Instant::now();
        let answers: Vec<u64> = run();
        println!("[{}, [{answers:?}]]", start.elapsed().as_secs_f64());
    }
}
