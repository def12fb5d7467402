//! Fingerprints that are to be compared with each other, ordered so that few pairs need a look.
//!
//! A *group* is the fingerprints of one entry, or of several that share them; for clusters, all that are
//! known to be connected. No pair within a group matters, and of those between two only the nearest.

use std::collections::{HashMap, HashSet};

use super::folded::{Folded, Reader};
use super::job::{Join, Outbox, Wanted};
use crate::Result;
use crate::kernel::PanelBuf;
use crate::search::position::Position;
use crate::support::progress::Pulse;

/// The fingerprints that ask together.
pub const BUNCH: usize = 1024;
/// A star is worth its scan if it has so many members, and one for each so many of the crowd.
const LEAST_STAR: usize = 8;
const MEMBERS_FOR_A_STAR: usize = 4096;
/// The search for stars may fail once for each so many members, which is a small part of comparing all.
const MEMBERS_FOR_A_FAILURE: usize = 256;
/// A fingerprint is fetched so many members before it is read.
const AHEAD: usize = 16;
/// The entries in one set of [`Sharers`], and in all. Beyond these, a fingerprint is a group by itself.
const MOST_SHARERS: usize = 1024;
const MOST_HELD_SHARERS: usize = 1 << 14;

/// Copies of some fingerprints, in bunches.
pub(super) struct Crowd {
    /// Those of mixed groups come first.
    pub bunches: Vec<Bunch>,
}

/// Up to [`BUNCH`] members of a crowd.
pub(super) struct Bunch {
    pub indexes: Vec<u64>,
    pub fingerprints: PanelBuf,
    /// Their group, if all are of one.
    pub group: Option<u64>,
}

impl Crowd {
    /// About the memory that a member takes, if it has so many `words`.
    pub fn bytes(words: usize) -> usize {
        48 + 8 * words
    }

    /// Copies the fingerprints with these `indexes`. For clusters, it also connects what is easy to.
    pub fn gather(join: &Join, folded: &Folded, indexes: Vec<u64>) -> Result<Self> {
        let mut crowd = Self { bunches: Vec::new() };
        if join.wanted == Wanted::Every {
            crowd.add(join, folded, None, &indexes)?;
            return Ok(crowd);
        }

        let mut groups = groups_of(join, folded, &indexes)?;
        if join.wanted == Wanted::Connections && connect_stars(join, folded, &indexes, &groups)? {
            groups = groups_of(join, folded, &indexes)?;
        }
        let mut members = Vec::from_iter(groups.into_iter().zip(indexes));
        members.sort_unstable_by_key(|&(group, _)| group);

        // A bunch to itself would cost a small group more than its pairs do.
        let least = (members.len() / 64).clamp(16, BUNCH / 4);
        let by_group = members.chunk_by(|(a, _), (b, _)| a == b);
        let small = by_group.clone().filter(|group| group.len() < least);
        let mixed = Vec::from_iter(small.flatten().map(|&(_, index)| index));
        crowd.add(join, folded, None, &mixed)?;
        for large in by_group.filter(|group| group.len() >= least) {
            let (group, _) = large[0];
            let indexes = Vec::from_iter(large.iter().map(|&(_, index)| index));
            crowd.add(join, folded, Some(group), &indexes)?;
        }
        Ok(crowd)
    }

    /// Adds bunches for some fingerprints, which are all of `group` if that is given.
    fn add(
        &mut self,
        join: &Join,
        folded: &Folded,
        group: Option<u64>,
        indexes: &[u64],
    ) -> Result<()> {
        for indexes in indexes.chunks(BUNCH) {
            let fingerprints = panel_of(join, folded, indexes)?;
            self.bunches.push(Bunch { indexes: indexes.to_vec(), fingerprints, group });
        }
        Ok(())
    }
}

fn panel_of(join: &Join, folded: &Folded, indexes: &[u64]) -> Result<PanelBuf> {
    let mut panel = PanelBuf::new(folded.words());
    let mut reader = folded.reader();
    let fingerprint = &mut vec![0; folded.words()];
    for (count, &index) in indexes.iter().enumerate() {
        if let Some(&later) = indexes.get(count + AHEAD) {
            folded.prefetch_words(later);
        }
        reader.read(index, fingerprint)?;
        panel.push(fingerprint);
        join.meter.pulse_at(count as u64 + 1)?;
    }
    Ok(panel)
}

/// A name for the group of each fingerprint.
fn groups_of(join: &Join, folded: &Folded, indexes: &[u64]) -> Result<Vec<u64>> {
    let mut groups = Vec::with_capacity(indexes.len());
    let mut reader = folded.reader();
    let mut sharers = Sharers::default();
    for indexes in indexes.chunks(BUNCH) {
        let start = groups.len();
        for &index in indexes {
            groups.push(match join.wanted {
                Wanted::Connections => reader.first_position(index)?.to_bits(),
                _ => sharers.group_of(index, &mut reader)?,
            });
        }
        if join.wanted == Wanted::Connections {
            join.outlet.replace_by_roots(bytemuck::cast_slice_mut(&mut groups[start..]))?;
        }
        join.meter.pulse_at(groups.len() as u64)?;
    }
    Ok(groups)
}

/// Names each set of entries that share fingerprints, such as the copies of one video.
#[derive(Default)]
struct Sharers {
    groups: HashMap<Vec<Position>, u64>,
    /// The positions in all those sets.
    held: usize,
}

impl Sharers {
    fn group_of(&mut self, index: u64, reader: &mut Reader) -> Result<u64> {
        let owner = reader.owner(index)?;
        let mut positions = reader.positions(index)?;
        if !positions.is_list() {
            return Ok(owner);
        }
        let mut entries = Vec::new();
        while let Some(position) = reader.next(&mut positions)? {
            if entries.len() == MOST_SHARERS {
                return Ok(owner);
            }
            entries.push(position);
        }
        if let Some(&group) = self.groups.get(&entries) {
            return Ok(group);
        }
        if self.held < MOST_HELD_SHARERS {
            self.held += entries.len();
            self.groups.insert(entries, owner);
        }
        Ok(owner)
    }
}

/// Connects *stars*: all that lies within the radius of one member. A few of those make one group of a
/// crowd, without a look at its pairs. Returns whether it found any.
fn connect_stars(join: &Join, folded: &Folded, indexes: &[u64], groups: &[u64]) -> Result<bool> {
    // A member of a large group is as good as covered, and such a group is likely to be the first's.
    let mut is_covered = Vec::from_iter(groups.iter().map(|group| *group == groups[0]));
    if is_covered.iter().filter(|&&is_covered| !is_covered).count() < LEAST_STAR {
        return Ok(false);
    }

    let members = panel_of(join, folded, indexes)?;
    let least = LEAST_STAR.max(indexes.len() / MEMBERS_FOR_A_STAR);
    let mut failures_left = LEAST_STAR + indexes.len() / MEMBERS_FOR_A_FAILURE;
    let mut outbox = Outbox::new(join.outlet);
    let mut pulse = Pulse::new(join.meter);
    let mut near = Vec::new();
    let mut met_groups = HashSet::new();
    let fingerprint = &mut vec![0; folded.words()];
    let mut groups = groups.to_vec();
    let mut is_any_found = false;

    for centre in 0..indexes.len() {
        if is_covered[centre] {
            continue;
        }
        members.panel().read(centre, fingerprint);
        near.clear();
        join.options.kernel.scan(members.panel(), fingerprint, join.radius, &mut near);
        pulse.add(indexes.len() * folded.words() + 256 * near.len())?;
        if near.len() < least {
            failures_left -= 1;
            if failures_left == 0 {
                break;
            }
            continue;
        }

        is_any_found = true;
        met_groups.clear();
        let star = groups[centre];
        for member in near.iter().map(|near| near.index as usize) {
            let is_new = !std::mem::replace(&mut is_covered[member], true);
            let group = std::mem::replace(&mut groups[member], star);
            if group != star && (is_new || met_groups.insert(group)) {
                outbox.push(indexes[centre], indexes[member], join.radius)?;
            }
        }
    }
    outbox.flush()?;
    Ok(is_any_found)
}
