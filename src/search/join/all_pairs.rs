//! Compares everything with everything: a crowd in a bucket, or a whole join in which masks do not help.

use super::cover::Mask;
use super::crowd::{BUNCH, Bunch, Crowd};
use super::folded::Folded;
use super::job::{Join, Outbox, Wanted};
use crate::kernel::{Near, Scanner};
use crate::support::parallel;
use crate::support::progress::Pulse;
use crate::{Error, Result};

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
                None if other < start => {
                    count_done(size.min(join.right.len() - start))?;
                    continue;
                }
                None if other == start => None,
                _ => Some(gather(join.right, other)?),
            };
            compare_crowds(join, (&left, right.as_ref()), None, threads, &count_done)?;
        }
    }
    Ok(())
}

/// Compares `left` with `right`, or else with itself. They may be a bucket of `mask`. `count_done` hears of
/// each left member.
pub(super) fn compare_crowds(
    join: &Join,
    (left, right): (&Crowd, Option<&Crowd>),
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
    // A connection that comes again costs less than asking who owns it.
    let mask = mask.filter(|_| join.wanted != Wanted::Connections);
    let (mut last_group, fingerprint) = (None, &mut vec![0; words]);
    for right in others {
        // Within one group, each member's radius has shrunk to what is still of use.
        if right.group.is_none() || right.group != last_group {
            (0..count).for_each(|member| scanner.set_radius(member, Some(join.radius)));
        }
        last_group = right.group;
        let mut report = |member: usize, near: &Near| {
            outbox.push(left.indexes[member], right.indexes[near.index as usize], near.distance)
        };
        let panel = right.fingerprints.panel();
        match (left.group, right.group) {
            (_, Some(_)) => scanner.scan(panel, |member, near| {
                let nearest = near.iter().min_by_key(|near| near.distance).unwrap_or(&near[0]);
                report(member, nearest).map(|()| bound_after(nearest.distance).checked_sub(1))
            })?,
            (Some(_), None) => {
                let mut bounds = vec![u32::MAX; right.indexes.len()];
                scanner.scan(panel, |member, near| {
                    for near in near {
                        let bound = &mut bounds[near.index as usize];
                        if near.distance < *bound {
                            *bound = bound_after(near.distance);
                            report(member, near)?;
                        }
                    }
                    Ok::<_, Error>(Some(join.radius))
                })?
            }
            (None, None) => scanner.scan(panel, |member, near| {
                let first = if std::ptr::eq(left, right) { member + 1 } else { 0 };
                for near in near.iter().filter(|near| near.index as usize >= first) {
                    let is_owned = mask.is_none_or(|mask| {
                        panel.read(near.index as usize, fingerprint);
                        mask.owns(&queries[member * words..][..words], fingerprint)
                    });
                    if is_owned {
                        report(member, near)?;
                    }
                }
                Ok::<_, Error>(Some(join.radius))
            })?,
        }
        pulse.add(count * right.indexes.len() * words)?;
    }
    outbox.flush()
}
