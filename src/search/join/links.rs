//! Pairs of entries, and the groups that those connect.

use std::sync::{Mutex, PoisonError};

use super::folded::{Folded, Positions, Reader};
use super::groups::Groups;
use super::job::{Join, Match, Outlet, Wanted};
use super::options::JoinOptions;
use super::source::Source;
use super::strategy::Strategy;
use crate::Result;
use crate::support::parallel::{self, lock};
use crate::support::progress::Meter;

/// Links passed on at once.
const BATCH: usize = 4096;
/// The fingerprints whose lists are one unit of work.
const UNIT: u64 = 1 << 12;

/// Two positions within the radius; `a` is from the left side, or else the lower.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub a: u64,
    pub b: u64,
    pub distance: u32,
}

pub(crate) type Deliver<'a> = &'a (dyn Fn(&[Link]) -> Result<()> + Sync);

/// Delivers the pairs between `left` and `right`, or else within `right`. Entries with several fingerprints
/// can have several links, one of which has their least distance. Any other pair comes once.
pub(crate) fn find_pairs(
    (left, right): (Option<Source>, Source),
    radius: u32,
    options: &JoinOptions,
    meter: &Meter,
    deliver: Deliver,
) -> Result<()> {
    let is_multi = right.is_multi() || left.is_some_and(Source::is_multi);
    let right = &Folded::new(right, usize::MAX, options, meter)?;
    let options = &options.without_memory(right.bytes());
    let left = left.map(|left| Folded::new(left, usize::MAX, options, meter)).transpose()?;
    let options = &options.without_memory(left.as_ref().map_or(0, Folded::bytes));
    let outlet = &Pairs { left: left.as_ref(), right, deliver };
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
    source: Source,
    groups: Groups,
    radius: u32,
    options: &JoinOptions,
    meter: &Meter,
) -> Result<Groups> {
    // The groups take no memory until the sort has given its own back.
    let reserved = groups.bytes();
    let folded = &Folded::new(source, usize::MAX, &options.without_memory(reserved / 2), meter)?;
    let options = &options.without_memory(reserved + folded.bytes());
    let outlet = Connections { folded, groups: Mutex::new(groups) };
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
        let (mut reader, mut lists, start) = (folded.reader(), Vec::new(), unit as u64 * UNIT);
        for index in start..folded.len().min(start + UNIT) {
            lists.extend(Some(reader.positions(index)?).filter(|positions| positions.is_list()));
        }
        visit(&lists)?;
        meter.advance(0)
    };
    parallel::map(options.threads, units as usize, take_unit).map(drop)
}

struct Pairs<'a> {
    left: Option<&'a Folded>,
    right: &'a Folded,
    deliver: Deliver<'a>,
}

impl Pairs<'_> {
    fn confirm(&self) -> Result<()> {
        self.left.into_iter().chain([self.right]).try_for_each(Folded::confirm)
    }

    fn pair_equals(&self, lists: &[Positions]) -> Result<()> {
        let (mut reader, mut links) = (self.right.reader(), Vec::new());
        for mut rest in lists.iter().copied() {
            while let Some(a) = reader.next(&mut rest)? {
                self.link_each(a, (&mut reader, rest), 0, &mut links)?;
            }
        }
        self.pass_on(&mut links)
    }

    #[inline(always)]
    fn link_each(
        &self,
        a: u64,
        (reader, mut others): (&mut Reader, Positions),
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

impl Outlet for Pairs<'_> {
    fn take(&self, matches: &[Match]) -> Result<()> {
        let sides = [self.left.unwrap_or(self.right), self.right];
        let [left, right] = &mut sides.map(Folded::reader);
        let mut links = Vec::with_capacity(matches.len());
        for found in matches {
            let (mut ours, theirs) = (left.positions(found.left)?, right.positions(found.right)?);
            while let Some(a) = left.next(&mut ours)? {
                self.link_each(a, (right, theirs), found.distance, &mut links)?;
            }
        }
        self.pass_on(&mut links)
    }
}

struct Connections<'a> {
    folded: &'a Folded,
    groups: Mutex<Groups>,
}

impl Connections<'_> {
    fn connect_equals(&self, lists: &[Positions]) -> Result<()> {
        let (mut reader, mut groups) = (self.folded.reader(), lock(&self.groups));
        for mut rest in lists.iter().copied() {
            let Some(first) = reader.next(&mut rest)? else { continue };
            while let Some(other) = reader.next(&mut rest)? {
                groups.connect(first, other)?;
            }
        }
        Ok(())
    }
}

impl Outlet for Connections<'_> {
    fn take(&self, matches: &[Match]) -> Result<()> {
        let (mut reader, mut links) = (self.folded.reader(), Vec::with_capacity(matches.len()));
        for found in matches {
            links.push([reader.first_position(found.left)?, reader.first_position(found.right)?]);
        }
        let mut groups = lock(&self.groups);
        links.as_flattened().iter().for_each(|&position| groups.prefetch(position));
        links.into_iter().try_for_each(|[a, b]| groups.connect(a, b))
    }

    fn name_groups(&self, positions: &mut [u64]) -> Result<()> {
        let mut groups = lock(&self.groups);
        positions.iter().for_each(|&position| groups.prefetch(position));
        for position in positions {
            *position = groups.root_of(*position)?;
        }
        Ok(())
    }
}
