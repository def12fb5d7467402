//! The index that a command writes to, which it creates if it is absent.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::args::bits_parser;
use crate::cli::usage::if_invalid;
use crate::cli::{console, interrupt};
use crate::index::any::{AnyLoader, AnySnapshot};
use crate::{AnyIndex, Error, IdKind, Info, LoadSummary, Options, Width};

#[derive(Args)]
pub struct TargetIndex {
    /// The index file, which is created if it is absent
    #[arg(value_name = "INDEX")]
    pub path: PathBuf,
    /// The width of a new index's fingerprints: a multiple of 8 from 32 to 4096 [default: 64, or 768 for shingles, unless the input shows otherwise]
    #[arg(long, value_parser = bits_parser())]
    pub bits: Option<Width>,
    /// The number of tables in a new index; with 0, every query scans [default: one for each 16 bits, up to 16; for shingles, one for each 24]
    #[arg(long, value_name = "K")]
    pub tables: Option<u32>,
}

impl TargetIndex {
    /// What the index holds, if it exists. Refuses flags that contradict it.
    pub fn inspect(&self, ids: Option<IdKind>) -> Result<Option<Info>> {
        let info = match Info::read(&self.path) {
            Err(Error::NotFound { .. }) => return Ok(None),
            info => info?,
        };
        let path = self.path.display();
        let advice = "leave the flag out, or make a new index";
        ensure!(
            self.bits.is_none_or(|width| width.bits() == info.bits),
            "{path} has {} bits; {advice}",
            info.bits
        );
        ensure!(
            self.tables.is_none_or(|tables| tables == info.tables),
            "{path} has {} tables; {advice}",
            info.tables
        );
        ensure!(ids.is_none_or(|ids| ids == info.ids), "{path} has {} ids; {advice}", info.ids);
        Ok(Some(info))
    }

    /// The width, if the index or a flag settles it.
    pub fn width(&self, info: Option<&Info>) -> Result<Option<Width>> {
        Ok(info.map(|info| Width::new(info.bits)).transpose()?.or(self.bits))
    }

    /// Runs `work` on the index, telling it whether that is new. If it fails on a new index before
    /// anything is committed, the file is removed again.
    pub fn write(
        &self,
        width: Width,
        ids: IdKind,
        options: Options,
        work: impl FnOnce(&AnyIndex, bool) -> Result<()>,
    ) -> Result<()> {
        let mut options = options.width(width).ids(ids);
        if let Some(tables) = self.tables {
            options = options.tables(tables);
        }
        let index = match AnyIndex::create_with(&self.path, &options) {
            Err(Error::AlreadyExists { .. }) => {
                // A recipe's tables are only a default for a new index.
                if self.tables.is_none() {
                    options = options.tables(Info::read(&self.path)?.tables);
                }
                return work(&AnyIndex::open_or_create(&self.path, &options)?, false);
            }
            created => created.map_err(if_invalid)?,
        };
        let outcome = work(&index, true);
        interrupt::set_unfinished(Vec::new());
        // A failed write leaves its handle useless.
        drop(index);
        if outcome.is_err() {
            self.remove_if_unused();
        }
        outcome
    }

    fn remove_if_unused(&self) {
        // The handle keeps other writers out meanwhile.
        let Ok(index) = AnyIndex::open(&self.path) else { return };
        let is_unused = |view: AnySnapshot| view.is_empty() && view.info().highest_id.is_none();
        if index.snapshot().is_ok_and(is_unused) {
            let _ = std::fs::remove_file(&self.path);
        }
    }

    /// [`Self::write`] for one bulk load, which `fill` supplies.
    pub fn load(
        &self,
        width: Width,
        ids: IdKind,
        options: Options,
        fill: impl FnOnce(&mut AnyLoader) -> Result<()>,
    ) -> Result<()> {
        let options = options.on_progress(console::observe_to_commit);
        self.write(width, ids, options, |index, is_new| {
            interrupt::set_unfinished(Vec::from_iter(is_new.then(|| self.path.clone())));
            let mut loader = index.load()?;
            fill(&mut loader)?;
            self.report(index, loader.commit()?)
        })
    }

    fn report(&self, index: &AnyIndex, summary: LoadSummary) -> Result<()> {
        let LoadSummary { read, added, replaced, repeated, skipped, .. } = summary;
        if skipped > 0 {
            console::warn(format_args!(
                "skipped {} that disagreed with an earlier one of the same id",
                console::count(skipped, "row")
            ));
        }
        let total = index.snapshot()?.len();
        if repeated > 0 {
            console::warn(format_args!(
                "{} repeated an earlier id; the last of each is kept",
                console::count(repeated, "row")
            ));
        }
        let entries = console::count(total, "entry");
        console::clear_progress();
        console::note(format_args!(
            "read {read}, added {added}, replaced {replaced}; {} has {entries} of {} bits, with {} ids",
            self.path.display(),
            index.width(),
            index.ids()
        ));
        Ok(())
    }
}

/// The id for the first row that has none: the one after `highest`.
pub fn id_after(highest: Option<u64>) -> Result<u64> {
    let next = highest.map_or(Some(0), |highest| highest.checked_add(1));
    next.context("the index has held the highest id there is, so new rows need ids of their own")
}
