//! Items through every write, merge and query, against a map and brute force.

use std::collections::BTreeSet;

use fastrand::Rng;
use hamdex::{Index, Options, Plan, Snapshot, Writer};

use super::item_filters::TestedFilter;
use super::item_queries::Case;
use super::item_reference::{Change, Draft, IDS, Items, search};
use super::reference::{Shape, TestBits, TestId, generate, load_index, plain};
use crate::index::state::options::Thresholds;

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

    /// A change that gives all attributes if `is_whole`, and else any.
    fn change(&mut self, is_whole: bool) -> Change<F> {
        let count = if self.is_multi { 1 + (self.rng.usize(..40) >> self.rng.u32(..6)) } else { 1 };
        let data = vec![self.rng.u8(..); [0, 3, 16, 1500][self.rng.usize(..4)]];
        let time =
            [self.rng.i64(-50..50), i64::MIN, i64::MAX][self.rng.usize(..20).saturating_sub(17)];
        let all = [("site".into(), self.rng.i64(0..8)), ("time".into(), time)];
        Change {
            attributes: all.into_iter().filter(|_| is_whole || self.rng.bool()).collect(),
            data: (self.rng.u8(..3) > 0).then_some(data),
            fingerprints: self.fingerprints(count),
        }
    }

    /// A change that needs no fingerprints, and mostly has none.
    fn update(&mut self) -> Change<F> {
        let mut change = self.change(false);
        if self.rng.u8(..8) > 0 {
            change.fingerprints.clear();
        }
        change
    }

    /// One of the kept filters, which now and then makes way for a new one.
    fn kept_filter(&mut self) -> TestedFilter<I, F> {
        let number = self.rng.usize(..self.filters.len());
        let kept = self.filters[number].clone();
        if self.rng.u8(..3) == 0 {
            self.filters[number] = TestedFilter::random(&mut self.rng);
        }
        kept
    }

    /// Parts a change into two rows that say the same between them.
    fn split(&mut self, mut first: Change<F>) -> (Change<F>, Option<Change<F>>) {
        let mut later = first.clone();
        if self.is_multi {
            let count = first.fingerprints.len();
            later.fingerprints = first.fingerprints.split_off(self.rng.usize(1..=count));
        }
        if later.fingerprints.is_empty() {
            return (first, None);
        }
        let lesser = if self.rng.bool() { &mut first } else { &mut later };
        lesser.attributes.retain(|_, _| self.rng.bool());
        lesser.data.take_if(|_| self.rng.bool());
        (first, Some(later))
    }

    /// Each item comes in pieces that lie apart.
    fn load(&mut self, index: &Index<F, I>) {
        let count = self.rng.usize(..300) >> self.rng.u32(..7);
        let ids = BTreeSet::from_iter((0..count).map(|_| self.id()));
        let added = ids.iter().filter(|id| !self.model.contains_key(id)).count() as u64;
        let mut loader = index.load().unwrap();
        let appends = self.is_multi && self.rng.u8(..3) == 0;
        if appends {
            loader.append().unwrap();
        }

        let mut rows = Vec::new();
        let mut later_rows = Vec::new();
        for id in &ids {
            let change = self.change(!self.model.contains_key(id));
            let fingerprints = change.apply(&mut self.model, id);
            if !appends {
                fingerprints.clear();
            }
            fingerprints.extend(&change.fingerprints);
            let (first, later) = self.split(change);
            rows.push((id, first));
            later_rows.extend(later.map(|later| (id, later)));
        }
        self.rng.shuffle(&mut rows);
        for (id, row) in rows.into_iter().chain(later_rows) {
            loader.push_item(id.to_ref(), &row.to_item()).unwrap();
        }
        let summary = loader.commit().unwrap();
        assert_eq!(
            (summary.added, summary.replaced - summary.repeated),
            (added, ids.len() as u64 - added)
        );
    }

    /// Half of the time it is one of a few, so that a transaction comes to it again.
    fn busy_id(&mut self) -> I {
        if self.rng.bool() { I::numbered(self.rng.u64(..8)) } else { self.id() }
    }

    fn step(&mut self, tx: &mut Writer<F, I>, draft: &mut Draft<I, F>) {
        let id = self.busy_id();
        let is_present = draft.items.contains_key(&id);
        let change = self.change(!is_present);
        match self.rng.u8(..90) {
            0..30 => {
                tx.insert_item(id.to_ref(), &change.to_item()).unwrap();
                draft.insert(&id, &change);
            }
            30..38 if self.is_multi => {
                tx.append(id.to_ref(), change.to_item()).unwrap();
                draft.append(&id, &change);
            }
            30..50 => self.update_some(tx, draft, &id),
            50..64 => self.insert_unless_near(tx, draft, &id, &change),
            64..76 => self.remove_some(tx, &mut draft.items, id),
            76..80 if !is_present => {
                let mut lacking = change.to_item();
                lacking.attributes.remove("time");
                assert!(tx.insert_item(id.to_ref(), &lacking).is_err());
            }
            _ => {
                let query = change.fingerprints[0];
                let nearest = plain(tx.nearest(query, 5).unwrap());
                assert_eq!(nearest, search(&draft.items, &[query], 5, F::BITS));
                let item = draft.items.get(&id);
                let id = id.to_ref();
                assert_eq!(tx.item(id).unwrap().as_ref(), item);
                assert_eq!(tx.get(id).unwrap(), item.map(|item| item.fingerprints[0]));
                assert_eq!(
                    tx.attribute(id, "site").unwrap(),
                    item.map(|item| item.attributes["site"])
                );
                assert_eq!(tx.data(id).unwrap(), item.map(|item| item.data.clone()));
            }
        }
    }

    fn update_some(&mut self, tx: &mut Writer<F, I>, draft: &mut Draft<I, F>, id: &I) {
        if self.rng.u8(..25) > 0 {
            let change = self.update();
            let is_present = draft.items.contains_key(id);
            assert_eq!(tx.update(id.to_ref(), &change.to_item()).unwrap(), is_present);
            if is_present {
                draft.update(id, &change);
            }
            return;
        }
        let change = Change { fingerprints: Vec::new(), ..self.update() };
        let among = self.kept_filter();
        let chosen = among.chosen(&draft.items);
        assert_eq!(
            tx.update_matching(&among.filter, &change.to_item()).unwrap(),
            chosen.len() as u64
        );
        for id in chosen.keys() {
            draft.update(id, &change);
        }
    }

    fn remove_some(&mut self, tx: &mut Writer<F, I>, items: &mut Items<I, F>, id: I) {
        let before = items.len() as u64;
        let removed = match self.rng.u8(..12) {
            0 => {
                let TestedFilter { filter, passes } = TestedFilter::random(&mut self.rng);
                items.retain(|id, item| !passes(id, item) || item.attributes["site"] >= 2);
                tx.remove_matching(&filter.attribute("site", ..2))
            }
            1 => {
                let later = items.range(&id..).nth(self.rng.usize(..30));
                let last = later.map_or(&id, |(later, _)| later).clone();
                items.retain(|stored, _| !(&id..&last).contains(&stored));
                tx.remove_range(id.to_ref()..last.to_ref())
            }
            _ => {
                items.remove(&id);
                tx.remove(id.to_ref()).map(u64::from)
            }
        };
        assert_eq!(removed.unwrap(), before - items.len() as u64);
    }

    fn insert_unless_near(
        &mut self,
        tx: &mut Writer<F, I>,
        draft: &mut Draft<I, F>,
        id: &I,
        change: &Change<F>,
    ) {
        let among = self.kept_filter();
        let radius = self.rng.u32(..7);
        let item = change.to_item();
        let (nearest, rivals) = if self.rng.bool() {
            (tx.insert_unless_near(id.to_ref(), item, radius), &draft.items)
        } else {
            let nearest = tx.insert_unless_near_among(id.to_ref(), item, radius, &among.filter);
            (nearest, &among.chosen(&draft.items))
        };
        let nearest = plain(Vec::from_iter(nearest.unwrap()));
        assert_eq!(nearest, search(rivals, &change.fingerprints, 1, radius));
        if nearest.is_empty() {
            draft.insert(id, change);
        }
    }

    fn write(&mut self, index: &Index<F, I>) {
        let mut draft = Draft::new(self.model.clone(), self.is_multi);
        let mut tx = index.write().unwrap();
        for _ in 0..self.rng.usize(..200) >> self.rng.u32(..7) {
            self.step(&mut tx, &mut draft);
        }
        if self.rng.u8(..6) > 0 {
            tx.commit().unwrap();
            self.model = draft.items;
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
        if self.rng.u8(..3) == 0 {
            case.compare_matched(self.rng.u32(..4), self.rng.u32(2..5));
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
    options.thresholds =
        Thresholds { journal_weight: 120, merge_ratio: 1, segment_rows, crowded_hits: 3 };
    let mut rng = Rng::with_seed(tables.into());
    let pool = generate(Shape::Uniform, 150, &mut rng);
    let mut run = Run::<F, I> { rng, model: Items::new(), pool, is_multi, filters: Vec::new() };
    run.filters = (0..4).map(|_| TestedFilter::random(&mut run.rng)).collect();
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
