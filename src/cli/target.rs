//! The index that a command writes to, which it creates if it is absent.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::cli::args::bits_parser;
use crate::cli::usage::if_invalid;
use crate::cli::{console, interrupt};
use crate::index::any::AnyLoader;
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
        interrupt::set_new_index(None);
        // A failed write leaves its handle useless.
        drop(index);
        if outcome.is_err()
            && let Ok(index) = AnyIndex::open(&self.path)
        {
            index.remove_if_unused();
        }
        outcome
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
            interrupt::set_new_index(is_new.then(|| index.clone()));
            let mut loader = index.load()?;
            fill(&mut loader)?;
            self.report(index, loader.commit()?)
        })
    }

    fn report(&self, index: &AnyIndex, summary: LoadSummary) -> Result<()> {
        let LoadSummary { read, added, replaced, repeated, skipped, renumbered_from } = summary;
        if let Some(first) = renumbered_from {
            console::warn(format_args!(
                "another writer has used ids meanwhile, so the rows without any are numbered from {first}"
            ));
        }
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
