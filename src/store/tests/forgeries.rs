//! Files whose checksums are right but whose content is not, as a bug or a forger would leave them.

use std::path::Path;

use fastrand::Rng;
use redb::TableDefinition;

use super::forge::{self, set_number};
use crate::{Error, Index, Info, Item, Options, Plan, Result};

// The parts of the largest segment, by their index in its listing.
const COLUMN: usize = 0;
const TEXT_ENDS: usize = 1;
const TEXTS: usize = 2;
const DIRECTORY: usize = 3;
const TAGS: usize = 4;
const ROWS: usize = 5;
const LISTS: usize = 6;
const EXTRAS_BY_ROW: usize = 19;
const EXTRAS_BY_ENTRY: usize = 20;
const DATA_ENDS: usize = 21;
const REMOVED: usize = 23;

// Offsets in the header's run.
const HIGHEST_ID: usize = 11;
const ENTRIES: usize = 27;

/// One segment with lists and a bitmap, and a journal of one record.
fn create(path: &Path) {
    let _ = std::fs::remove_file(path);
    let mut options = Options::new().tables(4).multi(true);
    options.thresholds.journal_weight = 32;
    let index = Index::<u128, String>::create_with(path, &options).unwrap();
    let fingerprint =
        |id: u128| id.min(id / 5 + 400).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    let item =
        |id| Item::new((id..=id + id / 3 % 2).map(fingerprint)).data(vec![1; id as usize % 5]);
    index.load_items((0..700).map(|id| (id.to_string(), item(id)))).unwrap();
    let mut tx = index.write().unwrap();
    (0..700).step_by(17).for_each(|id| assert!(tx.remove(&id.to_string()).unwrap()));
    tx.commit().unwrap();
    index.insert_item("1", &item(3)).unwrap();
}

fn copy_older(path: &Path) {
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2/aged-128-text.hdx"),
        path,
    )
    .unwrap();
}

#[track_caller]
fn assert_damaged<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(matches!(error, Error::Damaged { .. }) && error.to_string().contains(cause), "{error}");
}

#[test]
fn a_newer_format_is_named_as_such() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("newer.hdx");
    create(&path);
    forge::run(&path, 0, |value| *value = vec![0, 0, 4, 0, 0, 0, 42]);
    assert!(matches!(Info::read(&path), Err(Error::NewerFormat { found: 4, supported: 3, .. })));
    assert!(matches!(Index::<u128, String>::open(&path), Err(Error::NewerFormat { .. })));
}

#[test]
fn check_finds_tables_that_disagree_or_are_out_of_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    let forgeries = [
        (COLUMN, 15, 0x40, "different"),
        (TEXT_ENDS, 3, 0x40, "id"),
        (TEXTS, 1, 0x40, "order"),
        (DIRECTORY, 40, 0x01, "order"),
        (TAGS, 0, 0x01, "different"),
        (TAGS, 43, 0x80, ""),
        (ROWS, 20, 0x01, ""),
        (LISTS, 4, 0x40, "order"),
        (EXTRAS_BY_ROW, 30, 0x10, "match"),
        (EXTRAS_BY_ENTRY, 30, 0x10, "match"),
        (DATA_ENDS, 30, 0xf0, "malformed"),
        (REMOVED, 20, 0xff, "different"),
    ];
    for (part, offset, bits, cause) in forgeries {
        create(&path);
        forge::chunk(&path, part, |_| {});
        crate::check(&path, &Options::new()).unwrap();
        forge::chunk(&path, part, |bytes| bytes[offset] ^= bits);
        assert_damaged(crate::check(&path, &Options::new()), cause);
    }
}

#[test]
fn check_holds_the_metadata_to_the_entries() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    let check = |changes: &[(usize, u64)]| {
        forge::run(&path, 0, |header| {
            for &(offset, number) in changes {
                set_number(header, offset, number);
            }
        });
        crate::check(&path, &Options::new())
    };
    Index::<u64>::create(&path).unwrap().bulk_load([(3, 0), (699, 1)]).unwrap();
    assert!(check(&[(HIGHEST_ID, 699)]).is_ok());
    assert_damaged(check(&[(HIGHEST_ID, 698)]), "higher");

    create(&path);
    assert!(check(&[(HIGHEST_ID, 699), (ENTRIES, 658)]).is_ok());
    assert_damaged(check(&[(HIGHEST_ID, 698)]), "higher");
    assert_damaged(check(&[(HIGHEST_ID, 699), (ENTRIES, 657)]), "different");

    copy_older(&path);
    assert!(check(&[(ENTRIES, 504)]).is_ok());
    assert_damaged(check(&[(ENTRIES, 503)]), "different");
    assert_damaged(check(&[(ENTRIES, 1 << 47)]), "different");
    assert_damaged(
        Index::<u128, String>::open(&path).unwrap().snapshot().unwrap().nearest(0, 1),
        "different",
    );
}

#[test]
fn a_wrong_place_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    // The same part of another table, the next chunk, and places that no slab can have.
    let moves: [fn(u64, u64) -> u64; 5] = [
        |_, other| other,
        |place, _| place + 1032,
        |place, _| place + 4,
        |_, _| 1 << 40,
        |_, _| !7,
    ];
    for (moved, map) in moves.into_iter().flat_map(|moved| [(moved, true), (moved, false)]) {
        create(&path);
        forge::listings(&path, |listings| {
            let parts = &mut listings[0].parts;
            parts[TAGS].places[0] = moved(parts[TAGS].places[0], parts[TAGS + 4].places[0]);
        });
        let index =
            Index::<u128, String>::open_read_only_with(&path, &Options::new().map(map)).unwrap();
        assert_damaged(
            index.snapshot().and_then(|view| view.with_plan(Plan::Tables).within(0, 128)),
            "",
        );
        assert_damaged(crate::check(&path, &Options::new()), "");
    }
}

/// Every query would pass, until a writer used the page again.
#[test]
fn check_finds_a_place_that_holds_an_outdated_copy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    create(&path);
    let mut earlier = Vec::new();
    forge::listings(&path, |listings| earlier.clone_from(&listings[0].parts[COLUMN].places));
    forge::chunk(&path, COLUMN, |_| {});
    forge::listings(&path, |listings| {
        let places = &mut listings[0].parts[COLUMN].places;
        assert_ne!(*places, earlier);
        *places = earlier;
    });
    assert_damaged(crate::check(&path, &Options::new()), "");
}

#[test]
fn a_reader_finds_places_that_stay_withdrawn() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    create(&path);
    let nearest = || {
        Index::<u128, String>::open_read_only(&path)
            .unwrap()
            .snapshot()
            .unwrap()
            .nearest(5, 700)
            .unwrap()
    };
    let before = nearest();
    forge::listings(&path, |listings| {
        listings[0].parts.iter_mut().for_each(|part| part.places.clear())
    });
    assert_eq!(nearest(), before);
}

#[test]
fn a_run_of_an_older_file_must_hold_what_lies_between_its_fences() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    // The last two bytes of the next fence of the first run of entries.
    let moved = |step: i16| {
        copy_older(&path);
        forge::run(&path, 1, |value| {
            let fence = i16::from_be_bytes([value[8], value[9]]);
            value[8..10].copy_from_slice(&(fence + step).to_be_bytes());
        });
        crate::check(&path, &Options::new())
    };
    assert!(moved(0).is_ok());
    assert_damaged(moved(-1), "is missing");
    assert_damaged(moved(1), "is missing");

    // A run that has vanished leaves a gap, not an absent entry.
    copy_older(&path);
    forge::with_transaction(&path, |tx| {
        tx.open_table(TableDefinition::<&[u8], u64>::new("hamdex/2/sums"))
            .unwrap()
            .pop_last()
            .unwrap();
    });
    assert_damaged(
        Index::<u128, String>::open(&path).unwrap().snapshot().unwrap().get("99"),
        "is missing",
    );
}

#[test]
fn check_verifies_the_pages_that_no_query_reads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    create(&path);
    forge::with_transaction(&path, |tx| {
        tx.open_table(TableDefinition::<u8, &str>::new("other"))
            .unwrap()
            .insert(0, "unread")
            .unwrap();
    });
    assert!(crate::check(&path, &Options::new()).is_ok());
    let mut bytes = std::fs::read(&path).unwrap();
    let offset = bytes.windows(6).position(|text| text == b"unread").unwrap();
    bytes[offset] = b'U';
    std::fs::write(&path, bytes).unwrap();
    assert_damaged(crate::check(&path, &Options::new()), "");
}

/// Goes through every decoder. Answers may be wrong here, which only `check` can tell.
fn exercise(path: &Path, map: bool) -> Result<()> {
    let index = Index::<u128, String>::open_with(path, &Options::new().threads(1).map(map))?;
    let view = index.snapshot()?;
    let mut outcomes = vec![
        view.iter().try_for_each(|entry| entry.map(drop)),
        view.item("3").map(drop),
        view.query().k(3).near_id("4").map(drop),
        view.query().items().try_for_each(|item| item.map(drop)),
        view.with_plan(Plan::Tables).nearest(0, 600).map(drop),
        view.with_plan(Plan::Scan).nearest(0, 600).map(drop),
        view.with_plan(Plan::Tables).clusters(5).map(drop),
        index.bulk_load([("1".into(), 1), ("new".into(), 0)]).map(drop),
        index.write().and_then(|mut tx| tx.remove_range("2".."3").and_then(|_| tx.commit())),
        index.snapshot().and_then(|view| view.pairs(3)?.try_for_each(|pair| pair.map(drop))),
    ];
    drop(view);
    outcomes.push(index.compact());
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(matches!(error, Error::Damaged { .. }), "{error}");
    }
    outcomes.into_iter().collect()
}

/// Cuts, lengthens or changes a value in a few spots.
fn mutate(value: &mut Vec<u8>, rng: &mut Rng) {
    for _ in 0..rng.usize(1..4) {
        // Counts, fences and column footers lie at the two ends.
        let reach = [40, 40, 4096][rng.usize(..3)];
        let depth = rng.usize(..value.len().clamp(1, reach));
        let offset = if rng.bool() { depth } else { value.len().saturating_sub(depth + 1) };
        match rng.u8(..8) {
            0 => value.truncate(offset),
            1 => value.insert(offset, rng.u8(..)),
            2 => value.iter_mut().skip(offset).take(8).for_each(|byte| *byte = 0xff),
            _ => {
                if let Some(byte) = value.get_mut(offset) {
                    *byte ^= 1 << rng.u8(..8);
                }
            }
        }
    }
}

/// Mutates the header, the manifest, the journal, an older file's run or a chunk.
fn forge_at_random(path: &Path, rng: &mut Rng) {
    let kind = rng.u8(..10);
    let part = rng.usize(..=REMOVED);
    match kind {
        0 => forge::run(path, 0, |header| mutate(header, rng)),
        1 => forge::manifest_bytes(path, |manifest| mutate(manifest, rng)),
        2 => forge::journal(path, |record| mutate(record, rng)),
        3 | 4 => {
            copy_older(path);
            forge::run(path, part as u64 % 3, |run| mutate(run, rng));
        }
        _ => forge::chunk(path, part, |bytes| {
            let mut value = bytes.to_vec();
            mutate(&mut value, rng);
            bytes.iter_mut().zip(value).for_each(|(byte, new)| *byte = new);
        }),
    }
}

fn fuzz(rounds: u64) {
    let folder = tempfile::tempdir().unwrap();
    let sound = folder.path().join("sound.hdx");
    let path = folder.path().join("fuzzed.hdx");
    create(&sound);
    let mut refused = 0;
    for seed in 0..rounds {
        std::fs::copy(&sound, &path).unwrap();
        forge_at_random(&path, &mut Rng::with_seed(seed));

        let is_sound = crate::check(&path, &Options::new().threads(1)).is_ok();
        if let Err(error) = exercise(&path, seed % 2 == 0) {
            assert!(!is_sound, "seed {seed}: check passed a file that gives {error}");
            // A forged header can also describe another index.
            let is_other = matches!(
                error,
                Error::NewerFormat { .. } | Error::WrongWidth { .. } | Error::WrongIdKind { .. }
            );
            assert!(is_other || matches!(error, Error::Damaged { .. }), "seed {seed}: {error}");
            refused += 1;
        }
    }
    assert!(refused > rounds / 4);
}

#[test]
fn forged_parts_runs_and_metadata_cause_no_panic() {
    fuzz(120);
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_forgeries() {
    fuzz(1000);
}
