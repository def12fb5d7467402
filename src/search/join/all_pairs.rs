//! Compares everything with everything: a crowd in a bucket, or a whole join in which masks do not help.

use super::cover::Mask;
use super::crowd::{BUNCH, Bunch, Crowd};
use super::folded::Folded;
use super::job::{Join, Outbox, Wanted};
use crate::Result;
use crate::kernel::{Near, Scanner};
use crate::support::parallel;
use crate::support::progress::Pulse;

/// Runs a join without masks. It cuts the sides into crowds of which two fit the memory.
pub(super) fn run(join: &Join) -> Result<()> {
    let size = (join.options.memory / 2 / Crowd::bytes(join.right.words())).max(64) as u64;
    let starts = |folded: &Folded| (0..folded.len()).step_by(size as usize);
    let gather = |folded: &Folded, start: u64| {
        Crowd::gather(join, folded, (start..folded.len().min(start + size)).collect())
    };
    let most_threads = join.options.memory / 2 / Scanner::bytes(BUNCH, join.right.words());
    let threads = join.options.threads.min(most_threads).max(1);
    let count_done = join.counter(join.left().len() * starts(join.right).count() as u64);

    for start in starts(join.left()) {
        let left = gather(join.left(), start)?;
        for other in starts(join.right) {
            let right = match join.left {
                // Within one side, these two have met the other way round.
                None if other < start => {
                    count_done(size.min(join.right.len() - start))?;
                    continue;
                }
                None if other == start => None,
                _ => Some(gather(join.right, other)?),
            };
            compare_crowds(join, &left, right.as_ref(), None, threads, &count_done)?;
        }
    }
    Ok(())
}

/// Compares `left` with `right`, or else with itself. They may be a bucket of `mask`. `count_done` hears of
/// each left member.
pub(super) fn compare_crowds(
    join: &Join,
    left: &Crowd,
    right: Option<&Crowd>,
    mask: Option<&Mask>,
    threads: usize,
    count_done: &(impl Fn(u64) -> Result<()> + Sync),
) -> Result<()> {
    let compare = |number: usize| {
        let bunch = &left.bunches[number];
        let others = right.map_or(&left.bunches[number..], |right| &right.bunches);
        compare_bunch(join, mask, bunch, others)?;
        count_done(bunch.indexes.len() as u64)
    };
    parallel::map(threads, left.bunches.len(), compare).map(drop)
}

fn compare_bunch(join: &Join, mask: Option<&Mask>, left: &Bunch, others: &[Bunch]) -> Result<()> {
    let is_same_group =
        |right: &Bunch| join.left.is_none() && left.group.is_some() && left.group == right.group;
    let mut others = others.iter().filter(|right| !is_same_group(right)).peekable();
    if others.peek().is_none() {
        return Ok(());
    }

    let words = join.right.words();
    let count = left.indexes.len();
    let mut queries = vec![0; count * words];
    for (member, query) in queries.chunks_exact_mut(words).enumerate() {
        left.fingerprints.panel().read(member, query);
    }
    let mut scan = BunchScan {
        join,
        // A connection that comes again costs less than asking who owns it.
        mask: mask.filter(|_| join.wanted != Wanted::Connections),
        left,
        queries: &queries,
        scanner: Scanner::new(join.options.kernel, queries.chunks_exact(words).collect()),
        fingerprint: vec![0; words],
        outbox: Outbox::new(join.outlet),
    };

    let mut pulse = Pulse::new(join.meter);
    let mut last_group = None;
    for right in others {
        // Within one group, each member's radius has shrunk to what is still of use.
        if right.group.is_none() || right.group != last_group {
            (0..count).for_each(|member| scan.scanner.set_radius(member, Some(join.radius)));
        }
        last_group = right.group;
        if right.group.is_some() {
            scan.find_nearest_for_each_left(right)?;
        } else if left.group.is_some() {
            scan.find_nearest_for_each_right(right)?;
        } else {
            scan.find_every_pair(right)?;
        }
        pulse.add(count * right.indexes.len() * words)?;
    }
    scan.outbox.flush()
}

/// One bunch on its way through others.
struct BunchScan<'a> {
    join: &'a Join<'a>,
    /// The mask that must own a pair, if any.
    mask: Option<&'a Mask<'a>>,
    left: &'a Bunch,
    /// The fingerprints of `left`, one after another.
    queries: &'a [u64],
    scanner: Scanner<'a>,
    /// Room for one fingerprint of the right.
    fingerprint: Vec<u64>,
    outbox: Outbox<'a>,
}

impl BunchScan<'_> {
    /// For a `right` that is one group, of which each left member needs only its nearest.
    fn find_nearest_for_each_left(&mut self, right: &Bunch) -> Result<()> {
        self.scanner.scan(right.fingerprints.panel(), |member, near| {
            let nearest = near.iter().min_by_key(|near| near.distance).unwrap_or(&near[0]);
            report(&mut self.outbox, self.left.indexes[member], right, nearest)?;
            Ok(bound_after(self.join, nearest.distance).checked_sub(1))
        })
    }

    /// For a left bunch that is one group, of which each member of `right` needs only its nearest.
    fn find_nearest_for_each_right(&mut self, right: &Bunch) -> Result<()> {
        let mut bounds = vec![u32::MAX; right.indexes.len()];
        self.scanner.scan(right.fingerprints.panel(), |member, all_near| {
            for near in all_near {
                let bound = &mut bounds[near.index as usize];
                if near.distance < *bound {
                    *bound = bound_after(self.join, near.distance);
                    report(&mut self.outbox, self.left.indexes[member], right, near)?;
                }
            }
            Ok(Some(self.join.radius))
        })
    }

    /// For two bunches of mixed groups, which may be the same.
    fn find_every_pair(&mut self, right: &Bunch) -> Result<()> {
        let panel = right.fingerprints.panel();
        let words = self.fingerprint.len();
        let is_same_bunch = std::ptr::eq(self.left, right);
        self.scanner.scan(panel, |member, all_near| {
            let first = if is_same_bunch { member + 1 } else { 0 };
            for near in all_near.iter().filter(|near| near.index as usize >= first) {
                if let Some(mask) = self.mask {
                    panel.read(near.index as usize, &mut self.fingerprint);
                    if !mask.owns(&self.queries[member * words..][..words], &self.fingerprint) {
                        continue;
                    }
                }
                report(&mut self.outbox, self.left.indexes[member], right, near)?;
            }
            Ok(Some(self.join.radius))
        })
    }
}

#[inline(always)]
fn report(outbox: &mut Outbox, left_index: u64, right: &Bunch, near: &Near) -> Result<()> {
    outbox.push(left_index, right.indexes[near.index as usize], near.distance)
}

/// What a pair must stay below to matter, once the same two groups have had one at `distance`.
#[inline(always)]
fn bound_after(join: &Join, distance: u32) -> u32 {
    if join.wanted == Wanted::Connections { 0 } else { distance }
}
