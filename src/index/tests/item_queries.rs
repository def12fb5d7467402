//! Each kind of query on one snapshot of items, against brute force.

use hamdex::{Error, Filter, Query, Snapshot};

use super::item_reference::{Items, least, matched, pairs, search};
use super::reference::{TestBits, TestId, connected, nested, plain, sorted};

/// One snapshot, with the conditions and limits of the queries on it.
pub struct Case<'a, F: TestBits, I: TestId> {
    pub view: Snapshot<F, I>,
    pub model: &'a Items<I, F>,
    pub filter: Filter<'static>,
    /// The items that pass the filter.
    pub chosen: Items<I, F>,
    pub k: usize,
    pub radius: u32,
}

impl<F: TestBits, I: TestId> Case<'_, F, I> {
    pub fn query(&self) -> Query<'static, F, I> {
        self.view.query().matching(&self.filter)
    }

    fn limited_query(&self) -> Query<'static, F, I> {
        self.query().k(self.k).radius(self.radius)
    }

    pub fn compare_searches(&self, queries: &[F]) {
        let limited = self.limited_query();
        for (&query, batched) in queries.iter().zip(nested(limited.near_each(queries).unwrap())) {
            let expected = search(&self.chosen, &[query], self.k, self.radius);
            assert_eq!(plain(limited.near(query).unwrap()), expected);
            assert_eq!(batched, expected);
        }
    }

    pub fn compare_together(&self, queries: &[F]) {
        let matched = |id: &I| {
            let stored = &self.chosen[id].fingerprints;
            queries.iter().filter(|&&query| least(stored, &[query]) <= 4).count()
        };
        let mut expected = search(&self.chosen, queries, usize::MAX, 4);
        expected.sort_by_key(|(_, id)| std::cmp::Reverse(matched(id)));
        expected.truncate(self.k);

        let found = self.query().k(self.k).radius(4).together(queries).unwrap();
        assert!(found.iter().all(|hit| hit.matched as usize == matched(&hit.id)));
        assert!(found.into_iter().map(|hit| (hit.distance, hit.id)).eq(expected));
    }

    fn neighbours(&self, id: &I) -> Vec<(u32, I)> {
        let asking = &self.model[id].fingerprints;
        let hits = search(&self.chosen, asking, self.k.saturating_add(1), self.radius);
        hits.into_iter().filter(|(_, found)| found != id).take(self.k).collect()
    }

    pub fn compare_graph(&self, asker: Option<&I>) {
        let limited = self.limited_query();
        if let Some(id) = asker {
            assert_eq!(plain(limited.near_id(id.to_ref()).unwrap().unwrap()), self.neighbours(id));
        }
        let graph = limited.graph().take(8).map(Result::unwrap).map(|(id, hits)| (id, plain(hits)));
        assert!(graph.eq(self.model.keys().take(8).map(|id| (id.clone(), self.neighbours(id)))));
    }

    pub fn compare_matched(&self, radius: u32, count: u32) {
        let query = || self.query().radius(radius).matched(count);
        let mut expected = pairs(&self.chosen, self.model, radius);
        expected.retain(|(a, b, _)| {
            let [a, b] = [a, b].map(|id| &self.model[id].fingerprints);
            matched(a, b, radius).min(matched(b, a, radius)) >= count as usize
        });
        assert!(sorted(query().pairs_against(&self.view).unwrap()) == expected);

        expected.retain(|(a, b, _)| a < b && self.chosen.contains_key(b));
        assert!(sorted(query().pairs().unwrap()) == expected);
        assert!(query().clusters().unwrap() == connected(&expected));
    }

    pub fn compare_pairs(&self, radius: u32) {
        let query = || self.query().radius(radius);
        let mut expected = pairs(&self.chosen, self.model, radius);
        assert!(sorted(query().pairs_against(&self.view).unwrap()) == expected);

        let mut edges = Vec::new();
        let streamed = query().stream_graph(|asker, hit| {
            edges.push((asker.clone(), hit.distance, hit.id));
            Ok::<(), Error>(())
        });
        streamed.unwrap();
        let others = expected.iter().filter(|(found, asker, _)| found != asker).cloned();
        let mut expected_edges =
            Vec::from_iter(others.map(|(found, asker, distance)| (asker, distance, found)));
        expected_edges.sort();
        assert!(edges == expected_edges);

        expected.retain(|(a, b, _)| a < b && self.chosen.contains_key(b));
        assert!(sorted(query().pairs().unwrap()) == expected);
        let groups = connected(&expected);
        assert!(query().clusters().unwrap() == groups);

        let mut members = Vec::new();
        let streamed = query().stream_clusters(|group, id| {
            members.push((group, id));
            Ok::<(), Error>(())
        });
        streamed.unwrap();
        let numbered =
            |(number, group): (u64, Vec<I>)| group.into_iter().map(move |id| (number, id));
        assert!((0..).zip(groups).flat_map(numbered).eq(members));
    }
}
