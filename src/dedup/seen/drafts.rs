//! What would be stored of each text of a run, while it waits for the decisions.
//!
//! ```text
//! bytes:   fingerprint | that of its alias | packed record
//! numbers: the bytes of the alias | the lower half of its identity | the upper half
//! ```

use std::ops::Range;

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::recall::Recollection;
use crate::Result;
use crate::support::spill::Blobs;

/// One draft for each text, by its position.
pub struct Drafts(Blobs<3>);

impl Drafts {
    pub fn new(memory: usize) -> Self {
        Self(Blobs::new(memory))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, found: &Recollection) -> Result<()> {
        let Recollection { fingerprint, alias, packed, identity, .. } = found;
        let bytes = [cast_slice(fingerprint), cast_slice(alias), &packed[..]].concat();
        self.0.push(&bytes, [8 * alias.len() as u64, *identity as u64, (identity >> 64) as u64])
    }

    /// `None` for a text of which nothing is to be stored.
    pub fn get(&mut self, position: usize, fingerprint_bytes: usize) -> Result<Option<Draft>> {
        let (bytes, [alias_bytes, identity @ ..]) = self.0.get(position)?;
        let alias = fingerprint_bytes..fingerprint_bytes + alias_bytes as usize;
        Ok((!bytes.is_empty()).then_some(Draft { bytes, alias, identity }))
    }
}

/// The fingerprints and the packed record of one text.
pub struct Draft {
    bytes: Vec<u8>,
    /// Where the fingerprint of its alias lies in them.
    alias: Range<usize>,
    pub identity: [u64; 2],
}

impl Draft {
    pub fn fingerprint(&self) -> Vec<u64> {
        pod_collect_to_vec(&self.bytes[..self.alias.start])
    }

    pub fn alias(&self) -> Option<Vec<u64>> {
        (!self.alias.is_empty()).then(|| pod_collect_to_vec(&self.bytes[self.alias.clone()]))
    }

    pub fn packed(&self) -> &[u8] {
        &self.bytes[self.alias.end..]
    }
}
