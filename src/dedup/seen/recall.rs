//! Looks for one record's best match among the remembered ones, on any thread.

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use super::catalogue::{ALIAS, first_id};
use super::entry;
use super::opening::SeenIndex;
use super::recent::{KeyMap, band_key};
use super::scheme::{ESTIMATE, Scheme};
use super::shelf::{Scope, Shelf};
use crate::dedup::rule::{Rule, Verdict};
use crate::dedup::sketch::{ESTIMATE_COVERS, Sketch, VERIFIED_CAP, identity_of};
use crate::segment::Buffers;
use crate::text::shingles::radius_holding;
use crate::text::{By, Record};
use crate::{Kernel, Result};

/// A band that more texts have comes from a template, and gives no candidates. To take some of them
/// would make the result depend on how the index happens to be merged.
const CROWD: usize = 1024;
/// Records of several values all have aliases. So in a crowd, the whole text need only lead to a copy that
/// is divided otherwise, which is among the very nearest.
const VERIFIED_BESIDE_PARTS: usize = 4;

/// The documents or their aliases.
struct Scopes {
    counted: Scope,
    /// With those of the run's own batch, which follow.
    with_repeated: Scope,
}

pub struct Recall {
    pub scheme: Scheme,
    pub shelf: Shelf,
    rule: Rule,
    radius: u32,
    /// The ids from this on do not count.
    first_repeated: u64,
    /// Whether a record without a match will be remembered.
    will_remember: bool,
    documents: Scopes,
    aliases: Scopes,
    /// The bands that have turned out to be crowded, each with the position of one entry that has it.
    crowds: RwLock<KeyMap<u64>>,
}

#[derive(Default)]
pub struct Recollection {
    /// The similarity and id of the best verified match; of equals, the earliest.
    pub best: Option<(f64, u64)>,
    /// The ids of the documents that are this very one, up to and with the run's own batch.
    pub same: Vec<u64>,
    pub is_spared: bool,
    pub is_capped: bool,
    /// Whether the bands of its whole text lead to too many, or may once others have its longest value.
    pub is_in_crowd: bool,
    pub identity: u128,
    pub fingerprint: Vec<u64>,
    /// That of its alias, if it has parts.
    pub alias: Vec<u64>,
    /// The record, compressed, if it may have to be remembered.
    pub packed: Vec<u8>,
}

/// What the bands of one fingerprint lead to.
struct Candidates {
    /// The nearest first.
    ids: Vec<u64>,
    is_capped: bool,
    /// The position of an entry with a crowded band.
    crowd_member: Option<u64>,
}

impl Recall {
    /// The documents before `repeated` count.
    pub fn new(
        seen: &SeenIndex,
        rule: Rule,
        repeated: Range<u64>,
        will_remember: bool,
    ) -> Result<Self> {
        let shelf = Shelf::new(seen)?;
        let scopes = |offset: u64| -> Result<Scopes> {
            let scope = |end: u64| shelf.scope(first_id(1) + offset..end.saturating_add(offset));
            Ok(Scopes { counted: scope(repeated.start)?, with_repeated: scope(repeated.end)? })
        };
        Ok(Self {
            scheme: seen.scheme,
            rule,
            radius: radius_holding(ESTIMATE_COVERS, ESTIMATE, rule.threshold),
            first_repeated: repeated.start,
            will_remember,
            documents: scopes(0)?,
            aliases: scopes(ALIAS)?,
            crowds: RwLock::default(),
            shelf,
        })
    }

    pub fn recollect(&self, sketch: &Sketch, record: &Record) -> Result<Recollection> {
        let mut found = Recollection {
            is_in_crowd: sketch.profile.gist().has_several_values(),
            identity: sketch.identity(),
            fingerprint: self.scheme.fingerprint(&sketch.whole),
            alias: sketch
                .parts
                .as_ref()
                .map(|parts| self.scheme.fingerprint(parts))
                .unwrap_or_default(),
            ..Recollection::default()
        };
        let buffers = &mut Buffers::default();
        self.shelf.prefetch(&found.fingerprint)?;
        self.verify_equals(sketch, record, &mut found, buffers)?;
        if found.best.is_none() && self.rule.threshold < 1.0 {
            self.verify_candidates(sketch, &mut found, buffers)?;
        }
        if found.best.is_none() && self.will_remember && self.scheme.by != By::Exact {
            found.packed = entry::pack(record);
        }
        Ok(found)
    }

    /// Takes the documents whose whole texts have the same n-grams.
    fn verify_equals(
        &self,
        sketch: &Sketch,
        record: &Record,
        found: &mut Recollection,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let mut ids = self.equals(&found.fingerprint, &self.documents, buffers)?;
        if ids.len() > VERIFIED_CAP {
            ids.truncate(VERIFIED_CAP);
            if !found.alias.is_empty() {
                ids.extend(self.equals(&found.alias, &self.aliases, buffers)?);
                ids.sort_unstable();
                ids.dedup();
            }
        }
        for id in ids {
            let (is_same, verdict) = match self.scheme.by {
                By::Exact => (true, Verdict::Duplicate(1.0)),
                _ => self.compare_equal(sketch, record, &self.shelf.record(id)?),
            };
            found.same.extend(is_same.then_some(id));
            if id < self.first_repeated {
                found.note(id, verdict);
            }
        }
        Ok(())
    }

    /// Whether the stored record is the same document, and the verdict.
    fn compare_equal(&self, sketch: &Sketch, record: &Record, stored: &Record) -> (bool, Verdict) {
        if (&stored.text, &stored.values, stored.markup)
            == (&record.text, &record.values, record.markup)
        {
            return (true, Verdict::Duplicate(1.0));
        }
        let Some((profile, _)) = self.rule.profile(stored) else {
            return (false, Verdict::Different);
        };
        // Older batches have the text alone, without its values.
        let is_undivided_copy =
            stored.values.is_empty() && stored.markup == 0 && stored.text == record.text;
        let is_same = is_undivided_copy || identity_of(&profile) == sketch.identity();
        (is_same, self.rule.judge(&sketch.profile, &profile))
    }

    /// The ids of the documents with this fingerprint's digest, ascending.
    fn equals(
        &self,
        fingerprint: &[u64],
        scopes: &Scopes,
        buffers: &mut Buffers,
    ) -> Result<Vec<u64>> {
        let digest_band = (fingerprint, self.scheme.bands);
        let mut positions = Vec::new();
        self.shelf.sharing(digest_band, &scopes.with_repeated, CROWD, &mut positions, buffers)?;
        let end = &fingerprint[self.scheme.bands / 2..];
        let mut ids = Vec::new();
        for position in positions {
            let mut other = vec![0; end.len()];
            self.shelf.read_end(position, &mut other, buffers)?;
            if other == end {
                ids.extend(self.shelf.document(position, buffers)?);
            }
        }
        ids.sort_unstable();
        Ok(ids)
    }

    fn verify_candidates(
        &self,
        sketch: &Sketch,
        found: &mut Recollection,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let Candidates { mut ids, mut is_capped, crowd_member } =
            self.candidates(&found.fingerprint, &self.documents, buffers)?;
        found.is_in_crowd |= is_capped;
        if is_capped && !found.alias.is_empty() {
            let by_parts = self.candidates(&found.alias, &self.aliases, buffers)?;
            is_capped = by_parts.is_capped;
            if sketch.profile.gist().has_several_values() {
                ids.truncate(VERIFIED_BESIDE_PARTS);
            }
            ids.extend(by_parts.ids);
            ids.sort_unstable();
            ids.dedup();
        }
        found.is_capped = is_capped;
        for id in ids {
            found.note(id, self.judge(sketch, id)?);
        }
        if let Some(position) = crowd_member.filter(|_| found.best.is_none() && !found.is_spared)
            && let Some(id) = self.shelf.document(position, buffers)?
        {
            found.is_spared = self.judge(sketch, id)? == Verdict::Spared;
        }
        Ok(())
    }

    fn judge(&self, sketch: &Sketch, id: u64) -> Result<Verdict> {
        let stored = self.rule.profile(&self.shelf.record(id)?);
        Ok(stored
            .map_or(Verdict::Different, |(profile, _)| self.rule.judge(&sketch.profile, &profile)))
    }

    fn candidates(
        &self,
        fingerprint: &[u64],
        scopes: &Scopes,
        buffers: &mut Buffers,
    ) -> Result<Candidates> {
        let (mut positions, crowd_member) =
            self.sharing_a_band(fingerprint, &scopes.counted, buffers)?;
        positions.sort_unstable();
        positions.dedup();
        let other = &mut [0; ESTIMATE.words()];
        let estimate = &fingerprint[fingerprint.len() - other.len()..];
        let mut near = Vec::new();
        for position in positions {
            self.shelf.read_end(position, other, buffers)?;
            let distance = Kernel::default().distance(estimate, other);
            if distance <= self.radius {
                near.extend(self.shelf.document(position, buffers)?.map(|id| (distance, id)));
            }
        }
        near.sort_unstable();
        Ok(Candidates {
            is_capped: crowd_member.is_some() || near.len() > VERIFIED_CAP,
            ids: near.into_iter().take(VERIFIED_CAP).map(|(_, id)| id).collect(),
            crowd_member,
        })
    }

    /// The positions of the entries with a band that is not crowded, and one with a band that is.
    fn sharing_a_band(
        &self,
        fingerprint: &[u64],
        scope: &Scope,
        buffers: &mut Buffers,
    ) -> Result<(Vec<u64>, Option<u64>)> {
        let mut positions = Vec::new();
        let mut crowd_member = None;
        let mut new_crowds = Vec::new();
        let crowds = self.crowds.read().unwrap_or_else(PoisonError::into_inner);
        for band in 0..self.scheme.bands {
            let key = band_key(fingerprint, band);
            if let Some(&member) = crowds.get(&key) {
                crowd_member.get_or_insert(member);
                continue;
            }
            let before = positions.len();
            self.shelf.sharing((fingerprint, band), scope, CROWD + 1, &mut positions, buffers)?;
            if positions.len() - before > CROWD {
                new_crowds.push((key, positions[before]));
                crowd_member.get_or_insert(positions[before]);
                positions.truncate(before);
            }
        }
        drop(crowds);
        if !new_crowds.is_empty() {
            self.crowds.write().unwrap_or_else(PoisonError::into_inner).extend(new_crowds);
        }
        Ok((positions, crowd_member))
    }
}

impl Recollection {
    fn note(&mut self, id: u64, verdict: Verdict) {
        match verdict {
            Verdict::Duplicate(similarity) => {
                let beats = |(most, leader)| similarity > most || similarity == most && id < leader;
                if self.best.is_none_or(beats) {
                    self.best = Some((similarity, id));
                }
            }
            Verdict::Spared => self.is_spared = true,
            Verdict::Different => {}
        }
    }

    pub fn is_too_large(&self) -> bool {
        self.packed.len() > entry::MAX_PACKED_BYTES
    }
}
