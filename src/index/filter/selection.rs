//! What conditions come to in one segment. That does not depend on what has been removed from it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::conditions::{Conditions, IdList, Predicate, Values};
use super::entry_set::EntrySet;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::open_file::OpenFile;
use crate::search::{Planners, ScanScope, Shortlist, Sieve, Workload};
use crate::segment::{Buffers, Segment};
use crate::store::{Access, Buffer, Part};
use crate::support::parallel::try_once;
use crate::{Kernel, Plan, Result};

/// The values of an attribute that are tested at a time; a multiple of 64.
const STEP: u32 = 1 << 12;

pub struct Selection {
    /// No entry outside it counts.
    span: Range<u32>,
    rows: Range<u32>,
    only: Option<EntrySet>,
    except: EntrySet,
    holes: Vec<Range<u32>>,
    /// Present if `only` is so short that a scan should read copies of its rows.
    shortlist: Option<OnceLock<Shortlist>>,
    /// For a single query. It takes every predicate to be true; a search that this misleads falls
    /// back on the scan.
    pub workload: Workload,
    pub planners: Planners,
}

/// The entries of `list` that `is_wanted` accepts.
fn find(list: &IdList, segment: &Segment, is_wanted: impl Fn(u32) -> bool) -> Result<Vec<u32>> {
    let (mut entries, mut near, buffers) = (Vec::new(), None, &mut Buffers::default());
    for id in list.iter() {
        let (entry, is_there) = segment.ids.seek(id, near, buffers)?;
        entries.extend((is_there && is_wanted(entry)).then_some(entry));
        near = Some(entry);
    }
    Ok(entries)
}

/// Those of `only`, or else of `span`, whose attributes have the values.
fn with_values(
    tests: &[(&Part, &Values)],
    span: Range<u32>,
    only: Option<EntrySet>,
) -> Result<EntrySet> {
    let buffer = &mut Buffer::new(if only.is_some() { Access::Random } else { Access::Pass });
    if let Some(only) = only {
        let mut entries = Vec::from_iter(only.iter());
        for (column, values) in tests {
            for entry in std::mem::take(&mut entries) {
                let value = column.words(entry as usize..entry as usize + 1, buffer)?[0];
                entries.extend(values.contains(value as i64).then_some(entry));
            }
        }
        return Ok(EntrySet::new(entries));
    }
    let mut bitmap = vec![u64::MAX; span.len().div_ceil(64)];
    for (column, values) in tests {
        for (first, bits) in
            span.clone().step_by(STEP as usize).zip(bitmap.chunks_mut(STEP as usize / 64))
        {
            let stored =
                column.words(first as usize..span.end.min(first + STEP) as usize, buffer)?;
            for (bits, stored) in bits.iter_mut().zip(stored.chunks(64)) {
                *bits &= stored
                    .iter()
                    .rfold(0, |bits, &own| bits << 1 | u64::from(values.contains(own as i64)));
            }
        }
    }
    Ok(EntrySet::Many(span.start, bitmap))
}

impl Selection {
    pub fn new(
        all: &Conditions,
        segment: &Segment,
        shared: &OpenFile,
        how: (Kernel, Plan),
    ) -> Result<Self> {
        let (mut span, buffers) = (0..segment.entries(), &mut Buffers::default());
        for range in &all.ranges {
            let entries = range.entries_in(segment)?;
            span = span.start.max(entries.start)..span.end.min(entries.end);
        }
        let mut only = None::<EntrySet>;
        for list in &all.only {
            let is_wanted =
                |own| span.contains(&own) && only.as_ref().is_none_or(|set| set.contains(own));
            only = Some(EntrySet::new(find(list, segment, is_wanted)?));
        }
        if !all.values.is_empty() {
            let column =
                |own: &Values| shared.shape.column(&own.name).map(|at| &segment.attributes[at]);
            let tests = all.values.iter().map(|values| Ok((column(values)?, values)));
            only = Some(with_values(&tests.collect::<Result<Vec<_>>>()?, span.clone(), only)?);
        }
        let mut except = Vec::new();
        for list in &all.except {
            except.extend(find(list, segment, |entry| span.contains(&entry))?);
        }
        except.sort_unstable();
        let holes = all.except_ranges.iter().map(|range| range.entries_in(segment));
        let (except, holes) = (EntrySet::new(except), holes.collect::<Result<_>>()?);

        let (rows, listed) =
            (segment.owners.rows(span.clone(), buffers)?, only.as_ref().map(EntrySet::len));
        let most = (rows.len() / 4).min(shared.options.memory / 8 / (4 + shared.width.bytes()));
        let mut short = listed.filter(|&count| count <= most);
        if let Some(only) = only.as_ref().filter(|_| short.is_some() && segment.is_multi()) {
            let count = |entry| segment.owners.rows(entry..entry + 1, buffers).map(|own| own.len());
            short = Some(only.iter().map(count).sum::<Result<_>>()?).filter(|&count| count <= most);
        }
        let allowed = listed.unwrap_or(span.len().saturating_sub(except.len())) as u64;
        let workload = Workload { batch: 1, scanned: short.unwrap_or(rows.len()) as u64, allowed };
        let (shortlist, planners) =
            (short.map(|_| OnceLock::new()), Planners::new(how.0, how.1, workload));
        Ok(Self { span, rows, only, except, holes, shortlist, workload, planners })
    }

    /// Every entry that may count, in order.
    pub fn candidates(&self) -> impl Iterator<Item = u32> {
        let all = if self.only.is_some() { 0..0 } else { self.span.clone() };
        self.only.iter().flat_map(EntrySet::iter).chain(all)
    }
}

/// A selection, with all else that decides whether an entry of one commit counts.
pub struct Sifter<'a> {
    pub member: LiveSegment,
    pub selection: Arc<Selection>,
    pub(super) predicates: Vec<Predicate<'a>>,
}

impl Sieve for Sifter<'_> {
    fn allows(&self, entry: u32, buffers: &mut Buffers) -> Result<bool> {
        let Selection { span, only, except, holes, .. } = &*self.selection;
        let is_chosen = only.as_ref().map_or(span.contains(&entry), |only| only.contains(entry))
            && !except.contains(entry)
            && !holes.iter().any(|hole| hole.contains(&entry))
            && !self.member.removed.contains(entry, buffers)?;
        if !is_chosen || self.predicates.is_empty() {
            return Ok(is_chosen);
        }
        let id = self.member.segment.ids.get(entry, buffers)?;
        Ok(self.predicates.iter().all(|test| test(id)))
    }

    fn scope(&self) -> Result<ScanScope<'_>> {
        let Some(shortlist) = &self.selection.shortlist else {
            return Ok(ScanScope::RowRange(self.selection.rows.clone()));
        };
        let copy = || Shortlist::new(&self.member.segment, self.selection.candidates());
        try_once(shortlist, copy).map(ScanScope::Shortlist)
    }
}
