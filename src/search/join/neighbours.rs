//! A large batch of queries as a join.
//!
//! A few of the queries are first answered from the tables or by a scan, which tells what that costs and
//! how far their hits lie. If a join is cheaper, it runs at a radius that settles most of them. The others
//! take the usual way.

use super::folded::{Folded, Reader};
use super::job::{Join, Match, Outlet, Wanted};
use super::options::JoinOptions;
use super::ranking::{POSITION_BITS, Ranked, Ranking};
use super::sample::{Draw, Sample};
use super::source::Source;
use super::strategy::{FOLDED_ROW, Strategy};
use crate::search::answers::{Rehearsal, answer_each, rehearse};
use crate::search::batch::{Goal, Stats};
use crate::search::hits::Hit;
use crate::search::planner::{Plan, Planner};
use crate::search::target::Target;
use crate::support::parallel;
use crate::support::progress::{Meter, Stage};
use crate::{Error, Result};

const LEAST_QUERIES: usize = 512;
const MOST_QUERIES: usize = 1 << 30;
/// One query in so many is rehearsed, up to a number.
const QUERIES_FOR_A_REHEARSAL: usize = 64;
const MOST_REHEARSED: usize = 96;
/// The shares of the queries that a radius might settle.
const SETTLED_SHARES: [f64; 4] = [1.0, 0.9, 0.7, 0.4];
/// Noting one hit and putting it in order; and handing on one query's.
const RANKED_HIT: f64 = 25.0;
const RANKED_QUERY: f64 = 60.0;
/// What the usual way spends on a hit that it keeps.
const USUAL_HIT: f64 = 8.0;
/// What folding a row costs more if it goes through temporary files.
const SPILLED_ROW: f64 = 150.0;
/// A join takes memory and holds back the first answers, so it must be so many times as cheap.
const LEAST_GAIN: f64 = 1.3;

/// A batch of queries, and where they look.
#[derive(Clone, Copy)]
pub(crate) struct Asking<'a> {
    pub targets: &'a [(Target<'a>, &'a Planner)],
    pub queries: &'a [u64],
    pub words: usize,
    pub goal: &'a Goal,
    /// Their positions, if they are the very entries that count, in the order of their ids. Each pair is
    /// then looked for once, and serves both.
    pub own_positions: Option<&'a [u64]>,
}

/// The hits within some radius of the first queries of a batch.
pub(crate) struct Neighbours {
    ranked: Ranked,
    /// For each query, its place in `ranked`, which equal ones share.
    places: Vec<u32>,
    /// If the hits name queries, their positions.
    positions: Option<Vec<u64>>,
    /// A query with fewer hits is not settled.
    enough: usize,
}

impl Asking<'_> {
    fn count(&self) -> usize {
        self.queries.len() / self.words
    }

    /// Nothing if a join cannot be cheaper, however the queries fare.
    fn rehearse(&self, rows: u64, plan: Plan, meter: &Meter) -> Result<Vec<Rehearsal>> {
        let count = self.count();
        let most_cost = self.targets.iter().map(|(_, planner)| planner.most_cost()).sum::<f64>();
        if plan != Plan::Join && count as f64 * most_cost < rows as f64 * FOLDED_ROW {
            return Ok(Vec::new());
        }
        let rehearsed = (count / QUERIES_FOR_A_REHEARSAL).clamp(2, MOST_REHEARSED);
        let queries = self.queries.chunks_exact(self.words).step_by(count.div_ceil(rehearsed));
        let outcome = rehearse(self.targets, queries, self.goal, meter);
        Ok(Error::unless_overfull(outcome)?.unwrap_or_default())
    }

    /// As many of the first queries as have room for their hits.
    fn shortened(self, rehearsals: &[Rehearsal], memory: usize) -> Self {
        let hits = mean(rehearsals, |rehearsal| rehearsal.hits.min(self.goal.limit) as f64);
        let most = ((memory as f64 / Ranking::bytes(hits)) as usize).clamp(1, MOST_QUERIES);
        match self.count() <= most {
            true => self,
            false => {
                let count = self.count().div_ceil(self.count().div_ceil(most));
                Self { queries: &self.queries[..count * self.words], own_positions: None, ..self }
            }
        }
    }

    /// The radius and the strategy of the cheapest join, unless the usual way is cheaper.
    fn choose(
        &self,
        entries: Source,
        mut rehearsals: Vec<Rehearsal>,
        options: &JoinOptions,
    ) -> Result<Option<(u32, Strategy)>> {
        let count = self.count() as f64;
        let usual_cost = |rehearsals: &[Rehearsal], settled: Option<u32>| {
            count
                * mean(rehearsals, |rehearsal| match Some(rehearsal.radius) > settled {
                    true => rehearsal.cost + rehearsal.hits as f64 * USUAL_HIT,
                    false => 0.0,
                })
        };
        let mut least_cost = match options.plan {
            Plan::Join => f64::INFINITY,
            _ => usual_cost(&rehearsals, None) / LEAST_GAIN,
        };
        let rows = count + if self.own_positions.is_some() { 0.0 } else { entries.rows() as f64 };
        let fits = Folded::fits(rows as u64, self.words, options.memory);
        let fixed_cost =
            rows * (FOLDED_ROW + if fits { 0.0 } else { SPILLED_ROW }) + count * RANKED_QUERY;
        if least_cost < 1.5 * fixed_cost {
            return Ok(None);
        }

        let queries = Draw::of_source(Source::array(self.queries, self.words))?;
        let mut sample;
        if self.own_positions.is_some() {
            sample = Sample::new(None, queries, self.words);
            sample.fold_equals(options.kernel);
        } else {
            sample = Sample::new(Some(queries), Draw::of_source(entries)?, self.words);
        }
        let hits_of_a_pair = if self.own_positions.is_some() { 2.0 } else { 1.0 };
        let kept_hits = count * mean(&rehearsals, |rehearsal| rehearsal.hits as f64);
        rehearsals.sort_by_key(|rehearsal| rehearsal.radius);
        let radius_for =
            |share: f64| rehearsals[((rehearsals.len() - 1) as f64 * share) as usize].radius;
        let mut radii = Vec::from(SETTLED_SHARES.map(radius_for));
        radii.dedup();
        let mut best = None;
        for radius in radii {
            let left_cost = usual_cost(&rehearsals, Some(radius));
            if fixed_cost + left_cost >= least_cost {
                break;
            }
            let hits = kept_hits.max(hits_of_a_pair * sample.near_pairs(options.kernel, radius));
            let strategy = Strategy::choose(&sample, radius, options);
            let cost = fixed_cost + strategy.cost + hits * RANKED_HIT + left_cost;
            if cost < least_cost {
                least_cost = cost;
                best = Some((radius, strategy));
            }
        }
        Ok(best)
    }
}

fn mean(rehearsals: &[Rehearsal], value: impl Fn(&Rehearsal) -> f64) -> f64 {
    rehearsals.iter().map(value).sum::<f64>() / rehearsals.len() as f64
}

impl Neighbours {
    /// Whether so many `queries` are worth a call of [`Self::find`].
    pub fn may_pay(queries: usize, plan: Plan) -> bool {
        plan == Plan::Auto && queries >= LEAST_QUERIES || plan == Plan::Join && queries > 0
    }

    /// `None` if the tables or a scan do better. The hits get `hit_memory`, beside that of the `options`.
    pub fn find(
        asking: Asking,
        options: &JoinOptions,
        hit_memory: usize,
        meter: &Meter,
    ) -> Result<Option<Self>> {
        let targets = Vec::from_iter(asking.targets.iter().map(|&(target, _)| target));
        let entries = Source::segments(&targets, asking.words);
        if asking.goal.limit == 0 || entries.position_bits() > POSITION_BITS {
            return Ok(None);
        }
        let rehearsals = asking.rehearse(entries.rows(), options.plan, meter)?;
        if rehearsals.is_empty() {
            return Ok(None);
        }
        let asking = asking.shortened(&rehearsals, hit_memory);
        let Some((radius, strategy)) = asking.choose(entries, rehearsals, options)? else {
            return Ok(None);
        };
        let meter = &meter.for_stage(Stage::Pairing, asking.count() as u64);
        let (goal, is_mutual) = (asking.goal, asking.own_positions.is_some());

        let queries = Source::array(asking.queries, asking.words);
        let queries = &Folded::new(queries, usize::MAX, options, meter)?;
        let options = &options.without_memory(queries.bytes());
        let entries =
            (!is_mutual).then(|| Folded::new(entries, goal.limit, options, meter)).transpose()?;
        let options = &options.without_memory(entries.as_ref().map_or(0, Folded::bytes));
        let ranking = Ranking::new(queries.len() as usize, *goal, hit_memory);
        let right = entries.as_ref().unwrap_or(queries);
        let outlet = Ranker { entries: right, ranking, is_mutual, limit: goal.limit };
        let places = outlet.place_queries(queries, asking.count())?;
        let wanted = if goal.is_multi { Wanted::NearestOfEntries } else { Wanted::Every };
        let left = (!is_mutual).then_some(queries);
        strategy.run(&Join { options, left, right, radius, wanted, outlet: &outlet, meter })?;
        queries.confirm().and(right.confirm())?;

        parallel::map(options.threads, outlet.ranking.bins(), |bin| {
            outlet.ranking.sort_bin(bin);
            meter.advance(0)
        })?;
        Ok(Some(Self {
            ranked: outlet.ranking.finish(),
            places,
            positions: asking.own_positions.map(<[u64]>::to_vec),
            enough: if radius < goal.radius { goal.limit } else { 0 },
        }))
    }

    /// How many of the batch's queries it is for.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    fn hits(&self, query: usize) -> Option<impl ExactSizeIterator<Item = Hit>> {
        let hits = self.ranked.hits(*self.places.get(query)? as usize)?;
        let named = |hit: Hit| match &self.positions {
            Some(positions) => Hit { id: positions[hit.id as usize], ..hit },
            None => hit,
        };
        (hits.len() >= self.enough).then(|| hits.map(named))
    }

    /// [`answer_each`] for its queries from the number `first` on, which `asking` has.
    pub fn answer_each(
        &self,
        first: usize,
        asking: Asking,
        meter: &Meter,
        mut visit: impl FnMut(&[Hit], Stats) -> Result<()>,
    ) -> Result<()> {
        let mut unsettled = Vec::new();
        for (number, query) in (first..).zip(asking.queries.chunks_exact(asking.words)) {
            if self.hits(number).is_none() {
                unsettled.extend_from_slice(query);
            }
        }
        let (mut numbers, mut settled) = (first..first + asking.count(), Vec::new());
        // Passes on the settled queries up to the next other, and then that one's `answer`.
        let mut pass_on = |answer: Option<(&[Hit], Stats)>| {
            while let Some(hits) = numbers.next().and_then(|number| self.hits(number)) {
                settled.clear();
                settled.extend(hits);
                visit(&settled, Stats { plan: Plan::Join, ..Stats::default() })?;
            }
            answer.map_or(Ok(()), |(hits, stats)| visit(hits, stats))
        };
        let queries = (unsettled.as_slice(), asking.words);
        answer_each(asking.targets, queries, asking.goal, meter, |hits, stats| {
            pass_on(Some((hits, stats)))
        })?;
        pass_on(None)?;
        meter.advance(asking.count() - unsettled.len() / asking.words)
    }
}

/// The outlet. A query is known by its index.
struct Ranker<'a> {
    entries: &'a Folded,
    ranking: Ranking,
    /// Whether the entries are the queries.
    is_mutual: bool,
    limit: usize,
}

impl Ranker<'_> {
    /// Each query's index. Where those are the entries, each also finds itself and its equals.
    fn place_queries(&self, queries: &Folded, count: usize) -> Result<Vec<u32>> {
        let (mut places, mut reader) = (vec![0; count], queries.reader());
        for index in 0..queries.len() {
            let mut numbers = reader.positions(index)?;
            while let Some(number) = reader.next(&mut numbers)? {
                places[number as usize] = index as u32;
            }
            if self.is_mutual {
                self.offer(index, (&mut reader, index), 0)?;
            }
        }
        Ok(places)
    }

    #[inline(always)]
    fn offer(&self, query: u64, (reader, entry): (&mut Reader, u64), distance: u32) -> Result<()> {
        // Other entries were cut to the limit as they were folded.
        let mut left = if self.is_mutual { self.limit } else { usize::MAX };
        let mut positions = reader.positions(entry)?;
        while left > 0
            && let Some(id) = reader.next(&mut positions)?
            && self.ranking.offer(query as usize, Hit { distance, id })
        {
            left -= 1;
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
                self.offer(found.left, (&mut reader, found.right), found.distance)?;
                if self.is_mutual {
                    self.offer(found.right, (&mut reader, found.left), found.distance)?;
                }
            }
        }
        Ok(())
    }
}
