//! A large batch of queries as a join.
//!
//! If a join is cheaper, it runs at a radius that settles most of the queries. The others take the usual
//! way.

use std::ops::Range;

use super::appraisal::JoinPlan;
use super::folded::{Folded, Reader};
use super::job::{Join, Match, Outlet, Wanted};
use super::options::JoinOptions;
use super::ranking::{POSITION_BITS, Ranked, Ranking};
use super::source::JoinSource;
use crate::Result;
use crate::search::answers::{QueryBatch, answer_each};
use crate::search::batch::Stats;
use crate::search::hits::RawHit;
use crate::search::planner::Plan;
use crate::search::position::Position;
use crate::search::stop::Stop;
use crate::support::parallel;
use crate::support::progress::{Meter, Stage};

const LEAST_QUERIES: usize = 512;

/// The hits within some radius of the first queries of a batch.
pub(crate) struct Neighbours {
    ranked: Ranked,
    /// For each query, its index in `ranked`, which equal ones share.
    indexes: Vec<u32>,
    /// If the hits name queries by their numbers, the positions of those.
    query_positions: Option<Vec<Position>>,
    /// A query with fewer hits is not settled.
    enough: usize,
}

impl Neighbours {
    /// Whether so many `queries` are worth a call of [`Self::find`].
    pub fn may_pay(queries: usize, plan: Plan) -> bool {
        plan == Plan::Auto && queries >= LEAST_QUERIES || plan == Plan::Join && queries > 0
    }

    /// `None` if the tables or a scan do better. The hits get `hit_memory`, beside that of the `options`.
    pub fn find(
        batch: QueryBatch,
        options: &JoinOptions,
        hit_memory: usize,
        meter: &Meter,
    ) -> Result<Option<Self>> {
        let targets = Vec::from_iter(batch.segments.iter().map(|segment| segment.target));
        let entries = JoinSource::segments(&targets, batch.words);
        if batch.goal.k == 0 || entries.position_bits() > POSITION_BITS {
            return Ok(None);
        }
        let Some(plan) = JoinPlan::choose(batch, entries, options, hit_memory, meter)? else {
            return Ok(None);
        };
        let meter = &meter.for_stage(Stage::Pairing, plan.batch.count() as u64);
        Self::join(plan, entries, options, hit_memory, meter).map(Some)
    }

    fn join(
        plan: JoinPlan,
        entries: JoinSource,
        options: &JoinOptions,
        hit_memory: usize,
        meter: &Meter,
    ) -> Result<Self> {
        let JoinPlan { batch, radius, strategy } = plan;
        let goal = batch.goal;
        let is_mutual = batch.query_positions.is_some();

        let queries = JoinSource::array(batch.queries, batch.words);
        let queries = &Folded::new(queries, usize::MAX, options, meter)?;
        let options = &options.without_memory(queries.bytes());
        let entries =
            (!is_mutual).then(|| Folded::new(entries, goal.k, options, meter)).transpose()?;
        let options = &options.without_memory(entries.as_ref().map_or(0, Folded::bytes));

        let ranking = Ranking::new(queries.len() as usize, *goal, hit_memory);
        let right = entries.as_ref().unwrap_or(queries);
        let outlet = Ranker { entries: right, ranking, is_mutual, limit: goal.k };
        let indexes = outlet.index_queries(queries, batch.count())?;
        let wanted = if goal.is_multi { Wanted::NearestOfEntries } else { Wanted::Every };
        let left = (!is_mutual).then_some(queries);
        strategy.run(&Join { options, left, right, radius, wanted, outlet: &outlet, meter })?;
        queries.confirm().and(right.confirm())?;

        parallel::map(options.threads, outlet.ranking.bins(), |bin| {
            outlet.ranking.sort_bin(bin);
            meter.advance(0)
        })?;
        Ok(Self {
            ranked: outlet.ranking.finish(),
            indexes,
            query_positions: batch.query_positions.map(<[Position]>::to_vec),
            enough: if radius < goal.radius { goal.k } else { 0 },
        })
    }

    /// How many of the batch's queries it is for.
    pub fn len(&self) -> usize {
        self.indexes.len()
    }

    /// A query's hits in order, if the join has settled it.
    fn hits(&self, query: usize) -> Option<impl ExactSizeIterator<Item = RawHit>> {
        let hits = self.ranked.hits(*self.indexes.get(query)? as usize)?;
        let in_segments = |hit: RawHit| match &self.query_positions {
            Some(positions) => RawHit { position: positions[hit.position.entry() as usize], ..hit },
            None => hit,
        };
        (hits.len() >= self.enough).then(|| hits.map(in_segments))
    }

    /// [`answer_each`] for a `batch` of its queries, which start at the number `first`.
    pub fn answer_each(
        &self,
        first: usize,
        batch: QueryBatch,
        meter: &Meter,
        mut visit: impl FnMut(&[RawHit], Stats) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut unsettled = Vec::new();
        for (number, query) in (first..).zip(batch.queries.chunks_exact(batch.words)) {
            if self.hits(number).is_none() {
                unsettled.extend_from_slice(query);
            }
        }
        let unsettled = QueryBatch { queries: &unsettled, query_positions: None, ..batch };

        let mut numbers = first..first + batch.count();
        let settled = &mut Vec::new();
        answer_each(unsettled, meter, |hits, stats| {
            self.pass_on_settled(&mut numbers, settled, &mut visit)?;
            visit(hits, stats)
        })?;
        self.pass_on_settled(&mut numbers, settled, &mut visit)?;
        Ok(meter.advance(batch.count() - unsettled.count())?)
    }

    /// Takes `numbers` up to and with the next unsettled query, and shows `visit` the hits of those before.
    #[inline]
    fn pass_on_settled(
        &self,
        numbers: &mut Range<usize>,
        buffer: &mut Vec<RawHit>,
        visit: &mut impl FnMut(&[RawHit], Stats) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        for number in numbers {
            let Some(hits) = self.hits(number) else { break };
            buffer.clear();
            buffer.extend(hits);
            visit(buffer, Stats { plan: Plan::Join, ..Stats::default() })?;
        }
        Ok(())
    }
}

/// The outlet that ranks each query's hits. A query is known by its index.
struct Ranker<'a> {
    entries: &'a Folded,
    ranking: Ranking,
    /// Whether the entries are the queries.
    is_mutual: bool,
    limit: usize,
}

impl Ranker<'_> {
    /// Each query's index. Where those are the entries, each also finds itself and its equals.
    fn index_queries(&self, queries: &Folded, count: usize) -> Result<Vec<u32>> {
        let mut indexes = vec![0; count];
        let mut reader = queries.reader();
        for index in 0..queries.len() {
            let mut numbers = reader.positions(index)?;
            while let Some(number) = reader.next(&mut numbers)? {
                indexes[number.entry() as usize] = index as u32;
            }
            if self.is_mutual {
                self.offer(index, index, 0, &mut reader)?;
            }
        }
        Ok(indexes)
    }

    /// Offers a query the entries whose fingerprint has this `index`.
    #[inline(always)]
    fn offer(&self, query: u64, index: u64, distance: u32, reader: &mut Reader) -> Result<()> {
        // Other entries were cut to the limit as they were folded.
        let mut wanted = if self.is_mutual { self.limit } else { usize::MAX };
        let mut positions = reader.positions(index)?;
        while wanted > 0
            && let Some(position) = reader.next(&mut positions)?
            && self.ranking.offer(query as usize, RawHit { distance, position })
        {
            wanted -= 1;
        }
        Ok(())
    }
}

impl Outlet for Ranker<'_> {
    fn take(&self, matches: &[Match]) -> Result<()> {
        let mut reader = self.entries.reader();
        for matches in matches.chunks(64) {
            for found in matches {
                self.entries.prefetch_head(found.right);
                if self.is_mutual {
                    self.entries.prefetch_head(found.left);
                }
            }
            for found in matches {
                self.offer(found.left, found.right, found.distance, &mut reader)?;
                if self.is_mutual {
                    self.offer(found.right, found.left, found.distance, &mut reader)?;
                }
            }
        }
        Ok(())
    }
}
