//! Documents that cannot be used, and telling the user of them.

use crate::console;

/// The most that one document may hold: a file, unzipped, or a line.
pub const MAX_DOCUMENT_BYTES: usize = 128 << 20;

/// Skipped documents that are reported one by one.
const SKIPS_SHOWN: u64 = 20;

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
