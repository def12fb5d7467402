//! The rows of a load, on their way to becoming items.

use std::path::{Path, PathBuf};

use super::entry_sorter::EntrySorter;
use crate::message::{Phrase, message};
use crate::patch::{Patch, PatchBuf};
use crate::store::Header;
use crate::support::spill::Resources;
use crate::{AnyId, Error, IdRef, MAX_FINGERPRINTS, Message, Result, Setting};

/// Takes rows in any order, and gives back one item for each id, in the order of the ids.
pub struct Staging {
    sorter: EntrySorter,
    rules: RepeatRules,
    bytes: u64,
    rows: u64,
    /// The rows that an earlier staging of the same load has skipped.
    pub skipped_earlier: u64,
}

/// What [`Staging::drain`] has met.
pub struct Drained {
    pub items: u64,
    /// Rows that were passed over since they disagreed with an earlier one of their id.
    pub skipped: u64,
}

impl Staging {
    /// Makes room for so many `expected` rows.
    pub fn new(header: &Header, resources: Resources, expected: u64) -> Self {
        let mut sorter = EntrySorter::new(header, resources);
        sorter.reserve(expected);
        let rules = RepeatRules {
            header: header.clone(),
            sources: Sources::default(),
            refuses_conflicts: false,
        };
        Self { sorter, rules, bytes: 0, rows: 0, skipped_earlier: 0 }
    }

    /// The number of fingerprints so far.
    #[inline]
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// About what the rows would take in the journal.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Makes it an error if an id gets different fingerprints that it cannot all keep.
    pub fn refuse_conflicts(&mut self) {
        self.rules.refuses_conflicts = true;
        self.sorter.keep_repeats();
    }

    /// The rows that are pushed with a line from now on are this file's.
    pub fn begin_source(&mut self, path: &Path, skips_invalid: bool) {
        self.rules.sources.begin(Source { path: path.into(), skips_invalid });
    }

    #[inline]
    pub fn push(&mut self, id: IdRef, row: Patch, line: Option<u64>) -> Result<()> {
        let words = self.rules.header.width.words();
        // The commonest case is spared a division.
        self.rows += if row.words.len() == words { 1 } else { (row.words.len() / words) as u64 };
        self.bytes += (id.text_bytes() + row.bytes()) as u64;
        self.sorter.push(id, row, self.rules.sources.origin_of(line))
    }

    /// Ends the input. Call it before [`Self::drain`].
    pub fn sort(&mut self) -> Result<()> {
        self.sorter.sort()
    }

    /// Shows `visit` each id once, in order: with all its rows in a multi index, and else with its last.
    /// An [`Error::InvalidArgument`] from `visit` gets the file and the line of the id's first row.
    #[inline]
    pub fn drain(self, mut visit: impl FnMut(IdRef, Patch) -> Result<()>) -> Result<Drained> {
        let mut drained = Drained { items: 0, skipped: self.skipped_earlier };
        if self.sorter.has_distinct_ids() {
            self.sorter.drain(|id, row, _| {
                visit(id, row)?;
                drained.items += 1;
                Ok(())
            })?;
            return Ok(drained);
        }

        // An item is complete when a row of the next id comes.
        let mut item_id = None::<AnyId>;
        let mut item = PartialItem::default();
        let mut pass_on = |id: &AnyId, item: &PartialItem| match visit(id.into(), item.patch.get())
        {
            Err(Error::InvalidArgument(cause)) => {
                Err(self.rules.sources.bad_row(item.first_origin, cause))
            }
            outcome => outcome,
        };
        self.sorter.drain(|id, row, origin| {
            if item_id.as_ref().is_some_and(|item_id| IdRef::from(item_id) == id) {
                drained.skipped += self.rules.add_row(&mut item, id, row, origin)?;
                return Ok(());
            }
            if let Some(complete_id) = item_id.replace(id.into()) {
                pass_on(&complete_id, &item)?;
            }
            drained.items += 1;
            item.start(row, origin);
            Ok(())
        })?;
        if let Some(last_id) = item_id {
            pass_on(&last_id, &item)?;
        }
        Ok(drained)
    }
}

/// The rows of one id so far.
#[derive(Default)]
struct PartialItem {
    patch: PatchBuf,
    first_origin: u64,
}

impl PartialItem {
    #[inline]
    fn start(&mut self, row: Patch, origin: u64) {
        self.patch.set(row);
        self.first_origin = origin;
    }
}

/// Decides what becomes of a row whose id has come before.
struct RepeatRules {
    header: Header,
    sources: Sources,
    refuses_conflicts: bool,
}

impl RepeatRules {
    /// Brings a further row into `item`. Returns how many fingerprints were skipped instead.
    fn add_row(&self, item: &mut PartialItem, id: IdRef, row: Patch, origin: u64) -> Result<u64> {
        let Header { shape, width, .. } = &self.header;
        if !shape.is_multi {
            if self.refuses_conflicts && item.patch.words != row.words {
                let later_origin = origin.max(item.first_origin);
                return Err(self.sources.bad_row(later_origin, conflict(id)));
            }
            item.patch.replace_by(row);
            return Ok(0);
        }

        let Err(cause) = item.patch.add_row(row, shape, *width) else { return Ok(0) };
        let words_in_all = item.patch.words.len() + row.words.len();
        let is_over_limit = words_in_all > MAX_FINGERPRINTS * width.words();
        let skips_invalid = self.sources.of(origin).is_some_and(|source| source.skips_invalid);
        if is_over_limit || !skips_invalid {
            let cause = format!("{cause}, at the id {:?}", AnyId::from(id).to_string());
            return Err(self.sources.bad_row(origin, cause));
        }
        Ok((row.words.len() / width.words()) as u64)
    }
}

fn conflict(id: IdRef) -> Message {
    message![
        format!("the id {:?} comes again with another fingerprint; ", AnyId::from(id).to_string()),
        "keep them all in an index made with ",
        Setting::Multi,
        ", ",
        Phrase::Set(Setting::IdColumn),
        " if these are not the ids, or ",
        Phrase::LoadWithout(Setting::RefuseConflicts),
    ]
}

/// A file that rows came from.
struct Source {
    path: PathBuf,
    skips_invalid: bool,
}

/// The files of a load, so that an error can name a row's file and line after the sort.
///
/// A row's *origin* packs those in one word: the file's number from 1, and below it the line. Either is
/// 0 where it is not known.
#[derive(Default)]
struct Sources {
    files: Vec<Source>,
}

impl Sources {
    const LINE_BITS: u32 = 40;

    fn begin(&mut self, source: Source) {
        self.files.push(source);
    }

    /// The origin of a line of the latest file.
    #[inline]
    fn origin_of(&self, line: Option<u64>) -> u64 {
        match line {
            Some(line) => (self.files.len() as u64) << Self::LINE_BITS | line,
            None => 0,
        }
    }

    fn of(&self, origin: u64) -> Option<&Source> {
        let number = (origin >> Self::LINE_BITS).checked_sub(1)?;
        Some(&self.files[number as usize])
    }

    fn bad_row(&self, origin: u64, cause: impl Into<Message>) -> Error {
        let Some(source) = self.of(origin) else { return Error::invalid(cause) };
        let line = origin & ((1 << Self::LINE_BITS) - 1);
        let line = (line > 0).then_some(line);
        Error::InvalidInput { path: source.path.clone(), line, cause: cause.into() }
    }
}
