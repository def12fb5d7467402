//! Changes a file, and mends its checksums as `docs/format.md` describes.

use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut, pod_collect_to_vec};
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::store::bytes::u64_at;
use crate::store::manifest::{self, Listing};

// How far before the header's end each of these fields starts.
const MANIFEST_DIGEST: usize = 32;
const JOURNAL_EPOCH: usize = 24;
const JOURNAL_DIGEST: usize = 8;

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

/// Changes the first run of a chain. That of chain 0 is the header.
pub fn run(path: &Path, chain: u64, change: impl FnOnce(&mut Vec<u8>)) {
    let runs = format!("hamdex/{chain}");
    let sums = format!("hamdex/{chain}/sums");
    with_transaction(path, |tx| {
        let mut runs = tx.open_table(TableDefinition::<&[u8], &[u8]>::new(&runs)).unwrap();
        let fence = runs.first().unwrap().unwrap().0.value().to_vec();
        let mut value = runs.get(&*fence).unwrap().unwrap().value().to_vec();
        change(&mut value);
        runs.insert(&*fence, &*value).unwrap();
        let sum = xxh3_64_with_seed(&value, xxh3_64_with_seed(&fence, chain));
        tx.open_table(TableDefinition::<&[u8], u64>::new(&sums))
            .unwrap()
            .insert(&*fence, sum)
            .unwrap();
    });
}

/// Changes the first value of a tree, and returns it as it is afterwards.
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
        let offset = header.len() - MANIFEST_DIGEST;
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

/// Changes a journal that has one record.
pub fn journal(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let record = first_value(path, "hamdex/journal", change);
    run(path, 0, |header| {
        let end = header.len();
        let epoch = u64_at(header, end - JOURNAL_EPOCH).unwrap();
        set_number(header, end - JOURNAL_DIGEST, xxh3_64_with_seed(&record, epoch));
    });
}

/// Changes the first chunk of a part of the largest segment. An empty part is left alone.
pub fn chunk(path: &Path, part: usize, change: impl FnOnce(&mut [u8])) {
    let mut seed = 0;
    // The slab moves, so the next writer must find it.
    listings(path, |listings| {
        seed = listings[0].parts[part].seed;
        listings[0].parts[part].places.clear();
    });
    if seed != 0 {
        first_value(path, &format!("hamdex/part/{seed:016x}"), |slab| {
            let mut words: Vec<u64> = pod_collect_to_vec(slab);
            let (chunk, rest) = words[3..].split_at_mut(128);
            change(cast_slice_mut(chunk));
            rest[0] = xxh3_64(cast_slice(chunk)) ^ seed;
            *slab = cast_slice(&words).to_vec();
        });
    }
    drop(crate::AnyIndex::open(path).unwrap());
}
