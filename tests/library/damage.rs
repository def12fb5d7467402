//! A damaged file gives the right answer or says that it is damaged.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;
use hamdex::{Error, Index, Options, Plan};

use crate::support::reference::*;

const PAGE: usize = 4096;

/// A file with a history, so that it also holds outdated copies of its pages.
fn aged_file<F: TestBits, I: TestId>(version: u32, rng: &mut Rng) -> (Vec<u8>, Model<I, F>) {
    if version < 3 {
        let root = env!("CARGO_MANIFEST_DIR");
        let path =
            format!("{root}/tests/fixtures/v{version}/aged-{}-{}.hdx", F::BITS, I::KIND.unwrap());
        let view = Index::<F, I>::open_read_only(&path).unwrap().snapshot().unwrap();
        return (std::fs::read(path).unwrap(), view.iter().map(Result::unwrap).collect());
    }
    let mut model = model_of::<I, F>(generate(Shape::Uniform, 9000, rng));
    let (index, folder) = index_of(&model, &Options::new().tables(4).threads(1));
    // A second segment, a bitmap of removed rows, and a journal.
    for count in [1200, 12, 12, 12, 12] {
        let entry = |_| (I::numbered(rng.u64(..11_000)), F::random(rng));
        let entries = Vec::from_iter((0..count).map(entry));
        model.extend(entries.clone());
        let mut tx = index.write().unwrap();
        entries.iter().for_each(|(id, fingerprint)| tx.insert(id.to_ref(), *fingerprint).unwrap());
        tx.commit().unwrap();
    }
    assert_eq!(index.snapshot().unwrap().info().segments, 2);
    drop(index);
    (std::fs::read(folder.path().join("test.hdx")).unwrap(), model)
}

/// Flips a bit in a part's first block, which for a directory is most of it, or in its places.
fn spoil_a_part(bytes: &mut [u8], rng: &mut Rng) -> Option<()> {
    let heads =
        (16..bytes.len()).step_by(PAGE).filter(|&head| bytes[head..].starts_with(b"hdx3slab"));
    let head = rng.choice(Vec::from_iter(heads))?;
    let is_listed =
        |at: &usize| *at % PAGE != 24 && bytes[*at..*at + 8] == bytes[head + 8..head + 16];
    let place = match rng.bool() {
        true => head + rng.usize(..24 + 1032),
        false => {
            rng.choice(Vec::from_iter((0..bytes.len() - 48).step_by(8).filter(is_listed)))?
                + rng.usize(32..40)
        }
    };
    bytes[place] ^= 1 << rng.u8(..8);
    Some(())
}

/// Most of a file is data, so most of the ways aim at the few bytes that steer redb.
fn spoil(bytes: &mut Vec<u8>, rng: &mut Rng) {
    if rng.u8(..4) == 0 && spoil_a_part(bytes, rng).is_some() {
        return;
    }
    // A page's first byte is 1 for a leaf and 2 for a branch. A slab's later pages have no head.
    let pages_of = |kind: u8| {
        Vec::from_iter(
            (PAGE..bytes.len())
                .step_by(PAGE)
                .filter(|&page| bytes[page..][..2] == [kind, 0] && bytes[page + 3] < 3 - kind),
        )
    };
    let leaf = rng.choice(pages_of(1)).unwrap();
    let branch = rng.choice(pages_of(2)).unwrap();
    let catalogues = pages_of(1)
        .into_iter()
        .filter(|&page| bytes[page..page + PAGE].windows(8).any(|name| name == b"hamdex/0"));
    let catalogue = rng.choice(Vec::from_iter(catalogues)).unwrap();
    let children = usize::from(u16::from_le_bytes([bytes[branch + 2], bytes[branch + 3]])) + 1;
    let pointer = branch + 8 + 16 * children + 8 * rng.usize(..children);
    let bit = 1 << rng.u8(..8);
    let either = if rng.bool() { leaf } else { branch };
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
fn read_everything<F: TestBits, I: TestId>(
    path: &Path,
    model: &Model<I, F>,
    options: &Options,
    rng: &mut Rng,
) -> Result<bool, Error> {
    let view = Index::<F, I>::open_read_only_with(path, options)?.snapshot()?;
    assert_eq!(view.len(), model.len() as u64);
    let entries = view.iter().collect::<Result<Model<I, F>, _>>();
    let mut reported = is_reported(entries.map(|entries| assert!(entries == *model)));
    // Flipping a bit in each of three blocks leaves one table to find the entry.
    let tables = view.with_plan(Plan::Tables);
    let mut entries = Vec::from_iter(model.iter().map(|(id, &fingerprint)| (fingerprint, id)));
    entries.sort();
    for equal in entries.chunk_by(|a, b| a.0 == b.0).skip(rng.usize(..7)).step_by(7) {
        let fingerprint = equal[0].0;
        let expected = Vec::from_iter(equal.iter().map(|entry| (3, entry.1.clone())));
        let mut bytes = fingerprint.bytes();
        let spared = rng.usize(..4);
        (0..4)
            .filter(|&block| block != spared)
            .for_each(|block| bytes[block * F::BITS as usize / 32] ^= 1);
        let hits = tables.within(F::from_bytes(bytes), 3);
        reported |= is_reported(hits.map(|hits| assert_eq!(plain(hits), expected)));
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
fn damage<F: TestBits, I: TestId>(version: u32, ways: u64) -> (u64, u64) {
    let (sound, model) = aged_file::<F, I>(version, &mut Rng::with_seed(16));
    let folder = tempfile::tempdir().unwrap();
    let (sender, outcomes) = mpsc::channel();
    let path = folder.path().join("damaged.hdx");
    std::thread::spawn(move || {
        for seed in 0..ways {
            let mut rng = Rng::with_seed(seed);
            let mut bytes = sound.clone();
            let mut model = model.clone();
            spoil(&mut bytes, &mut rng);
            std::fs::write(&path, &bytes).unwrap();
            let options = &Options::new().threads(1).map(seed % 2 == 0);
            let read = |model: &_, rng: &mut _| {
                read_everything(&path, model, options, rng)
                    .unwrap_or_else(|e| is_reported::<()>(Err(e)))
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

            // A write must not launder the damage into blocks with fresh checksums.
            let entries: Vec<_> = (0..[40, 1500][rng.usize(..2)])
                .map(|_| (I::numbered(rng.u64(..5000)), F::random(&mut rng)))
                .collect();
            if !is_reported(
                Index::open_with(&path, options).and_then(|index| index.bulk_load(entries.clone())),
            ) {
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
    let numbers = damage::<u64, u64>(version, ways / 2);
    let texts = damage::<u128, String>(version, ways / 2);
    let by_queries = numbers.0 + texts.0;
    let by_check = numbers.1 + texts.1;
    println!(
        "version {version}, {ways} ways: {by_queries} reported by queries, {by_check} by check alone, {} harmless",
        ways - by_queries - by_check
    );
    assert!(
        by_queries + by_check > ways / 4 && by_queries > ways / 10,
        "too few of the ways did any harm to prove much"
    );
}

#[test]
fn damage_is_reported_not_answered_from() {
    damage_both_kinds(1, 40);
    damage_both_kinds(2, 40);
    damage_both_kinds(3, 160);
}

#[test]
#[ignore = "takes minutes"]
fn two_thousand_ways_of_damage() {
    damage_both_kinds(1, 2000);
    damage_both_kinds(2, 2000);
    damage_both_kinds(3, 4000);
}

/// The copy is whole and has the right key, so only a checksum kept elsewhere can tell.
#[test]
fn an_outdated_journal_is_refused() {
    const JOURNAL: redb::TableDefinition<u64, &[u8]> = redb::TableDefinition::new("hamdex/journal");
    let (index, folder) = index_of(&Model::from([(1u64, 10u64)]), &Options::new());
    let path = folder.path().join("test.hdx");
    let swap = |replacement: Option<&[u8]>| {
        let database = redb::Database::open(&path).unwrap();
        let tx = database.begin_write().unwrap();
        let mut table = tx.open_table(JOURNAL).unwrap();
        let old = table.pop_last().unwrap().unwrap().1.value().to_vec();
        table.insert(u64::from(replacement.is_some()), replacement.unwrap_or(&old)).unwrap();
        drop(table);
        tx.commit().unwrap();
        old
    };
    drop(index);
    let outdated = swap(None);
    Index::<u64>::open(&path).unwrap().bulk_load([(1, 20)]).unwrap();
    swap(Some(&outdated));
    assert!(is_reported(Index::<u64>::open(&path).unwrap().snapshot()));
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
    let (mut bytes, _) = aged_file::<u64, u64>(3, &mut Rng::with_seed(16));
    // A page's first byte is its kind, and redb knows no third.
    bytes.chunks_mut(PAGE).skip(1).for_each(|page| page[0] = 3);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    println!("{}", Index::<u64>::open_read_only(&file).unwrap_err());
}

#[test]
fn without_the_map_every_query_on_a_truncated_file_says_that_it_is_damaged() {
    let model = model_of::<u64, u64>(generate(Shape::Uniform, 20_000, &mut Rng::with_seed(3)));
    let (index, folder) = index_of(&model, &Options::new());
    let path = folder.path().join("test.hdx");
    drop(index);
    let view = Index::<u64>::open_read_only_with(&path, &Options::new().map(false))
        .unwrap()
        .snapshot()
        .unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_len(PAGE as u64).unwrap();
    for plan in [Plan::Tables, Plan::Scan, Plan::Tables] {
        assert!(is_reported(view.with_plan(plan).within(0, 3)));
        assert!(is_reported(view.iter().next().unwrap()));
    }
}
