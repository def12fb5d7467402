//! `hamdex remove`.

use std::ops::Bound;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::conditions::Conditions;
use crate::cli::{console, id_list, interrupt};
use crate::dedup::Seen;
use crate::index::any::AnyWriter;
use crate::{AnyId, AnyIndex, IdKind, IdRef, Options};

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
        let mut tx = index.write()?;
        let tally = if self.range.is_none() && self.conditions.is_empty() {
            self.remove_listed(&index, &mut tx)?
        } else {
            Tally { removed: self.remove_chosen(&index, &mut tx)?, absent: None }
        };
        tx.prepare_commit()?;
        interrupt::begin_commit()?;
        tx.commit()?;

        console::clear_progress();
        let absent = tally.absent.map(|count| format!("; {count} absent")).unwrap_or_default();
        console::note(format_args!("removed {}{absent}", console::count(tally.removed, "entry")));
        Ok(())
    }

    fn remove_listed(&self, index: &AnyIndex, tx: &mut AnyWriter) -> Result<Tally> {
        let mut removed = 0;
        let mut absent = 0;
        self.for_each_listed(index, |id| {
            if tx.remove(id)? {
                removed += 1;
            } else {
                absent += 1;
            }
            Ok(())
        })?;
        Ok(Tally { removed, absent: Some(absent) })
    }

    /// Removes what `--range` or `--where` chooses, among the listed ids if there are any.
    fn remove_chosen(&self, index: &AnyIndex, tx: &mut AnyWriter) -> Result<u64> {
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
        if !self.ids.is_empty() {
            let mut listed = Vec::new();
            self.for_each_listed(index, |id| {
                listed.push(AnyId::from(id));
                Ok(())
            })?;
            filter = filter.only(&listed);
        }
        Ok(tx.remove_matching(&filter)?)
    }

    /// Shows `visit` the ids of the arguments, or else of standard input.
    fn for_each_listed(
        &self,
        index: &AnyIndex,
        mut visit: impl FnMut(IdRef) -> Result<()>,
    ) -> Result<()> {
        let visit = |id: IdRef| {
            visit(id)?;
            Ok(interrupt::check()?)
        };
        if self.ids.is_empty() || self.ids == ["-"] {
            return id_list::for_each(Path::new("-"), &index.snapshot()?, visit);
        }
        let ids = self.ids.iter().map(|id| id_list::parse(index.ids(), id));
        ids.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(visit)
    }
}
