//! Documents from files, folders, lines and JSON Lines, fingerprinted in parallel.

mod file;
mod lines;
mod record;
mod stream;
mod walk;

use clap::Args;

pub use file::read_file;
pub use lines::Lines;
pub use record::{Splitting, fingerprint};
pub use stream::{Document, Documents, Piece};

use crate::console;
use crate::output::Cell;

/// The most that one document may hold: a file, unzipped, or a line.
pub const MAX_DOCUMENT_BYTES: usize = 128 << 20;

/// Skipped documents that are reported one by one.
const SKIPS_SHOWN: u64 = 20;

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading documents")]
pub struct Layout {
    /// Take each line as a document
    #[arg(long, conflicts_with_all = ["jsonl", "text_field", "id_field"])]
    pub lines: bool,
    /// Take each line as a JSON record; implied by a name in .jsonl or .ndjson, and by the field flags
    #[arg(long)]
    jsonl: bool,
    /// The field of a record that holds its content; a.b reaches inside an object [default: text]
    #[arg(long, value_name = "FIELD")]
    text_field: Option<String>,
    /// The field of a record that holds its id [default: id]
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
    /// In folders, read hidden files and folders too
    #[arg(long)]
    hidden: bool,
    /// Skip and report malformed records or rows, rather than fail
    #[arg(long)]
    pub skip_invalid: bool,
}

#[derive(Clone, Debug)]
pub enum DocumentId {
    Number(u64),
    Text(String),
}

impl DocumentId {
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Self::Number(number) => Cell::Number(*number),
            Self::Text(text) => Cell::Text(text),
        }
    }

    pub fn into_text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text,
        }
    }
}

/// For input that is about to be taken as plain text.
pub fn warn_if_records(name: &str, start: &[u8]) {
    let mut lines = start
        .split(|&byte| byte == b'\n')
        .take(2)
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty());
    if start.starts_with(b"{") && lines.all(|line| line.starts_with(b"{\"") && line.ends_with(b"}"))
    {
        console::warn(format_args!(
            "{name} looks like JSON Lines, but is read as plain text; pass --jsonl to read its records"
        ));
    }
}

/// Why a document has no fingerprint.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("it has no text")]
    Empty,
    #[error("it is binary")]
    Binary,
    #[error("it is not UTF-8 or UTF-16; convert it")]
    Encoding,
    #[error("it is over the limit of {} MiB for a document", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error("it is unreadable: {0}")]
    Unreadable(String),
    #[error("it has no field {0:?}")]
    NoField(String),
    #[error("{0}")]
    Malformed(String),
}

/// Reports the first few skipped documents as they come, and counts them all.
#[derive(Default)]
pub struct Skips(u64);

impl Skips {
    pub fn report(&mut self, verb: &str, place: impl std::fmt::Display, problem: &Problem) {
        self.0 += 1;
        if self.0 <= SKIPS_SHOWN {
            console::warn(format_args!("{verb} {place}: {problem}"));
        }
    }

    pub fn summarise(&self, verb: &str) {
        if self.0 > SKIPS_SHOWN {
            console::warn(format_args!("{verb} {} in all", console::count(self.0, "document")));
        }
    }
}
