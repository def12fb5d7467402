//! The index that a command writes to, which it creates if it is absent.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hamdex::{Error, Fingerprint, Id, IdKind, Index, Info, LoadSummary, Options};

use crate::args::{bits_parser, usage};
use crate::console;

#[derive(Args)]
pub struct Target {
    /// The index file, which is created if it is absent
    #[arg(value_name = "INDEX")]
    path: PathBuf,
    /// The width of a new index's fingerprints [default: 64, unless the input shows otherwise]
    #[arg(long, value_parser = bits_parser())]
    bits: Option<u32>,
    /// The number of tables in a new index [default: one for each 16 bits]
    #[arg(long, value_name = "K")]
    tables: Option<u32>,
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
            self.bits.is_none_or(|bits| bits == info.bits),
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
    pub fn bits(&self, info: Option<&Info>) -> Option<u32> {
        info.map(|info| info.bits).or(self.bits)
    }

    /// Runs `work` on the index. If that fails on a new index before anything is committed, the
    /// file is removed again.
    pub fn write<F: Fingerprint, I: Id>(
        &self,
        exists: bool,
        options: Options,
        work: impl FnOnce(&Index<F, I>) -> Result<()>,
    ) -> Result<()> {
        if exists {
            return work(&Index::open_with(&self.path, &options)?);
        }
        let options = self.tables.into_iter().fold(options, Options::tables);
        let index = Index::create_with(&self.path, &options).map_err(|error| match error {
            Error::InvalidArgument(cause) => usage(cause),
            other => other.into(),
        })?;
        let outcome = work(&index);
        drop(index);
        if outcome.is_err() && Info::read(&self.path).map_or(true, |info| info.entries == 0) {
            let _ = std::fs::remove_file(&self.path);
        }
        outcome
    }

    pub fn report<F: Fingerprint, I: Id>(
        &self,
        index: &Index<F, I>,
        summary: LoadSummary,
    ) -> Result<()> {
        let LoadSummary { read, added, replaced, .. } = summary;
        let total = index.snapshot()?.len();
        // The index was empty, so these can only have replaced each other.
        if replaced > 0 && added == total {
            console::warn(format_args!(
                "{} repeated an earlier id; the last of each is kept",
                console::count(replaced, "row")
            ));
        }
        let entries = console::count(total, "entry");
        let (path, bits, ids) = (self.path.display(), F::BITS, I::KIND);
        console::clear_progress();
        console::note(format_args!(
            "read {read}, added {added}, replaced {replaced}; {path} has {entries} of {bits} bits, with {ids} ids"
        ));
        Ok(())
    }
}

/// The id for the first row that has none: the one after `highest`.
pub fn id_after(highest: Option<u64>) -> Result<u64> {
    let next = highest.map_or(Some(0), |highest| highest.checked_add(1));
    next.context("the index has held the highest id there is, so new rows need ids of their own")
}
