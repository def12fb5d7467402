//! Merging sorted changes into a table. Bulk loads, commits and compaction all write this way:
//! each stretch of consecutive runs that has changes is read, merged and packed anew.

use super::record::{MAX_RUN_RECORDS, Record};
use super::run::{self, Run, Table};
use super::transaction::{OpenTable, Transaction};
use crate::Result;

/// Runs handed to redb at once.
const WRITE_BATCH: usize = 128;

/// Records in strictly ascending order, a slice at a time.
pub(crate) trait Sorted<R> {
    /// The next records; empty only at the end.
    fn head(&mut self) -> Result<&[R]>;
    fn advance(&mut self, count: usize);
}

impl<R> Sorted<R> for &[R] {
    fn head(&mut self) -> Result<&[R]> {
        Ok(self)
    }

    fn advance(&mut self, count: usize) {
        *self = &self[count..];
    }
}

/// What a merge did. A record that replaces a different one is both.
pub(crate) enum Change<'a, R> {
    Added(&'a [R]),
    Removed(&'a R),
}

impl Transaction {
    /// Stores `puts` and removes the records with the keys of `deletes`. A put beats a delete.
    pub fn merge<R: Record>(
        &self,
        table: Table,
        puts: &mut impl Sorted<R>,
        deletes: &mut impl Sorted<R>,
        mut observe: impl FnMut(Change<R>) -> Result<()>,
    ) -> Result<()> {
        let mut packer = Packer::new(self.open(table)?);
        loop {
            let heads = puts.head()?.first().into_iter().chain(deletes.head()?.first());
            let next_change = heads.min_by(|a, b| a.order(b)).map(R::fence);
            let Some(run) = packer.next_run(next_change)? else {
                return Ok(());
            };
            let end = run
                .next()
                .map(|next| R::from_fence(next).ok_or_else(|| table.malformed(self.path())));
            let end = end.transpose()?;
            let old = run.records::<R>(self.path(), table)?;
            let mut old = old.as_slice();
            loop {
                let bound = old.first().or(end.as_ref());
                take_before(deletes, bound, |_| Ok(()))?;
                take_before(puts, bound, |added| {
                    observe(Change::Added(added))?;
                    packer.push(added)
                })?;
                let Some(first) = old.first() else { break };
                let (put, delete) = (puts.head()?.first(), deletes.head()?.first());
                let unchanged = count_before(old, put).min(count_before(old, delete));
                if unchanged > 0 {
                    packer.push(&old[..unchanged])?;
                } else if put == Some(first) {
                    packer.push(&old[..1])?;
                    puts.advance(1);
                } else {
                    // The next round skips the delete, or adds the put.
                    observe(Change::Removed(first))?;
                }
                old = &old[unchanged.max(1)..];
            }
        }
    }

    /// Rewrites a table with every run full, telling `advance` how many records each step moved.
    pub fn repack<R: Record>(
        &self,
        table: Table,
        advance: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        let mut packer = Packer::<R>::new(self.open(table)?);
        let mut fence = Some(table.first_fence().to_vec());
        while let Some(run) = packer.next_run(fence)? {
            let records = run.records(self.path(), table)?;
            packer.push(&records)?;
            advance(records.len())?;
            fence = run.next().map(<[u8]>::to_vec);
        }
        Ok(())
    }
}

/// How many leading records sort before `bound`. Gallops, since it is usually few.
fn count_before<R: Record>(records: &[R], bound: Option<&R>) -> usize {
    let Some(bound) = bound else {
        return records.len();
    };
    let mut reach = 1;
    while reach < records.len() && records[reach - 1].order(bound).is_lt() {
        reach *= 2;
    }
    records[..reach.min(records.len())].partition_point(|record| record.order(bound).is_lt())
}

fn take_before<R: Record>(
    source: &mut impl Sorted<R>,
    bound: Option<&R>,
    mut take: impl FnMut(&[R]) -> Result<()>,
) -> Result<()> {
    loop {
        let head = source.head()?;
        let head = &head[..head.len().min(8 * MAX_RUN_RECORDS)];
        let count = count_before(head, bound);
        if count == 0 {
            return Ok(());
        }
        take(&head[..count])?;
        source.advance(count);
    }
}

/// Cuts the records of one stretch into runs.
struct Packer<'a, R> {
    table: OpenTable<'a>,
    /// The fence of the next run to be cut, while a stretch is open.
    fence: Option<Vec<u8>>,
    /// The fence of the first run after the stretch, if there is one.
    end: Option<Vec<u8>>,
    records: Vec<R>,
    stale: Vec<Vec<u8>>,
    fresh: Vec<(Vec<u8>, Vec<u8>)>,
}

impl<'a, R: Record> Packer<'a, R> {
    fn new(table: OpenTable<'a>) -> Self {
        Self {
            table,
            fence: None,
            end: None,
            records: Vec::new(),
            stale: Vec::new(),
            fresh: Vec::new(),
        }
    }

    /// The run to rewrite next: the one that covers `key`, unless the open stretch is so small
    /// that it should swallow its neighbour. Returns `None` once everything is written.
    fn next_run(&mut self, key: Option<Vec<u8>>) -> Result<Option<Run>> {
        let key = match &self.end {
            Some(end) if R::fitting(&self.records, 1024) == self.records.len() => Some(end.clone()),
            _ => key,
        };
        let run = key.map(|key| self.table.run(&key)).transpose()?;
        if run.as_ref().is_none_or(|run| Some(&run.fence) != self.end.as_ref()) {
            self.close_stretch()?;
        }
        if let Some(run) = &run {
            self.fence.get_or_insert_with(|| run.fence.clone());
            self.end = run.next().map(<[u8]>::to_vec);
            self.stale.push(run.fence.clone());
        }
        Ok(run)
    }

    fn push(&mut self, records: &[R]) -> Result<()> {
        self.records.extend_from_slice(records);
        // Two runs' worth stay behind, so that the stretch can end in two even ones.
        if self.records.len() >= 6 * MAX_RUN_RECORDS {
            let mut start = 0;
            while self.records.len() - start > 2 * MAX_RUN_RECORDS {
                start += self.cut(start, self.fitting(start))?;
            }
            self.records.drain(..start);
        }
        Ok(())
    }

    fn close_stretch(&mut self) -> Result<()> {
        let mut start = 0;
        while self.fence.is_some() {
            let (left, mut count) = (self.records.len() - start, self.fitting(start));
            // Even halves leave room for inserts. The table's last run grows by appending instead.
            if self.end.is_some() && count < left && left < 2 * count {
                count = left.div_ceil(2);
            }
            start += self.cut(start, count)?;
        }
        self.records.clear();
        self.end = None;
        self.write()
    }

    /// At least one record if there is any, even one too large for a page.
    fn fitting(&self, start: usize) -> usize {
        let records = &self.records[start..];
        let room = run::room(self.fence.as_deref().unwrap_or_default());
        R::fitting(records, room).max(1).min(records.len())
    }

    fn cut(&mut self, start: usize, count: usize) -> Result<usize> {
        let following = self.records.get(start + count).map(R::fence);
        let next = following.as_deref().or(self.end.as_deref());
        let value = run::value(next, |out| R::encode(&self.records[start..start + count], out));
        let fence = std::mem::replace(&mut self.fence, following);
        self.fresh.extend(fence.map(|fence| (fence, value)));
        if self.fresh.len() >= WRITE_BATCH {
            self.write()?;
        }
        Ok(count)
    }

    fn write(&mut self) -> Result<()> {
        self.table.replace(&self.stale, &self.fresh)?;
        self.stale.clear();
        self.fresh.clear();
        Ok(())
    }
}
