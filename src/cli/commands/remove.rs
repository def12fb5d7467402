//! `hamdex remove`.

use std::ops::Bound;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::cli::conditions::Conditions;
use crate::cli::id_list::IdList;
use crate::cli::{console, interrupt};
use crate::dedup::Seen;
use crate::index::any::AnyWriter;
use crate::{AnyIndex, IdKind, IdRef, Options};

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

/// What a removal has done.
struct Tally {
    removed: u64,
    /// Counted only for a plain list of ids.
    absent: Option<u64>,
}

impl Remove {
    pub fn run(self, options: &Options) -> Result<()> {
        if let Some(batch) = &self.batch {
            let documents = console::count(Seen::forget(&self.index, batch, options)?, "document");
            console::note(format_args!("forgot the batch {batch:?}, with {documents}"));
            return Ok(());
        }
        let index = AnyIndex::open_with(&self.index, options)?;
        let is_plain_list = self.range.is_none() && self.conditions.is_empty();
        // A slow pipe must not keep other writers waiting.
        let listed = (is_plain_list || !self.ids.is_empty())
            .then(|| IdList::of_arguments(&self.ids, &index))
            .transpose()?;

        let mut tx = index.write()?;
        let tally = match &listed {
            Some(listed) if is_plain_list => remove_listed(listed, &mut tx)?,
            _ => Tally {
                removed: self.remove_chosen(&index, listed.as_ref(), &mut tx)?,
                absent: None,
            },
        };
        tx.prepare_commit()?;
        interrupt::begin_commit()?;
        tx.commit()?;

        console::clear_progress();
        let absent = tally.absent.map(|count| format!("; {count} absent")).unwrap_or_default();
        console::note(format_args!("removed {}{absent}", console::count(tally.removed, "entry")));
        Ok(())
    }

    /// Removes what `--range` or `--where` chooses, among the listed ids if there are any.
    fn remove_chosen(
        &self,
        index: &AnyIndex,
        listed: Option<&IdList>,
        tx: &mut AnyWriter,
    ) -> Result<u64> {
        let mut filter = self.conditions.filter();
        if let Some((start, end)) = self.range {
            ensure!(
                index.ids() == IdKind::Number,
                "--range needs number ids, and {} has text ids",
                self.index.display()
            );
            let range = (start.map(IdRef::Number), end.map(IdRef::Number));
            if self.conditions.is_empty() {
                return Ok(tx.remove_range(range)?);
            }
            filter = filter.range::<IdRef>(range);
        }
        if let Some(listed) = listed {
            filter = filter.only(listed.iter());
        }
        Ok(tx.remove_matching(&filter)?)
    }
}

fn remove_listed(listed: &IdList, tx: &mut AnyWriter) -> Result<Tally> {
    let mut removed = 0;
    let mut absent = 0;
    for id in listed.iter() {
        interrupt::check()?;
        if tx.remove(id)? {
            removed += 1;
        } else {
            absent += 1;
        }
    }
    Ok(Tally { removed, absent: Some(absent) })
}
