//! A search for pairs, and its results on their way out.

use std::borrow::Cow;

use super::goal::Filter;
use super::planner::Planner;
use crate::Result;
use crate::tables::Reader;
use crate::work::progress::Observer;

/// Links passed on at once.
const BATCH: usize = 4096;

/// Two serials within the radius; `a` is from the left side.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub a: u64,
    pub b: u64,
    pub distance: u32,
}

pub(crate) struct Join<'a> {
    /// Another index, with as many tables if `right` has any; or `None` to pair `right` with itself.
    pub left: Option<&'a Reader<'a>>,
    pub right: &'a Reader<'a>,
    /// For `right`.
    pub planner: &'a Planner,
    /// For the left side, which is both if there is one index.
    pub filter: Option<&'a dyn Filter>,
    pub radius: u32,
    /// Report only enough links to connect what is connected, with distances that may be too large,
    /// so that equal fingerprints and crowds stay linear. For one index only.
    pub connect_only: bool,
    pub threads: usize,
    pub memory: usize,
    pub observer: Option<&'a Observer<'a>>,
    pub deliver: &'a (dyn Fn(Vec<Link>) -> Result<()> + Sync),
}

impl Join<'_> {
    pub(super) fn left(&self) -> &Reader<'_> {
        self.left.unwrap_or(self.right)
    }
}

/// One worker's links on their way out.
pub(super) struct Outbox<'a> {
    join: &'a Join<'a>,
    links: Vec<Link>,
}

/// The first `most` of the serials that pass.
fn allowed<'s>(
    serials: &'s [u64],
    filter: Option<&dyn Filter>,
    most: usize,
) -> Result<Cow<'s, [u64]>> {
    let Some(filter) = filter else { return Ok(serials[..serials.len().min(most)].into()) };
    let test = |&serial| filter.allows(serial).map(|allows| allows.then_some(serial)).transpose();
    serials.iter().filter_map(test).take(most).collect()
}

impl<'a> Outbox<'a> {
    pub fn new(join: &'a Join<'a>) -> Self {
        Self { join, links: Vec::new() }
    }

    fn most(&self) -> usize {
        if self.join.connect_only { 1 } else { usize::MAX }
    }

    /// Links the serials of one fingerprint with those of another.
    pub fn between(&mut self, left: &[u64], right: &[u64], distance: u32) -> Result<()> {
        let Join { left: other, filter, .. } = *self.join;
        let left = allowed(left, filter, self.most())?;
        self.link(
            &left,
            &allowed(right, filter.filter(|_| other.is_none()), self.most())?,
            distance,
        )
    }

    /// Links the serials of one fingerprint with each other.
    pub fn among(&mut self, serials: &[u64]) -> Result<()> {
        if serials.len() < 2 {
            return Ok(());
        }
        let (serials, most) = (allowed(serials, self.join.filter, usize::MAX)?, self.most());
        let link = |later: usize| self.link(&serials[..later.min(most)], &[serials[later]], 0);
        (1..serials.len()).try_for_each(link)
    }

    /// The serial that stands for a fingerprint where links only connect.
    pub fn first_allowed(&self, serials: &[u64]) -> Result<Option<u64>> {
        Ok(allowed(serials, self.join.filter, 1)?.first().copied())
    }

    pub fn link(&mut self, left: &[u64], right: &[u64], distance: u32) -> Result<()> {
        for &a in left {
            for &b in right {
                self.links.push(Link { a, b, distance });
                if self.links.len() == BATCH {
                    self.flush()?;
                }
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.join.deliver)(std::mem::take(&mut self.links))
    }
}
