use std::path::PathBuf;

use anyhow::Result;
use hamdex::dedup::{Batch, Seen};
use hamdex::{AnyIndex, Info, Kernel, Options};
use serde_json::json;

use crate::cli::input;
use crate::cli::output::{Cell, Rows, Style};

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
        let info = Info::read(&self.index)?;
        let (ids, kernel) = (info.ids.to_string(), Kernel::default().to_string());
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
        let merge_failure = AnyIndex::open_read_only(&self.index, options)?.merge_failure()?;
        facts.extend(merge_failure.as_deref().map(|cause| ("merge_failure", Cell::Text(cause))));
        let seen = Seen::read(&self.index)?;
        let (by, batches) = seen
            .as_ref()
            .map_or_else(Default::default, |own| (own.by.to_string(), &own.batches[..]));
        let listed = batches
            .iter()
            .map(|own| json!({"name": own.name, "documents": own.documents}))
            .collect();
        if let Some(Seen { ngram, least_jaccard, .. }) = seen {
            facts.extend([
                ("by", Cell::Text(&by)),
                ("ngram", ngram.into()),
                ("least_jaccard", Cell::Fraction(least_jaccard)),
            ]);
            facts.extend(self.style.json.then_some(("batches", Cell::Json(&listed))));
        }
        let mut rows = Rows::new(self.style);
        if self.style.json {
            rows.print(&facts)?;
        } else {
            facts.iter().try_for_each(|&(name, value)| {
                rows.print(&[("name", Cell::Text(name)), ("value", value)])
            })?;
            for Batch { name, documents, .. } in batches {
                rows.print(&[
                    ("name", Cell::Text("batch")),
                    ("value", Cell::Text(name)),
                    ("documents", Cell::Number(*documents)),
                ])?;
            }
        }
        rows.flush()
    }
}
