//! Clusters, in the order of their first ids.

use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::lookup::Namer;
use crate::search::Position;
use crate::segment::Buffers;
use crate::support::spill::{Paged, RankedIds};
use crate::{AnyId, Error, Result};

impl Runner<'_> {
    /// Shows `visit` the members of the clusters in turn, each with its group's
    /// number from 0. It stays within the memory budget however many there are.
    pub fn stream_clusters<E: From<Error>>(
        &self,
        mut visit: impl FnMut(u64, AnyId) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut latest, mut count) = (None, 0);
        self.vouched(|| self.members())?.drain(usize::MAX, |rank, id| {
            count += u64::from(latest.replace(rank) != Some(rank));
            visit(count - 1, id)
        })
    }

    pub fn clusters_of<I: FromAnyId>(&self) -> Result<Vec<Vec<I>>> {
        let mut clusters = Vec::<Vec<I>>::new();
        self.stream_clusters(|group, id| -> Result<()> {
            clusters.resize_with(group as usize + 1, Vec::new);
            clusters[group as usize].push(I::from_any_id(id));
            Ok(())
        })?;
        Ok(clusters)
    }

    /// Each with a rank that its group alone has, and that ascends with the groups' first ids.
    fn members(&self) -> Result<RankedIds> {
        self.refuse_k()?;
        let (members, options) = (self.snapshot.members()?, self.snapshot.options());
        let memory = options.memory_for_results();
        let mut groups = self.groups()?;
        let (meter, mut count) = (self.pairing_meter(None), 0);
        let mut pulse = || {
            count += 1;
            meter.pulse_at(count)
        };

        // A root comes first in its own segment, but the group may have a lower id in another.
        let mut ranks = Ranks::new(members, memory);
        if members.len() > 1 {
            groups.for_each_child(|child, root| pulse().and_then(|()| ranks.note(child, root)))?;
        }
        let (mut ranked, mut namer, mut latest) =
            (RankedIds::new(memory), Namer::new(members), None);
        groups.for_each_child(|child, root| {
            let rank = match latest {
                Some((known, rank)) if known == root => rank,
                _ => {
                    let rank = latest.insert((root, ranks.of_group(root)?)).1;
                    // The sort drops a root that comes again.
                    ranked.push(rank, namer.id_at(root)?).map(|()| rank)?
                }
            };
            pulse().and_then(|()| ranked.push(rank, namer.id_at(child)?))
        })?;
        Ok(ranked)
    }
}

/// An entry's rank is the number of entries, in all segments, whose ids are lower.
struct Ranks<'a> {
    members: &'a [LiveSegment],
    /// For each root, the lowest rank in other segments. It is inverted, so that 0 means none.
    lowest: Paged<u64>,
    buffers: [Buffers; 2],
}

impl<'a> Ranks<'a> {
    fn new(members: &'a [LiveSegment], memory: usize) -> Self {
        Self { members, lowest: Paged::new(memory), buffers: Default::default() }
    }

    fn of_entry(&mut self, position: Position) -> Result<u64> {
        let number = position.segment();
        let entry = position.entry();
        let [own, other] = &mut self.buffers;
        let id = self.members[number].segment.ids.get(entry, own)?;
        let below = |(at, member): (usize, &LiveSegment)| match at == number {
            true => Ok(u64::from(entry)),
            false => Ok(member.segment.ids.seek(id, None, other)?.0.into()),
        };
        self.members.iter().enumerate().map(below).sum()
    }

    fn lowest_of(&mut self, root: Position) -> Result<&mut u64> {
        let number = root.segment();
        let entry = root.entry();
        let earlier =
            self.members[..number].iter().map(|member| u64::from(member.segment.entries()));
        self.lowest.at(earlier.sum::<u64>() + u64::from(entry))
    }

    fn note(&mut self, child: Position, root: Position) -> Result<()> {
        if child.segment() != root.segment() {
            let rank = self.of_entry(child)?;
            self.lowest_of(root).map(|lowest| *lowest = (*lowest).max(!rank))?;
        }
        Ok(())
    }

    fn of_group(&mut self, root: Position) -> Result<u64> {
        let elsewhere = if self.members.len() > 1 { !*self.lowest_of(root)? } else { u64::MAX };
        Ok(self.of_entry(root)?.min(elsewhere))
    }
}
