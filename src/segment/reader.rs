//! A segment's parts, put together.
//!
//! ```text
//! numbers: rows | first id | last number of the ids |
//!          for each table: prefix bits, sub-bucket bits, postings | extra rows | bytes of data
//! parts:   column | numbers of the ids | texts | for each table: directory, tags, rows, lists |
//!          extras by row | extras by entry | ends of the data | data | each attribute
//! ```

use std::sync::OnceLock;

use super::buffers::Buffers;
use super::column::FingerprintColumn;
use super::ids::Ids;
use super::layout::Layout;
use super::numbers::{Numbers, bits_for, words_for};
use super::owners::Owners;
use super::strings::Strings;
use super::table::{Table, row_bits};
use crate::fingerprint::ring::Ring;
use crate::item::{BodyBuf, Detail};
use crate::kernel::Panel;
use crate::store::{Header, Listing, Part, Seal};
use crate::{Error, MAX_DATA_BYTES, Result};

/// A row must leave room in 32 bits for the numbers of lists.
pub(crate) const MAX_ROWS: u32 = 1 << 30;

pub(crate) struct Segment {
    pub ring: Ring,
    pub tables: Vec<Table>,
    pub column: FingerprintColumn,
    pub ids: Ids,
    pub owners: Owners,
    pub attributes: Vec<Part>,
    pub data_bytes: u64,
    data: Strings,
    seal: Seal,
}

/// Hands out a listing's parts, as long as they have the lengths that are asked for.
struct Parts {
    left: std::vec::IntoIter<Part>,
}

impl Parts {
    fn of_length(&mut self, words: usize) -> Option<Part> {
        self.left.next().filter(|part| part.len() == words)
    }

    fn numbers(&mut self, count: u32, bits: u32) -> Option<Numbers> {
        Some(Numbers { part: self.of_length(words_for(count as usize, bits))?, bits })
    }

    fn strings(&mut self, count: u32, last_end: u64) -> Option<Strings> {
        Some(Strings { ends: self.numbers(count, bits_for(last_end))?, bytes: self.left.next()? })
    }

    fn table(&mut self, layout: Layout, postings: u64, row_count: u32) -> Option<Table> {
        let posting_count = u32::try_from(postings).ok().filter(|&count| count <= row_count)?;
        Some(Table {
            layout,
            posting_count,
            row_count,
            directory: self.of_length(layout.slots() / 2 + 1)?,
            tags: self.of_length(posting_count.div_ceil(2) as usize)?,
            rows: self.numbers(posting_count, row_bits(row_count))?,
            lists: self.left.next()?,
            tails: OnceLock::new(),
        })
    }

    /// `numbers` has three for each table of the ring.
    fn tables(&mut self, ring: &Ring, numbers: &[u64], rows: u32) -> Option<Vec<Table>> {
        if numbers.len() != 3 * ring.tables() {
            return None;
        }
        let (triples, _) = numbers.as_chunks();
        let mut tables = Vec::with_capacity(triples.len());
        for (table, &[prefix_bits, sub_bucket_bits, postings]) in triples.iter().enumerate() {
            let layout = Layout::checked(prefix_bits, sub_bucket_bits, ring.block_bits(table))?;
            tables.push(self.table(layout, postings, rows)?);
        }
        Some(tables)
    }

    fn owners(&mut self, entries: u32, extras: u32) -> Option<Owners> {
        let bits = bits_for(extras.into());
        let by_row = self.numbers(entries + extras, bits)?;
        let by_entry = self.numbers(entries, bits)?;
        Some(Owners { entries, extras, by_row, by_entry })
    }
}

impl Segment {
    /// `None` if the numbers and the lengths of the parts do not fit together.
    pub fn new(header: &Header, Listing { numbers, parts }: Listing<Part>) -> Option<Self> {
        let seal = Seal::around(&parts);
        let ring = header.ring();
        let words = header.width.words();

        let (&[rows, first, last_number], rest) = numbers.split_first_chunk()?;
        let (table_numbers, &[extras, data_bytes]) = rest.split_last_chunk()?;
        let rows = u32::try_from(rows).ok().filter(|rows| (1..=MAX_ROWS).contains(rows))?;
        let most_extras = if header.shape.is_multi { rows - 1 } else { 0 };
        let extras = u32::try_from(extras).ok().filter(|&extras| extras <= most_extras)?;
        let entries = rows - extras;

        let mut parts = Parts { left: parts.into_iter() };
        let part = parts.of_length(Panel::words_for(words, rows as usize))?;
        let column = FingerprintColumn { part, words, rows };
        let strings = parts.strings(entries, last_number)?;
        let ids = Ids { kind: header.ids, count: entries, first, last_number, strings };
        let tables = parts.tables(&ring, table_numbers, rows)?;
        let owners = parts.owners(entries, extras)?;
        let data = parts.strings(entries, data_bytes)?;
        let attributes = header.shape.attributes.iter().map(|_| parts.of_length(entries as usize));
        let attributes = attributes.collect::<Option<_>>()?;
        if parts.left.next().is_some() {
            return None;
        }
        Some(Self { ring, tables, column, ids, owners, attributes, data_bytes, data, seal })
    }

    pub fn listing(&self) -> Listing<&Part> {
        let Self { column, ids, owners, data, .. } = self;
        let mut numbers = vec![self.rows().into(), ids.first, ids.last_number];
        let mut parts = vec![&column.part, &ids.strings.ends.part, &ids.strings.bytes];
        for Table { layout, posting_count, directory, tags, rows, lists, .. } in &self.tables {
            numbers.extend(
                [layout.prefix_bits, layout.sub_bucket_bits, *posting_count].map(u64::from),
            );
            parts.extend([directory, tags, &rows.part, lists]);
        }
        numbers.extend([owners.extras.into(), self.data_bytes]);
        parts.extend([&owners.by_row.part, &owners.by_entry.part, &data.ends.part, &data.bytes]);
        parts.extend(&self.attributes);
        Listing { numbers, parts }
    }

    /// The parts that every search needs, each with a rank that is lower the more often it is read.
    pub fn ranked_parts(&self) -> impl Iterator<Item = (u8, &Part)> {
        let of_tables = self.tables.iter().flat_map(|table| {
            [(0, &table.directory), (1, &table.tags), (2, &table.lists), (3, &table.rows.part)]
        });
        let of_hits =
            [&self.owners.by_row.part, &self.ids.strings.ends.part, &self.ids.strings.bytes];
        of_tables.chain([(2, &self.column.part)]).chain(of_hits.map(|part| (4, part)))
    }

    /// Those of removed entries count too.
    #[inline]
    pub fn rows(&self) -> u32 {
        self.column.rows
    }

    /// Removed ones count too.
    #[inline]
    pub fn entries(&self) -> u32 {
        self.ids.count
    }

    /// Whether some entry has several rows.
    #[inline]
    pub fn is_multi(&self) -> bool {
        self.owners.extras > 0
    }

    /// Whether a probe makes system calls.
    #[inline]
    pub fn is_read_each_time(&self) -> bool {
        self.tables.last().map_or(&self.column.part, |table| &table.tags).is_read_each_time()
    }

    /// Fails unless all that has been read of it so far was as it is stored.
    #[inline]
    pub fn confirm(&self) -> Result<()> {
        self.seal.confirm(|| self.listing().parts)
    }

    #[inline]
    pub fn expire_verified_chunks(&self, now: u64) {
        self.seal.expire_verified_chunks(now, || self.listing().parts);
    }

    pub fn damaged(&self, detail: &str) -> Error {
        self.column.part.damaged(detail)
    }

    pub fn attribute(&self, column: usize, entry: u32, buffers: &mut Buffers) -> Result<i64> {
        let entry = entry as usize;
        let buffer = buffers.attribute(column);
        Ok(self.attributes[column].words(entry..entry + 1, buffer)?[0] as i64)
    }

    pub fn data<'a>(&'a self, entry: u32, buffers: &'a mut Buffers) -> Result<&'a [u8]> {
        if self.data_bytes == 0 {
            Ok(&[])
        } else {
            self.data.get(entry, MAX_DATA_BYTES, buffers.data())
        }
    }

    /// Copies to `body` as much of an entry as `detail` asks for.
    #[inline]
    pub fn read(
        &self,
        entry: u32,
        detail: Detail,
        body: &mut BodyBuf,
        buffers: &mut Buffers,
    ) -> Result<()> {
        let rows = self.owners.rows(entry..entry + 1, buffers)?;
        let words = self.column.words;
        let fingerprints = if detail == Detail::FirstFingerprint { 1 } else { rows.len() };
        body.words.resize(words * fingerprints, 0);
        for (row, fingerprint) in rows.zip(body.words.chunks_exact_mut(words)) {
            self.column.read(row, fingerprint, buffers)?;
        }

        body.attributes.clear();
        body.data.clear();
        if detail == Detail::All {
            for column in 0..self.attributes.len() {
                body.attributes.push(self.attribute(column, entry, buffers)?);
            }
            body.data.extend_from_slice(self.data(entry, buffers)?);
        }
        Ok(())
    }
}
