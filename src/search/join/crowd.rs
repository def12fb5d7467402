//! Fingerprints that are to be compared with each other, ordered so that few pairs need a look.
//!
//! A *group* is the fingerprints of one entry, or of several that share them; for clusters, all that are
//! known to be connected. No pair within a group matters, and of those between two only the nearest.

use std::collections::{HashMap, HashSet};

use super::folded::{Folded, Reader};
use super::job::{Join, Outbox, Wanted};
use crate::Result;
use crate::kernel::PanelBuf;
use crate::support::progress::Pulse;

/// The fingerprints that ask together.
pub const BUNCH: usize = 1024;
/// A star is worth its scan if it has so many members, and one for each so many of the crowd.
const LEAST_STAR: usize = 8;
const MEMBERS_FOR_A_STAR: usize = 4096;
/// The search for stars may fail once for each so many members, which is a small part of comparing all.
const MEMBERS_FOR_A_FAILURE: usize = 256;
const AHEAD: usize = 16;
/// The entries in one set of [`Sharers`], and in all. Beyond these, a fingerprint is a group of its own.
const MOST_SHARERS: usize = 1024;
const MOST_HELD_SHARERS: usize = 1 << 14;

pub(super) struct Crowd {
    /// Those of mixed groups come first.
    pub bunches: Vec<Bunch>,
}

/// Up to [`BUNCH`] members of a crowd.
pub(super) struct Bunch {
    pub indexes: Vec<u64>,
    pub fingerprints: PanelBuf,
    /// If all are of one group.
    pub group: Option<u64>,
}

impl Crowd {
    /// About the memory that a member takes, if it has so many `words`.
    pub fn bytes(words: usize) -> usize {
        48 + 8 * words
    }

    pub fn gather(join: &Join, folded: &Folded, indexes: Vec<u64>) -> Result<Self> {
        let mut groups = match join.wanted {
            Wanted::Every => return Self::of_bunches(join, folded, [(None, indexes.as_slice())]),
            _ => groups_of(join, folded, &indexes)?,
        };
        if join.wanted == Wanted::Connections && connect_stars(join, folded, &indexes, &groups)? {
            groups = groups_of(join, folded, &indexes)?;
        }
        let mut members = Vec::from_iter(groups.into_iter().zip(indexes));
        members.sort_unstable_by_key(|&(group, _)| group);
        // A bunch of its own would cost a small group more than its pairs do.
        let least = (members.len() / 64).clamp(16, BUNCH / 4);
        let (mut mixed, mut large) = (Vec::new(), Vec::new());
        for group in members.chunk_by(|a, b| a.0 == b.0) {
            let indexes = group.iter().map(|&(_, index)| index);
            match group.len() < least {
                true => mixed.extend(indexes),
                false => large.push((Some(group[0].0), Vec::from_iter(indexes))),
            }
        }
        let large = large.iter().map(|(group, indexes)| (*group, indexes.as_slice()));
        Self::of_bunches(join, folded, [(None, mixed.as_slice())].into_iter().chain(large))
    }

    fn of_bunches<'a>(
        join: &Join,
        folded: &Folded,
        groups: impl IntoIterator<Item = (Option<u64>, &'a [u64])>,
    ) -> Result<Self> {
        let mut bunches = Vec::new();
        for (group, indexes) in groups {
            for indexes in indexes.chunks(BUNCH) {
                let fingerprints = panel_of(join, folded, indexes)?;
                bunches.push(Bunch { indexes: indexes.to_vec(), fingerprints, group });
            }
        }
        Ok(Self { bunches })
    }
}

fn panel_of(join: &Join, folded: &Folded, indexes: &[u64]) -> Result<PanelBuf> {
    let (mut panel, mut reader) = (PanelBuf::new(folded.words()), folded.reader());
    let fingerprint = &mut vec![0; folded.words()];
    for (count, &index) in indexes.iter().enumerate() {
        indexes.get(count + AHEAD).inspect(|&&later| folded.prefetch_words(later));
        reader.read(index, fingerprint)?;
        panel.push(fingerprint);
        join.meter.pulse_at(count as u64 + 1)?;
    }
    Ok(panel)
}

fn groups_of(join: &Join, folded: &Folded, indexes: &[u64]) -> Result<Vec<u64>> {
    let (mut groups, mut reader) = (Vec::with_capacity(indexes.len()), folded.reader());
    let mut sharers = Sharers::default();
    for indexes in indexes.chunks(BUNCH) {
        let start = groups.len();
        for &index in indexes {
            groups.push(match join.wanted {
                Wanted::Connections => reader.first_position(index)?,
                _ => sharers.group_of(index, &mut reader)?,
            });
        }
        join.outlet.name_groups(&mut groups[start..])?;
        join.meter.pulse_at(groups.len() as u64)?;
    }
    Ok(groups)
}

/// Names each set of entries that share fingerprints, such as the copies of one video.
#[derive(Default)]
struct Sharers {
    groups: HashMap<Vec<u64>, u64>,
    /// The positions in all those sets.
    held: usize,
}

impl Sharers {
    fn group_of(&mut self, index: u64, reader: &mut Reader) -> Result<u64> {
        let (owner, mut positions) = (reader.owner(index)?, reader.positions(index)?);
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
    let (mut outbox, mut pulse) = (Outbox::new(join.outlet), Pulse::new(join.meter));
    let (mut near, mut met) = (Vec::new(), HashSet::new());
    let (fingerprint, mut groups) = (&mut vec![0; folded.words()], groups.to_vec());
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
        met.clear();
        let star = groups[centre];
        for member in near.iter().map(|near| near.index as usize) {
            let is_new = !std::mem::replace(&mut is_covered[member], true);
            let group = std::mem::replace(&mut groups[member], star);
            if group != star && (is_new || met.insert(group)) {
                outbox.push(indexes[centre], indexes[member], join.radius)?;
            }
        }
    }
    outbox.flush().map(|()| is_any_found)
}
