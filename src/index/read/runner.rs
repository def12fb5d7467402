//! A query's settings, and the run for one fingerprint.

use std::sync::OnceLock;

use super::chosen::{Chosen, Limits};
use super::reader::Reader;
use crate::id::FromAnyId;
use crate::index::filter::{Filter, Sifter};
use crate::index::state::lookup::Explained;
use crate::index::state::vouch::vouched;
use crate::item::{BodyBuf, Detail};
use crate::search::Position;
use crate::support::parallel::try_once;
use crate::support::progress::{Meter, Observer, Stage};
use crate::{Error, IdRef, Result};

/// A [`Query`](crate::Query) without its types.
pub struct Runner<'a> {
    pub snapshot: Reader,
    pub k: usize,
    pub radius: u32,
    pub observer: Option<Box<Observer<'a>>>,
    pub filter: Filter<'a>,
    /// Worked out at the first run, for each segment.
    sifters: OnceLock<Vec<Sifter<'a>>>,
}

impl<'a> Runner<'a> {
    /// Until it is narrowed, it finds every entry.
    pub fn new(snapshot: Reader) -> Self {
        Self {
            snapshot,
            k: usize::MAX,
            radius: u32::MAX,
            observer: None,
            filter: Filter::new(),
            sifters: OnceLock::new(),
        }
    }

    pub fn add_filter(&mut self, filter: &Filter<'a>) {
        self.filter = std::mem::take(&mut self.filter).and(filter);
        self.sifters = OnceLock::new();
    }

    pub fn explain_words<I: FromAnyId>(&self, query: &[u64]) -> Result<Explained<I>> {
        self.answer(query, None)
    }

    /// `None` if the id is absent, or has several fingerprints.
    pub fn explain_single<I: FromAnyId>(&self, id: IdRef) -> Result<Option<Explained<I>>> {
        let body = &mut BodyBuf::default();
        let own = self.snapshot.read(id, Detail::Fingerprints, body)?;
        let own = own.filter(|_| body.words.len() == self.snapshot.width().words());
        own.map(|own| self.answer(&body.words, Some(own))).transpose()
    }

    /// `asker` is the position of the entry whose fingerprint it is.
    fn answer<I: FromAnyId>(&self, query: &[u64], asker: Option<Position>) -> Result<Explained<I>> {
        let limits = Limits { k: self.k, radius: self.radius, threads: self.snapshot.threads };
        self.vouched(|| self.chosen()?.answer(query, asker, limits, &self.meter(1)))
    }

    /// [`vouched`] for its snapshot.
    #[inline]
    pub fn vouched<T, E: From<Error>>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        vouched(self.snapshot.members()?, read)
    }

    pub fn bounded_radius(&self) -> u32 {
        self.radius.min(self.snapshot.width().bits())
    }

    pub fn meter(&self, queries: u64) -> Meter<'_> {
        Meter::new(self.observer.as_deref(), Stage::Searching, Some(queries))
    }

    pub fn chosen(&self) -> Result<Chosen<'_>> {
        let Reader { kernel, plan, .. } = self.snapshot;
        Ok(Chosen {
            members: self.snapshot.members()?,
            filters: self.sifters()?,
            kernel,
            plan,
            asker: None,
        })
    }

    pub fn sifters(&self) -> Result<&[Sifter<'a>]> {
        let Reader { state, kernel, plan, .. } = &self.snapshot;
        let make = || {
            let members = self.snapshot.members()?;
            vouched(members, || self.filter.sifters(members, &state.shared, (*kernel, *plan)))
        };
        Ok(try_once(&self.sifters, make)?)
    }
}
