//! Changes a file, and seals it as `docs/format.md` describes.

use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut, pod_collect_to_vec};
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::store::manifest::{self, Listing};

pub fn with_transaction<T>(path: &Path, change: impl FnOnce(&WriteTransaction) -> T) -> T {
    let database = redb::Database::open(path).unwrap();
    let tx = database.begin_write().unwrap();
    let outcome = change(&tx);
    tx.commit().unwrap();
    outcome
}

pub fn set_number(value: &mut [u8], offset: usize, number: u64) {
    value[offset..][..8].copy_from_slice(&number.to_le_bytes());
}

/// The first run of a chain. That of chain 0 is the header.
pub fn run(path: &Path, chain: u64, change: impl FnOnce(&mut Vec<u8>)) {
    let (runs, sums) = (format!("hamdex/{chain}"), format!("hamdex/{chain}/sums"));
    with_transaction(path, |tx| {
        let mut runs = tx.open_table(TableDefinition::<&[u8], &[u8]>::new(&runs)).unwrap();
        let (fence, mut value) =
            runs.first().unwrap().map(|(k, v)| (k.value().to_vec(), v.value().to_vec())).unwrap();
        change(&mut value);
        runs.insert(&*fence, &*value).unwrap();
        let sum = xxh3_64_with_seed(&value, xxh3_64_with_seed(&fence, chain));
        tx.open_table(TableDefinition::<&[u8], u64>::new(&sums))
            .unwrap()
            .insert(&*fence, sum)
            .unwrap();
    });
}

/// Returns the value as it is afterwards.
fn first_value(path: &Path, tree: &str, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    with_transaction(path, |tx| {
        let mut tree = tx.open_table(TableDefinition::<u64, &[u8]>::new(tree)).unwrap();
        let mut value = tree.get(0).unwrap().unwrap().value().to_vec();
        change(&mut value);
        tree.insert(0, &*value).unwrap();
        value
    })
}

pub fn manifest_bytes(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let digest = xxh3_64(&first_value(path, "hamdex/manifest", change));
    run(path, 0, |header| {
        let offset = header.len() - 32;
        set_number(header, offset, digest);
    });
}

pub fn listings(path: &Path, change: impl FnOnce(&mut [Listing])) {
    manifest_bytes(path, |bytes| {
        let mut listings = manifest::decode(bytes).unwrap();
        change(&mut listings);
        *bytes = manifest::encode(&listings);
    });
}

/// For a journal of one record.
pub fn journal(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let record = first_value(path, "hamdex/journal", change);
    run(path, 0, |header| {
        let (end, epoch) =
            (header.len(), header.last_chunk::<24>().unwrap().first_chunk().unwrap());
        let digest = xxh3_64_with_seed(&record, u64::from_le_bytes(*epoch));
        set_number(header, end - 8, digest);
    });
}

/// The first block of a part of the largest segment. An empty part is left alone.
pub fn block(path: &Path, part: usize, change: impl FnOnce(&mut [u8])) {
    let mut seed = 0;
    // The slab moves, so the next writer must find it.
    listings(path, |listings| {
        seed = listings[0].parts[part].seed;
        listings[0].parts[part].places.clear();
    });
    if seed != 0 {
        first_value(path, &format!("hamdex/part/{seed:016x}"), |slab| {
            let mut words: Vec<u64> = pod_collect_to_vec(slab);
            change(cast_slice_mut(&mut words[3..131]));
            words[131] = xxh3_64(cast_slice(&words[3..131])) ^ seed;
            *slab = cast_slice(&words).to_vec();
        });
    }
    drop(crate::AnyIndex::open(path, &crate::Options::new()).unwrap());
}
