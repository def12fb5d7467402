//! What a reading understood its files to be.

use std::collections::BTreeMap;
use std::fmt;

use super::read::source::Splitting;

/// How many documents came from how many files, and as what. It displays as a line for a summary,
/// such as `1200 documents from 3 files, as JSON Lines; text from "body"`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Documents and files.
    kinds: BTreeMap<Splitting, [u64; 2]>,
    pages: u64,
    skipped_files: u64,
    fields: Vec<String>,
}

impl Census {
    pub(super) fn new<'f>(files: &[Splitting], fields: impl Iterator<Item = &'f str>) -> Self {
        let mut census = Self { fields: fields.map(Into::into).collect(), ..Self::default() };
        let read = files.iter().filter(|splitting| splitting.is_read());
        read.for_each(|&splitting| census.kinds.entry(splitting).or_default()[1] += 1);
        census
    }

    pub(super) fn add(&mut self, splitting: Splitting, documents: usize, pages: usize) {
        self.kinds.entry(splitting).or_default()[0] += documents as u64;
        self.pages += pages as u64;
    }

    pub(super) fn skip_file(&mut self, splitting: Splitting) {
        self.kinds.entry(splitting).or_default()[1] -= 1;
        self.skipped_files += 1;
    }

    pub(super) fn has_records(&self) -> bool {
        self.kinds.keys().any(|splitting| splitting.has_records())
    }

    /// The documents that had text.
    pub fn documents(&self) -> u64 {
        self.kinds.values().map(|[documents, _]| documents).sum()
    }

    /// The files that were read, without those that were skipped.
    pub fn files(&self) -> u64 {
        self.kinds.values().map(|[_, files]| files).sum()
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        write!(f, "{} from {}", count(self.documents(), "document"), count(self.files(), "file"))?;
        let kinds = Vec::from_iter(self.kinds.iter().filter(|(_, [_, files])| *files > 0));
        for (position, &(&splitting, &[documents, files])) in kinds.iter().enumerate() {
            match (kinds.len(), position) {
                (1, _) => f.write_str(",")?,
                (_, 0) => write!(f, ": {documents} from {files}")?,
                _ => write!(f, ", {documents} from {files}")?,
            }
            let is_one_file = splitting == Splitting::Whole && files == 1;
            write!(f, " as {}", if is_one_file { "a whole file" } else { splitting.name() })?;
        }
        if kinds.iter().any(|(splitting, _)| splitting.has_records()) {
            let fields = Vec::from_iter(self.fields.iter().map(|name| format!("{name:?}")));
            write!(f, "; text from {}", fields.join(" and "))?;
        }
        if self.pages > 0 {
            write!(f, "; {} read as HTML", self.pages)?;
        }
        if self.skipped_files > 0 {
            write!(f, "; {} skipped", count(self.skipped_files, "file"))?;
        }
        Ok(())
    }
}
