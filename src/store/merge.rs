//! Merging sorted changes into a chain. Bulk loads, commits and compaction all write this way:
//! each stretch of consecutive runs that has changes is read, merged and packed anew.

use super::chain::Chain;
use super::codec::{Codec, Key, MAX_RUN_RECORDS};
use super::packer::Packer;
use super::transaction::Transaction;
use crate::Result;
use crate::work::bisect::partition_point;

/// The cells of records in strictly ascending order, whole records at a time.
pub(crate) trait Sorted<R> {
    /// The next records; empty only at the end.
    fn head(&mut self) -> Result<&[R]>;
    fn advance(&mut self, count: usize);
}

/// What a merge did. A record that replaces a different one is both.
pub(crate) enum Change<'a, R> {
    Added(&'a [R]),
    Removed(&'a [R]),
}

impl Transaction {
    /// Stores `puts` and removes the records with the keys of `deletes`. A put beats a delete.
    pub fn merge<C: Codec>(
        &self,
        chain: Chain,
        codec: C,
        puts: &mut impl Sorted<C::Cell>,
        deletes: &mut impl Sorted<C::Cell>,
        mut observe: impl FnMut(Change<C::Cell>) -> Result<()>,
    ) -> Result<()> {
        let (mut packer, stride) = (Packer::new(self.open(chain)?, codec), codec.stride());
        loop {
            let heads = puts.head()?.first().into_iter().chain(deletes.head()?.first());
            let next_change = heads.min_by(|a, b| a.order(b)).map(Key::fence);
            let Some(run) = packer.next_run(next_change)? else {
                return Ok(());
            };
            let as_key = |next| Key::from_fence(next).ok_or_else(|| chain.malformed(self.path()));
            let end: Option<C::Cell> = run.next().map(as_key).transpose()?;
            let old = run.records(self.path(), chain, codec)?;
            let mut old = old.as_slice();
            loop {
                let bound = old.first().or(end.as_ref());
                take_before(codec, deletes, bound, |_| Ok(()))?;
                take_before(codec, puts, bound, |added| {
                    observe(Change::Added(added))?;
                    packer.push(added)
                })?;
                let Some(first) = old.get(..stride) else { break };
                let (put, delete) = (puts.head()?, deletes.head()?);
                let unchanged = cells_before(codec, old, put.first()).min(cells_before(
                    codec,
                    old,
                    delete.first(),
                ));
                if unchanged > 0 {
                    packer.push(&old[..unchanged])?;
                } else if put.starts_with(first) {
                    packer.push(first)?;
                    puts.advance(stride);
                } else {
                    // The next round skips the delete, or adds the put.
                    observe(Change::Removed(first))?;
                }
                old = &old[unchanged.max(stride)..];
            }
        }
    }

    /// Rewrites a chain from `fence` on with every run full, for as long as `goes_on` agrees, which is
    /// told each run's records and bytes. Returns the fence at which it stopped, if any.
    pub fn repack<C: Codec>(
        &self,
        chain: Chain,
        codec: C,
        fence: Vec<u8>,
        mut goes_on: impl FnMut(usize, usize) -> Result<bool>,
    ) -> Result<Option<Vec<u8>>> {
        let mut packer = Packer::new(self.open(chain)?, codec);
        let (mut next, mut is_going) = (Some(fence), true);
        while let Some(run) = packer.next_run(next.clone().filter(|_| is_going))? {
            let cells = run.records(self.path(), chain, codec)?;
            packer.push(&cells)?;
            is_going = goes_on(cells.len() / codec.stride(), run.payload().len())?;
            next = run.next().map(<[u8]>::to_vec);
        }
        Ok(next)
    }
}

/// The cells of the leading records that sort before `bound`. Gallops, since they are usually few.
fn cells_before<C: Codec>(codec: C, cells: &[C::Cell], bound: Option<&C::Cell>) -> usize {
    let (Some(bound), stride) = (bound, codec.stride()) else {
        return cells.len();
    };
    let is_before =
        |record: usize| cells.get(record * stride).is_some_and(|key| key.order(bound).is_lt());
    let (mut low, mut high) = (0, 0);
    while is_before(high) {
        (low, high) = (high + 1, 2 * high + 1);
    }
    partition_point(low..high, is_before) * stride
}

fn take_before<C: Codec>(
    codec: C,
    source: &mut impl Sorted<C::Cell>,
    bound: Option<&C::Cell>,
    mut take: impl FnMut(&[C::Cell]) -> Result<()>,
) -> Result<()> {
    loop {
        let head = source.head()?;
        let head = &head[..head.len().min(8 * MAX_RUN_RECORDS * codec.stride())];
        let count = cells_before(codec, head, bound);
        if count == 0 {
            return Ok(());
        }
        take(&head[..count])?;
        source.advance(count);
    }
}
