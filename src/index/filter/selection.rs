//! What a filter's conditions come to in one segment.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::conditions::{AllowedValues, Conditions, IdList, Predicate};
use super::entry_set::EntrySet;
use crate::Result;
use crate::index::state::live_segment::{LiveSegment, Strategy};
use crate::index::state::open_file::OpenFile;
use crate::search::{Planners, ScanScope, Shortlist, Sieve, Workload};
use crate::segment::{Buffers, Segment, Sought};
use crate::store::{Access, Buffer, Part};
use crate::support::parallel::try_once;

/// So many values of an attribute are tested at a time. It is a multiple of 64.
const VALUES_AT_ONCE: u32 = 1 << 12;

/// The entries of a segment that meet all conditions but the predicates. It does not depend on what
/// has been removed, so it serves every commit that has the segment.
pub struct Selection {
    /// No entry outside it counts.
    span: Range<u32>,
    /// The rows of the span.
    rows: Range<u32>,
    /// If this is present, no other entry counts. It lies within the span.
    only: Option<EntrySet>,
    except: EntrySet,
    except_ranges: Vec<Range<u32>>,
    /// This is present if `only` is so short that a scan should read copies of its rows.
    shortlist: Option<OnceLock<Shortlist>>,
    /// The workload of a single query. It takes every predicate to be true; a search that this
    /// misleads falls back on the scan.
    pub workload: Workload,
    pub planners: Planners,
}

impl Selection {
    pub fn new(
        conditions: &Conditions,
        segment: &Segment,
        file: &OpenFile,
        strategy: Strategy,
    ) -> Result<Self> {
        let span = common_span(conditions, segment)?;
        let only = only_entries(conditions, segment, &span, file)?;
        let except = excepted_entries(conditions, segment, &span)?;
        let except_ranges = conditions.except_ranges.iter().map(|range| range.entries_in(segment));
        let except_ranges = except_ranges.collect::<Result<_>>()?;

        let mut buffers = Buffers::default();
        let rows = segment.owners.rows(span.clone(), &mut buffers)?;
        let mut allowed = span.len().saturating_sub(except.len());
        let mut shortlist_rows = None;
        if let Some(only) = &only {
            // Copies pay for up to a quarter of the rows, and may take an eighth of the budget.
            let row_bytes = size_of::<u32>() + file.width.bytes();
            let most_rows = (rows.len() / 4).min(file.options.memory / 8 / row_bytes);
            allowed = only.len();
            if allowed <= most_rows {
                let listed_rows = if segment.is_multi() {
                    count_rows(only, segment, &mut buffers)?
                } else {
                    allowed
                };
                shortlist_rows = (listed_rows <= most_rows).then_some(listed_rows);
            }
        }

        let scanned = shortlist_rows.unwrap_or(rows.len());
        let workload = Workload { batch: 1, scanned: scanned as u64, allowed: allowed as u64 };
        let shortlist = shortlist_rows.map(|_| OnceLock::new());
        let planners = strategy.planners(workload);
        Ok(Self { span, rows, only, except, except_ranges, shortlist, workload, planners })
    }

    /// Every entry that may count, in order.
    pub fn candidates(&self) -> impl Iterator<Item = u32> {
        let unlisted = if self.only.is_some() { 0..0 } else { self.span.clone() };
        self.only.iter().flat_map(EntrySet::iter).chain(unlisted)
    }

    #[inline]
    fn contains(&self, entry: u32) -> bool {
        let is_candidate = match &self.only {
            Some(only) => only.contains(entry),
            None => self.span.contains(&entry),
        };
        is_candidate
            && !self.except.contains(entry)
            && !self.except_ranges.iter().any(|range| range.contains(&entry))
    }
}

/// The entries that lie in all ranges of ids.
fn common_span(conditions: &Conditions, segment: &Segment) -> Result<Range<u32>> {
    let mut span = 0..segment.entries();
    for range in &conditions.ranges {
        let entries = range.entries_in(segment)?;
        span = span.start.max(entries.start)..span.end.min(entries.end);
    }
    Ok(span)
}

/// The entries of `span` that are on all lists and have the allowed values, if any of that is asked.
fn only_entries(
    conditions: &Conditions,
    segment: &Segment,
    span: &Range<u32>,
    file: &OpenFile,
) -> Result<Option<EntrySet>> {
    let mut listed = None::<EntrySet>;
    for list in &conditions.only {
        let is_wanted = |entry| {
            span.contains(&entry) && listed.as_ref().is_none_or(|earlier| earlier.contains(entry))
        };
        listed = Some(EntrySet::new(find_listed(list, segment, is_wanted)?));
    }
    if conditions.attributes.is_empty() {
        return Ok(listed);
    }

    let mut tests = Vec::new();
    for allowed in &conditions.attributes {
        let column = &segment.attributes[file.shape.column(&allowed.name)?];
        tests.push(AttributeTest { column, allowed });
    }
    match listed {
        Some(listed) => test_listed(&tests, &listed).map(Some),
        None => test_span(&tests, span).map(Some),
    }
}

/// The entries of `span` that are on any list of exceptions.
fn excepted_entries(
    conditions: &Conditions,
    segment: &Segment,
    span: &Range<u32>,
) -> Result<EntrySet> {
    let mut entries = Vec::new();
    for list in &conditions.except {
        entries.extend(find_listed(list, segment, |entry| span.contains(&entry))?);
    }
    entries.sort_unstable();
    Ok(EntrySet::new(entries))
}

/// The entries of `list` that `is_wanted` accepts, in order.
fn find_listed(
    list: &IdList,
    segment: &Segment,
    is_wanted: impl Fn(u32) -> bool,
) -> Result<Vec<u32>> {
    let mut entries = Vec::new();
    let mut near = None;
    let mut buffers = Buffers::default();
    for id in list.iter() {
        let Sought { entry, is_there } = segment.ids.seek(id, near, &mut buffers)?;
        if is_there && is_wanted(entry) {
            entries.push(entry);
        }
        near = Some(entry);
    }
    Ok(entries)
}

fn count_rows(entries: &EntrySet, segment: &Segment, buffers: &mut Buffers) -> Result<usize> {
    let mut count = 0;
    for entry in entries.iter() {
        count += segment.owners.rows(entry..entry + 1, buffers)?.len();
    }
    Ok(count)
}

/// A segment's column of one attribute, with the values that pass.
struct AttributeTest<'a> {
    column: &'a Part,
    allowed: &'a AllowedValues,
}

/// Those of the `listed` entries that pass all tests.
fn test_listed(tests: &[AttributeTest], listed: &EntrySet) -> Result<EntrySet> {
    let mut buffer = Buffer::new(Access::Random);
    let mut entries = Vec::from_iter(listed.iter());
    for AttributeTest { column, allowed } in tests {
        for entry in std::mem::take(&mut entries) {
            let value = column.words(entry as usize..entry as usize + 1, &mut buffer)?[0];
            if allowed.contains(value as i64) {
                entries.push(entry);
            }
        }
    }
    Ok(EntrySet::new(entries))
}

/// The entries of `span` that pass all tests.
fn test_span(tests: &[AttributeTest], span: &Range<u32>) -> Result<EntrySet> {
    let mut buffer = Buffer::new(Access::Pass);
    let mut bitmap = vec![u64::MAX; span.len().div_ceil(64)];
    for AttributeTest { column, allowed } in tests {
        let starts = span.clone().step_by(VALUES_AT_ONCE as usize);
        for (start, words) in starts.zip(bitmap.chunks_mut(VALUES_AT_ONCE as usize / 64)) {
            let end = span.end.min(start + VALUES_AT_ONCE);
            let values = column.words(start as usize..end as usize, &mut buffer)?;
            for (word, values) in words.iter_mut().zip(values.chunks(64)) {
                *word &= passing_bits(values, allowed);
            }
        }
    }
    Ok(EntrySet::Many { first: span.start, bitmap })
}

/// A bit for each of up to 64 `values` that is allowed, with the first value's lowest.
#[inline]
fn passing_bits(values: &[u64], allowed: &AllowedValues) -> u64 {
    values.iter().rfold(0, |bits, &value| bits << 1 | u64::from(allowed.contains(value as i64)))
}

/// A selection, with all else that decides whether an entry of one commit counts.
pub struct FilterSieve<'a> {
    live: LiveSegment,
    pub selection: Arc<Selection>,
    predicates: Vec<Predicate<'a>>,
}

impl<'a> FilterSieve<'a> {
    pub(super) fn new(
        live: LiveSegment,
        selection: Arc<Selection>,
        predicates: Vec<Predicate<'a>>,
    ) -> Self {
        Self { live, selection, predicates }
    }
}

impl Sieve for FilterSieve<'_> {
    fn allows(&self, entry: u32, buffers: &mut Buffers) -> Result<bool> {
        if !self.selection.contains(entry) || self.live.removed.contains(entry, buffers)? {
            return Ok(false);
        }
        if self.predicates.is_empty() {
            return Ok(true);
        }
        let id = self.live.segment.ids.get(entry, buffers)?;
        Ok(self.predicates.iter().all(|predicate| predicate(id)))
    }

    fn scope(&self) -> Result<ScanScope<'_>> {
        let Some(shortlist) = &self.selection.shortlist else {
            return Ok(ScanScope::RowRange(self.selection.rows.clone()));
        };
        let copy_rows = || Shortlist::new(&self.live.segment, self.selection.candidates());
        try_once(shortlist, copy_rows).map(ScanScope::Shortlist)
    }
}
