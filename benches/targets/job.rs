//! The jobs that both this build and the last release run, each in a process of its own.
//! `benches/run` builds this file against the release too, so it may use only what that has.
//!
//! A job speaks as those of `peers.py` do.

use std::fs::File;
use std::io::BufRead;
use std::path::Path;
use std::time::Instant;

use hamdex::{Fingerprint, Hit, Index, Kernel, Options, Snapshot};

fn values<F: bytemuck::Pod>(path: &str) -> Vec<F> {
    bytemuck::pod_collect_to_vec(&std::fs::read(path).unwrap())
}

/// The system may have dropped the pages of an idle file.
pub fn read_through(path: impl AsRef<Path>) {
    let mut file = std::io::BufReader::with_capacity(1 << 20, File::open(path).unwrap());
    while let length @ 1.. = file.fill_buf().unwrap().len() {
        file.consume(length);
    }
}

fn drop_from_memory(path: &str) {
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(File::open(path).unwrap(), 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

fn digest(hits: Vec<Hit>) -> u64 {
    hits.iter().fold(0, |sum, hit| 3 * sum % (1 << 40) + hit.id)
}

/// Of the 10 nearest of each entry.
pub fn digest_of_graph<F: Fingerprint>(view: &Snapshot<F>) -> u64 {
    let entries = view.query().k(10).graph();
    entries.fold(0, |sum, entry| 3 * sum % (1 << 40) + digest(entry.unwrap().1))
}

/// It does not depend on their order.
fn digest_of_pairs<F: Fingerprint>(view: &Snapshot<F>, radius: u32) -> u64 {
    let pairs = view.pairs(radius).unwrap().map(Result::unwrap);
    let digests =
        pairs.map(|pair| (pair.a + 1).wrapping_mul(pair.b << 8 | u64::from(pair.distance)));
    digests.fold(0, u64::wrapping_add)
}

/// The arguments are the last four: a job, the stored values, the queries, and a path for the index.
/// A job is its name, the width, a radius, the budget in MiB, and maybe a kernel. Queries run on a preloaded index,
/// unless the name starts with `cold-` (just opened), `dropped-` (not even in the system's memory),
/// `touched-` (asked before) or `unmapped-`.
pub fn main() {
    let arguments = Vec::from_iter(std::env::args());
    let [.., job, stored, queries, path] = &arguments[..] else { panic!("too few arguments") };
    let words = Vec::from_iter(job.split(' '));
    let [name, bits, radius, mib, ..] = words[..] else { panic!("no such job") };
    let kernel = Kernel::available().find(|kernel| words.contains(&&*kernel.to_string()));
    let options = Options::new().memory(mib.parse::<usize>().unwrap() << 20);
    let options = options.map(!name.starts_with("unmapped"));
    let is_short_of_memory = mib.parse::<usize>().unwrap() < 1024;
    let job =
        Job { stored, path, radius: radius.parse().unwrap(), options, kernel, is_short_of_memory };
    match bits {
        "64" => job.serve::<u64>(name, &values(queries)),
        "128" => job.serve::<u128>(name, &values(queries)),
        "256" => job.serve::<[u8; 32]>(name, &values(queries)),
        "384" => job.serve::<[u8; 48]>(name, &values(queries)),
        "768" => job.serve::<[u8; 96]>(name, &values(queries)),
        _ => job.serve::<[u8; 128]>(name, &values(queries)),
    }
}

struct Job<'a> {
    stored: &'a str,
    path: &'a str,
    radius: u32,
    options: Options,
    kernel: Option<Kernel>,
    is_short_of_memory: bool,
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
        let view = index.snapshot().unwrap().with_threads(1);
        self.kernel.map_or(view.clone(), |kernel| view.with_kernel(kernel))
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
        let (state, name) = name.split_once('-').filter(|_| !is_loading).unwrap_or(("warm", name));
        let is_writing = ["commit", "insert", "thousands"].contains(&name);
        let warm = (!is_loading
            && !is_writing
            && name != "writable"
            && !["cold", "dropped"].contains(&state))
        .then(|| {
            let view = self.open::<F>();
            if state != "touched" {
                view.with_threads(0).preload().unwrap();
            }
            view
        });
        let writable = is_writing.then(|| Index::<F>::open(self.path).unwrap());
        if name == "commit" {
            writable.iter().for_each(|index| index.snapshot().unwrap().preload().unwrap());
        }

        println!("The release");
        for (round, _) in (1..).zip(std::io::stdin().lock().lines()) {
            if is_loading {
                let _ = std::fs::remove_file(self.path);
            } else if state == "dropped" {
                drop_from_memory(self.path);
            } else if state != "warm" || self.is_short_of_memory {
                read_through(self.path);
            }
            let mut opened = None;
            let start = Instant::now();
            let view = || warm.clone().unwrap_or_else(|| self.open());
            let within = |view: &Snapshot<F>, queries: &[F]| {
                let ask = |&query| digest(view.within(query, self.radius).unwrap());
                Vec::from_iter(queries.iter().map(ask))
            };
            let answers: Vec<u64> = match name {
                "within" => within(&view(), queries),
                "nearest" => {
                    let view = view();
                    queries.iter().map(|&query| digest(view.nearest(query, 10).unwrap())).collect()
                }
                "batch" => {
                    view().nearest_batch(queries, 10).unwrap().into_iter().map(digest).collect()
                }
                "bulk" => {
                    let hits = view().within_batch(queries, self.radius).unwrap();
                    hits.into_iter().map(digest).collect()
                }
                "clusters" => view().with_threads(0).clusters(self.radius).unwrap().concat(),
                "all-pairs" => vec![digest_of_pairs(&view(), self.radius)],
                "all-clusters" => view().clusters(self.radius).unwrap().concat(),
                "all-nearest" => vec![digest_of_graph(&view())],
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
                "insert" | "thousands" => {
                    let index = writable.as_ref().unwrap();
                    let (size, first) =
                        (if name == "insert" { 1 } else { 1000 }, index.snapshot().unwrap().len());
                    for (first, fingerprints) in (first..).step_by(size).zip(queries.chunks(size)) {
                        let mut tx = index.write().unwrap();
                        (first..)
                            .zip(fingerprints)
                            .for_each(|(id, &own)| tx.insert(id, own).unwrap());
                        tx.commit().unwrap();
                    }
                    vec![index.snapshot().unwrap().len() - first - queries.len() as u64]
                }
                "writable" => {
                    let index = opened.insert(Index::<F>::open(self.path).unwrap());
                    vec![index.snapshot().unwrap().len()]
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
