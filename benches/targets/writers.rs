//! Several processes that write to one index, a write of part of an item, and what a held snapshot costs.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use hamdex::{Index, Item, Options};

use crate::bench::{Bench, load};
use crate::data::{MILLION, uniform};
use crate::process::allocated_bytes;
use crate::report::{Row, each, figure};

/// The first argument of a process that is to [`insert_for_a_while`].
pub const CHILD: &str = "writer-child";
const WHILE: Duration = Duration::from_secs(2);

pub fn run(bench: &Bench) {
    four_processes(bench);
    update_of_one_attribute(bench);
    let path = bench.fresh("held.hdx");
    drop(load(&path, &bench.ten_million().fingerprints));
    growth_under_a_snapshot(&path, "10M");
}

/// The index at `path` gets further entries.
pub fn growth_under_a_snapshot(path: &Path, size: &str) {
    const COMMITS: u64 = 500;
    let index = Index::<u64>::open(path).unwrap();
    let held = index.snapshot().unwrap();
    let before = allocated_bytes(path);
    for id in held.len()..held.len() + COMMITS {
        index.insert(id, !id).unwrap();
    }
    let growth = (allocated_bytes(path) - before) / COMMITS as f64 / 1024.0;
    figure(&format!("Growth of a file of {size} under a held snapshot"), growth, "KiB a commit");
}

fn update_of_one_attribute(bench: &Bench) {
    const WRITES: usize = 300;
    let fingerprints = &bench.ten_million().fingerprints;
    let item = |id: u64| {
        let fingerprint = fingerprints[id as usize % fingerprints.len()];
        Item::new([fingerprint]).attribute("owner", id as i64 % 100).attribute("state", 0)
    };
    let options = Options::new().attributes(["owner", "state"]);
    let index = Index::<u64>::create_with(bench.fresh("items.hdx"), &options).unwrap();
    let stored = fingerprints.len() as u64;
    index.load_items((0..stored).map(|id| (id, item(id)))).unwrap();

    let mut rng = Rng::with_seed(3);
    let mut updated = Vec::new();
    let mut new_ids = stored..;
    let change = Item::new([]).attribute("state", 2);
    Row::time("`update` of one attribute of one item, 10M", "One durable insert")
        .target(2.0)
        .turns(11)
        .race(
            || {
                let ids = Vec::from_iter((0..WRITES).map(|_| rng.u64(..stored)));
                updated.extend(&ids);
                each(&ids, |id| assert!(index.update(id, &change).unwrap()))
            },
            || {
                let ids = Vec::from_iter(new_ids.by_ref().take(WRITES));
                each(&ids, |id| index.insert_item(id, &item(id)).unwrap())
            },
        );

    let snapshot = index.snapshot().unwrap();
    assert_eq!(snapshot.len(), new_ids.start);
    for id in updated {
        assert_eq!(snapshot.item(id).unwrap(), Some(item(id).attribute("state", 2)));
    }
}

fn four_processes(bench: &Bench) {
    let path = bench.fresh("shared.hdx");
    drop(load(&path, &uniform::<u64>(MILLION, 1)));

    let mut rounds = Vec::new();
    let mut alone = 0;
    let seconds_each = |inserts: u64| WHILE.as_secs_f64() / inserts as f64;
    Row::time("One durable insert, with four processes at it", "One process")
        .target(5.0)
        .turns(3)
        .race(
            || {
                let counts = inserts_of_each(&path, 4);
                let all = counts.iter().sum();
                rounds.push(counts);
                seconds_each(all)
            },
            || {
                let count = inserts_of_each(&path, 1)[0];
                alone += count;
                seconds_each(count)
            },
        );

    let least_share = |counts: &Vec<u64>| {
        100.0 * *counts.iter().min().unwrap() as f64 / counts.iter().sum::<u64>() as f64
    };
    let least = rounds.iter().map(least_share).fold(100.0, f64::min);
    figure("The least share of the turns among those four", least, "%");

    let inserted = alone + rounds.iter().flatten().sum::<u64>();
    let entries = Index::<u64>::open_read_only(&path).unwrap().snapshot().unwrap().len();
    assert_eq!(entries, MILLION as u64 + inserted);
}

/// Runs so many processes at once.
fn inserts_of_each(path: &Path, processes: usize) -> Vec<u64> {
    let start = |_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(CHILD).arg(path).stdout(Stdio::piped()).spawn().unwrap()
    };
    let children = Vec::from_iter((0..processes).map(start));
    let outputs = children.into_iter().map(|child| child.wait_with_output().unwrap().stdout);
    outputs.map(|output| String::from_utf8(output).unwrap().trim().parse().unwrap()).collect()
}

/// Inserts under new numbers, one commit each, and prints how many those were.
pub fn insert_for_a_while(path: &str) {
    let index = Index::<u64>::open(path).unwrap();
    let start = Instant::now();
    let mut count = 0;
    while start.elapsed() < WHILE {
        let mut writer = index.write().unwrap();
        let id = writer.highest_id().unwrap().unwrap() + 1;
        writer.insert(id, Rng::with_seed(id).u64(..)).unwrap();
        writer.commit().unwrap();
        count += 1;
    }
    println!("{count}");
}
