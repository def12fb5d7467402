//! Looks for one record's best match among the remembered ones, on any thread.

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use super::catalogue::{ALIAS, first_id};
use super::opening::SeenIndex;
use super::packing;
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
const VERIFIED_BESIDE_ALIASES: usize = 4;

/// Where to look, either among the documents or among their aliases.
struct Scopes {
    /// The entries of the batches that count.
    counted: Scope,
    /// The same with those of the batch that the run repeats, which follow.
    with_repeated: Scope,
}

/// Looks records up on a shelf, and verifies what it finds.
pub struct Recall {
    scheme: Scheme,
    pub shelf: Shelf,
    rule: Rule,
    /// A document whose estimate is farther away is not verified.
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

/// A remembered document that has been verified to be a duplicate.
#[derive(Clone, Copy)]
pub struct RememberedMatch {
    pub similarity: f64,
    pub id: u64,
}

/// What the remembered documents give for one record, and what is needed to remember it too.
#[derive(Default)]
pub struct Recollection {
    /// The most similar verified match; of equals, the earliest.
    pub best: Option<RememberedMatch>,
    /// The ids of the documents that are this very one, up to and with the run's own batch.
    pub same: Vec<u64>,
    /// Whether it has met a document that only [the rule](Verdict::Spared) tells it from.
    pub is_spared: bool,
    /// Whether it had more candidates than are compared.
    pub is_capped: bool,
    /// Whether the bands of its whole text lead to too many, or may once others have its longest value.
    pub is_in_crowd: bool,
    /// As [`Sketch::identity`] gives it.
    pub identity: u128,
    pub fingerprint: Vec<u64>,
    /// The fingerprint of its alias, which is empty unless it has bands by values.
    pub alias: Vec<u64>,
    /// The record, compressed, if it may have to be remembered.
    pub packed: Vec<u8>,
}

/// What the bands of one fingerprint lead to.
struct Candidates {
    /// The documents to verify, the nearest first.
    ids: Vec<u64>,
    is_capped: bool,
    /// The position of an entry with a crowded band.
    crowd_member: Option<u64>,
}

/// How a record compares with a stored one that has the same n-grams.
struct Comparison {
    /// Whether the stored one is this very document.
    is_same: bool,
    verdict: Verdict,
}

impl Comparison {
    const IDENTICAL: Self = Self { is_same: true, verdict: Verdict::Duplicate(1.0) };
}

impl Recall {
    /// The documents before `repeated` count. Those in it are only recognised when they come again.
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

    /// Looks for equal documents first, and for similar ones only if none of those matches.
    pub fn recollect(&self, sketch: &Sketch, record: &Record) -> Result<Recollection> {
        let alias = match &sketch.by_values {
            Some(signature) => self.scheme.fingerprint(signature),
            None => Vec::new(),
        };
        let mut found = Recollection {
            is_in_crowd: sketch.profile.gist().has_several_values(),
            identity: sketch.identity(),
            fingerprint: self.scheme.fingerprint(&sketch.whole),
            alias,
            ..Recollection::default()
        };

        let buffers = &mut Buffers::default();
        self.shelf.prefetch(&found.fingerprint)?;
        self.verify_equals(sketch, record, &mut found, buffers)?;
        if found.best.is_none() && self.rule.threshold < 1.0 {
            self.verify_candidates(sketch, &mut found, buffers)?;
        }
        if found.best.is_none() && self.will_remember && self.scheme.by != By::Exact {
            found.packed = packing::pack(record);
        }
        Ok(found)
    }

    /// Verifies the documents whose whole texts have the same n-grams.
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
            let Comparison { is_same, verdict } = match self.scheme.by {
                By::Exact => Comparison::IDENTICAL,
                _ => self.compare_equal(sketch, record, &self.shelf.record(id)?),
            };
            if is_same {
                found.same.push(id);
            }
            if id < self.first_repeated {
                found.note(id, verdict);
            }
        }
        Ok(())
    }

    /// Compares a record with a stored one that has the same n-grams.
    fn compare_equal(&self, sketch: &Sketch, record: &Record, stored: &Record) -> Comparison {
        if stored.text == record.text
            && stored.values == record.values
            && stored.markup == record.markup
        {
            return Comparison::IDENTICAL;
        }
        let Some((profile, _)) = self.rule.profile(stored) else {
            return Comparison { is_same: false, verdict: Verdict::Different };
        };

        // Older batches have the text alone, without its values.
        let is_undivided_copy =
            stored.values.is_empty() && stored.markup == 0 && stored.text == record.text;
        let is_same = is_undivided_copy || identity_of(&profile) == sketch.identity();
        Comparison { is_same, verdict: self.rule.judge(&sketch.profile, &profile) }
    }

    /// The ids of the documents with this fingerprint's digest, ascending.
    fn equals(
        &self,
        fingerprint: &[u64],
        scopes: &Scopes,
        buffers: &mut Buffers,
    ) -> Result<Vec<u64>> {
        let digest_band = self.scheme.bands();
        let scope = &scopes.with_repeated;
        let mut positions = Vec::new();
        self.shelf.sharing(fingerprint, digest_band, scope, CROWD, &mut positions, buffers)?;

        // A table knows only 32 bits of the digest, so all that follows the bands is compared.
        let end = &fingerprint[self.scheme.bands() / 2..];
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

    /// Verifies the nearest documents that share a band. In a crowd, the bands by values are asked too.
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
            let by_values = self.candidates(&found.alias, &self.aliases, buffers)?;
            is_capped = by_values.is_capped;
            if sketch.profile.gist().has_several_values() {
                ids.truncate(VERIFIED_BESIDE_ALIASES);
            }
            ids.extend(by_values.ids);
            ids.sort_unstable();
            ids.dedup();
        }
        found.is_capped = is_capped;

        for id in ids {
            found.note(id, self.judge(sketch, id)?);
        }

        // A crowd gives no candidates, but one of its members can tell whether the record is spared.
        if found.best.is_none()
            && !found.is_spared
            && let Some(position) = crowd_member
            && let Some(id) = self.shelf.document(position, buffers)?
        {
            found.is_spared = self.judge(sketch, id)? == Verdict::Spared;
        }
        Ok(())
    }

    fn judge(&self, sketch: &Sketch, id: u64) -> Result<Verdict> {
        Ok(match self.rule.profile(&self.shelf.record(id)?) {
            Some((profile, _)) => self.rule.judge(&sketch.profile, &profile),
            None => Verdict::Different,
        })
    }

    /// The documents that share a band with the fingerprint, and whose estimates are near enough.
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
            if distance <= self.radius
                && let Some(id) = self.shelf.document(position, buffers)?
            {
                near.push((distance, id));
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
        for band in 0..self.scheme.bands() {
            let key = band_key(fingerprint, band);
            if let Some(&member) = crowds.get(&key) {
                crowd_member.get_or_insert(member);
                continue;
            }
            let before = positions.len();
            self.shelf.sharing(fingerprint, band, scope, CROWD + 1, &mut positions, buffers)?;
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
    /// Takes the verdict on the record and the document with this id.
    fn note(&mut self, id: u64, verdict: Verdict) {
        match verdict {
            Verdict::Duplicate(similarity) => {
                let beats = |best: RememberedMatch| {
                    similarity > best.similarity || similarity == best.similarity && id < best.id
                };
                if self.best.is_none_or(beats) {
                    self.best = Some(RememberedMatch { similarity, id });
                }
            }
            Verdict::Spared => self.is_spared = true,
            Verdict::Different => {}
        }
    }

    /// Whether the record does not fit an entry, and so cannot be remembered.
    pub fn is_too_large(&self) -> bool {
        self.packed.len() > packing::MAX_PACKED_BYTES
    }
}
