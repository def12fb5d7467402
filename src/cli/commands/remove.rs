use std::ops::Bound;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hamdex::{AnyIndex, IdKind, IdRef, Options};

use crate::cli::{console, id_list, interrupt};

type Range = (Bound<u64>, Bound<u64>);

/// Remove entries, all or nothing
///
/// An id that is absent is no error.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex remove pages.hdx 17 42\n  hamdex remove pages.hdx < ids.txt\n  \
                  hamdex remove pages.hdx --range ..1000000"
)]
pub struct Remove {
    /// The index file
    index: PathBuf,
    /// The ids to remove; - or none reads them from standard input, one a line
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Remove the number ids from A up to, but without, B; either end may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_range, conflicts_with = "ids")]
    range: Option<Range>,
}

fn parse_range(text: &str) -> Result<Range, &'static str> {
    const EXPECTED: &str = "expected plain numbers as in 100..200, ..200 or 100..";
    let end = |text: &str| match text.trim() {
        "" => Ok(None),
        text => IdRef::Text(text).number().map(Some).ok_or(EXPECTED),
    };
    let (first, last) = text.split_once("..").ok_or(EXPECTED)?;
    match (end(first)?, end(last)?) {
        (Some(first), Some(last)) if first > last => Err("it ends before it starts"),
        (first, last) => Ok((
            first.map_or(Bound::Unbounded, Bound::Included),
            last.map_or(Bound::Unbounded, Bound::Excluded),
        )),
    }
}

impl Remove {
    pub fn run(self, options: &Options) -> Result<()> {
        let index = AnyIndex::open(&self.index, options)?;
        let mut tx = index.write()?;
        let (mut removed, mut absent) = (0, 0);
        let mut remove = |id: IdRef| -> Result<()> {
            *if tx.remove(id)? { &mut removed } else { &mut absent } += 1;
            Ok(interrupt::check()?)
        };
        if let Some(range) = self.range {
            ensure!(
                index.ids() == IdKind::Number,
                "--range needs number ids, and {} has text ids",
                self.index.display()
            );
            removed = tx.remove_range(range)?;
        } else if self.ids.is_empty() || self.ids == ["-"] {
            id_list::for_each(Path::new("-"), &index.snapshot()?, remove)?;
        } else {
            self.ids.iter().try_for_each(|id| remove(id_list::parse(index.ids(), id)?))?;
        }
        tx.flush()?;
        interrupt::begin_commit()?;
        tx.commit()?;
        console::clear_progress();
        let absent =
            if self.range.is_some() { String::new() } else { format!("; {absent} absent") };
        console::note(format_args!("removed {}{absent}", console::count(removed, "entry")));
        Ok(())
    }
}
