//! Looks for one text's best match among the remembered ones, on any thread.

use std::ops::Range;
use std::path::PathBuf;

use super::catalogue::first_id;
use super::scheme::{ESTIMATE, Scheme};
use crate::dedup::blocks::{ESTIMATE_COVERS, Sketch, VERIFIED_CAP};
use crate::engine::{Among, Bands};
use crate::segment::Buffers;
use crate::text::shingles::radius_holding;
use crate::text::{By, Shingles};
use crate::{AnySnapshot, Error, Kernel, Result};

/// A band that more texts have comes from a template, and gives no candidates. To take some of them
/// would make the result depend on how the index happens to be merged.
const CROWD: usize = 1024;

pub struct Recall {
    pub scheme: Scheme,
    pub path: PathBuf,
    view: AnySnapshot,
    bands: Bands,
    /// The ids of the run's own batch, which follow those that count.
    own: Range<u64>,
    earlier: Among,
    with_own: Among,
    threshold: f64,
    radius: u32,
}

#[derive(Default)]
pub struct Recollection {
    /// The similarity and id of the best verified match; of equals, the earliest.
    pub best: Option<(f64, u64)>,
    /// The ids of the texts with the same set, up to and with the run's own batch.
    pub equal: Vec<u64>,
    pub is_capped: bool,
    pub fingerprint: Vec<u64>,
    /// The text, compressed, if it may have to be remembered.
    pub packed: Vec<u8>,
}

/// A document's data: the length of its id as two bytes, the id, and its packed text.
pub fn data_of(id: &str, packed: &[u8]) -> Vec<u8> {
    [&(id.len() as u16).to_le_bytes(), id.as_bytes(), packed].concat()
}

impl Recall {
    pub fn new(
        view: AnySnapshot,
        path: PathBuf,
        scheme: Scheme,
        own: Range<u64>,
        threshold: f64,
    ) -> Result<Self> {
        let (bands, radius) =
            (Bands::new(&view), radius_holding(ESTIMATE_COVERS, ESTIMATE, threshold));
        let (earlier, with_own) =
            (bands.among(first_id(1)..own.start)?, bands.among(first_id(1)..own.end)?);
        Ok(Self { scheme, path, view, bands, own, earlier, with_own, threshold, radius })
    }

    pub fn recollect(&self, sketch: &Sketch, text: &str) -> Result<Recollection> {
        let fingerprint = self.scheme.fingerprint(sketch);
        let (mut found, buffers) = (Recollection::default(), &mut Buffers::default());
        let (end, other) =
            (&fingerprint[self.scheme.bands / 2..], &mut vec![0; self.scheme.end_words()]);
        let positions = &mut Vec::new();
        self.bands.prefetch(&fingerprint)?;
        self.bands.sharing(
            (&fingerprint, self.scheme.bands),
            &self.with_own,
            usize::MAX,
            positions,
            buffers,
        )?;
        for position in positions.drain(..) {
            self.bands.read_end(position, other, buffers)?;
            if other == end {
                found.equal.push(self.bands.id(position, buffers)?);
            }
        }
        found.best =
            found.equal.iter().min().filter(|&&id| id < self.own.start).map(|&id| (1.0, id));
        if found.best.is_none() && self.threshold < 1.0 {
            self.verify_candidates(sketch, &fingerprint, &mut found, buffers)?;
        }
        if found.best.is_none() && !self.own.is_empty() && self.scheme.by != By::Exact {
            found.packed = lz4_flex::compress_prepend_size(text.as_bytes());
        }
        Ok(Recollection { fingerprint, ..found })
    }

    fn verify_candidates(
        &self,
        sketch: &Sketch,
        fingerprint: &[u64],
        found: &mut Recollection,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let mut positions = Vec::new();
        for band in 0..self.scheme.bands {
            let before = positions.len();
            self.bands.sharing(
                (fingerprint, band),
                &self.earlier,
                CROWD + 1,
                &mut positions,
                buffers,
            )?;
            if positions.len() - before > CROWD {
                found.is_capped = true;
                positions.truncate(before);
            }
        }
        positions.sort_unstable();
        positions.dedup();
        let (mut candidates, other) = (Vec::new(), &mut [0; ESTIMATE.words()]);
        for position in positions {
            self.bands.read_end(position, other, buffers)?;
            let distance =
                Kernel::default().distance(&fingerprint[fingerprint.len() - other.len()..], other);
            if distance <= self.radius {
                candidates.push((distance, self.bands.id(position, buffers)?));
            }
        }
        found.is_capped |= candidates.len() > VERIFIED_CAP;
        candidates.sort_unstable();
        for (_, id) in candidates.into_iter().take(VERIFIED_CAP) {
            let other = Shingles::by(&self.read(id, true)?.1, self.scheme.by, self.scheme.ngram)?;
            let similarity = sketch.shingles.jaccard(&other);
            let beats = |(most, leader)| similarity > most || similarity == most && id < leader;
            if found.best.map_or(similarity >= self.threshold, beats) {
                found.best = Some((similarity, id));
            }
        }
        Ok(())
    }

    /// A document's own id, and its text, which is empty if it is not wanted or only its hash is kept.
    pub fn read(&self, id: u64, wants_text: bool) -> Result<(String, String)> {
        let unpack = |data: Vec<u8>| {
            let (length, rest) = data.split_first_chunk()?;
            let (name, packed) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
            // LZ4 packs no better than this, so a forged length claims no memory.
            let text = match packed
                .first_chunk()
                .filter(|_| wants_text)
                .map(|size| u32::from_le_bytes(*size) as usize)
            {
                None => Vec::new(),
                Some(size) if size > 256 * packed.len() => return None,
                Some(_) => lz4_flex::decompress_size_prepended(packed).ok()?,
            };
            Some((String::from_utf8(name.into()).ok()?, String::from_utf8(text).ok()?))
        };
        let malformed = || Error::damaged(&self.path, "a remembered document is malformed");
        self.view.data(id)?.and_then(unpack).ok_or_else(malformed)
    }
}
