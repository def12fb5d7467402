//! Every whole job equals brute force with the join forced, and large jobs choose it by themselves.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use hamdex::{Error, Index, Item, Kernel, Options, Plan, Progress, Query, Snapshot, Stage};
use tempfile::TempDir;

use crate::support::reference::*;

/// Uniform values, near copies, ties and crowds. Half of the time, most bits are constant.
fn skewed<F: TestBits>(count: usize, rng: &mut Rng) -> Vec<F> {
    let mut values = generate::<F>(Shape::Uniform, count / 4, rng);
    values.extend(generate::<F>(Shape::Clustered, count / 2, rng));
    values.extend(generate::<F>(Shape::Equal, count / 8, rng));
    while values.len() < count {
        values.push(values[rng.usize(..values.len())].flipped(rng.u32(..5), rng));
    }
    rng.shuffle(&mut values);
    let free: [u8; 32] =
        if rng.bool() { [0xff; 32] } else { std::array::from_fn(|_| rng.u8(..) & rng.u8(..)) };
    let masked =
        |value: F| F::from_bytes(std::array::from_fn(|byte| value.bytes()[byte] & free[byte]));
    values.into_iter().map(masked).collect()
}

/// An index of `model`. If `is_aged`, it has two segments, removed rows and a journal.
fn stored<F: TestBits, I: TestId>(
    model: &Model<I, F>,
    is_aged: bool,
    options: &Options,
) -> (Index<F, I>, TempDir) {
    if !is_aged {
        return index_of(model, options);
    }
    let mut first = model.clone();
    let some =
        |step, skip| model.iter().skip(skip).step_by(step).map(|(id, value)| (id.clone(), *value));
    some(9, 0).chain(some(20, 1)).for_each(|(id, _)| _ = first.insert(id, F::from_bytes([1; 32])));
    let (index, folder) = index_of(&first, options);
    index.bulk_load(some(9, 0)).unwrap();
    let mut writer = index.write().unwrap();
    some(20, 1).for_each(|(id, value)| writer.insert(id.to_ref(), value).unwrap());
    writer.commit().unwrap();
    (index, folder)
}

fn compare_batches<F: TestBits, I: TestId>(
    query: Query<F, I>,
    (model, chosen): (&Model<I, F>, &Model<I, F>),
    queries: &[F],
    (k, radius): (usize, u32),
    case: &str,
) {
    let query = query.k(k).radius(radius);
    let flat = query.near_each(queries).unwrap();
    assert_eq!(flat.ranges().len(), queries.len());
    for (&asked, range) in queries.iter().zip(flat.ranges()) {
        let found = range.map(|place| (flat.distances[place], flat.ids[place].clone()));
        assert!(found.eq(search(chosen, asked, k, radius)), "{case}, k {k}");
    }
    let neighbours = |(id, &value): (&I, &F)| {
        let hits = search(chosen, value, k.saturating_add(1), radius).into_iter();
        (id.clone(), Vec::from_iter(hits.filter(|hit| hit.1 != *id).take(k)))
    };
    let graph = query.graph().map(Result::unwrap).map(|(id, hits)| (id, plain(hits)));
    assert!(graph.eq(model.iter().map(neighbours)), "{case}, k {k}");
}

fn jobs_equal_brute_force<F: TestBits, I: TestId>(step: usize) {
    let mut rng = Rng::with_seed(F::BITS.into());
    let kernels = Vec::from_iter(Kernel::available());
    let radii = (0..8).chain((8..F::BITS).step_by(step)).chain([F::BITS]);
    for (round, radius) in radii.enumerate() {
        let count = if radius <= F::BITS / 8 { 400 } else { 120 };
        let values = skewed::<F>(count + count / 2, &mut rng);
        let model = model_of::<I, F>(values[..count].to_vec());
        let others = &values[count..];
        let options = Options::new().memory([0, 1 << 30][rng.usize(..2)]).threads(rng.usize(1..=3));
        let (index, _folder) = stored(&model, rng.bool(), &options.clone().map(rng.bool()));
        let kernel = kernels[round % kernels.len()];
        let view = index.snapshot().unwrap().with_plan(Plan::Join).with_kernel(kernel);
        let mut chosen = model.clone();
        let is_filtered = rng.u8(..3) == 0;
        chosen.retain(|_, _| !is_filtered || rng.bool());
        let query = || match is_filtered {
            true => view.query().only(chosen.keys().map(I::to_ref)),
            false => view.query(),
        };
        let case = &format!("{} bits, radius {radius}, {kernel}", F::BITS);

        let mut expected = all_pairs(&chosen, &chosen, radius);
        expected.retain(|(a, b, _)| a < b);
        assert!(sorted(query().radius(radius).pairs().unwrap()) == expected, "{case}");
        assert!(query().radius(radius).clusters().unwrap() == connected(&expected), "{case}");
        let other_model = model_of::<u64, F>(others.to_vec());
        let other = index_of(&other_model, &options).0.snapshot().unwrap();
        let across = sorted(query().radius(radius).pairs_against(&other).unwrap());
        assert!(across == all_pairs(&chosen, &other_model, radius), "{case}");
        for goal in [(usize::MAX, radius), (rng.usize(1..12), [radius, F::BITS][round % 2])] {
            compare_batches(query(), (&model, &chosen), others, goal, case);
        }
    }
}

#[test]
fn jobs_on_64_bits() {
    jobs_equal_brute_force::<u64, u64>(2);
}

#[test]
fn jobs_on_40_bits_with_text_ids() {
    jobs_equal_brute_force::<[u8; 5], String>(6);
}

#[test]
fn jobs_on_72_bits() {
    jobs_equal_brute_force::<[u8; 9], u64>(7);
}

#[test]
fn jobs_on_200_bits() {
    jobs_equal_brute_force::<[u8; 25], u64>(15);
}

#[test]
fn a_small_index_asks_a_large_one_from_either_side() {
    let mut rng = Rng::with_seed(1);
    let values = skewed::<u64>(3100, &mut rng);
    let [large, small] =
        [&values[100..], &values[..100]].map(|values| model_of::<u64, u64>(values.to_vec()));
    let indexes = [&large, &small].map(|model| stored(model, true, &Options::new()));
    let [large_view, small_view] = indexes.each_ref().map(|(index, _)| index.snapshot().unwrap());
    for (view, model, other_view, other) in
        [(&large_view, &large, &small_view, &small), (&small_view, &small, &large_view, &large)]
    {
        let mut expected = all_pairs(model, other, 5);
        expected.retain(|(a, _, _)| a % 3 > 0);
        let found = view.query().radius(5).filter(|id| id % 3 > 0).pairs_against(other_view);
        assert!(!expected.is_empty() && sorted(found.unwrap()) == expected);
    }
}

/// Runs `work` with a callback, and returns whether that heard of a join.
fn is_joined(work: impl FnOnce(&(dyn Fn(Progress) -> ControlFlow<()> + Sync))) -> bool {
    let last = Mutex::new(None);
    work(&|progress| {
        if progress.stage == Stage::Pairing {
            *last.lock().unwrap() = Some((progress.done, progress.total));
        }
        ControlFlow::Continue(())
    });
    last.into_inner().unwrap().is_some_and(|(done, total)| Some(done) == total)
}

fn uniform_with_a_crowd(count: usize, memory: usize) -> Snapshot<u64> {
    let mut rng = Rng::with_seed(2);
    let index =
        Index::temporary(std::env::temp_dir(), &Options::new().memory(memory).threads(1)).unwrap();
    let value = |id: u64| if id % 97 == 5 { 0.flipped(2, &mut rng) } else { rng.u64(..) };
    index.bulk_load((0..).zip((0..count as u64).map(value))).unwrap();
    index.snapshot().unwrap()
}

#[test]
fn a_large_graph_is_joined_unasked_and_in_any_memory_equals_the_scan() {
    // In little memory the entries ask in several batches, and the hits of some do not fit.
    let cases = [(1 << 30, 3, 11), (1 << 30, usize::MAX, 9), (0, usize::MAX, 9)];
    for ((memory, k, radius), plan) in cases.into_iter().zip([Plan::Auto, Plan::Auto, Plan::Join]) {
        let view = uniform_with_a_crowd(120_000, memory).with_plan(plan);
        let scan = view.with_plan(Plan::Scan).with_threads(0);
        assert!(is_joined(|observer| {
            let found = view.query().k(k).radius(radius).on_progress(observer).graph();
            let expected = scan.query().k(k).radius(radius).graph();
            assert!(found.map(Result::unwrap).eq(expected.map(Result::unwrap)), "{memory}, {k}");
        }));
    }
}

#[test]
fn a_few_queries_are_not_joined() {
    let view = uniform_with_a_crowd(120_000, 1 << 30);
    let queries = generate::<u64>(Shape::Uniform, 1000, &mut Rng::with_seed(5));
    assert!(!is_joined(
        |observer| _ = view.query().radius(3).on_progress(observer).near_each(&queries).unwrap()
    ));
}

#[test]
fn a_join_can_be_cancelled_at_any_point() {
    let view = uniform_with_a_crowd(20_000, 1 << 30).with_plan(Plan::Join);
    let cancelled_at = |most: usize| {
        let calls = AtomicUsize::new(0);
        let observer = |_| match calls.fetch_add(1, Ordering::Relaxed) < most {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let outcome = view.query().radius(8).on_progress(observer).clusters();
        assert_eq!(matches!(outcome, Err(Error::Cancelled)), calls.into_inner() > most);
        outcome.is_err()
    };
    assert!((0..).take_while(|&most| cancelled_at(most)).count() > 15);
}

/// Its frames make 80 billion pairs.
#[test]
fn an_item_of_very_many_similar_fingerprints_is_not_compared_with_itself() {
    let mut rng = Rng::with_seed(3);
    let options = Options::new().multi(true);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("videos.hdx");
    let index = Index::<u64>::create_with(&path, &options).unwrap();
    let frames = Vec::from_iter((0..400_000).map(|_| rng.u64(..1 << 24)));
    let others = (1..5000).map(|id| (id, Item::new([rng.u64(..) | 0xffff << 48])));
    index.load_items([(0, Item::new(frames.clone()))].into_iter().chain(others)).unwrap();
    index.insert(7000, frames[9] ^ 3 << 40).unwrap();
    let view = index.snapshot().unwrap();
    for query in [view.query().radius(3), view.query().k(1)] {
        assert_eq!(plain(query.near_id(0).unwrap().unwrap()), [(2, 7000)]);
    }
    assert_eq!(sorted(view.pairs(3).unwrap()), [(0, 7000, 2)]);
    assert_eq!(view.clusters(3).unwrap(), [[0, 7000]]);

    index.load_items([(8000, Item::new(frames))]).unwrap();
    let expected = [(0, 7000, 2), (0, 8000, 0), (7000, 8000, 2)];
    assert_eq!(sorted(index.snapshot().unwrap().pairs(5).unwrap()), expected);
}

#[test]
fn items_in_crowds_equal_brute_force() {
    let mut rng = Rng::with_seed(6);
    let kernels = Vec::from_iter(Kernel::available());
    for (round, &kernel) in kernels.iter().cycle().take(12).enumerate() {
        let centres = generate::<[u8; 9]>(Shape::Uniform, 2, &mut rng);
        let mut items = Vec::<Vec<[u8; 9]>>::new();
        for id in 0..300 {
            let frames = if id % 50 == 0 { 150 } else { rng.usize(1..3) };
            let frame = |_| centres[rng.usize(..2)].flipped(rng.u32(2..6), &mut rng);
            let frames = Vec::from_iter((0..frames).map(frame));
            items.push(if id % 100 == 51 { items[id - 1].clone() } else { frames });
        }
        let options = Options::new().multi(true).threads(2);
        let index = Index::<[u8; 9]>::temporary(std::env::temp_dir(), &options).unwrap();
        index.load_items((0..).zip(items.iter().cloned().map(Item::new))).unwrap();
        let view = index.snapshot().unwrap().with_plan(Plan::Join).with_kernel(kernel);

        let radius = round as u32;
        let mut expected = Vec::new();
        for (a, b) in (0..300).flat_map(|a| (a + 1..300).map(move |b| (a, b))) {
            let distances =
                items[a].iter().flat_map(|&x| items[b].iter().map(move |&y| distance(x, y)));
            let least = distances.min().filter(|&least| least <= radius);
            expected.extend(least.map(|least| (a as u64, b as u64, least)));
        }
        assert!(sorted(view.pairs(radius).unwrap()) == expected, "radius {radius}");
        assert!(view.clusters(radius).unwrap() == connected(&expected), "radius {radius}");
    }
}

#[test]
fn threads_share_a_long_scan() {
    let mut rng = Rng::with_seed(4);
    let values = generate::<[u8; 24]>(Shape::Clustered, 1000, &mut rng);
    let model = Model::from_iter((0..1_100_000).map(|id: u64| (id, values[rng.usize(..1000)])));
    let (index, _folder) = index_of(&model, &Options::new().tables(0).threads(3));
    let threads = Mutex::new(std::collections::HashSet::new());
    let note_thread = |_| {
        threads.lock().unwrap().insert(std::thread::current().id());
        true
    };
    for (k, radius, first) in [(10, 192, 0), (3000, 192, 1001), (usize::MAX, 9, 77)] {
        let query = index.snapshot().unwrap().query().k(k).radius(radius).range(first..);
        let mut expected = search(&model, values[0], usize::MAX, radius);
        expected.retain(|hit| hit.1 >= first);
        expected.truncate(k);
        assert!(plain(query.filter(|&id| note_thread(id)).near(values[0]).unwrap()) == expected);
    }
    // A helper that starts late may find nothing left to do.
    let query = index.snapshot().unwrap().query().k(1).filter(|&id| note_thread(id));
    let has_helper = |_| query.near(values[0]).is_ok() && threads.lock().unwrap().len() > 1;
    assert!((0..500).any(has_helper));
}
