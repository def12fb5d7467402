//! What `filter --radius` remembers: a fingerprint for each line.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use hamdex::dedup::Admission;
use hamdex::text::{Recipe, Record};
use hamdex::{AnyId, AnyIndex, AnyWriter, IdKind, IdRef};

use crate::cli::console;
use crate::cli::gate::Memory;
use crate::cli::target::id_after;
use crate::cli::threshold::{pairs_among, warn_of_chance};

pub struct NearLines<'a> {
    index: &'a AnyIndex,
    recipe: Recipe,
    radius: u32,
    writer: Option<AnyWriter>,
    highest_id: Option<u64>,
    /// With `--keep`, its limit and the ids in the index, oldest first.
    window: Option<(u64, VecDeque<u64>)>,
    entries: u64,
    offered: u64,
    has_warned: bool,
    has_met_repeat: bool,
}

impl<'a> NearLines<'a> {
    pub fn new(
        index: &'a AnyIndex,
        recipe: Recipe,
        radius: u32,
        keep: Option<u64>,
    ) -> Result<Self> {
        let view = index.snapshot()?;
        console::warn_of_shortfall(&view);
        let number = |(id, _): (AnyId, _)| IdRef::from(&id).number();
        let ids = || {
            view.iter()
                .filter_map(|entry| entry.map(number).transpose())
                .collect::<hamdex::Result<_>>()
        };
        let mut lines = Self {
            index,
            recipe,
            radius,
            writer: None,
            highest_id: view.info().highest_id,
            window: keep.map(|keep| ids().map(|ids| (keep, ids))).transpose()?,
            entries: view.len(),
            offered: 0,
            has_warned: false,
            has_met_repeat: false,
        };
        lines.forget_oldest()?;
        Ok(lines)
    }

    fn writer(&mut self) -> Result<&mut AnyWriter> {
        let writer = self.writer.take().map_or_else(|| self.index.write(), Ok)?;
        Ok(self.writer.insert(writer))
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
}

impl Memory for NearLines<'_> {
    fn admit(&mut self, record: Record, own_id: Option<AnyId>) -> Result<Admission> {
        let Some(fingerprint) =
            self.recipe.features_fingerprint(record.text(), self.index.width())?
        else {
            return Ok(Admission::New);
        };
        self.offered += 1;
        let radius = self.radius;
        if !self.writer()?.nearest_within(&fingerprint, 1, radius)?.is_empty() {
            return Ok(Admission::Duplicate);
        }
        let text = self.free_id(own_id)?;
        let id = IdRef::parse(self.index.ids(), &text).context("the id is not a number")?;
        self.writer()?.insert(id, &fingerprint)?;
        self.highest_id = self.highest_id.max(id.number());
        self.entries += 1;
        if let Some((_, ids)) = &mut self.window {
            ids.extend(id.number());
        }
        // The line will not be passed on, so it must not be remembered.
        self.forget_oldest().inspect_err(|_| self.writer = None)?;
        Ok(Admission::New)
    }

    fn commit(&mut self) -> Result<()> {
        self.writer.take().map_or(Ok(()), AnyWriter::commit)?;
        let comparisons =
            pairs_among(self.entries).max(self.offered as f64 * self.entries as f64 / 2.0);
        self.has_warned =
            self.has_warned || warn_of_chance(self.index.width(), self.radius, comparisons);
        Ok(())
    }
}
