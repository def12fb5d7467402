use std::ops::Bound;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hamdex::{AnyId, AnyIndex, IdKind, IdRef, Options};

use crate::cli::conditions::Conditions;
use crate::cli::{console, id_list, interrupt};

type Range = (Bound<u64>, Bound<u64>);

/// Remove entries, all or nothing
///
/// An id that is absent is no error.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hamdex remove pages.hdx 17 42\n  hamdex remove pages.hdx < ids.txt\n  \
                  hamdex remove pages.hdx --range ..1000000\n  hamdex remove pages.hdx --where 'time < 1700000000'"
)]
pub struct Remove {
    /// The index file
    index: PathBuf,
    /// The ids to remove; - or none, without a flag that chooses, reads them from standard input, one a line
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Remove the number ids from A up to, but without, B; either end may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_range, conflicts_with = "ids")]
    range: Option<Range>,
    /// Forget this batch of dedup --seen
    #[arg(long, value_name = "NAME", conflicts_with_all = ["ids", "range", "where"])]
    batch: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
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
        if let Some(batch) = &self.batch {
            let count = hamdex::dedup::Seen::forget(&self.index, batch, options)?;
            console::note(format_args!(
                "forgot the batch {batch:?}, with {}",
                console::count(count, "document")
            ));
            return Ok(());
        }
        let index = AnyIndex::open(&self.index, options)?;
        let mut tx = index.write()?;
        let (mut removed, mut absent, mut listed) = (0, 0, Vec::new());
        let remove = |id: IdRef| -> Result<()> {
            match self.conditions.is_empty() {
                true => *if tx.remove(id)? { &mut removed } else { &mut absent } += 1,
                false => listed.push(AnyId::from(id)),
            }
            Ok(interrupt::check()?)
        };
        let has_list = !self.ids.is_empty() || self.range.is_none() && self.conditions.is_empty();
        if has_list && (self.ids.is_empty() || self.ids == ["-"]) {
            id_list::for_each(Path::new("-"), &index.snapshot()?, remove)?;
        } else {
            let ids = self.ids.iter().map(|id| id_list::parse(index.ids(), id));
            ids.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(remove)?;
        }
        let is_fit = self.range.is_none() || index.ids() == IdKind::Number;
        ensure!(is_fit, "--range needs number ids, and {} has text ids", self.index.display());
        match (self.range, self.conditions.filter()) {
            (None, _) if self.conditions.is_empty() => {}
            (Some(range), _) if self.conditions.is_empty() => removed = tx.remove_range(range)?,
            (Some(range), filter) => removed = tx.remove_matching(&filter.range(range))?,
            (None, filter) if has_list => removed = tx.remove_matching(&filter.only(&listed))?,
            (None, filter) => removed = tx.remove_matching(&filter)?,
        }
        tx.flush()?;
        interrupt::begin_commit()?;
        tx.commit()?;
        console::clear_progress();
        let absent = if has_list && self.conditions.is_empty() {
            format!("; {absent} absent")
        } else {
            String::new()
        };
        console::note(format_args!("removed {}{absent}", console::count(removed, "entry")));
        Ok(())
    }
}
