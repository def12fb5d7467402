//! Runs probes: fetch a bucket, sift its tags, then settle the few that survive.

use std::borrow::Cow;

use super::Searcher;
use super::planner::Plan;
use super::seeker::{Goal, Seeker, State};
use crate::Result;
use crate::cache::{Bucket, Seek};
use crate::fingerprint::{ones, xor};
use crate::kernel::{Needle, Survivor};

/// Buckets whose loads from memory overlap.
const WINDOW: usize = 8;
/// Probes of one bucket that are sifted at once, which bounds the list of survivors.
const NEEDLES: usize = 128;
/// What the planner allows for each hit, which a scan would have to collect too.
const HIT_COST: f64 = 30.0;

#[derive(Clone, Copy)]
pub(super) struct Probe {
    prefix: u32,
    seeker: u32,
    table: u8,
    /// The bits in which `prefix` differs from the query's.
    errors: u8,
}

impl Probe {
    #[inline]
    pub fn new(table: usize, prefix: u32, errors: u32, seeker: usize) -> Self {
        Self { prefix, seeker: seeker as u32, table: table as u8, errors: errors as u8 }
    }

    #[inline]
    fn shares_bucket(&self, other: &Self) -> bool {
        self.prefix == other.prefix && self.table == other.table
    }
}

pub(super) struct Prober<'a> {
    searcher: Searcher<'a>,
    goal: &'a Goal<'a>,
    needles: Vec<Needle>,
    /// The seeker behind each needle.
    senders: Vec<u32>,
    survivors: Vec<Survivor>,
    /// Survivors whose items are on their way from memory.
    waiting: Vec<(&'a [u64], Probe, u32)>,
}

impl<'a> Prober<'a> {
    #[inline]
    pub fn new(searcher: Searcher<'a>, goal: &'a Goal<'a>) -> Self {
        let (needles, senders, survivors, waiting) = Default::default();
        Self { searcher, goal, needles, senders, survivors, waiting }
    }

    /// Neighbouring probes of one bucket share its fetch.
    pub fn run(&mut self, probes: &[Probe], seekers: &mut [Seeker]) -> Result<()> {
        let tables = self.searcher.tables;
        let groups = || probes.chunk_by(Probe::shares_bucket);
        let prefetch_slot =
            |group: &[Probe]| tables.prefetch_slot(group[0].table.into(), group[0].prefix);
        let prefetch_tags = |group: &[Probe]| {
            tables.cached_bucket(group[0].table.into(), group[0].prefix).map(Bucket::prefetch);
        };
        let (mut far, mut near) = (groups(), groups());
        far.by_ref().take(2 * WINDOW).for_each(prefetch_slot);
        near.by_ref().take(WINDOW).for_each(prefetch_tags);
        if probes.len() <= WINDOW && tables.entries() > 1 << 24 {
            probes.iter().for_each(|probe| self.prefetch_cells(probe, seekers));
        }

        for group in groups() {
            far.next().map(prefetch_slot);
            near.next().map(prefetch_tags);
            if group.iter().all(|probe| seekers[probe.seeker as usize].state != State::Probing) {
                continue;
            }
            let words = tables.bucket(group[0].table.into(), group[0].prefix)?;
            let bucket = Bucket::new(&words);
            for probes in group.chunks(NEEDLES) {
                self.sift(&bucket, probes, seekers);
                for &Survivor { needle, index } in &self.survivors {
                    let probe = Probe { seeker: self.senders[needle as usize], ..group[0] };
                    match words {
                        Cow::Borrowed(words) => {
                            bucket.prefetch_item(index as usize);
                            self.waiting.push((words, probe, index));
                        }
                        Cow::Owned(_) => self.settle(&bucket, probe, index as usize, seekers)?,
                    }
                }
                if self.waiting.len() >= 32 {
                    self.settle_waiting(seekers)?;
                }
            }
        }
        self.settle_waiting(seekers)
    }

    /// What `probe` looks for, unless its seeker has no more use for it.
    #[inline]
    fn seek(&self, probe: &Probe, seeker: &Seeker) -> Option<Seek> {
        let Searcher { tables, planner } = self.searcher;
        let (table, errors) = (probe.table.into(), probe.errors.into());
        let budgets = planner.budgets(seeker.radius, table);
        let tag = Bucket::tag(tables.ring().key(&seeker.query, table), tables.prefix_bits(table));
        (seeker.state == State::Probing && errors < budgets.prefix)
            .then(|| budgets.seek(tag, errors))
    }

    fn prefetch_cells(&self, probe: &Probe, seekers: &[Seeker]) {
        if let Some(words) = self.searcher.tables.cached_bucket(probe.table.into(), probe.prefix)
            && let Some(seek) = self.seek(probe, &seekers[probe.seeker as usize])
            && Bucket::new(words).narrows(seek.slack)
        {
            Bucket::new(words).prefetch_cells(&seek);
        }
    }

    #[inline]
    fn sift(&mut self, bucket: &Bucket, probes: &[Probe], seekers: &mut [Seeker]) {
        let planner = self.searcher.planner;
        self.needles.clear();
        self.senders.clear();
        self.survivors.clear();
        let mut narrow = Vec::new();
        for probe in probes {
            let seeker = &mut seekers[probe.seeker as usize];
            let Some(seek) = self.seek(probe, seeker) else { continue };
            seeker.stats.probes += 1;
            seeker.spent += planner.probe_cost;
            if bucket.narrows(seek.slack) {
                narrow.push((probe.seeker, seek));
            } else {
                self.charge(seeker, bucket.tags().len());
                self.needles.push(seek.needle);
                self.senders.push(probe.seeker);
            }
        }
        planner.kernel.sift(bucket.tags(), &self.needles, &mut self.survivors);
        for (seeker, seek) in narrow {
            bucket.prefetch_cells(&seek);
            let position = self.senders.len() as u32;
            let compared = bucket.sift_cells(planner.kernel, &seek, position, &mut self.survivors);
            self.charge(&mut seekers[seeker as usize], compared);
            self.senders.push(seeker);
        }
    }

    /// Counts compared tags, and gives up on the tables if skewed data has made them too dear.
    #[inline]
    fn charge(&self, seeker: &mut Seeker, tags: usize) {
        let planner = self.searcher.planner;
        seeker.stats.candidates += tags as u64;
        seeker.spent += tags as f64 * planner.tag_cost;
        if seeker.spent > planner.scan_cost
            && planner.plan == Plan::Auto
            && seeker.spent > 1.5 * planner.scan_cost + seeker.hits.len() as f64 * HIT_COST
        {
            seeker.state = State::NeedsScan;
        }
    }

    fn settle_waiting(&mut self, seekers: &mut [Seeker]) -> Result<()> {
        for &(words, probe, index) in &self.waiting {
            self.settle(&Bucket::new(words), probe, index as usize, seekers)?;
        }
        self.waiting.clear();
        Ok(())
    }

    /// Reports a survivor if it is within the radius and this table is the one that owns it.
    #[inline]
    fn settle(
        &self,
        bucket: &Bucket,
        probe: Probe,
        index: usize,
        seekers: &mut [Seeker],
    ) -> Result<()> {
        let Searcher { tables, planner } = self.searcher;
        let (ring, table) = (tables.ring(), usize::from(probe.table));
        let seeker = &mut seekers[probe.seeker as usize];
        seeker.spent += planner.survivor_cost;

        let key = bucket.key(index, probe.prefix, tables.prefix_bits(table));
        let key_difference = key ^ ring.key(&seeker.query, table);
        if key_difference.count_ones() > seeker.radius {
            return Ok(());
        }
        if ring.words() > 1 {
            if seeker.state != State::Probing || !ring.may_own(seeker.radius, table, key_difference)
            {
                return Ok(());
            }
            seeker.spent += planner.verification_cost;
            self.charge(seeker, 0);
        }
        let difference = xor(&tables.complete(table, key, bucket, index)?, &seeker.query);
        let distance = ones(&difference);
        if distance <= seeker.radius && ring.owns(table, &difference, distance) {
            seeker.offer(distance, &bucket.rows(index), self.goal);
        }
        Ok(())
    }
}
