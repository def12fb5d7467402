//! The part of `filter` that decides on each line, passes it on and commits it.

use std::collections::VecDeque;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hamdex::{AnyId, AnyIndex, AnyWriter, IdKind, IdRef};

use crate::cli::console;
use crate::cli::output::{self, Stdout};
use crate::cli::place::Place;
use crate::cli::target::id_after;
use crate::cli::threshold::{pairs_among, warn_of_chance};

/// How long lines wait for their commit while more keep coming, and when the input has paused.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
const PAUSED_INTERVAL: Duration = Duration::from_millis(100);

/// What counts as a match, with its radius.
#[derive(Clone, Copy)]
pub enum Rule {
    Within(u32),
    EqualBlock(u32),
}

/// Lets new lines through. A line is out before its commit, so a crash cannot lose it.
pub struct Gate<'a> {
    index: &'a AnyIndex,
    /// Where the index was when it was opened.
    place: Place,
    rule: Rule,
    out: BufWriter<Stdout>,
    /// The open batch, and when it began.
    batch: Option<(AnyWriter, Instant)>,
    highest_id: Option<u64>,
    /// With `--keep`, its limit and the ids in the index, oldest first.
    window: Option<(u64, VecDeque<u64>)>,
    entries: u64,
    has_warned: bool,
    has_met_repeat: bool,
    pub read: u64,
    pub kept: u64,
}

impl<'a> Gate<'a> {
    pub fn new(index: &'a AnyIndex, path: &Path, rule: Rule, keep: Option<u64>) -> Result<Self> {
        let view = index.snapshot()?;
        console::warn_of_shortfall(&view);
        let number = |(id, _): (AnyId, _)| IdRef::from(&id).number();
        let ids = || {
            view.iter()
                .filter_map(|entry| entry.map(number).transpose())
                .collect::<hamdex::Result<_>>()
        };
        let mut gate = Self {
            index,
            place: Place::of(path)?,
            rule,
            out: output::stdout(),
            batch: None,
            highest_id: view.info().highest_id,
            window: keep.map(|keep| ids().map(|ids| (keep, ids))).transpose()?,
            entries: view.len(),
            has_warned: false,
            has_met_repeat: false,
            read: 0,
            kept: 0,
        };
        gate.forget_oldest()?;
        Ok(gate)
    }

    fn writer(&mut self) -> Result<&mut AnyWriter> {
        let batch = self
            .batch
            .take()
            .map_or_else(|| self.index.write().map(|tx| (tx, Instant::now())), Ok)?;
        Ok(&mut self.batch.insert(batch).0)
    }

    pub fn offer(
        &mut self,
        line: &[u8],
        id: Option<AnyId>,
        fingerprint: Option<Vec<u8>>,
    ) -> Result<()> {
        self.read += 1;
        if fingerprint.map_or(Ok(true), |fingerprint| self.admit(id, &fingerprint))? {
            self.kept += 1;
            self.pass(line)?;
        }
        self.commit_after(BUSY_INTERVAL)
    }

    pub fn pass(&mut self, bytes: &[u8]) -> Result<()> {
        // A line that did not get out must not be remembered.
        self.out.write_all(bytes).inspect_err(|_| self.batch = None).map_err(output::failed)
    }

    fn admit(&mut self, own_id: Option<AnyId>, fingerprint: &[u8]) -> Result<bool> {
        let has_match = match self.rule {
            Rule::Within(radius) => {
                !self.writer()?.nearest_within(fingerprint, 1, radius)?.is_empty()
            }
            Rule::EqualBlock(radius) => {
                self.writer()?.match_by_block(fingerprint, radius)?.is_some()
            }
        };
        if has_match {
            return Ok(false);
        }
        let text = self.free_id(own_id)?;
        let id = IdRef::parse(self.index.ids(), &text).context("the id is not a number")?;
        self.writer()?.insert(id, fingerprint)?;
        self.highest_id = self.highest_id.max(id.number());
        self.entries += 1;
        if let Some((_, ids)) = &mut self.window {
            ids.extend(id.number());
        }
        self.forget_oldest().inspect_err(|_| self.batch = None)?;
        Ok(true)
    }

    /// Under an id that is taken, a line would make the index forget the earlier one.
    fn free_id(&mut self, own: Option<AnyId>) -> Result<String> {
        if let Some(own) = own.filter(|_| self.index.ids() == IdKind::Text).map(|id| id.to_string())
        {
            if self.writer()?.get(own.as_str())?.is_none() {
                return Ok(own);
            }
            if !std::mem::replace(&mut self.has_met_repeat, true) {
                console::warn(format_args!(
                    "different records have the id {own:?}; those that repeat an id are remembered under new numbers"
                ));
            }
        }
        Ok(id_after(self.highest_id)?.to_string())
    }

    fn forget_oldest(&mut self) -> Result<()> {
        while let Some((keep, ids)) = &mut self.window
            && ids.len() as u64 > *keep
            && let Some(oldest) = ids.pop_front()
        {
            self.writer()?.remove(oldest)?;
            self.entries -= 1;
        }
        Ok(())
    }

    pub fn pause(&mut self) -> Result<()> {
        self.out.flush().inspect_err(|_| self.batch = None).map_err(output::failed)?;
        self.commit_after(PAUSED_INTERVAL)
    }

    fn commit_after(&mut self, interval: Duration) -> Result<()> {
        let is_due = self.batch.as_ref().is_some_and(|(_, began)| began.elapsed() >= interval);
        if is_due { self.commit() } else { Ok(()) }
    }

    pub fn commit(&mut self) -> Result<()> {
        let batch = self.batch.take();
        self.out.flush().map_err(output::failed)?;
        if let Some((writer, _)) = batch {
            output::sync_if_file().map_err(output::failed)?;
            writer.commit()?;
            self.place.confirm()?;
        }
        let comparisons =
            pairs_among(self.entries).max(self.read as f64 * self.entries as f64 / 2.0);
        let (Rule::Within(radius) | Rule::EqualBlock(radius)) = self.rule;
        self.has_warned =
            self.has_warned || warn_of_chance(self.index.width(), radius, comparisons);
        Ok(())
    }
}
