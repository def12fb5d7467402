//! Connected groups of fingerprints. Nothing is verified, and a chain of near texts is one group.

use std::ops::Range;

use super::decisions::Decisions;
use crate::item::{BodyBuf, Detail};
use crate::text::Recipe;
use crate::{AnyIndex, AnySnapshot, IdKind, Loader, Options, Result, Width};

/// Texts are pushed as fingerprints, and then all are decided.
pub(crate) struct Connected {
    index: AnyIndex,
    loader: Loader,
    count: usize,
    /// Positions that take no part after all.
    withdrawn: Vec<Range<u64>>,
}

impl Connected {
    pub fn new(width: Width, options: &Options) -> Result<Self> {
        // The index knows a text by its position, so ids may repeat.
        let index = AnyIndex::temporary(std::env::temp_dir(), width, IdKind::Number, options)?;
        Ok(Self { loader: index.load()?, index, count: 0, withdrawn: Vec::new() })
    }

    pub fn push(&mut self, fingerprint: Option<&[u8]>) -> Result<()> {
        self.count += 1;
        fingerprint
            .map_or(Ok(()), |fingerprint| self.loader.push(self.count as u64 - 1, fingerprint))
    }

    /// Keeps the latest texts out of every group.
    pub fn withdraw(&mut self, count: usize) {
        self.withdrawn.push((self.count - count) as u64..self.count as u64);
    }

    /// The first of each group is kept. Also counts the texts that lie far from that first one.
    pub fn decide(self, recipe: Recipe, radius: u32) -> Result<(Decisions, usize)> {
        self.loader.commit()?;
        for positions in self.withdrawn {
            let mut writer = self.index.write()?;
            writer.remove_range(positions)?;
            writer.commit()?;
        }
        let (view, mut chained) = (self.index.snapshot()?, 0);
        let skipped = self.count - view.len() as usize;
        let (leaders, similarities) = (Vec::from_iter(0..self.count), vec![1.0; self.count]);
        let mut decisions =
            Decisions { leaders, similarities, skipped, capped: 0, ..Decisions::default() };
        for group in view.query().radius(radius).clusters_of::<u64>()? {
            let first = words_of(&view, group[0])?;
            for &member in &group[1..] {
                let distance =
                    crate::fingerprint::width::differ(&mut words_of(&view, member)?, &first);
                decisions.leaders[member as usize] = group[0] as usize;
                decisions.similarities[member as usize] =
                    recipe.estimated_similarity(view.width(), distance);
                chained += usize::from(distance > radius.saturating_add(radius / 2));
            }
        }
        Ok((decisions, chained))
    }
}

fn words_of(view: &AnySnapshot, position: u64) -> Result<Vec<u64>> {
    let mut body = BodyBuf::default();
    view.read(position.into(), Detail::FirstFingerprint, &mut body).map(|_| body.words)
}
