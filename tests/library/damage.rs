//! A damaged file gives the right answer or says that it is damaged.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;
use hamdex::{Error, Index, Options, Plan};

use crate::reference::*;

const PAGE: usize = 4096;

/// A file with a history, so that it also holds outdated copies of its runs and branches.
fn aged_file<F: Bits, I: TestId>(version: u32, rng: &mut Rng) -> (Vec<u8>, Model<I, F>) {
    let mut model = model_of::<I, F>(generate(Shape::Uniform, 4000, rng));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.hdx");
    if version == 1 {
        let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");
        std::fs::copy(format!("{fixtures}/aged-{}-{}.hdx", F::BITS, I::KIND), &path).unwrap();
    }
    let index = Index::<F, I>::open_or_create(&path, &Options::new().tables(4).threads(1)).unwrap();
    let mut tx = index.write().unwrap();
    tx.remove_range(..).unwrap();
    tx.commit().unwrap();
    index.bulk_load(model.clone()).unwrap();
    assert_eq!(index.snapshot().unwrap().info().format, version);
    for _ in 0..6 {
        let mut tx = index.write().unwrap();
        for _ in 0..12 {
            let (id, fingerprint) = (I::numbered(rng.u64(..5000)), F::random(rng));
            tx.insert(id.to_ref(), fingerprint).unwrap();
            model.insert(id, fingerprint);
        }
        tx.commit().unwrap();
    }
    drop(index);
    (std::fs::read(path).unwrap(), model)
}

/// Most of a file is runs, so most of the ways aim at the few bytes that steer redb.
fn spoil(bytes: &mut Vec<u8>, rng: &mut Rng) {
    // A page's first byte is 1 for a leaf and 2 for a branch.
    let pages_of = |kind: u8| {
        Vec::from_iter((PAGE..bytes.len()).step_by(PAGE).filter(|&page| bytes[page] == kind))
    };
    let (leaf, branch) = (rng.choice(pages_of(1)).unwrap(), rng.choice(pages_of(2)).unwrap());
    let catalogues = pages_of(1)
        .into_iter()
        .filter(|&page| bytes[page..page + PAGE].windows(8).any(|name| name == b"hamdex/1"));
    let catalogue = rng.choice(Vec::from_iter(catalogues)).unwrap();
    let children = usize::from(u16::from_le_bytes([bytes[branch + 2], bytes[branch + 3]])) + 1;
    let pointer = branch + 8 + 16 * children + 8 * rng.usize(..children);
    let (bit, either) = (1 << rng.u8(..8), if rng.bool() { leaf } else { branch });
    let pages = bytes.len() / PAGE;
    match rng.u8(..11) {
        0 => bytes[rng.usize(..320)] ^= bit,
        1 => bytes[leaf + rng.usize(..32)] ^= bit,
        2 => bytes[leaf + rng.usize(..PAGE)] ^= bit,
        3 => bytes[branch + rng.usize(..PAGE.min(8 + 40 * children))] ^= bit,
        4 => bytes[pointer] ^= bit,
        5 => bytes[pointer..pointer + 4]
            .copy_from_slice(&(either as u32 / PAGE as u32 - 1).to_le_bytes()),
        6 => bytes[catalogue + rng.usize(..1500)] ^= bit,
        7 => bytes[either..either + PAGE].fill(0),
        8 => bytes.copy_within(leaf..leaf + PAGE, rng.usize(1..pages) * PAGE),
        9 => bytes.truncate(rng.usize(..pages) * PAGE + rng.usize(..2) * rng.usize(..PAGE)),
        _ => (0..20).for_each(|_| {
            let place = rng.usize(..bytes.len());
            bytes[place] ^= bit;
        }),
    }
}

/// Whether the outcome is a report of damage. Any other error is a failure.
fn is_reported<T>(outcome: Result<T, Error>) -> bool {
    match outcome {
        Ok(_) => false,
        Err(Error::Damaged { .. } | Error::NotAnIndex { .. }) => true,
        Err(error) => panic!("not reported as damage: {error}"),
    }
}

/// Reads every table, each by itself, so that an error in one cannot hide a misread in another.
fn read_everything<F: Bits, I: TestId>(
    path: &Path,
    model: &Model<I, F>,
    rng: &mut Rng,
) -> Result<bool, Error> {
    let view = Index::<F, I>::open_read_only_with(path, &Options::new().threads(1))?.snapshot()?;
    assert_eq!(view.len(), model.len() as u64);
    let entries = view.iter().collect::<Result<Model<I, F>, _>>();
    let mut reported = is_reported(entries.map(|entries| assert!(entries == *model)));
    // Flipping a bit in each of three blocks leaves one table to find the entry.
    let tables = view.with_plan(Plan::Tables);
    for (id, &fingerprint) in model.iter().skip(rng.usize(..7)).step_by(7) {
        let (mut bytes, spared) = (fingerprint.bytes(), rng.usize(..4));
        (0..4)
            .filter(|&block| block != spared)
            .for_each(|block| bytes[block * F::BITS as usize / 32] ^= 1);
        let hits = tables.within(F::from_bytes(bytes), 3);
        reported |= is_reported(hits.map(|hits| assert_eq!(plain(hits), [(3, id.clone())])));
    }
    let query = F::random(rng);
    let everything = tables.within(query, F::BITS);
    Ok(reported
        | is_reported(
            everything
                .map(|hits| assert!(plain(hits) == search(model, query, usize::MAX, F::BITS))),
        ))
}

/// Returns how many of the ways queries reported, and how many only `check` did.
fn damage<F: Bits, I: TestId>(version: u32, ways: u64) -> (u64, u64) {
    let (sound, model) = aged_file::<F, I>(version, &mut Rng::with_seed(16));
    let folder = tempfile::tempdir().unwrap();
    let (sender, outcomes) = mpsc::channel();
    let path = folder.path().join("damaged.hdx");
    std::thread::spawn(move || {
        for seed in 0..ways {
            let (mut rng, mut bytes, mut model) =
                (Rng::with_seed(seed), sound.clone(), model.clone());
            spoil(&mut bytes, &mut rng);
            std::fs::write(&path, &bytes).unwrap();
            let read = |model: &_, rng: &mut _| {
                read_everything(&path, model, rng).unwrap_or_else(|e| is_reported::<()>(Err(e)))
            };
            let by_queries = read(&model, &mut rng);
            let by_check = is_reported(hamdex::check(&path, &Options::new()));
            assert!(by_check || !by_queries, "check missed what a query found");
            assert_eq!(
                is_reported(Index::<F, I>::open_read_only_with(
                    &path,
                    &Options::new().verify(true)
                )),
                by_check
            );

            // A write must not launder the damage into runs with fresh checksums.
            let entries: Vec<_> =
                (0..40).map(|_| (I::numbered(rng.u64(..5000)), F::random(&mut rng))).collect();
            if !is_reported(Index::open(&path).and_then(|index| index.bulk_load(entries.clone()))) {
                model.extend(entries);
            }
            read(&model, &mut rng);
            sender.send((u64::from(by_queries), u64::from(by_check && !by_queries))).unwrap();
        }
    });
    let outcome = |seed| {
        outcomes
            .recv_timeout(Duration::from_secs(300))
            .unwrap_or_else(|_| panic!("way {seed} failed or hung"))
    };
    (0..ways).map(outcome).fold((0, 0), |sum, next| (sum.0 + next.0, sum.1 + next.1))
}

fn damage_both_kinds(version: u32, ways: u64) {
    let (numbers, texts) =
        (damage::<u64, u64>(version, ways / 2), damage::<u128, String>(version, ways / 2));
    let (by_queries, by_check) = (numbers.0 + texts.0, numbers.1 + texts.1);
    println!(
        "version {version}, {ways} ways: {by_queries} reported by queries, {by_check} by check alone, {} harmless",
        ways - by_queries - by_check
    );
    assert!(by_queries > ways / 4, "too few of the ways did any harm to prove much");
}

#[test]
fn damage_is_reported_not_answered_from() {
    damage_both_kinds(1, 60);
    damage_both_kinds(2, 160);
}

#[test]
#[ignore = "takes minutes"]
fn two_thousand_ways_of_damage() {
    damage_both_kinds(1, 2000);
    damage_both_kinds(2, 2000);
}

/// The copy is whole and has the right key, so only a checksum kept elsewhere can tell.
#[test]
fn an_outdated_copy_of_a_run_is_refused() {
    const ENTRIES: redb::TableDefinition<&[u8], &[u8]> = redb::TableDefinition::new("hamdex/1");
    let (index, folder) = index_of(&Model::from([(1u64, 10u64)]), &Options::new());
    let path = folder.path().join("test.hdx");
    let swap = |replacement: Option<&[u8]>| {
        let database = redb::Database::open(&path).unwrap();
        let tx = database.begin_write().unwrap();
        let mut table = tx.open_table(ENTRIES).unwrap();
        let old = table.remove(&[0; 8][..]).unwrap().unwrap().value().to_vec();
        table.insert(&[0; 8][..], replacement.unwrap_or(&old)).unwrap();
        drop(table);
        tx.commit().unwrap();
        old
    };
    drop(index);
    let outdated = swap(None);
    Index::<u64>::open(&path).unwrap().bulk_load([(1, 20)]).unwrap();
    swap(Some(&outdated));
    assert!(is_reported(Index::<u64>::open(&path).unwrap().snapshot().unwrap().get(1)));
}

#[test]
fn the_message_of_a_caught_panic_is_in_the_error_and_a_program_can_keep_its_hook() {
    const CHILD: &str = "HAMDEX_TEST_HOOK";
    let Some(choice) = std::env::var_os(CHILD) else {
        let test =
            "damage::the_message_of_a_caught_panic_is_in_the_error_and_a_program_can_keep_its_hook";
        for (choice, is_seen) in [("keep", true), ("wrap", false)] {
            let mut child = std::process::Command::new(std::env::current_exe().unwrap());
            let output =
                child.args(["--exact", test, "--nocapture"]).env(CHILD, choice).output().unwrap();
            let out = String::from_utf8(output.stdout).unwrap();
            assert!(output.status.success(), "{out}");
            let message =
                out.split_once("a page is malformed: ").unwrap().1.lines().next().unwrap();
            let seen = out.split_once("hook saw ").map(|(_, rest)| rest.lines().next().unwrap());
            assert_eq!(seen.is_some_and(|seen| message.starts_with(seen)), is_seen, "{out}");
        }
        return;
    };
    std::panic::set_hook(Box::new(|panic| {
        println!("hook saw {:.20}", panic.to_string().lines().nth(1).unwrap())
    }));
    if choice == "keep" {
        hamdex::keep_panic_hook();
    }
    let (mut bytes, _) = aged_file::<u64, u64>(2, &mut Rng::with_seed(16));
    // A page's first byte is its kind, and redb knows no third.
    bytes.chunks_mut(PAGE).skip(1).for_each(|page| page[0] = 3);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    println!("{}", Index::<u64>::open_read_only(&file).unwrap_err());
}

#[test]
fn every_query_on_a_truncated_file_says_that_it_is_damaged() {
    let model = model_of::<u64, u64>(generate(Shape::Uniform, 20_000, &mut Rng::with_seed(3)));
    let (index, folder) = index_of(&model, &Options::new());
    let path = folder.path().join("test.hdx");
    drop(index);
    let view = Index::<u64>::open_read_only(&path).unwrap().snapshot().unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_len(PAGE as u64).unwrap();
    for plan in [Plan::Tables, Plan::Scan, Plan::Tables] {
        assert!(is_reported(view.with_plan(plan).within(0, 3)));
        assert!(is_reported(view.iter().next().unwrap()));
    }
}
