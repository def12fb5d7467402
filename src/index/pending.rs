//! A writer's changes that have not reached the tables yet.

use std::collections::{HashMap, HashSet};

use crate::fingerprint::Words;
use crate::{Hit, Id, Kernel};

/// What a change takes in the maps and planes, besides the text of its id.
const CHANGE_BYTES: usize = 192;

pub struct Pending<I> {
    /// For each changed id, its place among the inserted; `None` if it is removed.
    places: HashMap<I, Option<usize>>,
    inserted: Vec<I>,
    /// The fingerprints of the inserted, by column for the kernel.
    planes: Vec<Vec<u64>>,
    /// The rows in the tables that these changes override.
    pub hidden_rows: HashSet<u64>,
    pub bytes: usize,
}

impl<I: Id> Pending<I> {
    pub fn new(words: usize) -> Self {
        let (places, inserted, hidden_rows) = Default::default();
        Self { places, inserted, planes: vec![Vec::new(); words], hidden_rows, bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// The id's new fingerprint or its removal, if it has changed.
    pub fn get(&self, id: &I) -> Option<Option<Words>> {
        self.places.get(id).map(|place| place.map(|place| self.fingerprint(place)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&I, Option<Words>)> {
        self.places.iter().map(|(id, place)| (id, place.map(|place| self.fingerprint(place))))
    }

    fn fingerprint(&self, place: usize) -> Words {
        std::array::from_fn(|word| self.planes.get(word).map_or(0, |plane| plane[place]))
    }

    pub fn set(&mut self, id: I, text_bytes: usize, fingerprint: Option<Words>) {
        if let Some(fingerprint) = fingerprint {
            self.inserted.push(id.clone());
            self.planes.iter_mut().zip(fingerprint).for_each(|(plane, word)| plane.push(word));
        }
        match self.places.insert(id, fingerprint.map(|_| self.inserted.len() - 1)) {
            None => self.bytes += CHANGE_BYTES + 2 * text_bytes,
            Some(None) => {}
            Some(Some(outdated)) => {
                self.inserted.swap_remove(outdated);
                for plane in &mut self.planes {
                    plane.swap_remove(outdated);
                }
                if let Some(moved) = self.inserted.get(outdated) {
                    self.places.insert(moved.clone(), Some(outdated));
                }
            }
        }
    }

    /// The first `limit` inserted entries within `radius`, in no order.
    pub fn nearest_within(
        &self,
        kernel: Kernel,
        query: &Words,
        limit: usize,
        radius: u32,
    ) -> Vec<Hit<I>> {
        let planes =
            std::array::from_fn(|word| self.planes.get(word).map_or(&[][..], Vec::as_slice));
        let mut near = Vec::new();
        kernel.scan(&planes, query, radius, &mut near);
        if near.len() > limit {
            near.select_nth_unstable_by_key(limit, |near| {
                (near.distance, &self.inserted[near.index as usize])
            });
            near.truncate(limit);
        }
        let id = |index: u32| self.inserted[index as usize].clone();
        near.iter().map(|near| Hit { distance: near.distance, id: id(near.index) }).collect()
    }

    pub fn inserted(&self) -> usize {
        self.inserted.len()
    }
}
