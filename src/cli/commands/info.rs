use std::path::PathBuf;

use anyhow::Result;
use hamdex::{Info, Kernel};

use crate::cli::input;
use crate::cli::output::{Cell, Rows, Style};

/// Show what an index holds, and which popcount kernel this CPU uses
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hamdex info pages.hdx --json")]
pub struct Describe {
    /// The index file
    index: PathBuf,
    #[command(flatten)]
    style: Style,
}

impl Describe {
    pub fn run(self) -> Result<()> {
        let info = Info::read(&self.index)?;
        let (ids, kernel) = (info.ids.to_string(), Kernel::default().to_string());
        let facts = [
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
        let mut rows = Rows::new(self.style);
        if self.style.json {
            rows.print(&facts)?;
        } else {
            facts.iter().try_for_each(|&(name, value)| {
                rows.print(&[("name", Cell::Text(name)), ("value", value)])
            })?;
        }
        rows.flush()
    }
}
