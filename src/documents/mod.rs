//! Corpora as they are stored: files, folders of shards and pipes, in and out.
//!
//! A [`Cleaner`] reads whole files, lines, JSON Lines and arrays, CSV, Parquet, Arrow and WET, plain or compressed
//! with gzip, zstd, xz or bzip2. It writes them back without their duplicates, or without
//! the documents that contain a reference.
//!
//! ```
//! use hamdex::dedup::Dedup;
//! use hamdex::documents::{Cleaner, DocumentOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # let corpus = folder.path().join("news.jsonl");
//! # let clean = folder.path().join("clean.jsonl");
//! let records = [r#"{"id": 7, "text": "Rain at nine"}"#, r#"{"id": 8, "text": "RAIN at nine!"}"#];
//! std::fs::write(&corpus, records.join("\n"))?;
//!
//! let report = Cleaner::new([&corpus], &DocumentOptions::default()).output(&clean).dedup(&Dedup::new())?;
//! assert_eq!(report.decisions.leaders, [0, 0]);
//! assert_eq!(report.id(1)?, hamdex::AnyId::Number(8));
//! assert_eq!(std::fs::read_to_string(clean)?.trim(), records[0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod census;
mod cleaner;
mod corpus;
mod duplicates;
mod job;
mod labels;
mod notice;
mod options;
mod passages;
mod read;
mod report;
mod review;
mod write;

pub use cleaner::Cleaner;
pub use notice::MAX_DOCUMENT_BYTES;
pub use options::DocumentOptions;
pub use report::Report;
pub(crate) use {
    corpus::{Corpus, Fingerprints},
    notice::{Notice, Problem},
    read::pipe::Pipe,
    read::reading::Document,
    read::stream::{Line, Stream},
    report::OverlapReport,
};
