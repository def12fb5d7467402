//! Whole jobs beside themselves: with less memory, more threads, more entries or denser ones.

use hamdex::{Index, Item, Options, Snapshot};

use crate::bench::{Bench, MIB, preloaded};
use crate::data::{MILLION, near, uniform};
use crate::report::{Row, Turn, seconds, timed};

pub fn run(bench: &Bench) {
    pairs_by_memory_and_threads(bench);
    clusters_by_size(bench);
    clusters_by_density(bench);
    query_by_item(bench);
    matched_videos(bench);
}

fn pairs_by_memory_and_threads(bench: &Bench) {
    let index = &bench.ten_million().index;
    let count_pairs =
        |snapshot: Snapshot<u64>| timed(|| snapshot.pairs(10).unwrap().map(Result::unwrap).count());
    let (usual_seconds, expected) = count_pairs(bench.open(index));
    let beside_the_usual = |row: Row, snapshot| {
        let (seconds, count) = count_pairs(snapshot);
        assert_eq!(count, expected);
        row.print(&[Turn { ours: seconds, theirs: usual_seconds }]);
    };

    let row = Row::time("`pairs` of 10M, radius 10, in 64 MiB", "In 1 GiB").target(2.5);
    beside_the_usual(row, bench.open_in(index, 64 * MIB));
    let row = Row::speed("`pairs` of 10M, radius 10, on two threads", "One thread").target(1.6);
    beside_the_usual(row, bench.open(index).with_threads(2));
}

fn clusters_by_size(bench: &Bench) {
    let twins = |count: usize| {
        let mut values = uniform::<u64>(count / 2, 9);
        values.extend(values.clone().into_iter().map(|value| value ^ (5 << (value % 60))));
        bench.index_of(&values)
    };
    let large = twins(20 * MILLION);
    let small = twins(2 * MILLION);
    let cluster = |snapshot: &Snapshot<u64>| {
        let (seconds, groups) = timed(|| snapshot.clusters(3).unwrap());
        assert!(groups.iter().map(Vec::len).sum::<usize>() as u64 == snapshot.len());
        seconds
    };
    let row = Row::time("`clusters` of 20M, each with one near copy, radius 3", "Of 2M");
    row.target(20.0).race(|| cluster(&large), || cluster(&small));
}

fn clusters_by_density(bench: &Bench) {
    let consecutive = Vec::from_iter(0..MILLION as u64);
    let dense = preloaded(bench.index_of(&consecutive));
    let sparse = preloaded(bench.index_of(&uniform::<u64>(MILLION, 8)));
    assert!(dense.clusters(3).unwrap() == [consecutive]);
    let cluster = |snapshot: &Snapshot<u64>| seconds(|| snapshot.clusters(3).unwrap());
    Row::time("`clusters` at radius 3 on the values 0 to 999,999", "On 1M uniform values")
        .race(|| cluster(&dense), || cluster(&sparse));
}

/// Id 0 has so many similar fingerprints. A million others follow, and then its nearest neighbour.
fn index_with_a_large_item(bench: &Bench, count: usize) -> Snapshot<u64> {
    let similar = near(&uniform::<u64>(1, 8), count, 8);
    let neighbour = similar[0] ^ (1 << 63);
    let others = uniform::<u64>(MILLION, 9).into_iter().chain([neighbour]);
    let items = [Item::new(similar)].into_iter().chain(others.map(|value| Item::new([value])));

    let options = Options::new().multi(true).threads(1);
    let index = Index::<u64>::create_with(bench.fresh(&format!("{count}.hdx")), &options).unwrap();
    index.load_items((0..).zip(items)).unwrap();
    index.snapshot().unwrap()
}

fn query_by_item(bench: &Bench) {
    let large = index_with_a_large_item(bench, 20_000);
    let small = index_with_a_large_item(bench, 2000);
    let race = |case: &str, k: usize, radius: u32| {
        let ask = |snapshot: &Snapshot<u64>| {
            let query = snapshot.query().k(k).radius(radius);
            let (seconds, hits) = timed(|| query.near_id(0).unwrap().unwrap());
            assert_eq!(hits[0].id, MILLION as u64 + 1);
            seconds
        };
        let work = format!("Query by an item of 20,000 similar fingerprints, {case}, 1M");
        Row::time(&work, "Of 2,000").target(15.0).race(|| ask(&large), || ask(&small));
    };
    race("radius 3", usize::MAX, 3);
    race("10 nearest", 10, 64);
}

/// Videos of 100 frames of 256 bits, of which every tenth is a noisy copy of the one before.
fn index_of_videos(bench: &Bench, count: usize, share_a_frame: bool) -> Snapshot<[u8; 32]> {
    let frames = |video: usize| {
        let is_copy = video % 10 == 1;
        let mut frames = uniform::<[u8; 32]>(100, (100 + video - usize::from(is_copy)) as u64);
        if is_copy {
            frames = near(&frames, 100, 10);
        }
        if share_a_frame {
            frames[0] = [0; 32];
        }
        frames
    };
    let options = Options::new().multi(true).threads(1);
    let path = bench.fresh(&format!("videos-{share_a_frame}.hdx"));
    let index = Index::create_with(path, &options).unwrap();
    index.load_items((0..count).map(|video| (video as u64, Item::new(frames(video))))).unwrap();
    index.snapshot().unwrap()
}

fn matched_videos(bench: &Bench) {
    const VIDEOS: usize = 10_000;
    let with_black = index_of_videos(bench, VIDEOS, true);
    let without = index_of_videos(bench, VIDEOS, false);
    let copies = Vec::from_iter((0..VIDEOS as u64).step_by(10).map(|id| vec![id, id + 1]));
    let cluster = |snapshot: &Snapshot<[u8; 32]>, matched: u32| {
        let query = snapshot.query().radius(31).matched(matched);
        let (seconds, groups) = timed(|| query.clusters().unwrap());
        assert!(groups == copies);
        seconds
    };
    let work =
        "`clusters`, 5 matched, of 10,000 videos of 100 frames with one in common, radius 31";
    Row::time(work, "1 matched, and no frame in common")
        .turns(3)
        .race(|| cluster(&with_black, 5), || cluster(&without, 1));
}
