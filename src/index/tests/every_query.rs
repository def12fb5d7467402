//! Each kind of query on one snapshot, against brute force.

use fastrand::Rng;
use hamdex::{Error, Hit, Options, Plan, Query, Snapshot};

use super::reference::*;

/// A query with conditions, and the entries that meet them.
struct Case<F: TestBits, I: TestId> {
    query: Box<dyn Fn() -> Query<'static, F, I>>,
    chosen: Model<I, F>,
}

#[derive(Clone, Copy)]
enum Condition {
    Only,
    Predicate,
    Except,
    Range,
    None,
}

fn random_case<F: TestBits, I: TestId>(
    view: &Snapshot<F, I>,
    model: &Model<I, F>,
    rng: &mut Rng,
) -> Case<F, I> {
    use Condition::{Except, Only, Predicate, Range};

    let view = view.with_plan([Plan::Auto, Plan::Tables, Plan::Scan, Plan::Join][rng.usize(..4)]);
    let share = [20, 200][rng.usize(..2)];
    let condition = [Only, Predicate, Except, Range, Condition::None][usize::from(rng.u8(..5))];
    let listed = Vec::from_iter((0..6000).filter(|_| rng.u8(..) < share).map(I::numbered));
    let set = std::collections::BTreeSet::from_iter(listed.clone());
    let [start, end] = [0; 2].map(|_| I::numbered(rng.u64(..6000)));

    let mut chosen = model.clone();
    chosen.retain(|id, _| match condition {
        Only | Predicate => set.contains(id),
        Except => !set.contains(id),
        Range => (&start..&end).contains(&id),
        Condition::None => true,
    });
    let query = move || match condition {
        Only => view.query().only(listed.iter().map(I::to_ref)),
        Predicate => {
            let set = set.clone();
            view.query().filter(move |id| set.contains(id))
        }
        Except => view.query().except(listed.iter().map(I::to_ref)),
        Range => view.query().range(start.to_ref()..end.to_ref()),
        Condition::None => view.query(),
    };
    Case { query: Box::new(query), chosen }
}

pub fn compare_searches<F: TestBits, I: TestId>(
    view: &Snapshot<F, I>,
    model: &Model<I, F>,
    queries: &[F],
    rng: &mut Rng,
) {
    let Case { query, chosen } = random_case(view, model, rng);
    let (k, radius) = [(usize::MAX, 4), (7, 6), (3, F::BITS)][rng.usize(..3)];
    let query = query().k(k).radius(radius);
    let flat = query.near_each(queries).unwrap();
    let mut streamed = vec![Vec::new(); queries.len()];
    let keep = |number: usize, hit: Hit<I>| -> Result<(), Error> {
        streamed[number].push((hit.distance, hit.id));
        Ok(())
    };
    query.stream(queries, keep).unwrap();
    for ((&fingerprint, batched), streamed) in queries.iter().zip(nested(flat)).zip(streamed) {
        let expected = search(&chosen, fingerprint, k, radius);
        assert_eq!(plain(query.near(fingerprint).unwrap()), expected);
        assert_eq!(batched, expected);
        assert_eq!(streamed, expected);
    }

    let neighbours = |id: &I| {
        let others = search(&chosen, model[id], k.saturating_add(1), radius).into_iter();
        Vec::from_iter(others.filter(|hit| hit.1 != *id).take(k))
    };
    if let Some(id) = model.keys().nth(rng.usize(..=model.len())) {
        assert_eq!(plain(query.near_id(id.to_ref()).unwrap().unwrap()), neighbours(id));
    }
    let graph = query.graph().take(5).map(Result::unwrap).map(|(id, hits)| (id, plain(hits)));
    assert!(graph.eq(model.keys().take(5).map(|id| (id.clone(), neighbours(id)))));
}

pub fn compare_pairs<F: TestBits, I: TestId>(
    view: &Snapshot<F, I>,
    model: &Model<I, F>,
    others: &[F],
    rng: &mut Rng,
) {
    let Case { query, chosen } = random_case(view, model, rng);
    let radius = rng.u32(..3);
    let mut expected = all_pairs(&chosen, &chosen, radius);
    expected.retain(|(a, b, _)| a < b);
    assert!(sorted(query().radius(radius).pairs().unwrap()) == expected);
    assert!(query().radius(radius).clusters().unwrap() == connected(&expected));

    let others = model_of::<u64, F>(others.iter().copied());
    let other = index_of(&others, &Options::new()).0.snapshot().unwrap().with_plan(Plan::Tables);
    assert!(
        sorted(query().radius(3).pairs_against(&other).unwrap()) == all_pairs(&chosen, &others, 3)
    );
    assert!(
        sorted(other.query().radius(3).pairs_against(view).unwrap())
            == all_pairs(&others, model, 3)
    );
}
