//! Random filters, each with a plain function that says the same.

use std::sync::Arc;

use fastrand::Rng;
use hamdex::{AnyId, Filter, IdRef, Item};

use super::item_reference::{IDS, Items};
use super::reference::{TestBits, TestId};

type Test<I, F> = Arc<dyn Fn(&I, &Item<F>) -> bool>;

/// A filter, and the same conditions as a plain function.
#[derive(Clone)]
pub struct TestedFilter<I, F> {
    pub filter: Filter<'static>,
    pub passes: Test<I, F>,
}

impl<I: TestId, F: TestBits> TestedFilter<I, F> {
    pub fn chosen(&self, items: &Items<I, F>) -> Items<I, F> {
        let passing = items.iter().filter(|(id, item)| (self.passes)(id, item));
        passing.map(|(id, item)| (id.clone(), item.clone())).collect()
    }

    pub fn random(rng: &mut Rng) -> Self {
        let mut all = TestedFilter { filter: Filter::new(), passes: Arc::new(|_, _| true) };
        for _ in 0..rng.usize(..3) {
            all = all.narrowed(rng);
        }
        all
    }

    /// Adds one random condition.
    fn narrowed(self, rng: &mut Rng) -> Self {
        let site = rng.i64(0..8);
        let time = rng.i64(-55..55);
        let start = I::numbered(rng.u64(..IDS));
        let end = I::numbered(rng.u64(..IDS));
        let listed = Vec::from_iter((0..rng.usize(..400)).map(|_| I::numbered(rng.u64(..IDS))));
        let ids = listed.iter().map(|id| Into::<IdRef>::into(id.to_ref()));
        let span = Into::<IdRef>::into(start.to_ref())..end.to_ref().into();

        let TestedFilter { filter, passes } = self;
        let with = |filter, test: Test<I, F>| TestedFilter {
            filter,
            passes: Arc::new(move |id, item| passes(id, item) && test(id, item)),
        };
        match rng.u8(..9) {
            0 | 1 => with(
                filter.attribute("site", site..=site),
                Arc::new(move |_, item| item.attributes["site"] == site),
            ),
            2 => with(
                filter.attribute("time", ..time),
                Arc::new(move |_, item| item.attributes["time"] < time),
            ),
            3 => with(
                filter.attribute_in_any("time", [time..=i64::MAX, -9..=3, -20..=-5]),
                Arc::new(move |_, item| {
                    item.attributes["time"] >= time || (-20..=3).contains(&item.attributes["time"])
                }),
            ),
            4 => with(filter.only(ids), Arc::new(move |id, _| listed.contains(id))),
            5 => with(filter.except(ids), Arc::new(move |id, _| !listed.contains(id))),
            6 => with(filter.range(span), Arc::new(move |id, _| (&start..&end).contains(&id))),
            7 => with(
                filter.except_range(span),
                Arc::new(move |id, _| !(&start..&end).contains(&id)),
            ),
            _ => with(
                filter.predicate(|id| AnyId::from(id).to_string().ends_with(['1', '2', '5'])),
                Arc::new(|id, _| id.to_string().ends_with(['1', '2', '5'])),
            ),
        }
    }
}
