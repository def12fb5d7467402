//! Compares everything with everything: a crowd in a bucket, or a whole join in which masks do not help.

use super::crowd::{Bunch, Crowd};
use super::folded::Folded;
use super::job::{Join, Outbox, Wanted};
use crate::Result;
use crate::kernel::{Near, Scanner};
use crate::work::parallel;
use crate::work::progress::Pulse;

/// The fingerprints that ask together.
pub const BUNCH: usize = 1024;

pub(super) fn run(join: &Join) -> Result<()> {
    let size = (join.options.memory / 2 / Crowd::bytes(join.right.words())).max(64) as u64;
    let starts = |folded: &Folded| (0..folded.len()).step_by(size as usize);
    let gather = |folded: &Folded, start: u64| {
        Crowd::gather(join, folded, (start..folded.len().min(start + size)).collect())
    };
    let count_done = join.counter(join.left().len() * starts(join.right).count() as u64);
    for start in starts(join.left()) {
        let left = gather(join.left(), start)?;
        for other in starts(join.right) {
            let right = match join.left {
                None if other < start => {
                    count_done(size.min(join.right.len() - start))?;
                    continue;
                }
                None if other == start => None,
                _ => Some(gather(join.right, other)?),
            };
            compare_crowds(join, (&left, right.as_ref()), join.options.threads, &count_done)?;
        }
    }
    Ok(())
}

/// Compares `left` with `right`, or else with itself. `count_done` hears of each left member.
pub(super) fn compare_crowds(
    join: &Join,
    (left, right): (&Crowd, Option<&Crowd>),
    threads: usize,
    count_done: &(impl Fn(u64) -> Result<()> + Sync),
) -> Result<()> {
    let compare = |number: usize| {
        let bunch = &left.bunches[number];
        compare_bunch(join, bunch, right.map_or(&left.bunches[number..], |right| &right.bunches))?;
        count_done(bunch.indexes.len() as u64)
    };
    parallel::map(threads, left.bunches.len(), compare).map(drop)
}

fn compare_bunch(join: &Join, left: &Bunch, others: &[Bunch]) -> Result<()> {
    let is_own_group =
        |right: &Bunch| join.left.is_none() && left.group.is_some() && left.group == right.group;
    let mut others = others.iter().filter(|right| !is_own_group(right)).peekable();
    if others.peek().is_none() {
        return Ok(());
    }
    let (words, count) = (join.right.words(), left.indexes.len());
    let mut queries = vec![0; count * words];
    for (member, query) in queries.chunks_exact_mut(words).enumerate() {
        left.fingerprints.panel().read(member, query);
    }
    let mut scanner = Scanner::new(join.options.kernel, queries.chunks_exact(words).collect());
    let (mut outbox, mut pulse) = (Outbox::new(join.outlet), Pulse::new(join.meter));
    // What a pair of the same two groups must stay below to matter any more.
    let bound_after = |distance: u32| if join.wanted == Wanted::Connections { 0 } else { distance };
    // Those bounds, if the left is one group: for each right member, or for the right group.
    let mut bounds = Vec::new();
    let mut last_group = None;
    for right in others {
        if right.group.is_none() || right.group != last_group {
            (0..count).for_each(|member| scanner.set_radius(member, Some(join.radius)));
            bounds.clear();
            bounds.resize(if left.group.is_some() { right.indexes.len() } else { 0 }, u32::MAX);
        }
        last_group = right.group;
        let is_same_bunch = std::ptr::eq(left, right);
        let mut report = |member: usize, near: &Near| {
            let other = near.index as usize;
            if let Some(bound) = bounds.get_mut(if right.group.is_some() { 0 } else { other }) {
                if near.distance >= *bound {
                    return Ok(());
                }
                *bound = bound_after(near.distance);
            }
            outbox.push(left.indexes[member], right.indexes[other], near.distance)
        };
        scanner.scan(right.fingerprints.panel(), |member, near| {
            if right.group.is_some()
                && let Some(nearest) = near.iter().min_by_key(|near| near.distance)
            {
                return report(member, nearest)
                    .map(|()| bound_after(nearest.distance).checked_sub(1));
            }
            let mut later =
                near.iter().filter(|near| !is_same_bunch || member < near.index as usize);
            later.try_for_each(|near| report(member, near)).map(|()| Some(join.radius))
        })?;
        pulse.add(count * right.indexes.len() * words)?;
    }
    outbox.flush()
}
