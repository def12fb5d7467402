//! What a caller is told while documents are read, short of an error.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::Error;

/// The most that one document may hold: a file, decompressed, or a record.
pub const MAX_DOCUMENT_BYTES: usize = 128 << 20;

pub(super) const PLAIN_QUOTES: &str =
    "if its quotes are ordinary characters, set `DocumentOptions::no_quotes`";

/// Where a document is. Displays as its file, with its line or row if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, or `standard input`.
    pub path: Arc<Path>,
    /// The line on which it starts, or its row in a Parquet or Arrow file, from 1. `None` for a whole file.
    pub line: Option<u64>,
}

impl Place {
    pub(super) fn of_file(path: &Path) -> Self {
        Self { path: path.into(), line: None }
    }

    pub(super) fn invalid(&self, cause: impl Into<crate::Message>) -> Error {
        Error::InvalidInput { path: self.path.to_path_buf(), line: self.line, cause: cause.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))
    }
}

/// Why a document has no text to work on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is explained by its message")]
pub enum Problem {
    #[error("it has no text")]
    Empty,
    #[error("it is binary")]
    Binary,
    #[error(
        "it is not UTF-8, or not in the encoding that is marked, declared or given; set `DocumentOptions::encoding`"
    )]
    Encoding,
    #[error("it is over the limit of {} MiB for a document", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error("it is unreadable: {0}")]
    Unreadable(String),
    #[error("it has no field {name:?}, only {others:?}")]
    NoField { name: String, others: Vec<String> },
    #[error("{0}")]
    Malformed(String),
    #[error("it is {0}")]
    OtherFormat(&'static str),
}

/// Something that the user should hear of; see [`DocumentOptions::on_notice`](super::DocumentOptions::on_notice).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Notice {
    /// A document is compared with nothing. A cleaned corpus keeps it.
    #[error("skipped {0}: {1}")]
    Skipped(Place, Problem),
    /// An input that is read as plain text seems to hold records.
    #[error(
        "{0} looks like JSON Lines or a JSON array, but is read as plain text; set `DocumentOptions::jsonl` to read its records, and `DocumentOptions::text_fields` if their text has another name"
    )]
    LooksLikeRecords(Place),
    /// Among whole files, one holds records without the text field.
    #[error(
        "{0} has records without the text field, so it is one document, which only an equal one removes; set `DocumentOptions::text_fields` to read them"
    )]
    WithoutTextField(Place),
    /// A file of the reference is one document, although the input has lines or records.
    #[error(
        "the reference {0} is read as one document; set `DocumentOptions::lines` to read its lines"
    )]
    WholeReference(Place),
    /// The first quoted cell of a TSV file that holds what could be several rows.
    #[error("{0}: a quoted cell goes on over what may be further rows; {PLAIN_QUOTES}")]
    QuoteSpansRows(Place),
    /// A file that describes the shards beside it would be wrong for the cleaned ones.
    #[error("{0} describes the shards as they were, so it is not copied")]
    NotCopied(Place),
    /// A whole file is a duplicate, and the output folder has a file in its place already.
    #[error(
        "{0} stands in the place of a removed document; files are never deleted, so it is left"
    )]
    LeftInPlace(Place),
    /// The removed documents of an earlier run are in no input, so they stay.
    #[error("{0} holds what an earlier run has removed, so this run adds to it")]
    AddedTo(Place),
    /// A kept document is not remembered, so a later copy of it would be kept too.
    #[error("{0} is too large to remember: over 4 MiB once compressed")]
    NotRemembered(Place),
    /// Files that are cleaned in place have lost nothing that an earlier run did not remove.
    #[error(
        "{0} is left as it is: nothing new was removed, and it may be the record of an earlier run"
    )]
    LeftFromEarlierRun(Place),
}
