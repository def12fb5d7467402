//! What many segments and removed rows cost, and what choosing a few ids spares.

use hamdex::{Id, Index, Snapshot};

use crate::data::{Bench, MILLION, load, near, uniform};
use crate::job::read_through;
use crate::report::{Target, each, race, row, timed};

/// Removes so many in a hundred of the entries, at random.
fn thin_out(index: &Index<u64>, percent: u8, seed: u64) {
    let (mut rng, mut tx) = (fastrand::Rng::with_seed(seed), index.write().unwrap());
    let ids = 0..=index.snapshot().unwrap().info().highest_id.unwrap();
    ids.filter(|_| rng.u8(..100) < percent).for_each(|id| _ = tx.remove(id).unwrap());
    tx.commit().unwrap();
}

pub fn aged_beside_fresh(bench: &Bench) {
    let (fingerprints, paths) =
        (bench.ten_million().0, ["aged.hdx", "fresh.hdx"].map(|name| bench.fresh(name)));
    let aged = load(&paths[0], fingerprints);
    for (first, added) in
        (fingerprints.len() as u64..).step_by(1000).zip(uniform(MILLION, 12).chunks(1000))
    {
        let mut tx = aged.write().unwrap();
        (first..).zip(added).for_each(|(id, &fingerprint)| tx.insert(id, fingerprint).unwrap());
        tx.commit().unwrap();
    }
    thin_out(&aged, 1, 1);
    let copy = || {
        let fresh = Index::<u64>::create(bench.fresh("fresh.hdx")).unwrap();
        fresh.load_index(&aged.snapshot().unwrap()).unwrap();
    };
    copy();
    let views = paths.each_ref().map(|path| bench.warm::<u64>(path, 1 << 30));
    let rows = [
        ("Radius 3", 2.5, near(fingerprints, 100_000, 3), usize::MAX, 3),
        ("10 nearest", 1.5, uniform(500, 4), 10, 64),
    ];
    for (work, goal, queries, k, radius) in rows {
        let [ours, theirs] =
            views.each_ref().map(|view| view.nearest_within_batch(&queries, k, radius).unwrap());
        assert!(ours == theirs);
        let time = |view: &Snapshot<u64>| {
            each(&queries, |query| view.nearest_within(query, k, radius).unwrap())
        };
        let work = format!("{work}, 10M, after 1,000 commits of 1,000 and 1% removed");
        race(&work, "Freshly loaded", Target::AtMost(goal), || time(&views[0]), || time(&views[1]));
    }
    drop(views);

    let round = |seed| {
        thin_out(&aged, 3, seed);
        read_through(&paths[0]);
        let theirs = timed(copy).0;
        (timed(|| aged.compact().unwrap()).0, theirs)
    };
    row(
        "`compact` after removing 3% of 11M",
        "`load NEW OLD`",
        Target::AtMost(2.0),
        &Vec::from_iter((2..5).map(round)),
    );
    let views = paths.each_ref().map(|path| bench.open::<u64>(path, 1 << 30));
    assert!(views[0].iter().map(Result::unwrap).eq(views[1].iter().map(Result::unwrap)));
}

/// Each query makes its own range, as a service's would. Returns the distances too.
fn nearest_in_ranges<I: Id>(
    view: &Snapshot<u64, I>,
    id: fn(u64) -> I,
    queries: &[u64],
) -> (f64, Vec<u32>) {
    let mut distances = Vec::new();
    let seconds = each(queries, |query| {
        let [first, end] = [0, 2000].map(|more| id(query % 1_990_000 + more));
        let hits = view.query().k(10).range(first.to_ref()..end.to_ref()).near(query).unwrap();
        distances.extend(hits.iter().map(|hit| hit.distance));
    });
    (seconds, distances)
}

pub fn few_ids_of_many(bench: &Bench) {
    let (fingerprints, queries) = (&bench.ten_million().0[..2 * MILLION], uniform(500, 4));
    let url = |id: u64| format!("https://example.org/pages/{id:08}");
    let texts = Index::<u64, String>::create(bench.fresh("texts.hdx")).unwrap();
    texts.bulk_load((0..).map(url).zip(fingerprints.iter().copied())).unwrap();
    let (texts, numbers) = (texts.snapshot().unwrap(), bench.warm_index_of(fingerprints));
    texts.preload().unwrap();
    let (ours, theirs) = (
        || nearest_in_ranges(&texts, url, &queries),
        || nearest_in_ranges(&numbers, |id| id, &queries),
    );
    assert!(ours().1 == theirs().1);
    race(
        "10 nearest in a range of 2,000 of 2M text ids",
        "Number ids",
        Target::AtMost(3.0),
        || ours().0,
        || theirs().0,
    );

    let mut stored = fingerprints[..MILLION].to_vec();
    stored.extend(near(&stored[..20_000], MILLION / 10, 3));
    let view = bench.warm_index_of(&stored).with_threads(0);
    let chosen = || (0..stored.len() as u64).step_by(200);
    let all = || Vec::from_iter(view.pairs(3).unwrap().map(Result::unwrap));
    let few = || {
        Vec::from_iter(view.query().radius(3).only(chosen()).pairs().unwrap().map(Result::unwrap))
    };
    assert_eq!(few().len(), all().iter().filter(|pair| pair.a % 200 + pair.b % 200 == 0).count());
    race(
        "`pairs` at radius 3 among 0.5% of 1.1M",
        "Among all",
        Target::Faster(20.0),
        || timed(few).0,
        || timed(all).0,
    );
}
