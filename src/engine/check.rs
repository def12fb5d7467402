use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::info::Info;
use super::options::Options;
use crate::id::plain_number;
use crate::store::{Chain, Codec, Entries, Names, Postings, Store, View, verify_pages};
use crate::work::parallel;
use crate::work::progress::{Meter, Stage};
use crate::{IdKind, Result};

/// Verifies a whole index file: redb's checksums, hamdex's own, the order of every table, and
/// that all tables hold the same entries. Returns what it holds, or [`Error::Damaged`].
///
/// It changes nothing in a file that was closed cleanly, and can run beside a writer. Of the
/// options it uses the threads, the memory and the progress callback.
///
/// [`Error::Damaged`]: crate::Error::Damaged
pub fn check(path: impl AsRef<Path>, options: &Options) -> Result<Info> {
    let path = path.as_ref();
    // Opening first recovers from a crash, and tells a foreign file from a damaged one.
    Info::read(path)?;
    verify_pages(path, options.page_cache())?;
    let view = View::latest(&Store::open_read_only(path, options.page_cache())?)?;
    check_chains(&view, options)?;
    Ok(Info::of(&view.header))
}

/// A set's size and the sum of its members' hashes, whatever their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest(u64, u64);

impl Digest {
    fn add(&mut self, hash: u64) {
        *self = Self(self.0 + 1, self.1.wrapping_add(hash));
    }

    fn add_numbers(&mut self, numbers: &[u64]) {
        self.add(xxh3_64(bytemuck::cast_slice(numbers)));
    }
}

/// A claim that a chain makes about a set that other chains hold too.
type Claim = (Chain, Digest);

struct Checker<'a> {
    view: &'a View,
    meter: Meter<'a>,
}

fn check_chains(view: &View, options: &Options) -> Result<()> {
    let chains: Vec<_> = Chain::all(&view.header).collect();
    let total = view.header.entries * chains.len() as u64;
    let checker = Checker {
        view,
        meter: Meter::new(options.observer.as_deref(), Stage::Checking, Some(total)),
    };
    let claims =
        parallel::map(options.thread_count(), chains.len(), |unit| checker.claims(chains[unit]))?;
    let claims = claims.concat();
    for (set, digest) in &claims {
        if digest.0 != view.header.entries
            || claims.iter().any(|other| other.0 == *set && other.1 != *digest)
        {
            return Err(view.damaged("its tables hold different entries"));
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn claims(&self, chain: Chain) -> Result<Vec<Claim>> {
        match chain {
            Chain::Entries => self.entries(),
            Chain::SerialsByName => self.names::<true>(chain),
            Chain::NamesBySerial => self.names::<false>(chain),
            _ => {
                let mut postings = Digest::default();
                self.for_each(chain, Postings, |posting| {
                    postings.add_numbers(&[posting[0].key, posting[0].serial]);
                    true
                })?;
                Ok(vec![(chain, postings)])
            }
        }
    }

    fn entries(&self) -> Result<Vec<Claim>> {
        let (header, ring) = (&self.view.header, self.view.header.ring());
        let (mut serials, mut tables) = (Digest::default(), vec![Digest::default(); ring.tables()]);
        self.for_each(Chain::Entries, Entries::of(header), |entry| {
            let (serial, fingerprint) = (entry[0], &entry[1..]);
            serials.add_numbers(&[serial]);
            for (table, postings) in tables.iter_mut().enumerate() {
                postings.add_numbers(&[ring.key(fingerprint, table), serial]);
            }
            match header.ids {
                IdKind::Number => Some(serial) <= header.highest_id,
                IdKind::Text => serial < header.next_serial,
            }
        })?;
        let tables = (0..).map(Chain::Postings).zip(tables);
        Ok(tables.chain([(Chain::Entries, serials)]).collect())
    }

    fn names<const BY_TEXT: bool>(&self, chain: Chain) -> Result<Vec<Claim>> {
        let (mut serials, mut names) = (Digest::default(), Digest::default());
        let (sorted, mut are_sorted) = (&self.view.header.sorted_serials, true);
        // In the order of the texts, each stretch's serials must ascend.
        let mut latest = vec![None; sorted.len()];
        self.for_each(chain, Names::<BY_TEXT>, |record| {
            let name = &record[0];
            if BY_TEXT && let Some(stretch) = self.view.header.sorted_stretch(name.serial) {
                are_sorted &= latest[stretch].replace(name.serial) < Some(name.serial);
            }
            serials.add_numbers(&[name.serial]);
            names.add(xxh3_64_with_seed(name.text.as_bytes(), name.serial));
            plain_number(&name.text) <= self.view.header.highest_id
        })?;
        if !are_sorted {
            return Err(self
                .view
                .damaged("its text ids are not in the order that its metadata claims"));
        }
        Ok(vec![(Chain::Entries, serials), (Chain::SerialsByName, names)])
    }

    /// `visit` returns whether the record agrees with the metadata.
    fn for_each<C: Codec>(
        &self,
        chain: Chain,
        codec: C,
        mut visit: impl FnMut(&[C::Cell]) -> bool,
    ) -> Result<()> {
        self.view.for_each_run(chain, codec, |cells| {
            if !cells.chunks_exact(codec.stride()).all(&mut visit) {
                return Err(self.view.damaged("an id is higher than its metadata allows"));
            }
            self.meter.advance(cells.len() / codec.stride())
        })
    }
}
