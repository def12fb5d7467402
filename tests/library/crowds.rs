//! Buckets, hits and clusters that are too large for the memory budget give the same answers.

use fastrand::Rng;
use hamdex::{AnyId, AnyIndex, Error, Hit, Id, Options, Plan};

use crate::support::reference::*;

const LITTLE: usize = 1 << 20;

#[test]
fn a_prefix_that_most_entries_share_is_searched_and_joined() {
    let mut rng = Rng::with_seed(40);
    let mut values = Vec::from_iter((0..90_000).map(|_| rng.u64(..1 << 48)));
    // Half of these leave the crowded prefix, and some are equal.
    let near = |_| values[rng.usize(..90_000)].flipped(rng.u32(0..5), &mut rng);
    let planted = Vec::from_iter((0..3000).map(near));
    values.extend(&planted);
    values.sort_unstable();
    // Equal values across the end of the first piece.
    let equal = values[37_000];
    values[37_000..38_000].fill(equal);
    let model = model_of::<u64, u64>(values);
    for memory in [LITTLE, 256 << 20] {
        let (index, _folder) =
            index_of(&model, &Options::new().memory(memory).map(memory > LITTLE).threads(2));
        let view = index.snapshot().unwrap().with_plan(Plan::Tables);
        view.preload().unwrap();
        let (_, stats) = view.query().radius(3).explain(equal).unwrap();
        assert_eq!(stats.plan, Plan::Tables);
        let hits = view.within_batch(&planted[..600], 3).unwrap();
        for (&query, hits) in planted.iter().zip(hits).step_by(10) {
            assert_eq!(plain(hits), search(&model, query, usize::MAX, 3));
        }
        let pairs = |plan| {
            let mut pairs =
                Vec::from_iter(view.with_plan(plan).pairs(4).unwrap().map(Result::unwrap));
            pairs.sort();
            pairs
        };
        assert!(pairs(Plan::Tables) == pairs(Plan::Scan));
        assert!(view.clusters(4).unwrap() == view.with_plan(Plan::Scan).clusters(4).unwrap());
    }
}

fn streams_equal_brute_force<I: TestId>() {
    let mut rng = Rng::with_seed(41);
    let of_crowd = |rng: &mut Rng| [0, 1, 3, u64::MAX][rng.usize(..4)];
    let value = |_| if rng.u8(..100) == 0 { rng.u64(..) } else { of_crowd(&mut rng) };
    let model = model_of::<I, u64>(Vec::from_iter((0..400_000).map(value)));
    let (index, folder) = index_of(&model, &Options::new());
    drop(index);
    let options = Options::new().memory(LITTLE).threads(2);
    let index = AnyIndex::open_read_only_with(folder.path().join("test.hdx"), &options).unwrap();
    let view = index.snapshot().unwrap();
    let any = |id: &I| AnyId::from(id.to_ref().into());

    let queries = [77 << 30, 1, u64::MAX, 5 << 40, u64::MAX - 1, u64::MAX - 2];
    for (k, radius) in [(usize::MAX, 1), (280_000, 64), (300, 1)] {
        let mut found = vec![Vec::new(); queries.len()];
        let keep = |query: usize, hit: Hit<AnyId>| -> Result<(), Error> {
            found[query].push((hit.distance, hit.id));
            Ok(())
        };
        let count = if radius == 1 { queries.len() } else { 1 };
        let bytes = Vec::from_iter(queries[..count].iter().flat_map(|query| query.to_be_bytes()));
        view.query().k(k).radius(radius).stream(&bytes, keep).unwrap();
        for (&query, found) in queries[..count].iter().zip(found) {
            let expected = search(&model, query, k, radius);
            assert!(expected.iter().map(|hit| (hit.0, any(&hit.1))).eq(found), "{k}, {query}");
        }
    }

    let (asker, _) = model.iter().find(|entry| *entry.1 == 1).unwrap();
    let left_out = model.keys().next_back().unwrap();
    let mut expected = search(&model, 1, usize::MAX, 1);
    expected.retain(|(_, id)| id != asker && id != left_out);
    let query = view.query().radius(1).except([any(left_out).to_ref()]);
    let found = query.near_id(any(asker).to_ref()).unwrap().unwrap();
    assert!(expected.iter().map(|hit| (hit.0, any(&hit.1))).eq(plain(found)));

    let ids_where = |test: fn(u64) -> bool| {
        Vec::from_iter(model.iter().filter(|entry| test(*entry.1)).map(|entry| any(entry.0)))
    };
    let mut expected = [ids_where(|value| value < 4), ids_where(|value| value == u64::MAX)];
    expected.sort();
    assert!(view.query().radius(1).clusters().unwrap() == expected);
}

#[test]
fn streams_of_numbers() {
    streams_equal_brute_force::<u64>();
}

#[test]
fn streams_of_texts() {
    streams_equal_brute_force::<String>();
}

/// By a flood fill, since crowds have too many pairs to list.
fn groups_within(model: &Model<u64, u64>, radius: u32) -> Vec<Vec<u64>> {
    let mut rest = Vec::from_iter(model.clone());
    let mut groups = Vec::new();
    while let Some(first) = rest.pop() {
        let mut group = vec![first];
        let mut next = 0;
        while let Some(&(_, reached)) = group.get(next) {
            group.extend(rest.extract_if(.., |other| (reached ^ other.1).count_ones() <= radius));
            next += 1;
        }
        group.sort_unstable();
        groups
            .extend((group.len() > 1).then(|| Vec::from_iter(group.iter().map(|member| member.0))));
    }
    groups.sort();
    groups
}

#[test]
fn crowds_are_grouped_without_tables() {
    let mut rng = Rng::with_seed(42);
    let apart = rng.u64(..);
    let start = rng.u64(..);
    // The first three centres make a chain of crowds that meet only at their edges.
    let centres = [start, start ^ 0x3fff, start ^ 0xfff_ffff, apart, !apart];
    let value = |_| match centres.get(rng.usize(..6)) {
        Some(centre) => centre.flipped(rng.u32(0..7), &mut rng),
        None => rng.u64(..),
    };
    let chained = Vec::from_iter((0..6000).map(value));
    // At radius 8, a single pair joins these two crowds.
    let member = |number: u64| (start ^ (number % 2 * 0xffff)).flipped(3, &mut rng);
    let bridged = Vec::from_iter((0..14_000).map(member).chain([start ^ 0xf, start ^ 0xfff]));

    for (values, radii) in [(chained, &[3, 6, 14][..]), (bridged, &[8])] {
        let model = model_of::<u64, u64>(values);
        let mut earlier = model.clone();
        let later = earlier.split_off(model.keys().nth_back(700).unwrap());
        let expected = Vec::from_iter(radii.iter().map(|&radius| groups_within(&model, radius)));
        for memory in [LITTLE, 256 << 20] {
            let (index, _folder) = index_of(&earlier, &Options::new().memory(memory).threads(2));
            index.bulk_load(later.clone()).unwrap();
            let view = index.snapshot().unwrap().with_plan(Plan::Scan);
            for (&radius, expected) in radii.iter().zip(&expected) {
                assert!(view.clusters(radius).unwrap() == *expected, "{memory}, {radius}");
            }
        }
    }
}
