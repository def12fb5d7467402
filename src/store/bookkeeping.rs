//! Keeps a writer from building on damaged pages.
//!
//! redb trusts what it reads, frees whatever that points to, and writes it back under fresh
//! checksums. So its bookkeeping is verified before it reads any, and remembered: a page that redb
//! reads later must be as it was then, or as redb has written it since.

use std::collections::HashMap;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use super::pages::{LEAF, Page};
use crate::support::parallel::lock;

#[derive(Clone, Copy)]
enum Expected {
    Digest(u64),
    /// Its blocks have checksums of their own. Taken for a branch, it would free others' pages.
    SlabLeaf,
}

/// By their offsets.
#[derive(Default)]
pub struct KnownPages(Mutex<HashMap<u64, Expected>>);

impl KnownPages {
    pub fn note(&self, offset: u64, page: Page) {
        let expected = match page {
            Page::Bookkeeping(bytes) => Expected::Digest(xxh3_64(bytes)),
            Page::Slab => Expected::SlabLeaf,
            Page::Records => return,
        };
        lock(&self.0).insert(offset, expected);
    }

    /// Whether nothing speaks against a page that has been read.
    pub fn admit(&self, offset: u64, page: &[u8]) -> bool {
        let expected = lock(&self.0).get(&offset).copied();
        match expected {
            Some(Expected::Digest(digest)) => xxh3_64(page) == digest,
            Some(Expected::SlabLeaf) => page.first() == Some(&LEAF),
            None => true,
        }
    }
}
