//! Removal by SimHash: within a radius of a kept text. Nothing is verified.

use std::ops::Range;

use super::decisions::Decisions;
use crate::item::{BodyBuf, Detail};
use crate::kernel::PanelBuf;
use crate::text::Recipe;
use crate::{Index, Kernel, Loader, Options, Result, Snapshot, Width};

/// Texts are pushed as fingerprints, and then all are decided.
pub(crate) struct WithinRadius {
    index: Index<Vec<u8>>,
    loader: Loader<Vec<u8>>,
    /// How many texts have been pushed.
    count: usize,
    /// Positions that take no part after all.
    withdrawn: Vec<Range<u64>>,
}

impl WithinRadius {
    pub fn new(width: Width, options: &Options) -> Result<Self> {
        // The index knows a text by its position, so ids may repeat.
        let index = Index::temporary(std::env::temp_dir(), &options.clone().width(width))?;
        Ok(Self { loader: index.load()?, index, count: 0, withdrawn: Vec::new() })
    }

    /// Takes the next text, which has no fingerprint if it has no words.
    pub fn push(&mut self, fingerprint: Option<&[u8]>) -> Result<()> {
        let position = self.count as u64;
        self.count += 1;
        match fingerprint {
            Some(fingerprint) => self.loader.push(position, fingerprint),
            None => Ok(()),
        }
    }

    /// Keeps the latest texts out of every group.
    pub fn withdraw(&mut self, count: usize) {
        self.withdrawn.push((self.count - count) as u64..self.count as u64);
    }

    /// Texts are taken in their order, and each is removed in favour of the nearest kept one.
    pub fn decide(self, recipe: Recipe, radius: u32) -> Result<Decisions> {
        self.loader.commit()?;
        for positions in self.withdrawn {
            let mut writer = self.index.write()?;
            writer.remove_range(positions)?;
            writer.commit()?;
        }

        let snapshot = self.index.snapshot()?;
        let mut decisions = Decisions {
            leaders: Vec::from_iter(0..self.count),
            similarities: vec![1.0; self.count],
            skipped: self.count - snapshot.len() as usize,
            ..Decisions::default()
        };

        let mut fingerprints = PanelBuf::new(snapshot.width().words());
        let mut near = Vec::new();
        // Only the members of one cluster can lie within the radius of each other.
        for cluster in snapshot.query().radius(radius).clusters()? {
            let mut kept = Vec::new();
            fingerprints.clear();
            for member in cluster {
                let fingerprint = fingerprint_of(&snapshot, member)?;
                near.clear();
                Kernel::default().scan(fingerprints.panel(), &fingerprint, radius, &mut near);
                if let Some(nearest) = near.iter().min_by_key(|hit| (hit.distance, hit.index)) {
                    decisions.leaders[member as usize] = kept[nearest.index as usize];
                    decisions.similarities[member as usize] =
                        recipe.estimated_similarity(snapshot.width(), nearest.distance);
                } else {
                    kept.push(member as usize);
                    fingerprints.push(&fingerprint);
                }
            }
        }
        Ok(decisions)
    }
}

/// The fingerprint of the text at `position`.
fn fingerprint_of(snapshot: &Snapshot<Vec<u8>>, position: u64) -> Result<Vec<u64>> {
    let mut body = BodyBuf::default();
    snapshot.reader.read(position.into(), Detail::FirstFingerprint, &mut body)?;
    Ok(body.words)
}
