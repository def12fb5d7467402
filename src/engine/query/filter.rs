//! From a caller's conditions on ids to a filter on serials.

use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::serials::SerialSet;
use crate::engine::id_range::IdRange;
use crate::engine::ids::check_kind;
use crate::search::{Filter, Scope, Workload};
use crate::store::{Chain, NameCursor, Names, View};
use crate::tables::{Chunk, ChunkBuilder, NameReader, Reader, State};
use crate::{IdKind, IdRef, Result};

/// Looking up one text id takes as long as reading this many in order.
const NAMES_PER_LOOKUP: u64 = 256;
const SHORTLIST_CHUNK: usize = 2048;

pub type Predicate<'a> = Box<dyn Fn(IdRef) -> bool + Send + Sync + 'a>;

#[derive(Default)]
pub struct IdList {
    numbers: Vec<u64>,
    texts: Vec<String>,
}

impl IdList {
    pub fn extend<'i>(&mut self, ids: impl IntoIterator<Item: Into<IdRef<'i>>>) {
        for id in ids {
            match id.into() {
                IdRef::Number(number) => self.numbers.push(number),
                IdRef::Text(text) => self.texts.push(text.to_owned()),
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.texts.is_empty()
    }

    fn serials(&self, view: &View) -> Result<Vec<u64>> {
        self.numbers.first().map_or(Ok(()), |_| check_kind(view, IdKind::Number))?;
        self.texts.first().map_or(Ok(()), |_| check_kind(view, IdKind::Text))?;
        let (mut serials, mut names) = (self.numbers.clone(), NameCursor::new(view));
        // In order, each run of names is read once.
        let mut texts = Vec::from_iter(&self.texts);
        texts.sort_unstable();
        for text in texts {
            serials.extend(names.serial_of(text)?);
        }
        Ok(serials)
    }
}

/// An id counts if it meets them all.
#[derive(Default)]
pub struct Conditions<'a> {
    pub only: Vec<IdList>,
    pub except: IdList,
    pub ranges: Vec<IdRange>,
    pub predicates: Vec<Predicate<'a>>,
}

impl Conditions<'_> {
    pub fn is_empty(&self) -> bool {
        self.only.is_empty()
            && self.except.is_empty()
            && self.ranges.is_empty()
            && self.predicates.is_empty()
    }

    /// The conditions that need the id itself.
    fn accept(&self, id: IdRef) -> bool {
        self.ranges.iter().all(|range| range.contains(id))
            && self.predicates.iter().all(|test| test(id))
    }
}

/// What the conditions come to in one snapshot.
pub struct Selection {
    /// No serial outside it counts.
    span: RangeInclusive<u64>,
    only: Option<SerialSet>,
    except: SerialSet,
    /// Whether `only` is so short that a scan should read copies of its entries.
    is_shortlist: bool,
    shortlist: OnceLock<Vec<Chunk<'static>>>,
    name_lookups: AtomicU64,
    most_lookups: u64,
    /// The serials whose text ids are accepted, once testing them one by one has cost as much.
    accepted: OnceLock<SerialSet>,
}

impl Selection {
    pub fn new(conditions: &Conditions, state: &State, memory: usize) -> Result<Self> {
        let (view, mut span) = (&state.view, Some(0..=u64::MAX));
        for range in &conditions.ranges {
            range.kinds().try_for_each(|kind| check_kind(view, kind))?;
            let both = span.zip(range.numbers());
            span = both.map(|(a, b)| *a.start().max(b.start())..=*a.end().min(b.end()));
        }
        let span = span.filter(|span| !span.is_empty());
        let mut only = span.is_none().then(SerialSet::default);
        for list in &conditions.only {
            let mut serials = list.serials(view)?;
            serials.retain(|&serial| only.as_ref().is_none_or(|only| only.contains(serial)));
            only = Some(SerialSet::new(serials));
        }
        let is_shortlist = only.as_ref().map(|only| only.as_slice().len()).is_some_and(|count| {
            count as u64 <= state.entries() / 4 && count * (8 + state.width().bytes()) <= memory / 8
        });
        let (span, except) =
            (span.unwrap_or(0..=0), SerialSet::new(conditions.except.serials(view)?));
        let has_room = state.entries() <= memory as u64 / 32;
        let most_lookups = if has_room { state.entries() / NAMES_PER_LOOKUP } else { u64::MAX };
        let (shortlist, name_lookups, accepted) = Default::default();
        Ok(Self {
            span,
            only,
            except,
            is_shortlist,
            shortlist,
            name_lookups,
            most_lookups,
            accepted,
        })
    }

    /// Takes every predicate to be true; a search that this misleads falls back on the scan.
    pub fn workload(&self, reader: &Reader, batch: usize) -> Result<Workload> {
        let mut scanned = reader.entries();
        if self.span != (0..=u64::MAX) {
            // Half of the chunks are kept for entries that are yet to come.
            let share = 2.0 * reader.chunks(self.span.clone())?.len() as f64
                / reader.all_chunks()?.len() as f64;
            scanned = (scanned as f64 * share.min(1.0)) as u64;
        }
        let listed = self.only.as_ref().map(|only| only.as_slice().len() as u64);
        let others = reader.entries().saturating_sub(self.except.as_slice().len() as u64);
        let allowed = listed.unwrap_or(others).min(scanned);
        Ok(Workload {
            batch,
            scanned: listed.filter(|_| self.is_shortlist).unwrap_or(scanned),
            allowed,
        })
    }
}

pub struct IdFilter<'q> {
    pub state: &'q State,
    pub conditions: &'q Conditions<'q>,
    pub selection: &'q Selection,
}

impl IdFilter<'_> {
    fn accepts_name(&self, serial: u64) -> Result<bool> {
        let (view, Selection { name_lookups, accepted, .. }) = (&self.state.view, self.selection);
        if let Some(accepted) = accepted.get() {
            return Ok(accepted.contains(serial));
        }
        if name_lookups.fetch_add(1, Ordering::Relaxed) < self.selection.most_lookups {
            return Ok(self
                .conditions
                .accept(IdRef::Text(NameReader::new(self.state).text_of(serial)?)));
        }
        let mut serials = Vec::new();
        view.for_each_run(Chain::NamesBySerial, Names::<false>, |names| {
            let names = names.iter().filter(|name| self.conditions.accept(IdRef::Text(&name.text)));
            serials.extend(names.map(|name| name.serial));
            Ok(())
        })?;
        Ok(accepted.get_or_init(|| SerialSet::new(serials)).contains(serial))
    }

    fn copy_entries(&self, serials: &[u64]) -> Result<Chunk<'static>> {
        let width = self.state.width();
        let (mut builder, mut fingerprint) = (ChunkBuilder::new(width), vec![0; width.words()]);
        for &serial in serials {
            if self.state.read(serial, &mut fingerprint)? {
                builder.push(serial, &fingerprint);
            }
        }
        Ok(builder.finish())
    }
}

impl Filter for IdFilter<'_> {
    fn allows(&self, serial: u64) -> Result<bool> {
        let Selection { only, except, .. } = self.selection;
        if only.as_ref().is_some_and(|only| !only.contains(serial)) || except.contains(serial) {
            return Ok(false);
        }
        match self.state.view.header.ids {
            _ if self.conditions.ranges.is_empty() && self.conditions.predicates.is_empty() => {
                Ok(true)
            }
            IdKind::Number => Ok(self.conditions.accept(IdRef::Number(serial))),
            IdKind::Text => self.accepts_name(serial),
        }
    }

    fn scope(&self, reader: &Reader) -> Result<Scope<'_>> {
        let Selection { span, only, is_shortlist, shortlist, .. } = self.selection;
        let Some(only) = only.as_ref().filter(|_| *is_shortlist) else {
            return reader.chunks(span.clone()).map(Scope::Chunks);
        };
        if let Some(chunks) = shortlist.get() {
            return Ok(Scope::Shortlist(chunks));
        }
        let parts = only.as_slice().chunks(SHORTLIST_CHUNK);
        let chunks = parts.map(|serials| self.copy_entries(serials)).collect::<Result<_>>()?;
        Ok(Scope::Shortlist(shortlist.get_or_init(|| chunks)))
    }
}
