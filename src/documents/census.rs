//! What a reading understood its files to be.

use std::collections::BTreeMap;
use std::fmt;

use super::read::source::Splitting;

/// How many documents came from how many files, and as what. It displays as a line for a summary,
/// such as `1200 documents from 3 files, as JSON Lines; text from "body"`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    counts: BTreeMap<Splitting, Count>,
    /// The documents that were read as HTML.
    pages: u64,
    skipped_files: u64,
    text_fields: Vec<String>,
}

/// What was read of one format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Count {
    documents: u64,
    files: u64,
}

impl Census {
    /// Counts the files, before any document is read.
    pub(super) fn new<'f>(files: &[Splitting], text_fields: impl Iterator<Item = &'f str>) -> Self {
        let text_fields = text_fields.map(String::from).collect();
        let mut census = Self { text_fields, ..Self::default() };
        for &splitting in files {
            if splitting.is_read() {
                census.counts.entry(splitting).or_default().files += 1;
            }
        }
        census
    }

    /// Counts the documents of one file, and the pages among those.
    pub(super) fn add(&mut self, splitting: Splitting, documents: usize, pages: usize) {
        self.counts.entry(splitting).or_default().documents += documents as u64;
        self.pages += pages as u64;
    }

    /// Counts a file as skipped, and no longer as read.
    pub(super) fn skip_file(&mut self, splitting: Splitting) {
        self.counts.entry(splitting).or_default().files -= 1;
        self.skipped_files += 1;
    }

    pub(super) fn has_records(&self) -> bool {
        self.counts.keys().any(|splitting| splitting.has_records())
    }

    /// The documents that had text.
    pub fn documents(&self) -> u64 {
        self.counts.values().map(|count| count.documents).sum()
    }

    /// The files that were read, without those that were skipped.
    pub fn files(&self) -> u64 {
        self.counts.values().map(|count| count.files).sum()
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let documents = counted(self.documents(), "document");
        let files = counted(self.files(), "file");
        write!(f, "{documents} from {files}")?;

        let formats = Vec::from_iter(self.counts.iter().filter(|(_, count)| count.files > 0));
        for (position, &(&splitting, count)) in formats.iter().enumerate() {
            if formats.len() == 1 {
                f.write_str(",")?;
            } else {
                let separator = if position == 0 { ':' } else { ',' };
                write!(f, "{separator} {} from {}", count.documents, count.files)?;
            }
            let is_one_file = splitting == Splitting::Whole && count.files == 1;
            write!(f, " as {}", if is_one_file { "a whole file" } else { splitting.name() })?;
        }

        if formats.iter().any(|(splitting, _)| splitting.has_records()) {
            let names = Vec::from_iter(self.text_fields.iter().map(|name| format!("{name:?}")));
            write!(f, "; text from {}", names.join(" and "))?;
        }
        if self.pages > 0 {
            write!(f, "; {} read as HTML", self.pages)?;
        }
        if self.skipped_files > 0 {
            write!(f, "; {} skipped", counted(self.skipped_files, "file"))?;
        }
        Ok(())
    }
}

/// As in `1 file` and `2 files`.
fn counted(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}
