//! Finds the large crowds among fingerprints that are about to be compared with each other.
//!
//! What lies within the radius of one fingerprint, a star, is one group, and so are stars that meet.
//! A crowd can then stand for a single entry, whose own pairs need no comparing.

use super::links::{Join, Outbox};
use crate::Result;
use crate::kernel::PanelBuf;
use crate::work::progress::Pulse;

/// Each costs one scan. A crowd that they all miss has too few pairs to matter.
const MOST_CENTRES: usize = 256;
const LEAST_MEMBERS: usize = 256;

/// Links each large crowd's members, and replaces their `positions` by one of them. Returns those.
pub(super) fn unite_crowds(join: &Join, stored: &[u64], positions: &mut [u64]) -> Result<Vec<u64>> {
    let words = join.right.target.segment.column.words;
    let least = LEAST_MEMBERS.max(positions.len() / MOST_CENTRES);
    let mut panel = PanelBuf::new(words);
    stored.chunks_exact(words).for_each(|fingerprint| panel.push(fingerprint));
    let (mut outbox, mut pulse) = (Outbox::new(join), Pulse::new(join.all.meter));
    // Each row's star, and for each star the position that stands for its crowd.
    let (mut stars, mut leaders) = (vec![None::<u16>; positions.len()], Vec::new());
    let (mut near, mut members) = (Vec::new(), Vec::new());
    for start in (0..positions.len()).step_by(least) {
        let Some(centre) = (start..stars.len()).find(|&row| stars[row].is_none()) else { break };
        members.clear();
        for (first, tile) in panel.panel().tiles() {
            near.clear();
            let query = &stored[centre * words..][..words];
            join.planner.kernel.scan(tile, query, join.all.radius, &mut near);
            members.extend(near.iter().map(|near| first + near.index as usize));
            pulse.add(tile.len() * words + 8 * near.len())?;
        }
        if members.len() < least {
            continue;
        }
        let (star, leader) = (leaders.len() as u16, positions[centre]);
        leaders.push(leader);
        for &row in &members {
            let known = leaders[usize::from(*stars[row].get_or_insert(star))];
            if stars[row] == Some(star) {
                outbox.link(leader, positions[row], join.all.radius)?;
            } else if known != leader {
                outbox.link(leader, known, join.all.radius)?;
                leaders.iter_mut().filter(|own| **own == known).for_each(|own| *own = leader);
            }
        }
    }
    for (position, star) in positions.iter_mut().zip(stars) {
        *position = star.map_or(*position, |star| leaders[usize::from(star)]);
    }
    outbox.flush().map(|()| leaders)
}
