//! Files whose checksums are right but whose content is not, as a bug or a forger would leave them.

use std::path::Path;

use fastrand::Rng;
use redb::{ReadableTable, TableDefinition};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Error, Index, Info, Options, Plan, Result};

fn create(path: &Path) {
    let _ = std::fs::remove_file(path);
    let index = Index::<u128, String>::create_with(path, &Options::new().tables(4)).unwrap();
    let fingerprint = |id: u128| (id / 5).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    index.bulk_load((0..700).map(|id| (id.to_string(), fingerprint(id)))).unwrap();
}

/// Changes the value of a table's first run, and seals it as `docs/format.md` describes.
fn forge(path: &Path, table: u64, change: impl FnOnce(&mut Vec<u8>)) {
    let (runs, sums) = (format!("hamdex/{table}"), format!("hamdex/{table}/sums"));
    let database = redb::Database::open(path).unwrap();
    let tx = database.begin_write().unwrap();
    let mut runs = tx.open_table(TableDefinition::<&[u8], &[u8]>::new(&runs)).unwrap();
    let (fence, mut value) =
        runs.first().unwrap().map(|(k, v)| (k.value().to_vec(), v.value().to_vec())).unwrap();
    change(&mut value);
    runs.insert(&*fence, &*value).unwrap();
    let sum = xxh3_64_with_seed(&value, xxh3_64_with_seed(&fence, table));
    tx.open_table(TableDefinition::<&[u8], u64>::new(&sums)).unwrap().insert(&*fence, sum).unwrap();
    drop(runs);
    tx.commit().unwrap();
}

#[test]
fn a_newer_format_is_named_as_such() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("newer.hdx");
    create(&path);
    forge(&path, 0, |value| *value = vec![0, 0, 3, 0, 0, 0, 42]);
    assert!(matches!(Info::read(&path), Err(Error::NewerFormat { found: 3, supported: 2, .. })));
    assert!(matches!(Index::<u128, String>::open(&path), Err(Error::NewerFormat { .. })));
}

#[test]
fn check_finds_tables_that_disagree_or_are_out_of_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    // The count of entries, a fingerprint, a name's row, a name, and a posting's key and row.
    let forgeries = [
        (0, 27, "different"),
        (1, 500, "different"),
        (2, 40, ""),
        (3, 20, "different"),
        (4, 26, "order"),
        (5, 3900, ""),
    ];
    for (table, offset, cause) in forgeries {
        create(&path);
        forge(&path, table, |value| value[offset] ^= 0x40);
        let error = crate::check(&path, &Options::new()).unwrap_err();
        assert!(
            matches!(error, Error::Damaged { .. }) && error.to_string().contains(cause),
            "table {table}: {error}"
        );
    }
}

fn set_number(value: &mut [u8], offset: usize, number: u64) {
    value[offset..][..8].copy_from_slice(&number.to_le_bytes());
}

#[track_caller]
fn assert_damaged<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(matches!(error, Error::Damaged { .. }) && error.to_string().contains(cause), "{error}");
}

#[test]
fn check_holds_the_metadata_to_the_entries() {
    let (highest_id, next_serial, stretch_end) = (11, 35, 69);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    let check = |changes: &[(usize, u64)]| {
        forge(&path, 0, |value| changes.iter().for_each(|&(at, n)| set_number(value, at, n)));
        crate::check(&path, &Options::new())
    };
    Index::<u64>::create(&path).unwrap().bulk_load([(3, 0), (699, 1)]).unwrap();
    assert!(check(&[(highest_id, 699)]).is_ok());
    assert_damaged(check(&[(highest_id, 698)]), "higher");

    create(&path);
    assert!(check(&[(highest_id, 699), (next_serial, 700)]).is_ok());
    assert_damaged(check(&[(highest_id, 698)]), "higher");
    assert_damaged(check(&[(highest_id, 699), (next_serial, 699), (stretch_end, 699)]), "higher");

    // "+" sorts first and has the last serial, so no stretch may include it.
    create(&path);
    Index::<u128, String>::open(&path).unwrap().bulk_load([("+".into(), 0)]).unwrap();
    assert!(check(&[(stretch_end, 700)]).is_ok());
    assert_damaged(check(&[(stretch_end, 701)]), "not in the order");
}

#[test]
fn a_run_must_hold_what_lies_between_its_fences() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    // The last two bytes of the next fence of the first run of entries, which is its length.
    let moved = |step: i16| {
        create(&path);
        let mut length = 0;
        forge(&path, 1, |value| {
            length = i16::from_be_bytes([value[8], value[9]]);
            value[8..10].copy_from_slice(&(length + step).to_be_bytes());
        });
        crate::check(&path, &Options::new())
    };
    assert!(moved(0).is_ok());
    assert_damaged(moved(-1), "out of order");
    assert_damaged(moved(1), "is missing");

    // A run that has vanished leaves a gap, not an absent entry.
    create(&path);
    let database = redb::Database::open(&path).unwrap();
    let tx = database.begin_write().unwrap();
    tx.open_table(TableDefinition::<&[u8], u64>::new("hamdex/2/sums")).unwrap().pop_last().unwrap();
    tx.commit().unwrap();
    drop(database);
    let view = Index::<u128, String>::open(&path).unwrap().snapshot().unwrap();
    assert!(view.get("0").unwrap().is_some());
    assert_damaged(view.get("99"), "is missing");
}

#[test]
fn a_count_that_the_file_cannot_hold_is_refused_before_it_sizes_anything() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    create(&path);
    let limit = path.metadata().unwrap().len() / 32 * 2048;
    forge(&path, 0, |value| set_number(value, 27, limit / 2));
    assert!(Index::<u128, String>::open_read_only(&path).is_ok());
    forge(&path, 0, |value| set_number(value, 27, limit * 4));
    assert_damaged(Index::<u128, String>::open(&path), "more entries");
    assert_damaged(Index::<u128, String>::open_read_only(&path), "more entries");
}

#[test]
fn check_verifies_the_pages_that_no_query_reads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forged.hdx");
    create(&path);
    let database = redb::Database::open(&path).unwrap();
    let tx = database.begin_write().unwrap();
    tx.open_table(TableDefinition::<u8, &str>::new("other")).unwrap().insert(0, "unread").unwrap();
    tx.commit().unwrap();
    drop(database);
    assert!(crate::check(&path, &Options::new()).is_ok());
    let mut bytes = std::fs::read(&path).unwrap();
    let place = bytes.windows(6).position(|text| text == b"unread").unwrap();
    bytes[place] = b'U';
    std::fs::write(&path, bytes).unwrap();
    assert_damaged(crate::check(&path, &Options::new()), "");
}

/// Goes through every decoder. Answers may be wrong here, which only `check` can tell.
fn exercise(path: &Path) -> Result<()> {
    let index = Index::<u128, String>::open_with(path, &Options::new().threads(1))?;
    let view = index.snapshot()?;
    let outcomes = [
        view.iter().try_for_each(|entry| entry.map(drop)),
        view.get("3").map(drop),
        view.with_plan(Plan::Tables).nearest(0, 600).map(drop),
        view.with_plan(Plan::Scan).nearest(0, 600).map(drop),
        view.with_plan(Plan::Tables).clusters(5).map(drop),
        index.bulk_load([("1".into(), 1), ("new".into(), 0)]).map(drop),
    ];
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(matches!(error, Error::Damaged { .. }), "{error}");
    }
    outcomes.into_iter().collect()
}

fn fuzz(rounds: u64) {
    let folder = tempfile::tempdir().unwrap();
    let (sound, path) = (folder.path().join("sound.hdx"), folder.path().join("fuzzed.hdx"));
    create(&sound);
    let mut refused = 0;
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        std::fs::copy(&sound, &path).unwrap();
        forge(&path, rng.u64(..6), |value| {
            for _ in 0..rng.usize(1..4) {
                // Counts, fences and column footers lie at the two ends.
                let reach = [40, 40, 4096][rng.usize(..3)];
                let depth = rng.usize(..value.len().clamp(1, reach));
                let place = if rng.bool() { depth } else { value.len().saturating_sub(depth + 1) };
                match rng.u8(..8) {
                    0 => value.truncate(place),
                    1 => value.insert(place, rng.u8(..)),
                    2 => value.iter_mut().skip(place).take(8).for_each(|byte| *byte = 0xff),
                    _ => value
                        .iter_mut()
                        .skip(place)
                        .take(1)
                        .for_each(|byte| *byte ^= 1 << rng.u8(..8)),
                }
            }
        });
        let is_sound = crate::check(&path, &Options::new().threads(1)).is_ok();
        if let Err(error) = exercise(&path) {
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
fn forged_runs_and_metadata_cause_no_panic() {
    fuzz(120);
}

#[test]
#[ignore = "takes minutes"]
fn a_thousand_forgeries() {
    fuzz(1000);
}
