//! Every query equals brute force, order included.

use fastrand::Rng;
use hamdex::{Kernel, Options, Plan, Snapshot};

use crate::support::reference::*;

/// Holds a part of each index here, so that one query meets both cached and uncached buckets.
const TINY_CACHE: usize = 200 << 10;

/// Compares single and batched queries under every plan and kernel.
fn compare<F: TestBits, I: TestId>(
    view: &Snapshot<F, I>,
    model: &Model<I, F>,
    queries: &[F],
    k: usize,
    radius: u32,
) {
    let expected: Vec<_> = queries.iter().map(|&query| search(model, query, k, radius)).collect();
    for kernel in Kernel::available() {
        for plan in [Plan::Auto, Plan::Tables, Plan::Scan] {
            let view = view.with_kernel(kernel).with_plan(plan);
            let case = format!("{:?}, {kernel}, {plan:?}, k {k}, radius {radius}", view.info());
            let (hits, stats) = view.query().k(k).radius(radius).explain(queries[0]).unwrap();
            assert_eq!(plain(hits), expected[0], "{case}");
            assert!(plan == Plan::Auto || k == 0 || stats.plan == plan, "{case}: {stats:?}");
            let batch = nested(view.query().k(k).radius(radius).near_each(queries).unwrap());
            assert_eq!(batch, expected, "{case}");
        }
    }
}

fn queries_equal_brute_force<F: TestBits, I: TestId>(table_counts: &[u32]) {
    let mut rng = Rng::with_seed(u64::from(F::BITS));
    for &tables in table_counts {
        for shape in SHAPES {
            let radii =
                [0, 1, 3, tables - 1, tables, 2 * tables + 1, F::BITS / 4, F::BITS / 2, F::BITS];
            let mut fingerprints = generate::<F>(shape, 700, &mut rng);
            let queries =
                [fingerprints[0], F::random(&mut rng), fingerprints[1].flipped(2, &mut rng)];
            for distance in radii.iter().flat_map(|&radius| [radius, radius + 1].repeat(4)) {
                fingerprints.push(queries[0].flipped(distance.min(F::BITS), &mut rng));
            }
            let model = model_of::<I, F>(fingerprints);
            for memory in [TINY_CACHE, 1 << 30] {
                let (index, _folder) =
                    index_of(&model, &Options::new().tables(tables).memory(memory));
                let view = index.snapshot().unwrap();
                if rng.bool() {
                    view.preload().unwrap();
                }
                for radius in radii {
                    compare(&view, &model, &queries, usize::MAX, radius);
                }
                for k in [0, 1, 10, model.len() - 1, model.len() + 1] {
                    compare(&view, &model, &queries, k, F::BITS);
                }
                compare(&view, &model, &queries, 5, tables + 2);
            }
        }
    }
}

#[test]
fn queries_of_64_bits() {
    queries_equal_brute_force::<u64, u64>(&[2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn queries_of_128_bits() {
    queries_equal_brute_force::<u128, u64>(&[4, 7, 8, 16]);
}

#[test]
fn queries_of_256_bits() {
    queries_equal_brute_force::<[u8; 32], u64>(&[8, 11, 16, 32]);
}

#[test]
fn queries_with_text_ids() {
    queries_equal_brute_force::<u64, String>(&[4]);
    queries_equal_brute_force::<u128, String>(&[5]);
}

/// Large enough for the ordered passes of batches, the planner's switches and divided buckets.
fn large_batches_equal_brute_force<F: TestBits>(tables: u32, crowded: bool) {
    let mut rng = Rng::with_seed(7);
    let mut fingerprints = generate::<F>(Shape::Uniform, 20_000, &mut rng);
    fingerprints.extend(generate::<F>(Shape::Clustered, 3_000, &mut rng));
    if crowded {
        // With its first and last bytes zero, a third of the index shares a bucket.
        for fingerprint in fingerprints.iter_mut().step_by(3) {
            let mut bytes = fingerprint.bytes();
            let last = F::BITS as usize / 8 - 1;
            [0, 1, last - 1, last].into_iter().for_each(|byte| bytes[byte] = 0);
            *fingerprint = F::from_bytes(bytes);
        }
    }
    let near_one = |_| fingerprints[rng.usize(..23_000)].flipped(rng.u32(0..6), &mut rng);
    let queries: Vec<F> = (0..250).map(near_one).collect();
    let model = model_of::<u64, F>(fingerprints);
    for memory in [1 << 20, 1 << 30] {
        let (index, _folder) =
            index_of(&model, &Options::new().tables(tables).memory(memory).threads(2));
        let view = index.snapshot().unwrap();
        for (k, radius) in
            [(usize::MAX, 3), (usize::MAX, 2 * tables + 1), (1, F::BITS), (4, F::BITS / 4)]
        {
            compare(&view, &model, &queries, k, radius);
        }
    }
}

#[test]
fn large_batches_of_64_bits() {
    large_batches_equal_brute_force::<u64>(4, false);
    large_batches_equal_brute_force::<u64>(4, true);
}

#[test]
fn large_batches_of_128_bits() {
    large_batches_equal_brute_force::<u128>(8, true);
}

#[test]
fn the_planner_probes_for_a_small_radius_and_scans_for_a_large_one() {
    let mut rng = Rng::with_seed(8);
    let model = model_of::<u64, u64>(generate(Shape::Uniform, 50_000, &mut rng));
    let (index, _folder) = index_of(&model, &Options::new());
    let view = index.snapshot().unwrap();

    let (_, stats) = view.query().radius(3).explain(1).unwrap();
    assert_eq!((stats.plan, stats.probes), (Plan::Tables, 4));
    assert!(stats.candidates < 500, "{stats:?}");
    let (_, stats) = view.query().radius(30).explain(1).unwrap();
    assert_eq!((stats.plan, stats.probes, stats.candidates), (Plan::Scan, 0, 50_000));
    let (_, stats) = view.query().k(5_000).radius(64).explain(1).unwrap();
    assert!(stats.plan == Plan::Scan && stats.probes > 0, "switches midway: {stats:?}");
}

/// Each load is a stretch of sorted ids, and the stretches interleave. They span several tiles.
fn the_first_of_many_ties<I: TestId>() {
    let mut rng = Rng::with_seed(9);
    let mut model = Model::<I, u64>::new();
    let ids = 60_000;
    let (index, _folder) = index_of(&model, &Options::new());
    for count in [7000, 30, 9000, 100] {
        let value = |rng: &mut Rng| [0, 0, 1, 6, 1 << 40, rng.u64(..)][rng.usize(..6)];
        let entry = |_| (I::numbered(rng.u64(..ids)), value(&mut rng));
        let entries = Model::from_iter((0..count).map(entry));
        index.bulk_load(entries.clone()).unwrap();
        model.extend(entries);
    }
    let mut allowed = model.clone();
    allowed.retain(|_, _| rng.u8(..3) == 0);
    for plan in [Plan::Tables, Plan::Scan] {
        let view = index.snapshot().unwrap().with_plan(plan);
        let filtered = |k| view.query().k(k).filter(|id| allowed.contains_key(id));
        for (query, k) in [0, 7, 1 << 20].into_iter().flat_map(|q| [1, 2, 40, 2000].map(|k| (q, k)))
        {
            let case = format!("{plan:?}, {query}, {k}");
            assert!(
                plain(view.nearest(query, k).unwrap()) == search(&model, query, k, 64),
                "{case}"
            );
            assert!(
                plain(filtered(k).near(query).unwrap()) == search(&allowed, query, k, 64),
                "{case}"
            );
        }
    }
}

#[test]
fn the_first_of_many_ties_by_number_and_by_text() {
    the_first_of_many_ties::<u64>();
    the_first_of_many_ties::<String>();
}

#[test]
fn a_preloaded_index_settles_by_the_last_bits_of_its_keys() {
    let mut rng = fastrand::Rng::with_seed(56);
    let model = model_of::<u64, [u8; 7]>(generate(Shape::Clustered, 3000, &mut rng));
    let view =
        index_of(&model, &Options::new()).0.snapshot().unwrap().with_plan(hamdex::Plan::Tables);
    let queries =
        Vec::from_iter(model.values().step_by(4).map(|stored| stored.flipped(2, &mut rng)));
    view.preload().unwrap();
    for (hits, &query) in
        view.with_threads(1).within_batch(&queries, 6).unwrap().into_iter().zip(&queries)
    {
        assert_eq!(plain(hits), search(&model, query, usize::MAX, 6));
        assert_eq!(plain(view.within(query, 2).unwrap()), search(&model, query, usize::MAX, 2));
        assert_eq!(
            plain(view.query().k(3).radius(5).near(query).unwrap()),
            search(&model, query, 3, 5)
        );
    }
}
