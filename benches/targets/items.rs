//! Several fingerprints, attributes and data, beside an index without them.

use hamdex::{Filter, Index, Item, Options, Query, Snapshot};

use crate::data::{Bench, MILLION, near, uniform};
use crate::peer::Peer;
use crate::report::{Target, each, race};

fn warm_items(
    bench: &Bench,
    options: Options,
    items: impl Iterator<Item = Item<u64>>,
) -> Snapshot<u64> {
    let path = bench.fresh("items.hdx");
    Index::create_with(&path, &options).unwrap().load_items((0..).zip(items)).unwrap();
    bench.warm(&path, 1 << 30)
}

pub fn beside_plain_entries(bench: &Bench) {
    several_fingerprints(bench);
    let (fingerprints, path) = bench.ten_million();
    let (shares, fresh) = (
        Vec::from_iter(uniform::<u64>(10 * MILLION, 9).iter().map(|own| own % 1000)),
        uniform(1000, 4),
    );
    let item = |(&own, &share): (&u64, &u64)| {
        Item::new([own])
            .attribute("share", share as i64)
            .attribute("time", own as i64)
            .data([7; 100])
    };
    let options = Options::new().attributes(["share", "time"]);
    let (rich, plain) = (
        warm_items(bench, options, fingerprints.iter().zip(&shares).map(item)),
        bench.warm(&path, 1 << 30),
    );
    let compare =
        |work: &str, peer, most, queries: &[u64], ours: Query<u64>, theirs: Query<u64>| {
            assert!(
                queries[..1000]
                    .iter()
                    .all(|&own| ours.near(own).unwrap() == theirs.near(own).unwrap())
            );
            let time = |query: &Query<u64>| each(queries, |own| query.near(own).unwrap());
            race(work, peer, Target::AtMost(most), || time(&ours), || time(&theirs));
        };
    for share in [1, 100, 900] {
        let filter = Filter::new().attribute("share", ..share as i64);
        let listed = plain
            .query()
            .k(10)
            .only((0..).zip(&shares).filter(|own| *own.1 < share).map(|own| own.0));
        let work = format!("10 nearest where an attribute chooses {}%, 10M", share as f64 / 10.0);
        compare(
            &work,
            "Those ids as a list",
            1.5,
            &fresh,
            rich.query().k(10).matching(&filter),
            listed,
        );
    }
    let (peer, close) = ("An index without", near(fingerprints, 200_000, 3));
    compare(
        "Radius 3, 10M with two attributes and 100 bytes",
        peer,
        1.1,
        &close,
        rich.query().radius(3),
        plain.query().radius(3),
    );
    compare(
        "10 nearest, 10M with two attributes and 100 bytes",
        peer,
        1.1,
        &fresh,
        rich.query().k(10),
        plain.query().k(10),
    );
}

fn several_fingerprints(bench: &Bench) {
    let mut rng = fastrand::Rng::with_seed(11);
    // Each differs from the first in up to one bit, and all but the first in one more that they share.
    let mut frames = |first: u64| {
        let shared = 1 << rng.u32(..64);
        Vec::from_iter(
            (0..10).map(|frame| first ^ if frame > 0 { shared ^ 1 << rng.u32(..64) } else { 0 }),
        )
    };
    let rows = Vec::from_iter(uniform(MILLION, 1).into_iter().flat_map(&mut frames));
    let multi = warm_items(
        bench,
        Options::new().multi(true),
        rows.chunks(10).map(|own| Item::new(own.to_vec())),
    );
    let (plain, queries) = (bench.warm_index_of(&rows), uniform::<u64>(500, 4));
    for &query in &queries[..100] {
        let mut seen = std::collections::HashSet::new();
        let hits =
            plain.nearest(query, 100).unwrap().into_iter().map(|hit| (hit.distance, hit.id / 10));
        let found = multi.nearest(query, 10).unwrap().into_iter().map(|hit| (hit.distance, hit.id));
        assert!(hits.filter(|hit| seen.insert(hit.1)).take(10).eq(found));
    }
    race(
        "10 nearest ids, 1M ids of 10 near fingerprints",
        "100 nearest as plain entries",
        Target::AtMost(1.5),
        || each(&queries, |query| multi.nearest(query, 10).unwrap()),
        || each(&queries, |query| plain.nearest(query, 100).unwrap()),
    );
}

pub fn python_threads(bench: &Bench) {
    let start = |threads: &str| {
        Peer::package("add_singly", &[&bench.fresh(&format!("{threads}.hdx")), &threads])
    };
    let (mut many, mut one) = (start("16"), start("1"));
    let work = "Python: 16 threads, each adding one entry at a time";
    race(
        work,
        "One such thread",
        Target::Faster(6.0),
        || many.run() / 3200.0,
        || one.run() / 3200.0,
    );
    assert_eq!(many.answers, one.answers);
}
