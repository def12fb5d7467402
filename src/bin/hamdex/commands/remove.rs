use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hamdex::formats::unescape;
use hamdex::{Fingerprint, Index, Info, Options};

use crate::console;
use crate::documents::Lines;
use crate::typed::{CliId, with_ids, with_width};

/// Remove entries, all or nothing
///
/// An id that is absent is no error.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex remove pages.hdx 17 42\n  hamdex remove pages.hdx < ids.txt"
)]
pub struct Remove {
    /// The index file
    index: PathBuf,
    /// The ids to remove; - or none reads them from standard input, one a line
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

impl Remove {
    pub fn run(self, options: &Options) -> Result<()> {
        let info = Info::read(&self.index)?;
        with_width!(info.bits, F => with_ids!(info.ids, I => self.remove(&Index::<F, I>::open_with(&self.index, options)?)))
    }

    fn remove<F: Fingerprint, I: CliId>(&self, index: &Index<F, I>) -> Result<()> {
        let mut tx = index.write()?;
        let (mut removed, mut absent) = (0, 0);
        let mut remove = |text: &str| -> Result<()> {
            let id = I::parse(text).with_context(|| {
                format!("{text:?} is not a plain number, as this index's ids are")
            })?;
            *if tx.remove(id.to_ref())? { &mut removed } else { &mut absent } += 1;
            Ok(())
        };
        if self.ids.is_empty() || self.ids == ["-"] {
            let mut lines = Lines::open(Path::new("-"))?;
            while let Some(line) = lines.next()? {
                let place = || format!("{}, line {}", lines.name, lines.number);
                let text = str::from_utf8(&line).with_context(place)?.trim();
                if !text.is_empty() {
                    remove(&unescape(text).unwrap_or(text.into())).with_context(place)?;
                }
            }
        } else {
            self.ids.iter().try_for_each(|id| remove(id))?;
        }
        console::check_interrupt()?;
        tx.commit()?;
        console::note(format_args!(
            "removed {}; {absent} absent",
            console::count(removed, "entry")
        ));
        Ok(())
    }
}
