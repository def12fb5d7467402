//! The rows of a load, on their way to becoming items.

use std::path::{Path, PathBuf};

use super::entry_sorter::EntrySorter;
use crate::item::{Body, BodyBuf};
use crate::message::{Phrase, message};
use crate::store::Header;
use crate::support::spill::Resources;
use crate::{AnyId, Error, IdRef, MAX_FINGERPRINTS, Message, Result, Setting};

/// A tag is a source's number from 1, and below so many bits a line.
const LINE_BITS: u32 = 40;

pub struct Staging {
    sorter: EntrySorter,
    header: Header,
    sources: Vec<Source>,
    refuses_conflicts: bool,
    /// About what they would take in the journal.
    pub bytes: u64,
    pub rows: u64,
}

/// A file that rows came from.
struct Source {
    path: PathBuf,
    skips_invalid: bool,
}

/// What [`Staging::drain`] has met.
#[derive(Default)]
pub struct Drained {
    pub items: u64,
    /// Rows that were passed over since they disagreed with an earlier one of their id.
    pub skipped: u64,
}

impl Staging {
    pub fn new(header: &Header, room: Resources, expected: u64) -> Self {
        let mut sorter = EntrySorter::new(header, room);
        sorter.reserve(expected);
        Self {
            sorter,
            header: header.clone(),
            sources: Vec::new(),
            refuses_conflicts: false,
            bytes: 0,
            rows: 0,
        }
    }

    /// Makes it an error if an id gets different fingerprints that it cannot all keep.
    pub fn refuse_conflicts(&mut self) {
        self.refuses_conflicts = true;
        self.sorter.keep_repeats();
    }

    /// The rows that are pushed with a line from now on are this file's.
    pub fn begin_source(&mut self, path: &Path, skips_invalid: bool) {
        self.sources.push(Source { path: path.into(), skips_invalid });
    }

    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body, line: Option<u64>) -> Result<()> {
        let words = self.header.width.words();
        self.rows += if body.words.len() == words { 1 } else { (body.words.len() / words) as u64 };
        self.bytes += (id.text_bytes() + body.bytes()) as u64;
        self.sorter.push(
            id,
            body,
            line.map_or(0, |line| (self.sources.len() as u64) << LINE_BITS | line),
        )
    }

    /// Shows `visit` each id once, in order: with all its rows in a multi index, and else with its last.
    #[inline]
    pub fn drain(self, mut visit: impl FnMut(IdRef, Body) -> Result<()>) -> Result<Drained> {
        let Self { sorter, header, sources, refuses_conflicts, .. } = self;
        let mut drained = Drained::default();
        if sorter.has_distinct_ids() {
            sorter.drain(|id, body, _| visit(id, body).map(|()| drained.items += 1))?;
            return Ok(drained);
        }
        let (mut open, mut item, mut first_tag) = (None::<AnyId>, BodyBuf::default(), 0);
        sorter.drain(|id, body, tag| {
            let is_same = open.as_ref().is_some_and(|open| IdRef::from(open) == id);
            if !is_same {
                open.replace(id.into())
                    .map_or(Ok(()), |ended| visit((&ended).into(), item.get()))?;
                drained.items += 1;
                first_tag = tag;
                item.set(body);
            } else if !header.shape.is_multi {
                if refuses_conflicts && item.words != body.words {
                    return Err(bad_row(&sources, tag.max(first_tag), conflict(id)));
                }
                item.set(body);
            } else if let Err(cause) = header.shape.extend(&mut item, body, header.width) {
                let words = header.width.words();
                let is_over_limit = item.words.len() + body.words.len() > MAX_FINGERPRINTS * words;
                if is_over_limit
                    || !source_of(&sources, tag).is_some_and(|source| source.skips_invalid)
                {
                    let cause = format!("{cause}, at the id {:?}", AnyId::from(id).to_string());
                    return Err(bad_row(&sources, tag, cause));
                }
                drained.skipped += (body.words.len() / words) as u64;
            }
            Ok(())
        })?;
        open.map_or(Ok(()), |last| visit((&last).into(), item.get())).map(|()| drained)
    }
}

fn source_of(sources: &[Source], tag: u64) -> Option<&Source> {
    (tag >> LINE_BITS).checked_sub(1).map(|number| &sources[number as usize])
}

fn bad_row(sources: &[Source], tag: u64, cause: impl Into<Message>) -> Error {
    let Some(source) = source_of(sources, tag) else { return Error::invalid(cause) };
    let line = Some(tag & !(u64::MAX << LINE_BITS)).filter(|&line| line > 0);
    Error::InvalidInput { path: source.path.clone(), line, cause: cause.into() }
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
