//! Programs written against the releases: this one against the first, and each module against
//! what a later one added. They use every public item as a caller would, and must compile and pass,
//! unedited, in every later release.
#![cfg(all(feature = "text", feature = "formats"))]

#[cfg(feature = "documents")]
#[path = "released/second_documents.rs"]
mod second_documents;
#[path = "released/second_index.rs"]
mod second_index;

use std::collections::{BTreeSet, HashSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hamdex::formats::{self, Column, Escaped, Format, Notation, ReadOptions, Reader};
use hamdex::text::{Language, Recipe, visible_text};
use hamdex::*;

fn shared<T: Send + Sync + Unpin + Debug + 'static>() {}
fn sent<T: Send + Unpin + Debug>() {}
fn value<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
fn key<T: Copy + Eq + Hash + Debug + Send + Sync + UnwindSafe + RefUnwindSafe + 'static>() {}

fn bounds<F: Fingerprint, I: Id>() {
    fn fingerprint<T: Copy + Ord + Hash + Debug + Send + Sync + 'static>() {}
    fn id<T: Clone + Ord + Hash + Debug + Display + Send + Sync + 'static>() {}
    fn handle<T: Send + Sync + Unpin + 'static>() {}
    fn cloned<T: Clone + Debug + Send + Sync>() {}
    fn stream<T: Iterator<Item = Result<U>> + Send + Debug, U>() {}
    fingerprint::<F>();
    id::<I>();
    id::<Shown<Hit<I>>>();
    id::<Shown<Pair<I, u64>>>();
    handle::<Index<F, I>>();
    handle::<Snapshot<F, I>>();
    cloned::<Snapshot<F, I>>();
    cloned::<SimHash<F>>();
    stream::<Entries<'_, F, I>, (I, F)>();
    stream::<Pairs<I, String>, Pair<I, String>>();
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Shown<T>(T);

impl<T: Debug> Display for Shown<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Callers hang their own traits on ours, with the names that come to mind.
trait Sample: Fingerprint {
    const BYTES: usize = Self::BITS as usize / 8;
    const WORDS: usize = Self::BYTES / 8;
    fn from_bytes(byte: u8) -> Self;
    fn to_bytes(self) -> Vec<u8> {
        format!("{self:?}").into_bytes()
    }
}

impl Sample for u64 {
    fn from_bytes(byte: u8) -> Self {
        byte.into()
    }
}

impl Sample for u128 {
    fn from_bytes(byte: u8) -> Self {
        byte.into()
    }
}

impl Sample for [u8; 32] {
    fn from_bytes(byte: u8) -> Self {
        std::array::from_fn(|place| if place == 31 { byte } else { 0 })
    }
}

#[test]
fn types_keep_their_traits() {
    bounds::<u64, u64>();
    bounds::<u128, String>();
    bounds::<[u8; 32], u64>();
    shared::<(Index<u64>, Snapshot<u128, String>, Options, Error)>();
    shared::<formats::Writer<Vec<u8>, u64>>();
    sent::<(Reader<'_>, Pairs, Entries<'_, u64>)>();
    value::<(Info, ReadOptions, Column, Progress, LoadSummary, Stats, Kernel, Escaped<'static>)>();
    value::<(SimHash<u64>, SimHash<[u8; 32]>, Hit<String>, Pair<String>)>();
    key::<(Hit, Pair, Plan, Stage, IdKind, Format, Notation, Recipe, Language)>();
    let _: (Options, ReadOptions, SimHash<u128>, Recipe) = Default::default();
    let (plan, stats, summary, kernel): (Plan, Stats, LoadSummary, Kernel) = Default::default();
    let (stats_copy, summary_copy, kernel_copy) = (stats, summary, kernel);
    assert!(
        plan == Plan::Auto && (stats, summary, kernel) == (stats_copy, summary_copy, kernel_copy)
    );
    assert_eq!(Kernel::available().last().unwrap().to_string(), "portable");
    assert_eq!((MAX_ID_BYTES, formats::MAX_ROW_BYTES), (16usize << 10, 16usize << 20));
    assert_eq!([u64::KIND, String::KIND].map(|kind| kind.to_string()), ["number", "text"]);
    assert_eq!([<u64 as Fingerprint>::BITS, <[u8; 32]>::BITS], [64, 256]);
}

fn ids<I>(hits: Vec<Hit<I>>) -> Vec<I> {
    hits.into_iter().map(|Hit { id, .. }| id).collect()
}

fn generic<F: Sample, I: Id>(path: &Path, [a, b, c]: [I; 3]) -> Result<()> {
    let (zero, one, far) = (F::from_bytes(0), F::from_bytes(1), F::from_bytes(0xfe));
    assert!(zero.distance(far) == 7 && zero.to_bytes() != one.to_bytes() && F::WORDS > 0);
    let index: Index<F, I> = Index::create(path)?;
    let LoadSummary { read, added, replaced, .. } = index.bulk_load(vec![(a.clone(), zero)])?;
    assert_eq!([read, added, replaced], [1u64, 1, 0]);
    index.try_bulk_load([Ok::<_, std::io::Error>((b.clone(), far))])?;

    let mut tx: Writer<'_, F, I> = index.write()?;
    let argument: I::Ref<'_> = b.to_ref();
    tx.insert(argument, one)?;
    assert_eq!((tx.get(argument)?, I::from_ref(argument)), (Some(one), b.clone()));
    assert_eq!(tx.insert_unless_near(c.to_ref(), one, 0)?.map(|hit| hit.id), Some(b.clone()));
    assert!(tx.insert_unless_near(c.to_ref(), far, 1)?.is_none() && tx.remove(c.to_ref())?);
    assert_eq!(tx.within(zero, 1)?, tx.nearest(zero, 2)?);
    assert_eq!(tx.nearest_within(zero, 2, 0)?.len(), 1);
    assert!(format!("{tx:?}{index:?}").contains("Writer"));
    tx.commit()?;
    index.compact()?;
    drop(index);

    let both = [a.clone(), b.clone()];
    let view: Snapshot<F, I> = Index::open_read_only(path)?.snapshot()?;
    let view = view.with_plan(Plan::Tables).with_kernel(Kernel::default()).with_threads(2);
    view.preload()?;
    assert_eq!((view.len(), view.is_empty(), view.get(a.to_ref())?), (2u64, false, Some(zero)));
    assert_eq!(view.iter().collect::<Result<Vec<_>>>()?, [(a.clone(), zero), (b.clone(), one)]);
    assert_eq!((&view).into_iter().count(), 2);
    assert_eq!(ids(view.within(zero, u32::MAX)?), both);
    assert_eq!(ids(view.nearest(zero, usize::MAX)?), both);
    assert_eq!(ids(view.nearest_within(zero, 9, 1)?), both);
    let (hits, Stats { plan, probes, candidates, .. }) = view.explain(zero, 2, 1)?;
    assert!(plan == Plan::Tables && probes > 0u64 && candidates > 0u64 && plan != Plan::Scan);
    let batches: [Vec<Vec<Hit<I>>>; 3] = [
        view.within_batch(&[zero], 1)?,
        view.nearest_batch(&[zero], 2)?,
        view.nearest_within_batch(&[zero], 2, 1)?,
    ];
    assert!(batches.iter().all(|batch| *batch == [hits.clone()]));
    assert_eq!(view.clusters(1)?, [both]);
    let Pair { a: first, b: second, distance, .. } = view.pairs(1)?.next().unwrap()?;
    assert_eq!((first, second, distance), (a, b, 1u32));

    let other = Index::<F, String>::temporary(path.parent().unwrap(), &Options::new())?;
    other.bulk_load([("x".into(), zero)])?;
    let pairs: Pairs<I, String> = view.pairs_against(&other.snapshot()?, 0)?;
    assert_eq!(std::thread::spawn(|| pairs.count()).join().unwrap(), 1);
    let copy = Index::<F, I>::temporary(path.parent().unwrap(), &Options::new())?;
    assert_eq!(copy.try_bulk_load(&view)?.added, 2);
    assert_eq!(Index::<F, I>::open(path)?.snapshot()?.info(), view.info());
    Ok(())
}

#[test]
fn generic_code_runs_on_every_type() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let texts = || ["a", "b", "c"].map(String::from);
    generic::<u64, u64>(&folder.path().join("1"), [1, 2, 3])?;
    generic::<u64, String>(&folder.path().join("2"), texts())?;
    generic::<u128, u64>(&folder.path().join("3"), [1, 2, 3])?;
    generic::<u128, String>(&folder.path().join("4"), texts())?;
    generic::<[u8; 32], u64>(&folder.path().join("5"), [1, 2, 3])?;
    generic::<[u8; 32], String>(&folder.path().join("6"), texts())
}

#[test]
fn types_are_inferred() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let folder = tempfile::tempdir()?;
    // Of integers only u64 is an id, and of arrays only those of u8 are fingerprints.
    let index = Index::temporary(&folder, &Options::default())?;
    index.bulk_load([(1, [0; 32]), (2, [1; 32])])?;
    let view = index.snapshot()?;
    let hits = view.nearest(std::array::from_fn(|_| 1), 2)?;
    assert_eq!((hits[0].id.leading_zeros(), hits[1].distance.pow(2)), (62, 1024));
    assert_eq!(view.nearest(Default::default(), 1)?[0].id, 1);
    assert_eq!(view.within_batch(&[], 1)?.len(), 0);
    assert_eq!(hits.iter().copied().collect::<HashSet<Hit>>().len(), 2);
    assert_eq!(view.pairs(32)?.collect::<Result<BTreeSet<Pair>>>()?.len(), 1);

    let names = Arc::new(Index::<u64, String>::temporary(&folder, &Options::new())?);
    let (mut tx, name) = (names.write()?, String::from("b"));
    tx.insert("a", 1)?;
    tx.insert(&name, Recipe::WordPairs.fingerprint("some words")?.unwrap())?;
    tx.commit()?;
    let elsewhere = names.clone();
    let count = std::thread::spawn(move || elsewhere.snapshot().map(|view| view.len()));
    assert_eq!(count.join().unwrap()?, 2);
    let loaded = names.try_bulk_load([Err("no"), Ok((name, 1))]);
    assert!(matches!(loaded, Err(Error::Source(cause)) if cause.to_string() == "no"));
    Ok(())
}

#[test]
fn options_progress_and_info() -> Result<()> {
    static IS_CANCELLED: AtomicBool = AtomicBool::new(false);
    static STAGES: Mutex<Vec<Stage>> = Mutex::new(Vec::new());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.hdx");
    let options = Options::new().memory(8 << 20).threads(1).tables(5).recipe("mine").verify(true);
    let options = options.clone().on_progress(|Progress { stage, done, total, .. }| {
        assert!(total.is_none_or(|total: u64| done <= total));
        STAGES.lock().unwrap().push(stage);
        match IS_CANCELLED.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    Index::<u64>::create_with(&path, &options)?.bulk_load([(7, 1), (8, 1)])?;
    drop(Index::<u64>::open_with(&path, &options)?);
    let view = Index::<u64>::open_read_only_with(path.to_str().unwrap(), &options)?.snapshot()?;
    assert_eq!(view.clusters(0)?, [[7, 8]]);
    let mut stages = STAGES.lock().unwrap().clone();
    stages.dedup();
    use Stage::*;
    assert_eq!(stages, [Reading, Writing, Committing, Checking, Pairing]);

    assert_eq!(check(&path, &options)?, Info::read(&path)?);
    let Info { format, bits, ids, tables, entries, highest_id, recipe, .. } = view.info();
    assert_eq!((bits, ids, tables, entries), (64u32, IdKind::Number, 5u32, 2u64));
    assert!(format >= 1u32 && highest_id == Some(8u64) && recipe == Some("mine".to_owned()));

    // The callback that cancelled one job has no say over queries.
    IS_CANCELLED.store(true, Ordering::Relaxed);
    assert!(matches!(view.clusters(0), Err(Error::Cancelled)));
    assert_eq!(view.nearest_batch(&[0; 100], 1)?.len(), 100);
    Ok(())
}

fn path_of(error: Error) -> Option<PathBuf> {
    match error {
        Error::NotFound { path, .. }
        | Error::AlreadyExists { path, .. }
        | Error::NotAnIndex { path, .. }
        | Error::NeedsRecovery { path, .. }
        | Error::Locked { path, .. }
        | Error::ReadOnly { path, .. }
        | Error::SnapshotOpen { path, .. } => Some(path),
        Error::NewerFormat { path, found, supported: other, .. }
        | Error::WrongWidth { path, found, expected: other, .. } => {
            (found > 0u32 && other > 0u32).then_some(path)
        }
        Error::WrongIdKind { path, found, expected, .. } => {
            (found == IdKind::Text || expected == IdKind::Text).then_some(path)
        }
        Error::WrongRecipe { path, found, expected, .. } => Some(path.join(found + &expected)),
        Error::Damaged { path, detail, .. } => Some(path.join(detail)),
        Error::Io { path, cause, .. } => cause.raw_os_error().map(|_| path),
        Error::InvalidInput { path, line, cause, .. } => {
            (line == Some(2u64) && !cause.into_bytes().is_empty()).then_some(path)
        }
        Error::InvalidArgument(message) => Some(message.into()),
        Error::Source(cause) => cause.downcast().ok().and_then(|error| path_of(*error)),
        Error::NestedWrite | Error::WriteAborted | Error::Cancelled => None,
        _ => None,
    }
}

#[test]
fn errors_match_and_can_be_made() {
    assert_eq!(path_of(Info::read("absent.hdx").unwrap_err()), Some("absent.hdx".into()));
    let made = Error::Source(Box::new(Error::InvalidArgument("mine".into())));
    assert_eq!((made.to_string(), path_of(made)), ("mine".into(), Some("mine".into())));
    let text = "95252712af93a816\nnope\n".as_bytes();
    let mut reader = Reader::new("input", text, &ReadOptions::default()).unwrap();
    let error = reader.entries::<u64, u64>(0).find_map(Result::err).unwrap();
    assert_eq!(path_of(error), Some("input".into()));
}

#[test]
fn simhash_and_text() -> Result<()> {
    let mut simhash = SimHash::new();
    simhash.add("one");
    simhash.add_weighted(b"two", 0.5)?;
    simhash.add_hash(1u128);
    simhash.add_weighted_hash(6, 9.0)?;
    assert_eq!(simhash.clone().finish(), 6);
    assert_eq!(radius_for_similarity::<[u8; 32]>(0.95)?, 38);
    assert_eq!((estimated_similarity::<u64>(0), chance_within::<u128>(129)), (1.0, 1.0));

    let german = Language::from_str("de")?;
    assert!(Language::all().any(|language| language == german) && german.to_string() == "german");
    for recipe in [Recipe::WordPairs, Recipe::Words(Some(german)), Recipe::PypiSimhash] {
        let fingerprint: Option<u64> = recipe.fingerprint(&visible_text("<p>Katzen"))?;
        assert!(fingerprint.is_some() && fingerprint == recipe.fingerprint::<u64>("katzen")?);
        assert!(recipe.has_features("a") && recipe.to_string().parse::<Recipe>()? == recipe);
    }
    Ok(())
}

#[test]
fn files_of_fingerprints() -> Result<(), Box<dyn std::error::Error>> {
    use Format::*;
    use Notation::*;
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.csv");
    assert_eq!(Format::of_path(&path), Some(Delimited));
    for (format, notation) in [Delimited, JsonLines, Npy, Raw, RawBigEndian].into_iter().zip([
        Bits,
        Base64,
        SignedDecimal,
        Decimal,
        Hex,
    ]) {
        let mut writer = formats::Writer::new(std::fs::File::create(&path)?, format, notation, 1)?;
        writer.write(&0, u64::MAX - 1)?;
        let mut options = ReadOptions::default();
        (options.format, options.notation) = (Some(format), Some(notation));
        (options.bits, options.ids, options.skip_invalid) = (Some(64), Some(IdKind::Number), true);
        let mut reader: Reader = Reader::open(&path, &options)?;
        let entries: Vec<(u64, u64)> = reader.entries(0).collect::<Result<_>>()?;
        let (count, examples): (u64, &[Error]) = reader.skipped();
        assert_eq!((entries, count, examples.len()), (vec![(0, u64::MAX - 1)], 0, 0));
    }

    let mut options = ReadOptions::default();
    options.fingerprint_column = Some(Column::Named("hash".into()));
    for (column, ids) in [(Column::Position(1), Some(IdKind::Text)), (Column::Absent, None)] {
        options.id_column = Some(column);
        let reader = Reader::new("input", "name,hash\nx,95252712af93a816".as_bytes(), &options)?;
        assert_eq!((reader.bits(), reader.ids()), (Some(64u32), ids));
        assert!(reader.description().is_some_and(|text: &str| text.contains("hex")));
    }
    assert_eq!(formats::parse_fingerprint::<u128>("10", Some(Decimal))?, 10);
    let Escaped(inner) = Escaped("a\tb");
    assert_eq!(formats::unescape(&Escaped(inner).to_string()).unwrap().into_owned(), inner);
    Ok(())
}
