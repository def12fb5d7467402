//! A writer's changes that have not reached the file yet.

use std::collections::{HashMap, HashSet};

use crate::id::FromAnyId;
use crate::kernel::PanelBuf;
use crate::search::Filter;
use crate::spill::Changes;
use crate::{AnyId, Hit, Kernel, Result, Width};

/// What a change takes in the maps, besides its fingerprint and the text of its id.
const CHANGE_BYTES: usize = 192;

pub struct Pending {
    /// For each changed id, its place among the inserted; `None` if it is removed.
    places: HashMap<AnyId, Option<usize>>,
    inserted: Vec<AnyId>,
    /// Those of the inserted.
    fingerprints: PanelBuf,
    /// The serials in the file that these changes override.
    hidden: HashSet<u64>,
    width: Width,
    pub bytes: usize,
}

impl Pending {
    pub fn new(width: Width) -> Self {
        let (places, inserted, hidden) = Default::default();
        Self {
            places,
            inserted,
            fingerprints: PanelBuf::new(width.words()),
            hidden,
            width,
            bytes: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn inserted(&self) -> usize {
        self.inserted.len()
    }

    /// If the id has changed, copies its new fingerprint and returns whether it has one.
    pub fn read(&self, id: &AnyId, fingerprint: &mut [u64]) -> Option<bool> {
        let place = self.places.get(id)?;
        Some(place.map(|place| self.fingerprints.panel().read(place, fingerprint)).is_some())
    }

    /// Sets or removes an id, whose entry in the file, if it may have one, has `serial`.
    pub fn set(&mut self, id: AnyId, serial: Option<u64>, fingerprint: Option<&[u64]>) {
        self.hidden.extend(serial);
        if let Some(fingerprint) = fingerprint {
            self.inserted.push(id.clone());
            self.fingerprints.push(fingerprint);
        }
        let text_bytes = if let AnyId::Text(text) = &id { text.len() } else { 0 };
        match self.places.insert(id, fingerprint.map(|_| self.inserted.len() - 1)) {
            None => self.bytes += CHANGE_BYTES + 2 * (text_bytes + self.width.bytes()),
            Some(None) => {}
            Some(Some(outdated)) => {
                self.inserted.swap_remove(outdated);
                self.fingerprints.swap_remove(outdated);
                if let Some(moved) = self.inserted.get(outdated) {
                    self.places.insert(moved.clone(), Some(outdated));
                }
            }
        }
    }

    pub fn pass_on(self, changes: &mut Changes) -> Result<()> {
        let mut fingerprint = vec![0; self.width.words()];
        for (id, place) in &self.places {
            match *place {
                Some(place) => {
                    self.fingerprints.panel().read(place, &mut fingerprint);
                    changes.put(id.into(), &fingerprint)?;
                }
                None => changes.delete(id.into())?,
            }
        }
        Ok(())
    }

    /// The first `limit` inserted entries within `radius`, in no order.
    pub fn nearest_within<I: FromAnyId>(
        &self,
        kernel: Kernel,
        query: &[u64],
        limit: usize,
        radius: u32,
    ) -> Vec<Hit<I>> {
        let mut near = Vec::new();
        kernel.scan(self.fingerprints.panel(), query, radius, &mut near);
        if near.len() > limit {
            near.select_nth_unstable_by_key(limit, |near| {
                (near.distance, &self.inserted[near.index as usize])
            });
            near.truncate(limit);
        }
        let id = |index: u32| I::from_any_id(self.inserted[index as usize].clone());
        near.iter().map(|near| Hit { distance: near.distance, id: id(near.index) }).collect()
    }
}

/// For searches of the file.
impl Filter for Pending {
    fn allows(&self, serial: u64) -> Result<bool> {
        Ok(!self.hidden.contains(&serial))
    }
}
