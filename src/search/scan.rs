//! The linear scan. Each block of entries serves every query while it is in the CPU's cache.

use super::Searcher;
use super::seeker::{Goal, Seeker, State};
use crate::Result;

impl Searcher<'_> {
    pub(super) fn scan(self, seekers: &mut [Seeker], goal: &Goal) -> Result<()> {
        let mut seekers: Vec<_> =
            seekers.iter_mut().filter(|s| s.state == State::NeedsScan).collect();
        seekers.iter_mut().for_each(|seeker| seeker.restart_for_scan(goal));
        let mut near = Vec::new();
        for block in 0..self.tables.block_count()? {
            let block = self.tables.block(block)?;
            let (rows, planes) = (block.rows(), block.planes());
            for seeker in &mut seekers {
                seeker.stats.candidates += rows.len() as u64;
                near.clear();
                self.planner.kernel.scan(&planes, &seeker.query, seeker.radius, &mut near);
                for near in &near {
                    if near.distance <= seeker.radius {
                        seeker.offer(near.distance, &[rows[near.index as usize]], goal);
                    }
                }
            }
        }
        Ok(())
    }
}
