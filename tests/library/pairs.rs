//! Pairs and clusters equal brute force.

use fastrand::Rng;
use hamdex::{Index, Kernel, Options, Plan};

use crate::support::reference::*;

fn pairs_equal_brute_force<F: TestBits, I: TestId>(table_counts: &[u32]) {
    let mut rng = Rng::with_seed(9);
    for (&tables, memory) in table_counts.iter().zip([1 << 30, 200 << 10].into_iter().cycle()) {
        for (shape, count) in SHAPES.into_iter().zip([400, 300, 40]) {
            let radii = [0, tables - 1, tables, 2 * tables + 1, F::BITS / 3];
            let mut fingerprints = generate::<F>(shape, count, &mut rng);
            for distance in radii.iter().flat_map(|&radius| [radius, radius + 1].repeat(5)) {
                fingerprints.push(fingerprints[rng.usize(..count)].flipped(distance, &mut rng));
            }
            let others = fingerprints
                .iter()
                .step_by(3)
                .map(|value| value.flipped(rng.u32(0..tables), &mut rng));
            let other_model = model_of::<u64, F>(others);
            let model = model_of::<I, F>(fingerprints);
            let (index, _folder) = index_of(&model, &Options::new().tables(tables).memory(memory));
            let (other, _folder) = index_of(&other_model, &Options::new().memory(memory));
            for radius in radii {
                let mut expected = all_pairs(&model, &model, radius);
                expected.retain(|(a, b, _)| a < b);
                let groups = connected(&expected);
                let across = all_pairs(&model, &other_model, radius);
                for plan in [Plan::Auto, Plan::Tables, Plan::Scan] {
                    let kernel = rng.choice(Vec::from_iter(Kernel::available())).unwrap();
                    let view = index.snapshot().unwrap().with_plan(plan).with_kernel(kernel);
                    let case =
                        format!("{tables} tables, {shape:?}, radius {radius}, {plan:?}, {kernel}");
                    assert!(sorted(view.pairs(radius).unwrap()) == expected, "{case}");
                    assert_eq!(view.clusters(radius).unwrap(), groups, "{case}");
                    let found = view
                        .query()
                        .radius(radius)
                        .pairs_against(&other.snapshot().unwrap())
                        .unwrap();
                    assert!(sorted(found) == across, "{case}");
                }
            }
        }
    }
}

#[test]
fn pairs_of_64_bits() {
    pairs_equal_brute_force::<u64, u64>(&[2, 4, 5, 8]);
}

#[test]
fn pairs_of_128_bits() {
    pairs_equal_brute_force::<u128, u64>(&[8, 5]);
}

#[test]
fn pairs_of_256_bits() {
    pairs_equal_brute_force::<[u8; 32], u64>(&[16]);
}

#[test]
fn pairs_with_text_ids() {
    pairs_equal_brute_force::<u64, String>(&[4, 3]);
}

#[test]
fn pairs_across_many_blocks_and_in_a_crowded_bucket() {
    let mut rng = Rng::with_seed(10);
    let mut fingerprints: Vec<u64> = (0..9000).map(|i| rng.u64(..) >> (i % 2 * 16)).collect();
    for _ in 0..1000 {
        fingerprints.push(fingerprints[rng.usize(..9000)].flipped(rng.u32(0..5), &mut rng));
    }
    let model = model_of::<u64, u64>(fingerprints);
    let (index, _folder) = index_of(&model, &Options::new().memory(1 << 20));
    let across = all_pairs(&model, &model, 3);
    let within: Vec<_> = across.iter().copied().filter(|(a, b, _)| a < b).collect();
    for plan in [Plan::Tables, Plan::Scan] {
        let view = index.snapshot().unwrap().with_plan(plan);
        assert!(sorted(view.pairs(3).unwrap()) == within, "{plan:?}");
        assert!(sorted(view.query().radius(3).pairs_against(&view).unwrap()) == across, "{plan:?}");
    }
}

#[test]
fn groups_do_not_depend_on_load_order() {
    let mut rng = Rng::with_seed(11);
    let model = model_of::<String, u64>(generate(Shape::Clustered, 500, &mut rng));
    let (at_once, folder) = index_of(&model, &Options::new());
    let piecemeal = Index::<u64, String>::create(folder.path().join("other.hdx")).unwrap();
    let mut entries = Vec::from_iter(model);
    rng.shuffle(&mut entries);
    for piece in entries.chunks(70) {
        piecemeal.bulk_load(piece.to_vec()).unwrap();
    }
    let groups = at_once.snapshot().unwrap().clusters(2).unwrap();
    assert!(groups.len() > 1);
    assert_eq!(piecemeal.snapshot().unwrap().clusters(2).unwrap(), groups);
}

/// Comparing them pair by pair would take days, so finishing is the proof.
fn a_million_equal_are_one_cluster<F: TestBits>() {
    let index = Index::<F>::temporary(std::env::temp_dir(), &Options::new()).unwrap();
    index.bulk_load((0..1_000_000).map(|id| (id, F::from_bytes([0x5a; 32])))).unwrap();
    let view = index.snapshot().unwrap();
    for radius in [3, F::BITS / 2] {
        assert!(view.clusters(radius).unwrap() == [Vec::from_iter(0..1_000_000)]);
    }
    assert_eq!(view.pairs(0).unwrap().take(10).count(), 10, "pairs are streamed");
    drop(view);
    index.compact().expect("dropping the pairs released their snapshot");
}

#[test]
fn a_million_equal_fingerprints_cluster_in_linear_time() {
    a_million_equal_are_one_cluster::<u64>();
    a_million_equal_are_one_cluster::<u128>();
}

/// Distinct values that differ in a few places only, in groups of all sizes.
fn crowds_equal_brute_force<F: TestBits>(places: &[u32]) {
    let mut rng = Rng::with_seed(12);
    for free_bits in [11, 14, 18] {
        let value = |_| {
            let mut bytes = [0; 32];
            for place in places.iter().take(free_bits).filter(|_| rng.bool()) {
                bytes[*place as usize / 8] |= 1 << (place % 8);
            }
            F::from_bytes(bytes)
        };
        let model = model_of::<u64, F>((0..900).map(value));
        let (index, _folder) = index_of(&model, &Options::new());
        let view = index.snapshot().unwrap().with_plan(Plan::Tables);
        for radius in [1, 2, 4] {
            let mut pairs = all_pairs(&model, &model, radius);
            pairs.retain(|(a, b, _)| a < b);
            assert_eq!(view.clusters(radius).unwrap(), connected(&pairs));
            pairs.retain(|(a, b, _)| a % 3 > 0 && b % 3 > 0);
            let some = view.query().radius(radius).filter(|id| id % 3 > 0);
            assert_eq!(some.clusters().unwrap(), connected(&pairs));
        }
    }
}

#[test]
fn crowds_of_distinct_values_are_connected_exactly() {
    crowds_equal_brute_force::<u64>(&Vec::from_iter(0..18));
    crowds_equal_brute_force::<u64>(&Vec::from_iter([63, 47, 31].into_iter().chain(0..15)));
    crowds_equal_brute_force::<[u8; 32]>(&Vec::from_iter((0..18).map(|bit| bit * 5)));
}

fn loose_pairs_equal_brute_force<F: TestBits>(radii: &[u32]) {
    let mut rng = fastrand::Rng::with_seed(F::BITS.into());
    let mut values: Vec<F> = generate(Shape::Uniform, 1500, &mut rng);
    for _ in 0..2500 {
        values.push(values[rng.usize(..values.len())].flipped(rng.u32(..4), &mut rng));
    }
    let all = (0..values.len()).flat_map(|a| (a + 1..values.len()).map(move |b| (a, b)));
    let near = all.map(|(a, b)| (a as u64, b as u64, distance(values[a], values[b])));
    let near = Vec::from_iter(near.filter(|pair| Some(&pair.2) <= radii.last()));
    for &radius in radii {
        let found = hamdex::pairs(&values, radius, &hamdex::Options::new()).unwrap();
        let mut found = Vec::from_iter(found.iter().map(|pair| (pair.a, pair.b, pair.distance)));
        found.sort_unstable();
        assert!(
            found.iter().eq(near.iter().filter(|pair| pair.2 <= radius)),
            "{} bits, radius {radius}",
            F::BITS
        );
    }
}

#[test]
fn pairs_need_no_index() {
    loose_pairs_equal_brute_force::<u64>(&[0, 1, 2, 3, 6, 16]);
    loose_pairs_equal_brute_force::<[u8; 5]>(&[0, 3]);
    loose_pairs_equal_brute_force::<[u8; 9]>(&[0, 1, 2, 5]);
    loose_pairs_equal_brute_force::<[u8; 32]>(&[0, 2, 8, 15, 40]);
    assert!(hamdex::pairs::<u64>(&[], u32::MAX, &hamdex::Options::new()).unwrap().is_empty());
}
