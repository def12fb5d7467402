//! Pairs of entries, and the groups that those connect.

use std::sync::{Mutex, PoisonError};

use super::folded::{Folded, Positions, Reader};
use super::groups::Groups;
use super::job::{Join, Match, Outlet, Wanted};
use super::options::JoinOptions;
use super::source::JoinSource;
use super::strategy::Strategy;
use crate::Result;
use crate::search::position::Position;
use crate::support::parallel::{self, lock};
use crate::support::progress::Meter;

/// Links passed on at once.
const BATCH: usize = 4096;
/// The fingerprints whose lists are one unit of work.
const UNIT: u64 = 1 << 12;

/// Two positions within the radius; `a` is from the left side, or else the lower.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub a: Position,
    pub b: Position,
    pub distance: u32,
}

/// Takes links some at a time, from any thread.
pub(crate) type Deliver<'a> = &'a (dyn Fn(&[Link]) -> Result<()> + Sync);

/// Delivers the pairs between `left` and `right`, or else within `right`. Entries with several fingerprints
/// can have several links, one of which has their least distance. Any other pair comes once.
pub(crate) fn find_pairs(
    left: Option<JoinSource>,
    right: JoinSource,
    radius: u32,
    options: &JoinOptions,
    meter: &Meter,
    deliver: Deliver,
) -> Result<()> {
    let is_multi = right.is_multi() || left.is_some_and(JoinSource::is_multi);
    let right = &Folded::new(right, usize::MAX, options, meter)?;
    let options = &options.without_memory(right.bytes());
    let left = left.map(|left| Folded::new(left, usize::MAX, options, meter)).transpose()?;
    let options = &options.without_memory(left.as_ref().map_or(0, Folded::bytes));

    let outlet = &PairOutlet { left: left.as_ref(), right, deliver };
    if left.is_none() {
        for_each_list(right, options, meter, |lists| outlet.pair_equals(lists))?;
    }
    let wanted = if is_multi { Wanted::NearestOfEntries } else { Wanted::Every };
    let join = &Join { options, left: left.as_ref(), right, radius, wanted, outlet, meter };
    Strategy::for_join(join)?.run(join)?;
    outlet.confirm()
}

/// Connects, in `groups`, the entries that pairs within the radius do.
pub(crate) fn find_groups(
    source: JoinSource,
    groups: Groups,
    radius: u32,
    options: &JoinOptions,
    meter: &Meter,
) -> Result<Groups> {
    // The groups take no memory until the sort has given its own back.
    let reserved = groups.bytes();
    let folded = &Folded::new(source, usize::MAX, &options.without_memory(reserved / 2), meter)?;
    let options = &options.without_memory(reserved + folded.bytes());

    let outlet = GroupOutlet { folded, groups: Mutex::new(groups) };
    for_each_list(folded, options, meter, |lists| outlet.connect_equals(lists))?;
    let wanted = Wanted::Connections;
    let join = &Join { options, left: None, right: folded, radius, wanted, outlet: &outlet, meter };
    Strategy::for_join(join)?.run(join)?;
    folded.confirm()?;
    Ok(outlet.groups.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// Shows `visit` the positions of each fingerprint that several entries have, some at a time.
fn for_each_list(
    folded: &Folded,
    options: &JoinOptions,
    meter: &Meter,
    visit: impl Fn(&[Positions]) -> Result<()> + Sync,
) -> Result<()> {
    let units = if folded.has_lists() { folded.len().div_ceil(UNIT) } else { 0 };
    let take_unit = |unit: usize| {
        let mut reader = folded.reader();
        let mut lists = Vec::new();
        let start = unit as u64 * UNIT;
        for index in start..folded.len().min(start + UNIT) {
            let positions = reader.positions(index)?;
            if positions.is_list() {
                lists.push(positions);
            }
        }
        visit(&lists)?;
        meter.advance(0)
    };
    parallel::map(options.threads, units as usize, take_unit).map(drop)
}

/// The outlet that makes links of matches.
struct PairOutlet<'a> {
    left: Option<&'a Folded>,
    right: &'a Folded,
    deliver: Deliver<'a>,
}

impl PairOutlet<'_> {
    fn confirm(&self) -> Result<()> {
        self.left.into_iter().chain([self.right]).try_for_each(Folded::confirm)
    }

    /// Links all entries that share a fingerprint.
    fn pair_equals(&self, lists: &[Positions]) -> Result<()> {
        let mut reader = self.right.reader();
        let mut links = Vec::new();
        for mut rest in lists.iter().copied() {
            while let Some(a) = reader.next(&mut rest)? {
                self.link_each(a, rest, &mut reader, 0, &mut links)?;
            }
        }
        self.pass_on(&mut links)
    }

    /// Links `a` to each of `others`, which are on the right.
    #[inline(always)]
    fn link_each(
        &self,
        a: Position,
        mut others: Positions,
        reader: &mut Reader,
        distance: u32,
        links: &mut Vec<Link>,
    ) -> Result<()> {
        while let Some(b) = reader.next(&mut others)? {
            // The fingerprints of one entry are no pair.
            if self.left.is_some() {
                links.push(Link { a, b, distance });
            } else if a != b {
                links.push(Link { a: a.min(b), b: a.max(b), distance });
            }
            if links.len() == BATCH {
                self.pass_on(links)?;
            }
        }
        Ok(())
    }

    fn pass_on(&self, links: &mut Vec<Link>) -> Result<()> {
        if !links.is_empty() {
            self.confirm()?;
            (self.deliver)(links)?;
            links.clear();
        }
        Ok(())
    }
}

impl Outlet for PairOutlet<'_> {
    fn take(&self, matches: &[Match]) -> Result<()> {
        let left = &mut self.left.unwrap_or(self.right).reader();
        let right = &mut self.right.reader();
        let mut links = Vec::with_capacity(matches.len());
        for found in matches {
            let mut ours = left.positions(found.left)?;
            let theirs = right.positions(found.right)?;
            while let Some(a) = left.next(&mut ours)? {
                self.link_each(a, theirs, right, found.distance, &mut links)?;
            }
        }
        self.pass_on(&mut links)
    }
}

/// The outlet that connects groups.
struct GroupOutlet<'a> {
    folded: &'a Folded,
    groups: Mutex<Groups>,
}

impl GroupOutlet<'_> {
    fn connect_equals(&self, lists: &[Positions]) -> Result<()> {
        let mut reader = self.folded.reader();
        let mut groups = lock(&self.groups);
        for mut rest in lists.iter().copied() {
            let Some(first) = reader.next(&mut rest)? else { continue };
            while let Some(other) = reader.next(&mut rest)? {
                groups.connect(first, other)?;
            }
        }
        Ok(())
    }
}

impl Outlet for GroupOutlet<'_> {
    fn take(&self, matches: &[Match]) -> Result<()> {
        let mut reader = self.folded.reader();
        let mut links = Vec::with_capacity(matches.len());
        for found in matches {
            links.push([reader.first_position(found.left)?, reader.first_position(found.right)?]);
        }
        let mut groups = lock(&self.groups);
        links.as_flattened().iter().for_each(|&position| groups.prefetch(position));
        links.into_iter().try_for_each(|[a, b]| groups.connect(a, b))
    }

    fn replace_by_roots(&self, positions: &mut [Position]) -> Result<()> {
        let mut groups = lock(&self.groups);
        positions.iter().for_each(|&position| groups.prefetch(position));
        for position in positions {
            *position = groups.root_of(*position)?;
        }
        Ok(())
    }
}
