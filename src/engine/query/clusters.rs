//! Clusters, in the order of their first ids.

use std::sync::Mutex;

use super::builder::AnyQuery;
use crate::id::FromAnyId;
use crate::search::Groups;
use crate::spill::{Paged, RankedIds};
use crate::store::{Chain, Name, Names};
use crate::tables::State;
use crate::work::parallel::lock;
use crate::work::progress::{Meter, Stage};
use crate::{AnyId, Error, IdKind, Result};

/// Marks the root of a group that has not been met yet. Other serials have 0.
const UNRANKED: u64 = 1;

impl AnyQuery<'_> {
    /// The groups that pairs within the radius connect.
    pub fn clusters(&self) -> Result<Vec<Vec<AnyId>>> {
        self.clusters_of()
    }

    /// Shows `visit` the members of [`clusters`](Self::clusters) in turn, each with its group's
    /// number from 0. It stays within the memory budget however many there are.
    pub fn stream_clusters<E: From<Error>>(
        &self,
        mut visit: impl FnMut(u64, AnyId) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut latest, mut count) = (None, 0);
        self.members()?.drain(usize::MAX, |rank, id| {
            count += u64::from(latest.replace(rank) != Some(rank));
            visit(count - 1, id)
        })
    }

    pub(crate) fn clusters_of<I: FromAnyId>(&self) -> Result<Vec<Vec<I>>> {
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
        let (state, options) = (&self.snapshot.state, &self.snapshot.shared.options);
        let memory = options.memory_for_results();
        let groups = Mutex::new(Groups::new(memory));
        self.join(None, true, &|links| {
            let mut groups = lock(&groups);
            links.into_iter().try_for_each(|link| groups.connect(link))
        })?;
        let observer = self.observer.as_deref().or(options.observer.as_deref());
        let (meter, mut count) = (Meter::new(observer, Stage::Pairing, None), 0);
        let (groups, mut members) = (&mut *lock(&groups), RankedIds::new(memory));
        let mut pulse = || {
            count += 1;
            meter.pulse_at(count)
        };
        if state.view.header.ids == IdKind::Number {
            let mut latest = None;
            groups.for_each_child(|child, root| {
                // The sort drops a root that comes again.
                if latest.replace(root) != Some(root) {
                    members.push(root, AnyId::Number(root))?;
                }
                pulse().and_then(|()| members.push(root, AnyId::Number(child)))
            })?;
            return Ok(members);
        }

        // Texts do not sort as their serials do, so groups are ranked as a walk by text meets them.
        let (mut ranks, mut latest) = (Paged::<u64>::new(memory), UNRANKED);
        groups.for_each_child(|_, root| {
            *ranks.at(checked(state, root)?)? = UNRANKED;
            pulse()
        })?;
        state.view.for_each_run(Chain::SerialsByName, Names::<true>, |names| {
            for Name { text, serial } in names {
                let rank = ranks.at(checked(state, groups.root_of(*serial)?)?)?;
                if *rank == UNRANKED {
                    latest += 1;
                    *rank = latest;
                }
                if *rank > UNRANKED {
                    members.push(*rank, AnyId::Text(text.clone()))?;
                }
            }
            meter.advance(0)
        })?;
        Ok(members)
    }
}

/// A serial that no text can have must not become a place in a file.
fn checked(state: &State, serial: u64) -> Result<u64> {
    let is_given = serial < state.view.header.next_serial;
    is_given
        .then_some(serial)
        .ok_or_else(|| state.view.damaged("an id is higher than its metadata allows"))
}
