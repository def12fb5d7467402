//! Random loads, inserts, removals by id and by range, merges, compactions and reopenings, against a map.

use std::ops::{Bound, RangeBounds};

use fastrand::Rng;
use hamdex::{Index, Options, Plan, Snapshot, Writer};

use super::every_query::{compare_pairs, compare_searches};
use super::reference::*;
use crate::index::state::options::Thresholds;

struct Run<F, I> {
    rng: Rng,
    model: Model<I, F>,
    /// Reused, so that entries have near and equal neighbours.
    pool: Vec<F>,
    most_segments: u64,
}

impl<F: TestBits, I: TestId> Run<F, I> {
    fn id(&mut self) -> I {
        I::numbered(self.rng.u64(..6000))
    }

    fn fingerprint(&mut self) -> F {
        self.pool[self.rng.usize(..self.pool.len())].flipped(self.rng.u32(0..4), &mut self.rng)
    }

    fn load(&mut self, index: &Index<F, I>) {
        let count = self.rng.usize(..5000) >> self.rng.u32(..8);
        let entries: Vec<_> = (0..count).map(|_| (self.id(), self.fingerprint())).collect();
        let before = self.model.len();
        self.model.extend(entries.clone());
        let summary = index.bulk_load(entries).unwrap();
        let added = (self.model.len() - before) as u64;
        assert_eq!(
            (summary.read, summary.added, summary.replaced),
            (count as u64, added, count as u64 - added)
        );
    }

    fn write(&mut self, index: &Index<F, I>) {
        let mut model = self.model.clone();
        let mut tx = index.write().unwrap();
        if self.rng.u8(..6) == 0 {
            let doomed =
                model.keys().skip(self.rng.usize(..=model.len()) / 4).take(self.rng.usize(..4000));
            for id in doomed.cloned().collect::<Vec<_>>() {
                assert!(tx.remove(id.to_ref()).unwrap());
                model.remove(&id);
            }
        }
        for _ in 0..self.rng.usize(..600) >> self.rng.u32(..8) {
            let id = self.id();
            let fingerprint = self.fingerprint();
            if self.rng.u8(..100) == 0 {
                self.remove_range(&mut tx, &mut model);
            }
            match self.rng.u8(..20) {
                0..10 => {
                    tx.insert(id.to_ref(), fingerprint).unwrap();
                    model.insert(id, fingerprint);
                }
                10..17 => assert_eq!(tx.remove(id.to_ref()).unwrap(), model.remove(&id).is_some()),
                17 => {
                    let nearest = tx.insert_unless_near(id.to_ref(), fingerprint, 2).unwrap();
                    assert_eq!(
                        plain(Vec::from_iter(nearest.clone())),
                        search(&model, fingerprint, 1, 2)
                    );
                    model.extend(nearest.is_none().then_some((id, fingerprint)));
                }
                18 => assert_eq!(tx.get(id.to_ref()).unwrap(), model.get(&id).copied()),
                _ => {
                    assert_eq!(
                        plain(tx.within(fingerprint, 5).unwrap()),
                        search(&model, fingerprint, usize::MAX, 5)
                    );
                    assert_eq!(
                        plain(tx.nearest(fingerprint, 7).unwrap()),
                        search(&model, fingerprint, 7, F::BITS)
                    );
                }
            }
        }
        if self.rng.u8(..5) > 0 {
            tx.commit().unwrap();
            self.model = model;
        }
    }

    fn remove_range(&mut self, tx: &mut Writer<F, I>, model: &mut Model<I, F>) {
        let first = self.id();
        let last = model
            .range(&first..)
            .nth(self.rng.usize(..400))
            .map_or_else(|| self.id(), |entry| entry.0.clone());
        let mut bound = |id| match self.rng.u8(..21) {
            0 => Bound::Unbounded,
            1..11 => Bound::Included(id),
            _ => Bound::Excluded(id),
        };
        let range = (bound(&first), bound(&last));
        let before = model.len();
        model.retain(|id, _| !RangeBounds::<I>::contains(&range, id));
        let removed = tx.remove_range((range.0.map(I::to_ref), range.1.map(I::to_ref)));
        assert_eq!(removed.unwrap() as usize, before - model.len());
    }

    fn compare(&mut self, view: &Snapshot<F, I>, model: &Model<I, F>) {
        let entries: Vec<_> = view.iter().collect::<Result<_, _>>().unwrap();
        assert!(entries == Vec::from_iter(model.clone()), "the entries differ");
        assert_eq!(view.len(), model.len() as u64);
        let tables = view.with_plan(Plan::Tables);
        for _ in 0..6 {
            let id = self.id();
            let query = self.fingerprint();
            assert_eq!(view.get(id.to_ref()).unwrap(), model.get(&id).copied());
            assert_eq!(
                plain(tables.within(query, 9).unwrap()),
                search(model, query, usize::MAX, 9)
            );
            assert_eq!(plain(view.nearest(query, 12).unwrap()), search(model, query, 12, F::BITS));
        }
        let queries = Vec::from_iter((0..3).map(|_| self.fingerprint()));
        compare_searches(view, model, &queries, &mut self.rng);
        if self.rng.u8(..12) == 0 {
            compare_pairs(view, model, &self.pool, &mut self.rng);
        }
        self.most_segments = self.most_segments.max(view.info().segments);
        if self.rng.u8(..4) == 0 {
            view.preload().unwrap();
        }
    }
}

fn follows_the_model<F: TestBits, I: TestId>(tables: u32) {
    let small =
        Thresholds { journal_weight: 40, merge_ratio: 1, segment_rows: 100, crowded_hits: 32 };
    let merging = Thresholds { journal_weight: 16, merge_ratio: 2, segment_rows: 1 << 20, ..small };
    // Either memory leaves the file to be read at times, and a copy of it at others.
    let is_mapped = tables.is_multiple_of(2) == (I::KIND == Some(hamdex::IdKind::Number));
    let cases = [(1, 1 << 30, is_mapped, small, 8), (2, 100 << 10, !is_mapped, merging, 3)];
    for (seed, memory, map, thresholds, least_segments) in cases {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.hdx");
        let mut options = Options::new().tables(tables).memory(memory).map(map);
        options.thresholds = thresholds;
        let mut rng = Rng::with_seed(seed + u64::from(tables));
        let pool = generate(Shape::Uniform, 200, &mut rng);
        let mut run = Run::<F, I> { rng, model: Model::new(), pool, most_segments: 0 };
        let mut index = Index::create_with(&path, &options).unwrap();
        for _ in 0..50 {
            match run.rng.u8(..12) {
                0..3 => run.load(&index),
                3..8 => run.write(&index),
                8..10 => {
                    let old_view = index.snapshot().unwrap();
                    let old_model = run.model.clone();
                    run.write(&index);
                    run.compare(&index.snapshot().unwrap(), &run.model.clone());
                    run.compare(&old_view, &old_model);
                }
                10 => index.compact().unwrap(),
                _ => {
                    drop(index);
                    assert_eq!(
                        hamdex::check(&path, &options).unwrap().entries,
                        run.model.len() as u64
                    );
                    index = Index::open_with(&path, &options).unwrap();
                }
            }
            run.compare(&index.snapshot().unwrap(), &run.model.clone());
        }
        hamdex::check(&path, &options).unwrap();
        assert!(run.most_segments >= least_segments, "{} segments", run.most_segments);
    }
}

#[test]
fn number_ids_of_64_bits() {
    follows_the_model::<u64, u64>(4);
    follows_the_model::<u64, u64>(3);
}

#[test]
fn number_ids_of_128_bits() {
    follows_the_model::<u128, u64>(8);
}

#[test]
fn number_ids_of_256_bits() {
    follows_the_model::<[u8; 32], u64>(9);
}

#[test]
fn text_ids_of_64_bits() {
    follows_the_model::<u64, String>(4);
}

#[test]
fn text_ids_of_128_bits() {
    follows_the_model::<u128, String>(5);
}

#[test]
fn text_ids_of_256_bits() {
    follows_the_model::<[u8; 32], String>(16);
}

#[test]
fn other_widths_and_no_tables() {
    follows_the_model::<[u8; 5], u64>(2);
    follows_the_model::<[u8; 18], String>(9);
    follows_the_model::<[u8; 9], u64>(0);
}
