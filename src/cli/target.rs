//! The index that a command writes to, which it creates if it is absent.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hamdex::text::Recipe;
use hamdex::{AnyIndex, Error, IdKind, Info, LoadSummary, Loader, Options, Width};

use crate::cli::args::bits_parser;
use crate::cli::usage::usage;
use crate::cli::{console, interrupt};

#[derive(Args)]
pub struct Target {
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

impl Target {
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
            self.tables.is_none_or(|k| k == info.tables),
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
        let options = self.tables.into_iter().fold(options, Options::tables);
        let index = match AnyIndex::create(&self.path, width, ids, &options) {
            Err(Error::AlreadyExists { .. }) => {
                // A recipe's tables are only a default for a new index.
                let options = match self.tables {
                    Some(_) => options,
                    None => options.tables(Info::read(&self.path)?.tables),
                };
                return work(&AnyIndex::open_or_create(&self.path, width, ids, &options)?, false);
            }
            Err(Error::InvalidArgument(cause)) => return Err(usage(cause)),
            created => created?,
        };
        let outcome = work(&index, true);
        interrupt::set_unfinished(Vec::new());
        // A failed write leaves its handle useless. The new one keeps other writers out meanwhile.
        drop(index);
        if outcome.is_err()
            && let Ok(index) = AnyIndex::open(&self.path, &Options::new())
            && index
                .snapshot()
                .is_ok_and(|view| view.is_empty() && view.info().highest_id.is_none())
        {
            let _ = std::fs::remove_file(&self.path);
        }
        outcome
    }

    /// [`Self::write`] for one bulk load, which `fill` supplies.
    pub fn load(
        &self,
        width: Width,
        ids: IdKind,
        options: Options,
        fill: impl FnOnce(&mut Loader) -> Result<()>,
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
        let (path, bits, ids) = (self.path.display(), index.width(), index.ids());
        console::clear_progress();
        console::note(format_args!(
            "read {read}, added {added}, replaced {replaced}; {path} has {entries} of {bits} bits, with {ids} ids"
        ));
        Ok(())
    }
}

/// The options for an index of `recipe`.
pub fn with_recipe(options: Options, recipe: Recipe, width: Width) -> Options {
    options.recipe(recipe).tables(recipe.default_tables(width))
}

/// The id for the first row that has none: the one after `highest`.
pub fn id_after(highest: Option<u64>) -> Result<u64> {
    let next = highest.map_or(Some(0), |highest| highest.checked_add(1));
    next.context("the index has held the highest id there is, so new rows need ids of their own")
}
