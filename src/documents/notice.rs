//! What a caller is told while documents are read, short of an error.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::Error;
use crate::message::{Message, Phrase, Setting, message};

/// The most that one document may hold: a file, decompressed, or a record.
pub const MAX_DOCUMENT_BYTES: usize = 128 << 20;

/// The advice for a table whose quotes seem to enclose the wrong things.
pub(super) fn advice_on_quotes() -> Message {
    message!["if its quotes are ordinary characters, ", Phrase::Set(Setting::NoQuotes)]
}

/// Where a document is. Displays as its file, with its line or row if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, or `standard input`.
    pub path: Arc<Path>,
    /// The line on which it starts, or its row in a Parquet or Arrow file, from 1. `None` for a whole file.
    pub line: Option<u64>,
}

impl Location {
    pub(super) fn of_file(path: &Path) -> Self {
        Self { path: path.into(), line: None }
    }

    /// The same file at another line.
    pub(super) fn at_line(&self, line: Option<u64>) -> Self {
        Self { path: self.path.clone(), line }
    }

    /// The error that the input is wrong here.
    pub(super) fn invalid(&self, cause: impl Into<Message>) -> Error {
        Error::InvalidInput { path: self.path.to_path_buf(), line: self.line, cause: cause.into() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        Ok(())
    }
}

/// Why a document has no text to work on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// It was read, and has no text.
    Empty,
    /// It has bytes that no text has.
    Binary,
    /// It is neither UTF-8 nor in the encoding that is marked, declared or given.
    Encoding,
    /// It holds more than [`MAX_DOCUMENT_BYTES`].
    TooLarge,
    /// Its file could not be read, for this reason.
    Unreadable(Message),
    /// It is a record without any of the text fields.
    NoField {
        /// The first text field.
        name: String,
        /// Some of the fields that it has.
        others: Vec<String>,
    },
    /// It breaks the rules of its format, in this way.
    Malformed(Message),
    /// Its file has this format, which cannot be read as the options ask.
    OtherFormat(Message),
}

impl Problem {
    pub(super) fn unreadable(cause: impl Into<Message>) -> Self {
        Self::Unreadable(cause.into())
    }

    pub(super) fn malformed(cause: impl Into<Message>) -> Self {
        Self::Malformed(cause.into())
    }

    /// What it displays as, with the options that it names as values.
    pub(crate) fn message(&self) -> Message {
        match self {
            Self::Empty => "it has no text".into(),
            Self::Binary => "it is binary".into(),
            Self::Encoding => message![
                "it is not UTF-8, or not in the encoding that is marked, declared or given; ",
                Phrase::Set(Setting::Encoding),
            ],
            Self::TooLarge => {
                let mebibytes = MAX_DOCUMENT_BYTES >> 20;
                format!("it is over the limit of {mebibytes} MiB for a document").into()
            }
            Self::Unreadable(cause) => message!["it is unreadable: ", cause.clone()],
            Self::NoField { name, others } => {
                format!("it has no field {name:?}, only {others:?}").into()
            }
            Self::Malformed(cause) => cause.clone(),
            Self::OtherFormat(format) => message!["it is ", format.clone()],
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

/// Something that the user should hear of; see [`DocumentOptions::on_notice`](super::DocumentOptions::on_notice).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A document is compared with nothing. A cleaned corpus keeps it.
    Skipped(Location, Problem),
    /// An input that is read as plain text seems to hold records.
    LooksLikeRecords(Location),
    /// Among whole files, one holds records without the text field.
    WithoutTextField(Location),
    /// A file of the reference is one document, although the input has lines or records.
    WholeReference(Location),
    /// The first quoted cell of a TSV file that holds what could be several rows.
    QuoteSpansRows(Location),
    /// A file that describes the shards beside it would be wrong for the cleaned ones.
    NotCopied(Location),
    /// A whole file is a duplicate, and the output folder has a file in its place already.
    LeftInPlace(Location),
    /// The removed documents of an earlier run are in no input, so they stay.
    AddedTo(Location),
    /// A kept document is not remembered, so a later copy of it would be kept too.
    NotRemembered(Location),
    /// Files that are cleaned in place have lost nothing that an earlier run did not remove.
    LeftFromEarlierRun(Location),
}

/// Makes the notice that a file may mean something else than it was taken for.
pub(super) type Doubt = fn(Location) -> Notice;

impl Notice {
    /// What it displays as, with the options that it names as values.
    pub(crate) fn message(&self) -> Message {
        match self {
            Self::Skipped(location, problem) => {
                message![format!("skipped {location}: "), problem.message()]
            }
            Self::LooksLikeRecords(location) => message![
                location.to_string(),
                " looks like JSON Lines or a JSON array, but is read as plain text; ",
                Phrase::Set(Setting::Jsonl),
                " to read its records, and ",
                Setting::TextFields,
                " if their text has another name",
            ],
            Self::WithoutTextField(location) => message![
                location.to_string(),
                " has records without the text field, so it is one document, ",
                "which only an equal one removes; ",
                Phrase::Set(Setting::TextFields),
                " to read them",
            ],
            Self::WholeReference(location) => message![
                format!("the reference {location} is read as one document; "),
                Phrase::Set(Setting::Lines),
                " to read its lines",
            ],
            Self::QuoteSpansRows(location) => message![
                format!("{location}: a quoted cell goes on over what may be further rows; "),
                advice_on_quotes(),
            ],
            Self::NotCopied(location) => {
                format!("{location} describes the shards as they were, so it is not copied").into()
            }
            Self::LeftInPlace(location) => message![
                format!("{location} stands in the place of a removed document; "),
                "files are never deleted, so it is left",
            ],
            Self::AddedTo(location) => {
                format!("{location} holds what an earlier run has removed, so this run adds to it")
                    .into()
            }
            Self::NotRemembered(location) => {
                format!("{location} is too large to remember: over 4 MiB once compressed").into()
            }
            Self::LeftFromEarlierRun(location) => message![
                format!("{location} is left as it is: nothing new was removed, "),
                "and it may be the record of an earlier run",
            ],
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}
