//! The steps that need the texts: making their keys, and verifying couples.

use std::collections::HashMap;
use std::io::SeekFrom;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::dedup::builder::Dedup;
use crate::dedup::profile::Profile;
use crate::dedup::rule::Verdict;
use crate::dedup::sketch::Sketcher;
use crate::support::debug::debug_as;
use crate::support::spill::Spill;
use crate::text::{Record, Spelling};
use crate::{Error, Result};

/// Profiles are written once they fill this many words.
const WRITE_WORDS: usize = 1 << 15;

/// Does one machine's work on texts; see [the module](super). All workers of a deduplication must be
/// made from the same settings, by the same version of this crate.
pub struct Worker {
    sketcher: Sketcher,
    profiles: ProfileFile,
}

impl Worker {
    /// Takes from `dedup` what makes a duplicate, and refuses settings that are out of range. The
    /// preference, the reference and any remembered texts are the caller's to express as ranks.
    pub fn new(dedup: &Dedup) -> Result<Self> {
        dedup.settings.check()?;
        let sketcher = dedup.settings.sketcher(Spelling::Unified);
        Ok(Self { sketcher, profiles: ProfileFile::default() })
    }

    /// Appends the record's keys to `keys`, and returns its length in words, by which a caller can
    /// prefer the longest. A record without words has no keys.
    pub fn keys(&self, record: &Record, keys: &mut Vec<u64>) -> usize {
        let Some(sketch) = self.sketcher.sketch(record) else { return 0 };
        for signature in sketch.signatures() {
            keys.extend(&signature.keys);
        }
        sketch.length
    }

    /// Keeps what [`similarities`](Self::similarities) needs of a record, unless it has no words. That
    /// is about 8 bytes a word, in a nameless temporary file that is created when it is first needed.
    pub fn remember(&mut self, rank: u64, record: &Record) -> Result<()> {
        match self.sketcher.rule.profile(record) {
            Some((profile, _)) => self.profiles.push(rank, &profile),
            None => Ok(()),
        }
    }

    /// Verifies couples, each `[later, earlier]`. Returns the similarity of each couple of duplicates,
    /// and 0 for the others. It is an error if a rank has not been [remembered](Self::remember).
    pub fn similarities(&mut self, couples: &[[u64; 2]]) -> Result<Vec<f64>> {
        self.profiles.flush()?;

        let mut later_profile = Profile::default();
        let mut earlier_profile = Profile::default();
        let mut similarities = Vec::new();
        for of_later in couples.chunk_by(|[a, _], [b, _]| a == b) {
            let [later, _] = of_later[0];
            self.profiles.read(later, &mut later_profile)?;
            for &[_, earlier] in of_later {
                self.profiles.read(earlier, &mut earlier_profile)?;
                let verdict = self.sketcher.rule.judge(&later_profile, &earlier_profile);
                similarities.push(match verdict {
                    Verdict::Duplicate(similarity) => similarity,
                    Verdict::Spared | Verdict::Different => 0.0,
                });
            }
        }
        Ok(similarities)
    }
}

debug_as!(<> Worker, "Worker", |worker| { remembered: worker.profiles.spans.len() });

/// Profiles by rank, in a temporary file.
#[derive(Default)]
struct ProfileFile {
    /// `None` until something is written.
    file: Option<Spill>,
    unwritten: Vec<u64>,
    /// By rank, the words of the file that hold its profile.
    spans: HashMap<u64, Range<usize>>,
    total_words: usize,
}

impl ProfileFile {
    fn push(&mut self, rank: u64, profile: &Profile) -> Result<()> {
        let start = self.total_words;
        self.total_words += profile.words.len();
        self.spans.insert(rank, start..self.total_words);
        self.unwritten.extend(&profile.words);
        if self.unwritten.len() < WRITE_WORDS { Ok(()) } else { self.flush() }
    }

    /// Call it before reading.
    fn flush(&mut self) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Spill::new(&std::env::temp_dir())?),
        };
        file.write_bytes(SeekFrom::End(0), cast_slice(&self.unwritten))?;
        self.unwritten.clear();
        Ok(())
    }

    fn read(&self, rank: u64, profile: &mut Profile) -> Result<()> {
        if let Some(span) = self.spans.get(&rank)
            && let Some(file) = &self.file
        {
            profile.words.resize(span.len(), 0);
            file.read_bytes(8 * span.start as u64, cast_slice_mut(&mut profile.words))
        } else {
            Err(Error::invalid("the documents changed while they were read"))
        }
    }
}
