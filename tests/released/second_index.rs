//! What the second release added to the index, the recipes and the files of fingerprints.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use hamdex::formats::{self, Format, Notation, ReadOptions, Reader};
use hamdex::text::{Recipe, Shingles};
use hamdex::*;

use super::{ids, key, sent, shared, value};

const ZERO: [u8; 5] = [0; 5];
const ONE: [u8; 5] = [0, 0, 0, 0, 1];
const FAR: [u8; 5] = [0xff; 5];

fn texts<const N: usize>(ids: [&str; N]) -> Vec<AnyId> {
    ids.map(|id| AnyId::Text(id.to_owned())).to_vec()
}

#[test]
fn types_keep_their_traits() {
    fn cloned<T: Clone>() {}
    fn ordered<T: Ord + std::hash::Hash>() {}
    shared::<(AnyIndex, AnySnapshot, SharedCache, formats::AnyWriter<Vec<u8>>)>();
    cloned::<(AnyIndex, AnySnapshot, SharedCache, Options)>();
    sent::<(AnyWriter, Loader, AnyEntries, Writer<'static, u64>, Pairs<AnyId>)>();
    sent::<(AnyQuery<'_>, Query<'_, u64, String>, Graph<'_>, Graph<'_, AnyId>)>();
    value::<(AnyId, Hits, Hits<AnyId>, Hit<AnyId>, Pair<AnyId>, Shingles)>();
    key::<(Width, IdRef<'static>)>();
    ordered::<(Width, AnyId, IdRef<'static>)>();
    let _: fn() = keep_panic_hook;
    assert_ne!(Stage::Searching, Stage::ReadingFiles);
}

#[test]
fn widths_and_ids_at_run_time() -> Result<()> {
    const fn sizes(width: Width) -> (u32, usize) {
        (width.bits(), width.bytes())
    }
    let width = Width::new(256)?;
    assert_eq!((sizes(width), width.to_string()), ((256, 32), "256".into()));
    assert!(width.takes_tables(0) && !width.takes_tables(1) && Width::new(33).is_err());
    assert_eq!(width.radius_for_similarity(0.95)?, 38u32);
    assert_eq!((width.estimated_similarity(0), width.chance_within(257)), (1.0, 1.0));
    assert_eq!([<[u8; 4]>::BITS, <[u8; 512]>::BITS], [32, 4096]);

    let owned = AnyId::from(IdRef::from("17"));
    let borrowed = IdRef::from(&owned);
    assert_eq!((borrowed.kind(), borrowed.number()), (IdKind::Text, Some(17u64)));
    assert_eq!(IdRef::parse(IdKind::Number, &owned.to_string()), Some(IdRef::from(17u64)));
    // Callers match both without a wildcard.
    let length = match (&owned, borrowed) {
        (AnyId::Text(own), IdRef::Text(text)) => own.len() + text.len(),
        (AnyId::Number(_), _) | (_, IdRef::Number(_)) => 0,
    };
    assert_eq!(length, 4);
    Ok(())
}

#[test]
fn typed_handles_and_queries() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, cache) = (folder.path().join("a.hdx"), SharedCache::new(8 << 20));
    assert!(cache.capacity() > 0usize && !Info::is_index(&path));
    let index = Index::<[u8; 5]>::open_or_create(&path, &Options::new().shared_cache(&cache))?;
    index.insert(1, ZERO)?;
    assert_eq!(index.insert_unless_near(2, ONE, 1)?.map(|hit| hit.id), Some(1));
    assert!(index.insert_unless_near_another(1, ZERO, 1)?.is_none() && !index.remove(2)?);
    let mut tx: Writer<'static, [u8; 5]> = index.write_owned()?;
    (2..9).try_for_each(|id| tx.insert(id, if id == 2 { ONE } else { FAR }))?;
    assert_eq!(tx.insert_unless_near_another(2, ONE, 1)?.map(|hit| hit.id), Some(1));
    assert_eq!(tx.remove_range(4..)?, 5u64);
    std::thread::spawn(|| tx.commit()).join().unwrap()?;

    let view = index.snapshot()?;
    assert_eq!(view.cache_shortfall(), 0usize);
    let was_asked = AtomicBool::new(false);
    let query: Query<'_, [u8; 5]> = view.query().k(2).radius(40).only([1, 2, 3]).except([9]);
    let query = query.range(1..=3).on_progress(|_| ControlFlow::Continue(())).filter(|id: &u64| {
        was_asked.store(true, Ordering::Relaxed);
        *id != 2
    });
    assert_eq!(ids(query.near(ZERO)?), [1, 3]);
    let (hits, _): (Vec<Hit>, Stats) = query.explain(FAR)?;
    assert_eq!((ids(hits), query.near_id(1)?.map(ids)), (vec![3, 1], Some(vec![3])));
    let flat: Hits = query.near_each(&[ZERO, FAR])?;
    assert_eq!(Vec::<Range<usize>>::from_iter(flat.ranges()), [0..2, 2..4]);
    assert_eq!(flat.ranges().len(), 2);
    let Hits { offsets, distances, ids: found, .. } = flat;
    assert_eq!((offsets, distances), (vec![0usize, 2, 4], vec![0u32, 40, 0, 40]));
    assert!(found == [1u64, 3, 3, 1] && was_asked.load(Ordering::Relaxed));

    let near = || view.query().radius(1);
    let graph: Graph = near().graph();
    let graph: Vec<(u64, Vec<Hit>)> = graph.collect::<Result<_>>()?;
    assert_eq!(
        Vec::from_iter(graph.iter().map(|(id, hits)| (*id, hits.len())))[1..],
        [(2, 1), (3, 0)]
    );
    assert_eq!((near().clusters()?, near().pairs()?.count()), (vec![vec![1, 2]], 1));
    assert_eq!(near().pairs_against(&view)?.count(), 5);

    index.backup(folder.path().join("b.hdx"))?;
    assert!(Info::is_index(folder.path().join("b.hdx")));
    let copy = Index::<[u8; 5]>::temporary(&folder, &Options::new().tables(0))?;
    assert_eq!(copy.load_index(&view)?.added, 3);
    let any = AnyIndex::from(copy);
    assert!(matches!(Index::<u64>::try_from(any.clone()), Err(Error::WrongWidth { .. })));
    assert_eq!(Index::<[u8; 5]>::try_from(any)?.snapshot()?.len(), 3);
    Ok(())
}

#[test]
fn handles_at_run_time() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, width, options) = (folder.path().join("a.hdx"), Width::new(40)?, Options::new());
    drop(AnyIndex::create(&path, width, IdKind::Text, &options)?);
    drop(AnyIndex::open_or_create(&path, width, IdKind::Text, &options)?);
    let index = AnyIndex::open(&path, &options)?;
    assert_eq!((index.width(), index.ids()), (width, IdKind::Text));
    let mut loader: Loader = index.load()?;
    loader.push("7", &FAR)?;
    assert_eq!((loader.pushed(), loader.highest_id()), (1u64, Some(7u64)));
    assert_eq!(loader.commit()?.added, 1);
    index.insert("a", &ZERO)?;
    assert_eq!(index.insert_unless_near("b", &ONE, 1)?.map(|hit| hit.distance), Some(1));
    assert!(index.insert_unless_near_another("a", &ZERO, 1)?.is_none() && index.remove("7")?);

    let mut tx: AnyWriter = index.write()?;
    ["b", "x", "y", "z"].into_iter().try_for_each(|id| tx.insert(id, &ONE))?;
    assert!(tx.insert_unless_near("c", &FAR, 1)?.is_none());
    assert!(tx.insert_unless_near_another("c", &FAR, 1)?.is_none() && tx.remove("x")?);
    tx.flush()?;
    assert_eq!((tx.remove_range("x"..)?, tx.get("b")?), (2u64, Some(ONE.to_vec())));
    assert_eq!(ids(tx.nearest_within(&ZERO, 5, 1)?), texts(["a", "b"]));
    assert_eq!(tx.match_by_block(&FAR, 1)?.map(|hit| hit.id), texts(["c"]).pop());
    tx.commit()?;
    index.compact()?;
    index.backup(folder.path().join("b.hdx"))?;

    let view: AnySnapshot = AnyIndex::open_read_only(&path, &options)?.snapshot()?;
    let view = view.with_plan(Plan::Scan).with_kernel(Kernel::default()).with_threads(1);
    view.preload()?;
    assert_eq!((view.len(), view.is_empty(), view.width()), (3u64, false, width));
    assert_eq!((view.info().entries, view.cache_shortfall()), (3, 0usize));
    let entries: AnyEntries = view.iter();
    let entries: Vec<(AnyId, Vec<u8>)> = entries.collect::<Result<_>>()?;
    assert_eq!(view.get(&entries[2].0)?, Some(FAR.to_vec()));
    let copy = AnyIndex::temporary(&folder, width, IdKind::Text, &options)?;
    let mut loader = copy.load()?;
    loader.push_index(&view)?;
    assert_eq!(loader.commit()?.added, 3);
    queries_at_run_time(&view)
}

fn queries_at_run_time(view: &AnySnapshot) -> Result<()> {
    let query: AnyQuery<'_> = view.query().k(2).radius(40).only(["a", "b", "c"]).except(["x"]);
    let query = query.range("a".."d").filter(|id: IdRef| id != IdRef::Text("b"));
    let query = query.on_progress(|_: Progress| ControlFlow::Continue(()));
    assert_eq!(ids(query.near(&ZERO)?), texts(["a", "c"]));
    assert_eq!(query.explain(&ZERO)?.0, query.near(&ZERO)?);
    assert_eq!(query.near_id("a")?.map(ids), Some(texts(["c"])));
    assert_eq!(query.explain_id("a")?.map(|(hits, _): (_, Stats)| hits), query.near_id("a")?);
    assert_eq!(query.near_each(&[ZERO, FAR].concat())?.ids, texts(["a", "c", "c", "a"]));

    let (near, mut seen) = (|| view.query().radius(1), Vec::new());
    let mut see = |id: AnyId| {
        seen.push(id);
        Ok::<_, Error>(())
    };
    let _: Stats = near().stream(&FAR, |_: usize, hit| see(hit.id))?;
    let _: Option<Stats> = near().stream_id("a", |hit| see(hit.id))?;
    near().stream_graph(|_: &AnyId, hit| see(hit.id))?;
    near().stream_clusters(|_: u64, id| see(id))?;
    assert_eq!(seen, texts(["c", "b", "b", "a", "a", "b"]));
    assert_eq!(near().clusters()?, [texts(["a", "b"])]);
    assert_eq!(near().graph().collect::<Result<Vec<(AnyId, Vec<Hit<AnyId>>)>>>()?.len(), 3);
    let pairs: [Pairs<AnyId>; 2] = [near().pairs()?, near().pairs_against(view)?];
    assert_eq!(pairs.map(Iterator::count), [1, 5]);
    Ok(())
}

#[test]
fn recipes_at_any_width() -> Result<()> {
    let (recipe, text) = (Recipe::Shingles(3u32), "one two three four");
    let width = recipe.default_width();
    assert_eq!((width.bits(), recipe.default_tables(width, Some(0.7))), (768, 32u32));
    let bytes: Option<Vec<u8>> = recipe.fingerprint_bytes(text, width)?;
    assert!(bytes.is_some() && bytes == recipe.features_fingerprint(text, width)?);
    assert!(recipe.radius_for_similarity(width, 0.7)? > 0u32);
    assert_eq!(recipe.estimated_similarity(width, 0), 1.0);
    let (four, three) = (Shingles::new(text, 3)?, Shingles::new("one two three", 3)?);
    assert!(!four.is_empty() && four.jaccard(&three) == 0.5);
    Ok(())
}

#[test]
fn files_at_any_width() -> Result<(), Box<dyn std::error::Error>> {
    let (width, mut file) = (Width::new(40)?, Vec::new());
    assert_eq!(Format::of_path("a.parquet"), Some(Format::Parquet));
    assert_eq!(formats::parse_fingerprint_bytes("1", width, Some(Notation::Decimal))?, ONE);
    formats::AnyWriter::new(&mut file, width, Format::Delimited, Notation::Hex, 1)?
        .write(3, &FAR)?;
    let open = || Reader::new("input", &*file, &ReadOptions::default());
    let mut reader = open()?;
    let entries: Vec<_> = reader.any_entries(width, IdKind::Number, 0).collect::<Result<_>>()?;
    assert_eq!(entries, [(AnyId::Number(3), FAR.to_vec())]);
    assert_eq!((reader.warning(), reader.passed_over()), (None::<&str>, 0u64));
    let index = AnyIndex::temporary(std::env::temp_dir(), width, IdKind::Number, &Options::new())?;
    let mut loader = index.load()?;
    open()?.load_into(&mut loader)?;
    assert_eq!(loader.commit()?.added, 1);
    Ok(())
}
