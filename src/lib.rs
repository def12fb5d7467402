//! An embedded, persistent index of fingerprints, searched exactly by Hamming distance.
//!
//! SimHash turns a document into a short fingerprint, so that similar documents differ in few
//! bits. An [`Index`] keeps millions of them in one file, and answers "all within distance d" and
//! "the k nearest" without comparing them all.
//!
//! # Load and query
//!
//! ```
//! use hamdex::Index;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("pages.hdx");
//! let index = Index::<u64>::create(&path)?;
//! index.bulk_load((0..10_000u64).map(|id| (id, id.wrapping_mul(0x9e37_79b9_7f4a_7c15))))?;
//!
//! let mut tx = index.write()?;
//! tx.insert(7, 0x9525_2712_af93_a816)?;
//! tx.remove(3)?;
//! tx.commit()?;
//! drop(index);
//!
//! let view = Index::<u64>::open_read_only(&path)?.snapshot()?;
//! let hits = view.within(0x9525_2712_af93_a817, 3)?;
//! assert_eq!((hits[0].id, hits[0].distance), (7, 1));
//! assert_eq!(view.nearest(42, 10)?.len(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Fingerprints are `u64`, `u128` or `[u8; N]`, of any multiple of 8 bits from 32 to 4,096, and
//! ids are `u64` or `String`:
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! let index = hamdex::Index::<u128, String>::create(folder.path().join("files.hdx"))?;
//! let files = [("b.txt", 0b0111), ("a.txt", 0b0110), ("c.txt", u128::MAX)];
//! index.bulk_load(files.map(|(name, fingerprint)| (name.to_owned(), fingerprint)))?;
//! assert_eq!(index.snapshot()?.clusters(3)?, [["a.txt", "b.txt"]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Query`] has the rest: filters on ids, queries by a stored entry, the neighbour graph, flat
//! results for batches, and cancellation. An [`AnyIndex`] is the same `Index`, for programs that
//! learn the width and the kind of id only at run time.
//!
//! An [`Item`] gives one id several fingerprints, named integers and data, and a [`Filter`] chooses
//! among items by them.
//!
//! # What things cost
//!
//! - Opening reads a few pages, and queries search the file in place, through a memory map that
//!   processes share. [`Snapshot::preload`] makes them faster still, within the
//!   [memory budget](Options::memory) or a [`SharedCache`].
//! - A radius below the [number of tables](Options::tables) takes one lookup in each. Cost rises
//!   steeply above that, until the planner switches to a linear scan.
//! - An entry takes about 37 bytes at 64 bits. That doubles with the
//!   width up to 256 bits; beyond them, only the fingerprint itself grows.
//! - A commit waits for the disk twice. Threads that call [`Index::insert`] at once share one. Now and
//!   then a commit is followed by a merge of segments, which its caller waits for.
//!
//! # Damage and panics
//!
//! Everything read from the file is checksummed, and damage is [`Error::Damaged`]. So is a file that is
//! cut or overwritten while it is open, for which the [map](Options::map) installs a handler for
//! `SIGBUS`. redb panics on some damaged pages. hamdex catches that, and on first use wraps the
//! process's panic hook so as to keep those panics, and only those, quiet; [`keep_panic_hook`] prevents
//! that. Catching needs `panic = "unwind"`, Rust's default.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | The index and [`SimHash`] |
//! | `text` | The module `text`: recipes that fingerprint documents |
//! | `formats` | The module `formats`: CSV, JSON Lines, NumPy and raw files of fingerprints |
//! | `zstd`, `xz`, `bzip2`, `parquet` | Files in those formats, to `formats` and `documents` |
//! | `dedup` | `text`, and the modules `dedup` and `overlap`: texts in, verified duplicates or passages out |
//! | `documents` | `dedup`, those three compressions, and the module `documents`: corpora in files and folders, in and out |
//! | `cli` (default) | All of them, and the `hamdex` command |

#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "each part has some code that only the command calls"
    )
)]

// The model tests share their reference with the tests of the public API.
#[cfg(test)]
extern crate self as hamdex;

/// The manual's examples are compiled and run.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

#[cfg(target_endian = "big")]
compile_error!("the file is searched in place, and its words are little-endian");

#[cfg(feature = "cli")]
mod cli;
mod error;
mod fingerprint;
mod hit;
mod id;
mod index;
mod item;
mod kernel;
mod message;
mod patch;
#[cfg(feature = "formats")]
mod records;
mod search;
mod segment;
mod store;
mod support;

#[cfg(feature = "dedup")]
pub mod dedup;
#[cfg(feature = "documents")]
pub mod documents;
#[cfg(feature = "formats")]
pub mod formats;
#[cfg(feature = "dedup")]
pub mod overlap;
#[cfg(feature = "text")]
pub mod text;

#[cfg(feature = "cli")]
pub use cli::run_command;
pub use error::{Error, Result};
pub use fingerprint::bits::Bits;
pub use fingerprint::simhash::SimHash;
pub use fingerprint::similarity::{chance_within, estimated_similarity, radius_for_similarity};
pub use fingerprint::typed::Fingerprint;
pub use fingerprint::width::Width;
pub use hit::Hit;
pub use id::{AnyId, Id, IdKind, IdRef, MAX_ID_BYTES};
pub use index::{
    AnyIndex, Filter, Hits, Index, Info, LoadSummary, Loader, Match, Options, OwnedWriter, Pair,
    Pairs, Query, Snapshot, Writer, check, pairs,
};
pub use item::{Item, MAX_DATA_BYTES, MAX_FINGERPRINTS};
pub use kernel::Kernel;
pub use message::{Message, Setting};
pub use search::{Plan, Stats};
pub use store::{SharedCache, keep_panic_hook};
pub use support::progress::{Progress, Stage};
