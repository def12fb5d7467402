//! Clusters, in the order of their first ids.

use super::matched::MatchOutlet;
use super::runner::Runner;
use crate::id::FromAnyId;
use crate::index::state::live_segment::LiveSegment;
use crate::index::state::lookup::IdResolver;
use crate::search::{Groups, JoinSource, Link, Position, find_groups};
use crate::segment::Buffers;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::{Paged, RankedIds};
use crate::{AnyId, Error, Result};

impl Runner<'_> {
    /// Shows `visit` the members of the clusters in turn, each with its cluster's number from 0. It
    /// stays within the memory budget however many there are.
    pub fn stream_clusters<E: From<Error>>(
        &self,
        mut visit: impl FnMut(u64, AnyId) -> Result<(), E>,
    ) -> Result<(), E> {
        let ranked = self.vouched(|| self.rank_clustered_ids())?;
        let mut latest_rank = None;
        let mut clusters = 0;
        ranked.drain(usize::MAX, |rank, id| {
            if latest_rank != Some(rank) {
                latest_rank = Some(rank);
                clusters += 1;
            }
            visit(clusters - 1, id)
        })
    }

    pub fn clusters<I: FromAnyId>(&self) -> Result<Vec<Vec<I>>> {
        let mut clusters = Vec::<Vec<I>>::new();
        self.stream_clusters(|number, id| -> Result<()> {
            clusters.resize_with(number as usize + 1, Vec::new);
            clusters[number as usize].push(I::from_any_id(id));
            Ok(())
        })?;
        Ok(clusters)
    }

    /// The clusters as groups of positions, each of which is a root with its children.
    fn groups(&self) -> Result<Groups> {
        let options = self.join_options();
        let sizes = self.reader.segments()?.iter().map(|live| live.segment.entries());
        let mut groups = Groups::new(sizes, options.memory / 2);
        if self.matched != 1 {
            self.find_matched(None, self.pairing_observer(), &mut groups)?;
            return Ok(groups);
        }

        let filtered = self.filtered()?;
        let targets = Vec::from_iter(filtered.targets());
        let source = JoinSource::segments(&targets, self.words());
        let meter = Meter::new(self.pairing_observer(), Stage::Pairing, Some(source.rows()));
        find_groups(source, groups, self.bounded_radius(), &options, &meter)
    }

    /// Every id that is in a cluster, with the [rank](Ranks) of that cluster's first id.
    fn rank_clustered_ids(&self) -> Result<RankedIds> {
        self.refuse_k()?;
        let segments = self.reader.segments()?;
        let memory = self.memory_for_results();
        let mut groups = self.groups()?;

        let meter = Meter::new(self.pairing_observer(), Stage::Pairing, None);
        let mut count = 0;
        let mut pulse = || {
            count += 1;
            meter.pulse_at(count)
        };

        // A root comes first in its own segment, but the group may have a lower id in another.
        let mut ranks = Ranks::new(segments, memory);
        if segments.len() > 1 {
            groups.for_each_child(|child, root| {
                pulse()?;
                ranks.note_child(child, root)
            })?;
        }

        let mut ranked = RankedIds::new(memory);
        let mut resolver = IdResolver::new(segments);
        let mut latest_root = None;
        let mut rank = 0;
        groups.for_each_child(|child, root| {
            if latest_root != Some(root) {
                latest_root = Some(root);
                rank = ranks.of_group(root)?;
                // The sort drops a root that comes again.
                ranked.push(rank, resolver.id_at(root)?)?;
            }
            pulse()?;
            ranked.push(rank, resolver.id_at(child)?)
        })?;
        Ok(ranked)
    }
}

impl MatchOutlet for Groups {
    const ONLY_CONNECTS: bool = true;

    fn knows(&mut self, a: Position, b: Position) -> Result<bool> {
        Ok(self.root_of(a)? == self.root_of(b)?)
    }

    fn take(&mut self, link: Link) -> Result<()> {
        self.connect(link.a, link.b)
    }
}

/// An entry's rank is the number of entries, in all segments, whose ids are lower. A group's is the
/// lowest of its entries'.
struct Ranks<'a> {
    segments: &'a [LiveSegment],
    /// For each root, the lowest rank of its children in other segments. The bits are inverted, so that
    /// 0 means none.
    inverted_lowest: Paged<u64>,
    id_buffers: Buffers,
    seek_buffers: Buffers,
}

impl<'a> Ranks<'a> {
    fn new(segments: &'a [LiveSegment], memory: usize) -> Self {
        Self {
            segments,
            inverted_lowest: Paged::new(memory),
            id_buffers: Buffers::default(),
            seek_buffers: Buffers::default(),
        }
    }

    fn of_entry(&mut self, position: Position) -> Result<u64> {
        let ids = &self.segments[position.segment()].segment.ids;
        let id = ids.get(position.entry(), &mut self.id_buffers)?;
        let mut rank = u64::from(position.entry());
        for (number, live) in self.segments.iter().enumerate() {
            if number != position.segment() {
                let lower_ids = live.segment.ids.seek(id, None, &mut self.seek_buffers)?.entry;
                rank += u64::from(lower_ids);
            }
        }
        Ok(rank)
    }

    fn inverted_lowest_of(&mut self, root: Position) -> Result<&mut u64> {
        let earlier_segments = self.segments[..root.segment()].iter();
        let earlier: u64 = earlier_segments.map(|live| u64::from(live.segment.entries())).sum();
        self.inverted_lowest.at(earlier + u64::from(root.entry()))
    }

    fn note_child(&mut self, child: Position, root: Position) -> Result<()> {
        if child.segment() != root.segment() {
            let rank = self.of_entry(child)?;
            let inverted = self.inverted_lowest_of(root)?;
            *inverted = (*inverted).max(!rank);
        }
        Ok(())
    }

    /// All children must have been noted, if there are several segments.
    fn of_group(&mut self, root: Position) -> Result<u64> {
        let elsewhere =
            if self.segments.len() > 1 { !*self.inverted_lowest_of(root)? } else { u64::MAX };
        Ok(self.of_entry(root)?.min(elsewhere))
    }
}
