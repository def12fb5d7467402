//! `hamdex info`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::input;
use crate::cli::output::{Cell, Printer, Style};
use crate::dedup::{Batch, Seen};
use crate::{AnyIndex, Kernel, Options};

/// Show what an index holds, and which popcount kernel this CPU uses
///
/// For an index of dedup --seen or filter --jaccard, it lists each batch with its number of documents.
/// If segments are not being merged, merge_failure says why.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex info pages.hdx --json")]
pub struct Describe {
    /// The index file
    index: PathBuf,
    #[command(flatten)]
    style: Style,
}

impl Describe {
    pub fn run(self, options: &Options) -> Result<()> {
        let index = AnyIndex::open_read_only_with(&self.index, options)?;
        let view = index.snapshot()?;
        let info = view.info();
        let ids = info.ids.to_string();
        let kernel = Kernel::default().to_string();
        let mut facts = vec![
            ("entries", Cell::Number(info.entries)),
            ("bits", info.bits.into()),
            ("tables", info.tables.into()),
            ("ids", Cell::Text(&ids)),
            ("highest_id", info.highest_id.map_or(Cell::Missing, Cell::Number)),
            ("recipe", info.recipe.as_deref().map_or(Cell::Missing, Cell::Text)),
            ("format", info.format.into()),
            ("fingerprints", Cell::Number(info.fingerprints)),
            ("segments", Cell::Number(info.segments)),
            ("multi", Cell::Flag(info.multi)),
            ("attributes", Cell::Names(&info.attributes)),
            ("file_bytes", input::size(&self.index).map_or(Cell::Missing, Cell::Number)),
            ("kernel", Cell::Text(&kernel)),
        ];
        let merge_failure = index.merge_failure()?;
        if let Some(cause) = &merge_failure {
            facts.push(("merge_failure", Cell::Text(cause)));
        }
        let Some(seen) = Seen::of(&view, &self.index)? else { return self.print(facts, None) };
        let by = seen.by.to_string();
        facts.extend([
            ("by", Cell::Text(&by)),
            ("ngram", seen.ngram.into()),
            ("least_jaccard", Cell::Fraction(seen.least_jaccard)),
        ]);
        self.print(facts, Some(&seen.batches))
    }

    fn print(&self, facts: Vec<(&str, Cell)>, batches: Option<&[Batch]>) -> Result<()> {
        let mut printer = Printer::new(self.style);
        if self.style.json {
            let object = |batch: &Batch| json!({"name": batch.name, "documents": batch.documents});
            let listed = batches.map(|batches| batches.iter().map(object).collect());
            let listed = listed.as_ref().map(|list| ("batches", Cell::Json(list)));
            printer.print(&Vec::from_iter(facts.into_iter().chain(listed)))?;
            return printer.flush();
        }
        for (name, value) in facts {
            printer.print(&[("name", Cell::Text(name)), ("value", value)])?;
        }
        for Batch { name, documents, .. } in batches.unwrap_or_default() {
            printer.print(&[
                ("name", Cell::Text("batch")),
                ("value", Cell::Text(name)),
                ("documents", Cell::Number(*documents)),
            ])?;
        }
        printer.flush()
    }
}
