//! Items through every write, merge and query, against a map and brute force.

use std::sync::Arc;

use fastrand::Rng;
use hamdex::{AnyId, Filter, IdRef, Index, Item, Options, Plan, Snapshot, Writer};

use super::item_queries::Case;
use super::item_reference::{Items, search};
use super::reference::{Shape, TestBits, TestId, generate, load_index, plain};
use crate::index::state::options::Thresholds;

type Test<I, F> = Arc<dyn Fn(&I, &Item<F>) -> bool>;

/// A filter, and the same conditions as a plain function.
#[derive(Clone)]
struct TestedFilter<I, F> {
    filter: Filter<'static>,
    passes: Test<I, F>,
}

impl<I: TestId, F: TestBits> TestedFilter<I, F> {
    fn chosen(&self, items: &Items<I, F>) -> Items<I, F> {
        let passing = items.iter().filter(|(id, item)| (self.passes)(id, item));
        passing.map(|(id, item)| (id.clone(), item.clone())).collect()
    }
}

const IDS: u64 = 500;

struct Run<F, I> {
    rng: Rng,
    model: Items<I, F>,
    /// Reused, so that there are many ties.
    pool: Vec<F>,
    is_multi: bool,
    /// Kept across commits, as a service would.
    filters: Vec<TestedFilter<I, F>>,
}

impl<F: TestBits, I: TestId> Run<F, I> {
    fn id(&mut self) -> I {
        I::numbered(self.rng.u64(..IDS))
    }

    fn fingerprints(&mut self, most: usize) -> Vec<F> {
        let rng = &mut self.rng;
        let mut centre = self.pool[0];
        let next = |position| {
            if position == 0 || rng.u8(..4) == 0 {
                centre = self.pool[rng.usize(..self.pool.len())];
            }
            centre.flipped(rng.u32(0..4), rng)
        };
        (0..most).map(next).collect()
    }

    fn item(&mut self) -> Item<F> {
        let count = if self.is_multi { 1 + (self.rng.usize(..40) >> self.rng.u32(..6)) } else { 1 };
        let data = vec![self.rng.u8(..); [0, 0, 3, 16, 1500][self.rng.usize(..5)]];
        let time =
            [self.rng.i64(-50..50), i64::MIN, i64::MAX][self.rng.usize(..20).saturating_sub(17)];
        let item = Item::new(self.fingerprints(count)).data(data);
        item.attribute("site", self.rng.i64(0..8)).attribute("time", time)
    }

    fn filter(&mut self) -> TestedFilter<I, F> {
        let mut all = TestedFilter { filter: Filter::new(), passes: Arc::new(|_, _| true) };
        for _ in 0..self.rng.usize(..3) {
            all = self.narrowed(all);
        }
        all
    }

    /// Adds one random condition.
    fn narrowed(&mut self, earlier: TestedFilter<I, F>) -> TestedFilter<I, F> {
        let site = self.rng.i64(0..8);
        let time = self.rng.i64(-55..55);
        let start = self.id();
        let end = self.id();
        let listed = Vec::from_iter((0..self.rng.usize(..400)).map(|_| self.id()));
        let ids = listed.iter().map(|id| Into::<IdRef>::into(id.to_ref()));
        let span = Into::<IdRef>::into(start.to_ref())..end.to_ref().into();

        let TestedFilter { filter, passes } = earlier;
        let with = |filter, test: Test<I, F>| TestedFilter {
            filter,
            passes: Arc::new(move |id, item| passes(id, item) && test(id, item)),
        };
        match self.rng.u8(..9) {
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

    /// One of the kept filters, which now and then makes way for a new one.
    fn kept_filter(&mut self) -> TestedFilter<I, F> {
        let number = self.rng.usize(..self.filters.len());
        let kept = self.filters[number].clone();
        if self.rng.u8(..3) == 0 {
            self.filters[number] = self.filter();
        }
        kept
    }

    /// In a multi index, each item comes in pieces that lie apart.
    fn load(&mut self, index: &Index<F, I>) {
        let count = self.rng.usize(..300) >> self.rng.u32(..7);
        let items = Items::from_iter((0..count).map(|_| (self.id(), self.item())));
        let mut later = Vec::new();
        let mut rows = Vec::from_iter(items.clone());
        for (id, item) in &mut rows {
            let mut rest = item.clone();
            rest.fingerprints =
                item.fingerprints.split_off(self.rng.usize(1..=item.fingerprints.len()));
            if !rest.fingerprints.is_empty() {
                [&mut item.data, &mut rest.data, &mut Vec::new()][self.rng.usize(..3)].clear();
                later.push((id.clone(), rest));
            }
        }
        self.rng.shuffle(&mut rows);
        let added = items.keys().filter(|id| !self.model.contains_key(id)).count() as u64;
        let summary = index.load_items(rows.into_iter().chain(later)).unwrap();
        assert_eq!((summary.added, summary.replaced), (added, items.len() as u64 - added));
        self.model.extend(items);
    }

    fn change(&mut self, tx: &mut Writer<F, I>, model: &mut Items<I, F>) {
        let id = self.id();
        let item = self.item();
        let before = model.len() as u64;
        match self.rng.u8(..68) {
            0..30 => {
                tx.insert_item(id.to_ref(), &item).unwrap();
                model.insert(id, item);
            }
            30..40 => assert_eq!(tx.remove(id.to_ref()).unwrap(), model.remove(&id).is_some()),
            40..50 => {
                let nearest = tx.insert_unless_near(id.to_ref(), &item, 1).unwrap();
                assert_eq!(
                    plain(Vec::from_iter(nearest.clone())),
                    search(model, &item.fingerprints, 1, 1)
                );
                model.extend(nearest.is_none().then_some((id, item)));
            }
            50 => {
                let TestedFilter { filter, passes } = self.filter();
                let filter = filter.attribute("site", ..2);
                model.retain(|id, item| !passes(id, item) || item.attributes["site"] >= 2);
                assert_eq!(tx.remove_matching(&filter).unwrap(), before - model.len() as u64);
            }
            51 => {
                let last = model
                    .range(&id..)
                    .nth(self.rng.usize(..30))
                    .map_or(id.clone(), |(later, _)| later.clone());
                model.retain(|stored, _| !(&id..&last).contains(&stored));
                assert_eq!(
                    tx.remove_range(id.to_ref()..last.to_ref()).unwrap(),
                    before - model.len() as u64
                );
            }
            60.. => self.insert_unless_near_among(tx, model, id, item),
            _ => {
                let query = item.fingerprints[0];
                assert_eq!(
                    plain(tx.nearest(query, 5).unwrap()),
                    search(model, &[query], 5, F::BITS)
                );
                assert_eq!(
                    tx.get(id.to_ref()).unwrap(),
                    model.get(&id).map(|stored| stored.fingerprints[0])
                );
            }
        }
    }

    fn insert_unless_near_among(
        &mut self,
        tx: &mut Writer<F, I>,
        model: &mut Items<I, F>,
        id: I,
        item: Item<F>,
    ) {
        let among = self.kept_filter();
        let radius = self.rng.u32(..7);
        let nearest = tx.insert_unless_near_among(id.to_ref(), &item, radius, &among.filter);
        let nearest = plain(Vec::from_iter(nearest.unwrap()));
        assert_eq!(nearest, search(&among.chosen(model), &item.fingerprints, 1, radius));
        if nearest.is_empty() {
            model.insert(id, item);
        }
    }

    fn write(&mut self, index: &Index<F, I>) {
        let mut model = self.model.clone();
        let mut tx = index.write().unwrap();
        (0..self.rng.usize(..150) >> self.rng.u32(..7))
            .for_each(|_| self.change(&mut tx, &mut model));
        if self.rng.u8(..6) > 0 {
            tx.commit().unwrap();
            self.model = model;
        }
    }

    fn compare_contents(&mut self, view: &Snapshot<F, I>) {
        let rows = self
            .model
            .iter()
            .flat_map(|(id, item)| item.fingerprints.iter().map(|&row| (id.clone(), row)));
        assert!(view.iter().map(Result::unwrap).eq(rows.clone()));
        assert_eq!(
            (view.len(), view.info().fingerprints),
            (self.model.len() as u64, rows.count() as u64)
        );
        assert!(view.query().items().map(Result::unwrap).eq(self.model.clone()));
        for id in [(); 5].map(|()| self.id()) {
            let item = self.model.get(&id);
            let id = id.to_ref();
            assert_eq!(view.item(id).unwrap().as_ref(), item);
            assert_eq!(view.get(id).unwrap(), item.map(|item| item.fingerprints[0]));
            assert_eq!(
                view.attribute(id, "time").unwrap(),
                item.map(|item| item.attributes["time"])
            );
            assert_eq!(view.data(id).unwrap(), item.map(|item| item.data.clone()));
        }
    }

    fn compare_queries(&mut self, view: &Snapshot<F, I>) {
        let among = self.kept_filter();
        let plan = [Plan::Auto, Plan::Tables, Plan::Scan, Plan::Join][self.rng.usize(..4)];
        let (k, radius) =
            [(usize::MAX, 3), (7, 6), (3, F::BITS), (1, F::BITS)][self.rng.usize(..4)];
        let queries = self.fingerprints(6);
        let case = Case {
            view: view.with_plan(plan),
            model: &self.model,
            chosen: among.chosen(&self.model),
            filter: among.filter,
            k,
            radius,
        };

        assert!(case.query().items().map(Result::unwrap).eq(case.chosen.clone()));
        case.compare_searches(&queries);
        case.compare_together(&queries);
        case.compare_graph(self.model.keys().nth(self.rng.usize(..=self.model.len())));
        if self.rng.u8(..4) == 0 {
            case.compare_pairs(self.rng.u32(..3));
        }
    }
}

fn follows_the_model<F: TestBits, I: TestId>(
    is_multi: bool,
    tables: u32,
    map: bool,
    segment_rows: u32,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("items.hdx");
    let mut options =
        Options::new().tables(tables).map(map).multi(is_multi).attributes(["time", "site"]);
    options.memory = if map { 1 << 30 } else { 100 << 10 };
    options.thresholds = Thresholds { journal_weight: 120, merge_ratio: 1, segment_rows };
    let mut rng = Rng::with_seed(tables.into());
    let pool = generate(Shape::Uniform, 150, &mut rng);
    let mut run = Run::<F, I> { rng, model: Items::new(), pool, is_multi, filters: Vec::new() };
    run.filters = (0..4).map(|_| run.filter()).collect();
    let mut index = Index::create_with(&path, &options).unwrap();
    let mut most_segments = 0;
    for step in 0..45 {
        match run.rng.u8(..14) {
            0..4 => run.load(&index),
            4..11 => run.write(&index),
            11 => index.compact().unwrap(),
            12 => {
                let copy = folder.path().join(format!("{step}.hdx"));
                index.backup(&copy).unwrap();
                let copy = Index::open_read_only(copy).unwrap().snapshot().unwrap();
                let other =
                    Index::temporary(&folder, &options.clone().attributes(["site", "time"]))
                        .unwrap();
                load_index(&other, &copy).unwrap();
                run.compare_contents(&other.snapshot().unwrap());
            }
            _ => {
                drop(index);
                hamdex::check(&path, &options).unwrap();
                index = Index::open_with(&path, &options).unwrap();
            }
        }
        let view = index.snapshot().unwrap();
        most_segments = most_segments.max(view.info().segments);
        run.compare_contents(&view);
        run.compare_queries(&view);
        if run.rng.u8(..5) == 0 {
            view.preload().unwrap();
        }
    }
    hamdex::check(&path, &options).unwrap();
    assert!(most_segments >= 3, "{most_segments} segments");
}

#[test]
fn several_fingerprints_for_a_number() {
    follows_the_model::<u64, u64>(true, 4, true, 1 << 20);
    follows_the_model::<[u8; 9], u64>(true, 0, false, 700);
}

#[test]
fn several_fingerprints_for_a_text() {
    follows_the_model::<u128, String>(true, 8, false, 1 << 20);
    follows_the_model::<u64, String>(true, 3, true, 500);
}

#[test]
fn one_fingerprint_with_attributes_and_data() {
    follows_the_model::<u64, u64>(false, 4, false, 100);
    follows_the_model::<[u8; 32], String>(false, 16, true, 1 << 20);
}
