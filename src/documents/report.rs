//! What a cleaning returns to its caller. The HTML report is made in `review/`.

use std::fmt;
use std::path::PathBuf;

use super::census::Census;
use super::labels::Labels;
use super::notice::Location;
use crate::dedup::Decisions;
use crate::overlap::Counts;
use crate::{AnyId, Result};

/// What a [`Cleaner`](super::Cleaner) found. Documents are known by their positions: the input's,
/// then the reference's, then the remembered ones that are leaders.
#[non_exhaustive]
pub struct Report {
    /// The decision on each document of the input.
    pub decisions: Decisions,
    /// Whether each removal was verified, so that the similarities are real.
    pub(crate) is_verified: bool,
    /// What the input was understood to be, as a line for a summary: `1200 documents from 3 files, as
    /// JSON Lines; text from "body"`.
    pub input: String,
    /// The same of the reference, if there is one.
    pub reference: Option<String>,
    pub(super) labels: Labels,
}

impl Report {
    /// The id of the document at `position`. It may have to be read from a temporary file.
    pub fn id(&self, position: usize) -> Result<AnyId> {
        self.labels.id(position)
    }

    /// The remembered documents that are leaders, each as `BATCH:ID`.
    pub fn remembered(&self) -> impl Iterator<Item = Result<String>> {
        self.labels.remembered().map(|position| Ok(self.id(position)?.to_string()))
    }

    /// Where the document at `position` is: its file, and the line on which it starts or its row, from 1.
    pub fn location(&self, position: usize) -> Result<(PathBuf, Option<u64>)> {
        let Location { path, line } = self.labels.location(position)?;
        Ok((path.to_path_buf(), line))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("documents", &self.labels.len()).finish_non_exhaustive()
    }
}

/// What [`Cleaner::overlap`](super::Cleaner::overlap) found.
pub struct OverlapReport {
    /// The totals.
    pub counts: Counts,
    /// What the input was understood to be.
    pub input: Census,
    /// The same of the reference.
    pub reference: Census,
}
