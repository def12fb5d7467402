//! The jobs that both this build and the last release run, each in a process of its own.
//! `benches/run` builds this file against the release too, so it may use only what that has.
//!
//! A job speaks as those of `peers.py` do.

use std::io::BufRead;
use std::path::Path;
use std::time::Instant;

use hamdex::dedup::Dedup;
use hamdex::documents::{Cleaner, DocumentOptions};
use hamdex::{Fingerprint, Hit, Index, Options, Snapshot};

fn values<F: bytemuck::Pod>(path: &str) -> Vec<F> {
    bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap())
}

fn digest(hits: Vec<Hit>) -> u64 {
    hits.iter().fold(0, |sum, hit| 3 * sum % (1 << 40) + hit.id)
}

/// The arguments are the last four: a job, the stored values, the queries, and a path for the index.
/// A job is its name, the width, a radius and the budget in MiB.
pub fn main() {
    let arguments = Vec::from_iter(std::env::args());
    let [.., job, stored, queries, path] = &arguments[..] else { panic!("too few arguments") };
    let words = Vec::from_iter(job.split(' '));
    let [name, bits, radius, mib] = words[..] else { panic!("no such job") };
    let options = Options::new().memory(mib.parse::<usize>().unwrap() << 20);
    let job = Job { stored, path, radius: radius.parse().unwrap(), options };
    match bits {
        _ if name == "dedup" => job.dedup(),
        "64" => job.serve::<u64>(name, &values(queries)),
        "128" => job.serve::<u128>(name, &values(queries)),
        _ => job.serve::<[u8; 32]>(name, &values(queries)),
    }
}

struct Job<'a> {
    stored: &'a str,
    path: &'a str,
    radius: u32,
    options: Options,
}

fn load<F: Fingerprint>(index: &Index<F>, stored: &[F]) -> u64 {
    index.bulk_load((0..).zip(stored.iter().copied())).unwrap().added
}

impl Job<'_> {
    fn create<F: Fingerprint>(&self) -> Index<F> {
        Index::create_with(self.path, &self.options).unwrap()
    }

    fn open<F: Fingerprint>(&self) -> Snapshot<F> {
        let index = Index::open_read_only_with(self.path, &self.options).unwrap();
        index.snapshot().unwrap().with_threads(1)
    }

    fn dedup(&self) {
        println!("The release");
        for _ in std::io::stdin().lock().lines() {
            let start = Instant::now();
            let cleaner = Cleaner::new([self.stored], &DocumentOptions::default());
            let report = cleaner.dedup(&Dedup::new().options(&self.options)).unwrap();
            let removed = Vec::from_iter(report.decisions.removed());
            println!("[{}, [{removed:?}]]", start.elapsed().as_secs_f64());
        }
    }

    fn serve<F: Fingerprint + bytemuck::Pod>(&self, name: &str, queries: &[F]) {
        let is_loading = name.starts_with("load");
        let stored = match is_loading || !Path::new(self.path).exists() {
            true => values(self.stored),
            false => Vec::new(),
        };
        if !is_loading && !stored.is_empty() {
            load(&self.create::<F>(), &stored);
        }
        let warm = (!is_loading && !name.starts_with("cold") && name != "commit").then(|| {
            let view = self.open::<F>();
            view.with_threads(0).preload().unwrap();
            view
        });
        let writable = (name == "commit").then(|| Index::<F>::open(self.path).unwrap());
        writable.iter().for_each(|index| index.snapshot().unwrap().preload().unwrap());

        println!("The release");
        for (round, _) in (1..).zip(std::io::stdin().lock().lines()) {
            if is_loading {
                let _ = std::fs::remove_file(self.path);
            }
            let start = Instant::now();
            let view = || warm.clone().unwrap_or_else(|| self.open());
            let within = |view: &Snapshot<F>, queries: &[F]| {
                let ask = |&query| digest(view.within(query, self.radius).unwrap());
                Vec::from_iter(queries.iter().map(ask))
            };
            let answers: Vec<u64> = match name {
                "within" | "cold-within" => within(&view(), queries),
                "nearest" | "cold-nearest" => {
                    let view = view();
                    queries.iter().map(|&query| digest(view.nearest(query, 10).unwrap())).collect()
                }
                "batch" => {
                    view().nearest_batch(queries, 10).unwrap().into_iter().map(digest).collect()
                }
                "clusters" => view().with_threads(0).clusters(self.radius).unwrap().concat(),
                "commit" => {
                    let commit_and_ask = |(part, queries): (u64, &[F])| {
                        let index = writable.as_ref().unwrap();
                        let mut tx = index.write().unwrap();
                        tx.insert((round << 32) + part, queries[0]).unwrap();
                        tx.commit().unwrap();
                        within(&index.snapshot().unwrap(), queries)
                    };
                    (0..).zip(queries.chunks(1000)).flat_map(commit_and_ask).collect()
                }
                "load" => vec![load(&self.create(), &stored)],
                "load-pairs" => {
                    let index = self.create();
                    load(&index, &stored);
                    vec![index.snapshot().unwrap().pairs(self.radius).unwrap().count() as u64]
                }
                _ => panic!("no such job"),
            };
            println!("[{}, [{answers:?}]]", start.elapsed().as_secs_f64());
        }
    }
}
