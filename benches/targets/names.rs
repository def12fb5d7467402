//! Text ids beside number ids.

use hamdex::{Index, Options, Snapshot};

use crate::data::{Bench, MILLION, near};
use crate::report::{Target, each, race};

/// They sort as their numbers do, but not in the order that they are loaded in.
fn url(number: u64) -> String {
    format!("https://www.example.org/articles/{number:08}/a-title-of-some-words.html")
}

fn named(bench: &Bench, fingerprints: &[u64]) -> Snapshot<u64, String> {
    let options = Options::new().memory(2 << 30);
    let index = Index::create_with(bench.fresh("named.hdx"), &options).unwrap();
    let entries = fingerprints.iter().enumerate().rev();
    index.bulk_load(entries.map(|(id, &fingerprint)| (url(id as u64), fingerprint))).unwrap();
    let view = index.snapshot().unwrap();
    view.preload().unwrap();
    view.with_threads(1).with_kernel(bench.kernel)
}

pub fn beside_numbers(bench: &Bench) {
    let (distinct, equal) = (bench.ten_million().0, vec![0x9525_2712_af93_a816; MILLION]);
    let rows = [
        ("Radius 3, 10M, URLs as ids", 3.0, distinct, near(distinct, 200_000, 3), usize::MAX, 3),
        (
            "10 nearest among 1M equal fingerprints, URLs as ids",
            10.0,
            &equal,
            near(&equal, 20_000, 0),
            10,
            64,
        ),
    ];
    for (work, most, stored, queries, k, radius) in rows {
        let (texts, numbers) = (named(bench, stored), bench.warm_index_of(stored));
        let by_text = |query| texts.nearest_within(query, k, radius).unwrap();
        let by_number = |query| numbers.nearest_within(query, k, radius).unwrap();
        for &query in &queries {
            let expected = by_number(query).into_iter().map(|hit| (hit.distance, url(hit.id)));
            assert!(by_text(query).into_iter().map(|hit| (hit.distance, hit.id)).eq(expected));
        }
        let (ours, theirs) = (|| each(&queries, by_text), || each(&queries, by_number));
        race(work, "Numbers as ids", Target::AtMost(most), ours, theirs);
    }
}
