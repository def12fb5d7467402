//! At every kind of width, each way to run a query equals brute force.

use std::collections::BTreeMap;

use fastrand::Rng;
use hamdex::{
    AnyId, AnyIndex, Error, Fingerprint, Id, IdKind, IdRef, Index, Kernel, Options, Plan, Query,
    Snapshot, Width, chance_within, radius_for_similarity,
};

use crate::support::reference::{TestId, plain, temporary};

type Entries = BTreeMap<AnyId, Vec<u8>>;
type AnySnapshot = Snapshot<Vec<u8>, AnyId>;
type AnyQuery = Query<'static, Vec<u8>, AnyId>;

const ALL: usize = usize::MAX;

fn distance(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum()
}

fn id(kind: IdKind, number: u64) -> AnyId {
    match kind {
        IdKind::Number => AnyId::Number(u64::numbered(number)),
        _ => AnyId::Text(String::numbered(number)),
    }
}

/// The flips crowd into a stretch of random place and length, so they lie on the ring, beyond it or
/// across its end.
fn flipped(bytes: &[u8], count: u32, rng: &mut Rng) -> Vec<u8> {
    let bits = 8 * bytes.len() as u32;
    let mut bytes = bytes.to_vec();
    let start = rng.u32(..bits);
    let span = rng.u32(count.min(bits)..=bits);
    for offset in rng.choose_multiple(0..span, count as usize) {
        let bit = (start + offset) % bits;
        bytes[bit as usize / 8] ^= 0x80 >> (bit % 8);
    }
    bytes
}

/// All zeros, all ones and a random value, each with copies and neighbours, among uniform values.
fn generate(width: Width, kind: IdKind, rng: &mut Rng) -> (Entries, Vec<Vec<u8>>) {
    let random = |rng: &mut Rng| Vec::from_iter((0..width.bytes()).map(|_| rng.u8(..)));
    let centres = vec![vec![0; width.bytes()], vec![0xff; width.bytes()], random(rng)];
    let value = |number: usize| match number % 4 {
        _ if number < 15 => centres[number % 3].clone(),
        0 => flipped(&centres[number % 3], rng.u32(..20), rng),
        1 => flipped(&centres[number % 3], rng.u32(..width.bits() / 3), rng),
        _ => random(rng),
    };
    let entries = (0..).map(|number| id(kind, number)).zip((0..300).map(value)).collect();
    let mut queries = centres;
    queries.extend([flipped(&queries[2], 3, rng), random(rng)]);
    (entries, queries)
}

fn snapshot_of(entries: &Entries, width: Width, kind: IdKind, options: &Options) -> AnySnapshot {
    let index: AnyIndex = temporary(&options.clone().width(width).ids(kind));
    let mut loader = index.load().unwrap();
    entries.iter().rev().for_each(|(id, fingerprint)| loader.push(id.into(), fingerprint).unwrap());
    loader.commit().unwrap();
    index.snapshot().unwrap()
}

#[derive(Clone, Debug)]
enum Condition {
    Only(Vec<AnyId>),
    Except(Vec<AnyId>),
    Range(AnyId, AnyId),
    EvenLength,
}

impl Condition {
    fn holds(&self, id: &AnyId) -> bool {
        match self {
            Self::Only(ids) => ids.contains(id),
            Self::Except(ids) => !ids.contains(id),
            Self::Range(first, end) => first <= id && id < end,
            Self::EvenLength => id.to_string().len().is_multiple_of(2),
        }
    }

    fn narrow(&self, query: AnyQuery) -> AnyQuery {
        match self {
            Self::Only(ids) => query.only(ids.iter().map(Id::to_ref)),
            Self::Except(ids) => query.except(ids.iter().map(Id::to_ref)),
            Self::Range(first, end) => query.range(IdRef::from(first)..end.into()),
            Self::EvenLength => query.filter(|id| Self::EvenLength.holds(id)),
        }
    }
}

/// No condition, each kind alone, and several at once. Some of the listed ids are absent.
fn filters(kind: IdKind, rng: &mut Rng) -> Vec<Vec<Condition>> {
    use Condition::*;
    let mut some = |count| Vec::from_iter((0..count).map(|_| id(kind, rng.u64(..330))));
    let mut ends = some(4);
    ends.sort();
    let range = |first: usize, end: usize| Range(ends[first].clone(), ends[end].clone());
    vec![
        vec![],
        vec![Only(some(25))],
        vec![Only(some(300))],
        vec![Only(vec![])],
        vec![Except(some(200))],
        vec![range(0, 3)],
        vec![range(3, 0)],
        vec![EvenLength],
        vec![
            Only(some(500)),
            Except(some(30)),
            range(0, 2),
            range(1, 3),
            Only(some(500)),
            EvenLength,
        ],
    ]
}

struct Case<'a> {
    allowed: &'a Entries,
    filter: &'a [Condition],
    k: usize,
    radius: u32,
}

impl Case<'_> {
    fn query(&self, view: &AnySnapshot) -> AnyQuery {
        let query = view.query().k(self.k).radius(self.radius);
        self.filter.iter().fold(query, |query, condition| condition.narrow(query))
    }

    fn expected(&self, query: &[u8], asker: Option<&AnyId>) -> Vec<(u32, AnyId)> {
        let others = self.allowed.iter().filter(|(id, _)| Some(*id) != asker);
        let mut hits = Vec::from_iter(others.map(|(id, stored)| (distance(stored, query), id)));
        hits.retain(|hit| hit.0 <= self.radius);
        hits.sort();
        hits.into_iter().take(self.k).map(|(distance, id)| (distance, id.clone())).collect()
    }

    fn compare_queries(&self, views: &[(String, AnySnapshot)], queries: &[Vec<u8>]) {
        let expected = Vec::from_iter(queries.iter().map(|query| self.expected(query, None)));
        for (name, view) in views {
            let query = self.query(view);
            let case = (name, self.k, self.radius, self.filter);
            assert!(plain(query.near(&queries[0]).unwrap()) == expected[0], "{case:?}");
            let hits = query.near_each(&queries.concat()).unwrap();
            let hit = |hit: usize| (hits.distances[hit], hits.ids[hit].clone());
            let found = hits.ranges().map(|range| Vec::from_iter(range.map(hit)));
            assert!(found.eq(expected.iter().cloned()), "{case:?}");
        }
    }

    fn compare_graph(&self, view: &AnySnapshot, entries: &Entries) {
        let query = self.query(view);
        for (id, stored) in entries.iter().step_by(41) {
            assert!(
                plain(query.near_id(id.into()).unwrap().unwrap())
                    == self.expected(stored, Some(id))
            );
        }
        assert_eq!(query.near_id(id(view.info().ids, 999).to_ref()).unwrap(), None);
        let graph = query.graph().map(Result::unwrap).map(|(id, hits)| (id, plain(hits)));
        let expected =
            entries.iter().map(|(id, stored)| (id.clone(), self.expected(stored, Some(id))));
        assert!(graph.eq(expected), "{:?}", self.filter);
    }

    fn compare_pairs(&self, views: &[(String, AnySnapshot)], other: (&AnySnapshot, &Entries)) {
        let between = |right: &Entries| {
            let all = self.allowed.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
            let all = all.map(|(a, b)| (a.0, b.0, distance(a.1, b.1)));
            let near = all.filter(|pair| pair.2 <= self.radius);
            Vec::from_iter(near.map(|(a, b, distance)| (a.clone(), b.clone(), distance)))
        };
        let mut within = between(self.allowed);
        let across = between(other.1);
        within.retain(|(a, b, _)| a < b);
        let groups = crate::support::reference::connected(&within);
        let sorted = |pairs: hamdex::Pairs<AnyId>| {
            let mut pairs =
                Vec::from_iter(pairs.map(Result::unwrap).map(|p| (p.a, p.b, p.distance)));
            pairs.sort();
            pairs
        };
        for (name, view) in views {
            let case = (name, self.radius, self.filter);
            assert!(sorted(self.query(view).pairs().unwrap()) == within, "{case:?}");
            assert!(self.query(view).clusters().unwrap() == groups, "{case:?}");
            assert!(sorted(self.query(view).pairs_against(other.0).unwrap()) == across, "{case:?}");
        }
    }
}

fn equals_brute_force(bits: u32, table_counts: &[u32]) {
    let width = Width::new(bits).unwrap();
    let mut rng = Rng::with_seed(bits.into());
    for kind in [IdKind::Number, IdKind::Text] {
        let (entries, queries) = generate(width, kind, &mut rng);
        let others: Entries = (0..).map(AnyId::Number).zip(queries.clone()).collect();
        let other = snapshot_of(&others, width, IdKind::Number, &Options::new());
        for &tables in table_counts {
            let options =
                Options::new().tables(tables).memory(rng.choice([400 << 10, 1 << 30]).unwrap());
            let view = snapshot_of(&entries, width, kind, &options);
            assert!(view.iter().map(Result::unwrap).eq(entries.clone()));
            let mut views = Vec::new();
            for plan in [Plan::Auto, Plan::Tables, Plan::Scan] {
                let name = |kernel| format!("{:?}, {plan:?}, {kernel}", view.info());
                let view = view.with_plan(plan);
                views.extend(
                    Kernel::available().map(|kernel| (name(kernel), view.with_kernel(kernel))),
                );
                let (_, stats) = view.query().radius(1).explain(&queries[0]).unwrap();
                assert!(
                    plan == Plan::Auto || stats.plan == if tables == 0 { Plan::Scan } else { plan }
                );
            }
            for filter in &filters(kind, &mut rng) {
                let mut allowed = entries.clone();
                allowed.retain(|id, _| filter.iter().all(|condition| condition.holds(id)));
                let case = |k, radius| Case { allowed: &allowed, filter, k, radius };
                let mut goals = vec![(ALL, tables + 2), (4, bits), (3, bits / 5)];
                if filter.is_empty() {
                    goals.extend([(ALL, 0), (ALL, bits - 1), (ALL, bits), (0, 9), (200, bits)]);
                }
                goals
                    .into_iter()
                    .for_each(|(k, radius)| case(k, radius).compare_queries(&views, &queries));
                case(2, tables + 9).compare_graph(&rng.choice(&views).unwrap().1, &entries);
                let chosen = rng.usize(..views.len());
                let views = if filter.is_empty() { &views[..] } else { &views[chosen..=chosen] };
                case(ALL, tables + 3).compare_pairs(views, (&other, &others));
            }
        }
    }
}

#[test]
fn up_to_one_word() {
    equals_brute_force(32, &[0, 1, 2, 4]);
    equals_brute_force(40, &[0, 2, 3]);
    equals_brute_force(64, &[0, 4]);
}

#[test]
fn with_a_part_of_a_word() {
    equals_brute_force(72, &[0, 4, 9]);
    equals_brute_force(144, &[0, 5, 9]);
}

#[test]
fn wider_than_the_ring() {
    equals_brute_force(384, &[0, 9, 16]);
    equals_brute_force(1024, &[0, 16]);
}

#[test]
fn wider_than_a_byte_can_count() {
    equals_brute_force(2048, &[0, 8]);
    equals_brute_force(4096, &[0, 16]);
}

/// Enough entries for several tiles, chunks and spills, and for the planner to have a choice.
#[test]
fn every_width_loads_changes_and_reopens() {
    let folder = tempfile::tempdir().unwrap();
    let mut rng = Rng::with_seed(23);
    for bits in (32..=4096).step_by(8) {
        let is_thorough = [40, 144, 384, 4096].contains(&bits);
        let width = Width::new(bits).unwrap();
        let kind = [IdKind::Number, IdKind::Text][rng.usize(..2)];
        let tables = if is_thorough { Options::new() } else { Options::new().tables(0) };
        let path = folder.path().join(bits.to_string());
        let options = tables.width(width).ids(kind).memory(300 << 10);
        let index = match is_thorough {
            true => AnyIndex::create_with(&path, &options),
            false => AnyIndex::temporary(&folder, &options),
        };
        let index = index.unwrap();
        let count = if is_thorough { 6000 } else { 60 };
        let entry = |rng: &mut Rng| {
            (id(kind, rng.u64(..count)), Vec::from_iter((0..bits / 8).map(|_| rng.u8(..))))
        };
        let mut entries = Entries::new();
        for _ in 0..2 {
            let mut loader = index.load().unwrap();
            for (id, fingerprint) in (0..count).map(|_| entry(&mut rng)) {
                loader.push(id.to_ref(), &fingerprint).unwrap();
                entries.insert(id, fingerprint);
            }
            loader.commit().unwrap();
        }
        let mut tx = index.write().unwrap();
        for _ in 0..40 {
            let (id, fingerprint) = entry(&mut rng);
            let (doomed, _) = entry(&mut rng);
            tx.insert(id.to_ref(), &fingerprint).unwrap();
            assert_eq!(tx.within(&fingerprint, 0).unwrap()[0].id, id);
            entries.insert(id, fingerprint);
            assert_eq!(tx.remove(doomed.to_ref()).unwrap(), entries.remove(&doomed).is_some());
        }
        tx.commit().unwrap();
        if is_thorough {
            index.compact().unwrap();
            assert_eq!(hamdex::check(&path, &options).unwrap().bits, bits);
        }
        let view = index.snapshot().unwrap();
        assert!(view.iter().map(Result::unwrap).eq(entries.clone()), "{bits} bits");
        let stored = entries.values().step_by(count as usize / 9);
        let queries = Vec::from_iter(stored.map(|value| flipped(value, 2, &mut rng)));
        for (k, radius) in [(ALL, 2), (7, bits)] {
            let case = Case { allowed: &entries, filter: &[], k, radius };
            case.compare_queries(&[(format!("{bits} bits"), view.clone())], &queries);
        }
    }
}

#[test]
fn arrays_open_the_files_of_integers_with_their_first_byte_most_significant() {
    let folder = tempfile::tempdir().unwrap();
    let narrow = folder.path().join("64");
    let wide = folder.path().join("128");
    Index::<u64>::create(&narrow).unwrap().bulk_load([(1, 0x0102)]).unwrap();
    Index::<[u8; 16]>::create(&wide).unwrap().bulk_load([(1, 0x0304u128.to_be_bytes())]).unwrap();
    let bytes = Index::<[u8; 8]>::open(&narrow).unwrap().snapshot().unwrap().get(1).unwrap();
    assert_eq!(bytes, Some([0, 0, 0, 0, 0, 0, 1, 2]));
    assert_eq!(
        Index::<u128>::open(&wide).unwrap().snapshot().unwrap().get(1).unwrap(),
        Some(0x0304)
    );
    let any = AnyIndex::open(&narrow).unwrap();
    assert_eq!(any.snapshot().unwrap().get(1.into()).unwrap(), bytes.map(Vec::from));
    assert!(matches!(any.cast::<[u8; 9], u64>(), Err(Error::WrongWidth { found: 64, .. })));
    assert_eq!([0u8; 512].distance([0xff; 512]), 4096);
}

#[test]
fn the_default_tables_stop_growing_and_other_widths_are_refused() {
    let tables = |bits| {
        let index =
            AnyIndex::temporary(std::env::temp_dir(), &Options::new().width(Width::new(bits)?));
        Ok::<_, Error>(index?.snapshot()?.info().tables)
    };
    assert_eq!(
        [32, 64, 144, 256, 384, 4096].map(|bits| tables(bits).unwrap()),
        [2, 4, 9, 16, 16, 16]
    );
    for bits in [0, 24, 65, 4104, u32::MAX] {
        assert!(
            tables(bits).unwrap_err().to_string().contains("multiple of 8 bits from 32 to 4096")
        );
    }
}

#[test]
fn similarity_converts_at_the_widest() {
    // From SciPy: binom.ppf(0.99, bits, acos(s) / pi) and binom.cdf(2000, 4096, 0.5).
    let radii = [
        radius_for_similarity::<[u8; 512]>(0.0),
        radius_for_similarity::<[u8; 512]>(0.9),
        radius_for_similarity::<[u8; 136]>(0.1),
        radius_for_similarity::<[u8; 256]>(1.0),
    ];
    assert_eq!(radii.map(Result::unwrap), [2122, 641, 548, 0]);
    assert!((chance_within::<[u8; 512]>(2000) / 0.068849914 - 1.0).abs() < 1e-6);
}
