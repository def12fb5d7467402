//! Pairs and groups of positions, among all segments.

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use super::reader::Reader;
use super::rounds::Rounds;
use super::runner::Runner;
use crate::index::state::live_segment::live_rows_in;
use crate::search::{
    Deliver, Groups, JoinOptions, JoinSource, Link, Position, RawHit, find_groups, find_pairs,
};
use crate::support::parallel::lock;
use crate::support::progress::{Meter, Stage};
use crate::support::spill::Sorter;
use crate::{Filter, Plan, Result};

/// Those that are passed on at once.
const LINKS_AT_ONCE: usize = 4096;
/// An index that is so many times smaller than the other asks it as a batch of queries, which the stored
/// tables may answer without reading all of it.
const MUCH_SMALLER: u64 = 16;

impl Runner<'_> {
    pub fn join_options(&self) -> JoinOptions {
        let Reader { kernel, plan, threads, state, .. } = &self.snapshot;
        let options = self.snapshot.options().for_join(state.shared.free_memory());
        JoinOptions { kernel: *kernel, plan: *plan, threads: *threads, ..options }
    }

    pub fn pairing_meter(&self, total: Option<u64>) -> Meter<'_> {
        let observer = self.observer.as_deref().or(self.snapshot.observer.as_deref());
        Meter::new(observer, Stage::Pairing, total)
    }

    pub fn groups(&self) -> Result<Groups> {
        let (chosen, options) = (self.chosen()?, &self.join_options());
        let targets = Vec::from_iter(chosen.targets());
        let source = JoinSource::segments(&targets, self.snapshot.width().words());
        let entries = chosen.members.iter().map(|member| member.segment.entries());
        let meter = &self.pairing_meter(Some(source.rows()));
        find_groups(
            source,
            Groups::new(entries, options.memory / 2),
            self.bounded_radius(),
            options,
            meter,
        )
    }

    /// Delivers each pair once: within this query's snapshot, or between that and `other`.
    pub fn distinct_pairs(&self, other: Option<&Reader>, deliver: Deliver) -> Result<()> {
        let mut members =
            self.snapshot.members()?.iter().chain(other.unwrap_or(&self.snapshot).members()?);
        if !members.any(|member| member.segment.is_multi()) {
            return self.links(other, &self.join_options(), deliver);
        }
        let memory = self.snapshot.options().memory_for_results();
        let sorter = Mutex::new(Sorter::new(std::env::temp_dir().into(), memory, 1));
        self.links(other, &self.join_options().without_memory(memory), &|links| {
            let sorter = &mut *lock(&sorter);
            links.iter().try_for_each(|&Link { a, b, distance }| {
                sorter.push(
                    u128::from(a.to_bits()) << 72
                        | u128::from(b.to_bits()) << 16
                        | u128::from(distance),
                )
            })
        })?;
        let (mut links, mut last) = (Vec::new(), None);
        sorter.into_inner().unwrap_or_else(PoisonError::into_inner).drain(
            usize::MAX,
            |&record| {
                if last.replace(record >> 16) != Some(record >> 16) {
                    let a = Position::from_bits((record >> 72) as u64);
                    let b = Position::from_bits((record >> 8) as u64 >> 8);
                    push_link(
                        &mut links,
                        Link { a, b, distance: (record as u16).into() },
                        deliver,
                    )?;
                }
                Ok::<_, crate::Error>(())
            },
        )?;
        deliver(&links)
    }

    fn links(&self, other: Option<&Reader>, options: &JoinOptions, deliver: Deliver) -> Result<()> {
        let (chosen, words) = (self.chosen()?, self.snapshot.width().words());
        let targets = Vec::from_iter(chosen.targets());
        let ours = JoinSource::segments(&targets, words);
        let Some(other) = other else {
            let meter = &self.pairing_meter(Some(ours.rows()));
            return find_pairs(None, ours, self.bounded_radius(), options, meter, deliver);
        };
        let members = other.members()?;
        let targets = members.iter().enumerate().map(|(number, member)| member.target(number));
        let targets = Vec::from_iter(targets);
        let theirs = JoinSource::segments(&targets, words);

        let (our_count, their_count) = (chosen.allowed(), live_rows_in(members));
        let may_ask = matches!(self.snapshot.plan, Plan::Auto | Plan::Tables);
        if may_ask && our_count * MUCH_SMALLER <= their_count {
            self.ask((other, &Filter::new()), ours, deliver)
        } else if may_ask && their_count * MUCH_SMALLER <= our_count {
            let swap = |link: &Link| Link { a: link.b, b: link.a, ..*link };
            let swapped = &|links: &[Link]| deliver(&Vec::from_iter(links.iter().map(swap)));
            self.ask((&self.snapshot, &self.filter), theirs, swapped)
        } else {
            let meter = &self.pairing_meter(Some(ours.rows()));
            find_pairs(Some(ours), theirs, self.bounded_radius(), options, meter, deliver)
        }
    }

    /// Links each of the `askers` to its hits among the entries of `asked` that pass the filter.
    fn ask(
        &self,
        (asked, filter): (&Reader, &Filter),
        askers: JoinSource,
        deliver: Deliver,
    ) -> Result<()> {
        let meter = &self.pairing_meter(Some(askers.rows()));
        let pulse = |_| meter.advance(0).map_or(ControlFlow::Break(()), ControlFlow::Continue);
        let mut asked = Runner::new(asked.with_threads(self.snapshot.threads));
        asked.add_filter(filter);
        asked.radius = self.radius;
        asked.observer = Some(Box::new(pulse));
        let answer = |queries: Vec<u64>, positions: Vec<Position>| {
            let mut links = Vec::new();
            Rounds::run(&asked, queries, usize::MAX, &mut |number, found| {
                found.for_each(&mut |RawHit { distance, position }| {
                    push_link(
                        &mut links,
                        Link { a: positions[number], b: position, distance },
                        deliver,
                    )
                })
            })?;
            deliver(&links)?;
            meter.advance(positions.len())
        };
        let most_words = self.snapshot.options().memory_for_results() / 16;
        let (mut queries, mut positions) = (Vec::new(), Vec::new());
        askers.for_each_batch(|records| {
            for record in records.chunks_exact(1 + self.snapshot.width().words()) {
                positions.push(Position::from_bits(record[0]));
                queries.extend_from_slice(&record[1..]);
            }
            match queries.len() < most_words {
                true => meter.advance(0),
                false => answer(std::mem::take(&mut queries), std::mem::take(&mut positions)),
            }
        })?;
        answer(queries, positions)?;
        meter.complete()
    }
}

fn push_link(links: &mut Vec<Link>, link: Link, deliver: Deliver) -> Result<()> {
    links.push(link);
    if links.len() == LINKS_AT_ONCE {
        deliver(links)?;
        links.clear();
    }
    Ok(())
}
