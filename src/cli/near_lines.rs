//! What `filter --radius` remembers: a fingerprint for each line.

use std::collections::VecDeque;

use anyhow::{Context, Result};

use crate::cli::console;
use crate::cli::gate::Memory;
use crate::cli::threshold::{pairs_among, warn_of_chance};
use crate::dedup::Admission;
use crate::id::number_after;
use crate::index::any::{AnySnapshot, AnyWriter};
use crate::text::{Recipe, Record};
use crate::{AnyId, AnyIndex, IdKind, IdRef};

pub struct NearLines<'a> {
    index: &'a AnyIndex,
    recipe: Recipe,
    radius: u32,
    writer: Option<AnyWriter<'a>>,
    /// These three describe the index as this process has left it.
    highest_id: Option<u64>,
    window: Option<Window>,
    entries: u64,
    offered: u64,
    has_warned: bool,
    has_met_repeat: bool,
}

/// The entries that `--keep` leaves.
struct Window {
    size: u64,
    /// Those in the index, oldest first.
    ids: VecDeque<u64>,
}

impl Window {
    fn of(view: &AnySnapshot, size: u64) -> Result<Self> {
        let mut ids = VecDeque::new();
        for entry in view.iter() {
            let (id, _) = entry?;
            ids.extend(IdRef::from(&id).number());
        }
        Ok(Self { size, ids })
    }

    /// Removes the oldest entries that it has no room for, and returns how many those were.
    fn forget_surplus(&mut self, writer: &mut AnyWriter) -> Result<u64> {
        let surplus = (self.ids.len() as u64).saturating_sub(self.size);
        for oldest in self.ids.drain(..surplus as usize) {
            writer.remove(oldest.into())?;
        }
        Ok(surplus)
    }
}

impl<'a> NearLines<'a> {
    pub fn new(
        index: &'a AnyIndex,
        recipe: Recipe,
        radius: u32,
        keep: Option<u64>,
    ) -> Result<Self> {
        console::warn_of_shortfall(&index.snapshot()?);
        Ok(Self {
            index,
            recipe,
            radius,
            writer: None,
            highest_id: None,
            window: keep.map(|size| Window { size, ids: VecDeque::new() }),
            entries: 0,
            offered: 0,
            has_warned: false,
            has_met_repeat: false,
        })
    }

    fn writer(&mut self) -> Result<&mut AnyWriter<'a>> {
        let writer = self.take_writer()?;
        Ok(self.writer.insert(writer))
    }

    /// Takes the open transaction, or waits for the turn and learns what other writers have done meanwhile.
    fn take_writer(&mut self) -> Result<AnyWriter<'a>> {
        if let Some(writer) = self.writer.take() {
            return Ok(writer);
        }
        let mut writer = self.index.write()?;
        let header = writer.transaction.header()?;
        if header.highest_id == self.highest_id && header.entries == self.entries {
            return Ok(writer);
        }
        self.highest_id = header.highest_id;
        self.entries = header.entries;
        if let Some(window) = &mut self.window {
            *window = Window::of(&self.index.snapshot()?, window.size)?;
            self.entries -= window.forget_surplus(&mut writer)?;
        }
        Ok(writer)
    }

    /// Under an id that is taken, a line would make the index forget the earlier one.
    fn free_id(&mut self, given: Option<AnyId>) -> Result<String> {
        if let Some(given) = given
            && self.index.ids() == IdKind::Text
        {
            let text = given.to_string();
            if self.writer()?.get(IdRef::Text(&text))?.is_none() {
                return Ok(text);
            }
            if !self.has_met_repeat {
                self.has_met_repeat = true;
                console::warn(format_args!(
                    "different records have the id {text:?}; those that repeat an id are remembered under new numbers"
                ));
            }
        }
        let cause = "the index has held the highest id there is, so new rows need ids of their own";
        Ok(number_after(self.highest_id).context(cause)?.to_string())
    }

    fn forget_oldest(&mut self) -> Result<()> {
        if let (Some(window), Some(writer)) = (&mut self.window, &mut self.writer) {
            self.entries -= window.forget_surplus(writer)?;
        }
        Ok(())
    }
}

impl Memory for NearLines<'_> {
    fn admit(&mut self, record: Record, given_id: Option<AnyId>) -> Result<Admission> {
        let Some(fingerprint) =
            self.recipe.features_fingerprint(record.text(), self.index.width())?
        else {
            return Ok(Admission::New);
        };
        self.offered += 1;
        let radius = self.radius;
        if !self.writer()?.search(&fingerprint, 1, radius)?.is_empty() {
            return Ok(Admission::Duplicate);
        }
        let text = self.free_id(given_id)?;
        let id = IdRef::parse(self.index.ids(), &text).context("the id is not a number")?;
        self.writer()?.insert(id, &fingerprint)?;
        self.highest_id = self.highest_id.max(id.number());
        self.entries += 1;
        if let Some(window) = &mut self.window {
            window.ids.extend(id.number());
        }
        // The line will not be passed on, so it must not be remembered.
        self.forget_oldest().inspect_err(|_| self.writer = None)?;
        Ok(Admission::New)
    }

    fn commit(&mut self) -> Result<()> {
        // Even without a line, the window may have to shrink.
        self.take_writer()?.commit()?;
        let comparisons =
            pairs_among(self.entries).max(self.offered as f64 * self.entries as f64 / 2.0);
        self.has_warned =
            self.has_warned || warn_of_chance(self.index.width(), self.radius, comparisons);
        Ok(())
    }
}
