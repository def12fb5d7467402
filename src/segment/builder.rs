//! Makes segments of entries that come in the order of their ids.

use std::sync::{Arc, Mutex};

use super::column::FingerprintColumn;
use super::entry_writer::{EntryWriter, WrittenEntries};
use super::reader::{MAX_ROWS, Segment};
use super::table_builder::{WrittenTable, build_table};
use crate::item::Body;
use crate::kernel::{Panel, PanelBuf};
use crate::store::{Header, Listing, Part, PartWriter, Sink, Store};
use crate::support::parallel::{self, lock};
use crate::support::progress::{Meter, Observer, Stage};
use crate::support::spill::{Piles, Resources};
use crate::{IdRef, Result};

/// Below this many rows, starting threads costs more than it saves.
const LEAST_FOR_THREADS: u32 = 4096;
/// Each table that is sorted at the same time needs this much to do it well.
const THREAD_MEMORY: usize = 4 << 20;

pub(crate) struct Builder<'a> {
    /// Gives the width, the tables and the kind of id.
    header: Header,
    /// `None` builds in memory.
    store: Option<Arc<Store>>,
    resources: Resources,
    pub meter: Meter<'a>,
    /// At most so many rows are still to come.
    expected: u64,
    /// More than this make another segment.
    pub most_rows: u32,
    open: Option<OpenSegment>,
    finished: Vec<Segment>,
}

/// A segment that has no tables yet.
struct OpenSegment {
    sink: Arc<Sink>,
    /// The same, or memory if the column fits there until the tables are made of it.
    column_sink: Arc<Sink>,
    column: PartWriter,
    tile: PanelBuf,
    tile_size: usize,
    entries: EntryWriter,
    rows: u32,
}

impl<'a> Builder<'a> {
    pub fn new(
        header: &Header,
        store: Option<Arc<Store>>,
        rows: u64,
        resources: Resources,
    ) -> Self {
        Self {
            header: header.clone(),
            store,
            resources,
            meter: Meter::new(None, Stage::Writing, None),
            expected: rows,
            most_rows: MAX_ROWS,
            open: None,
            finished: Vec::new(),
        }
    }

    /// Counts each row as it is written, and as it is sorted and written for each table.
    pub fn observed(self, observer: Option<&'a Observer<'a>>, stage: Stage) -> Self {
        let work = self.expected * (1 + 2 * u64::from(self.header.tables));
        Self { meter: Meter::new(observer, stage, Some(work)), ..self }
    }

    /// Says that up to so many more `rows` may come, which the meter does not count on.
    pub fn allow_for(&mut self, rows: u64) {
        self.expected += rows;
    }

    /// About the size of so many entries, without their ids.
    pub fn bytes(header: &Header, entries: u64) -> u64 {
        entries * 8 * (header.width.words() as u64 + u64::from(header.tables))
    }

    /// `id` must be above the last.
    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body) -> Result<()> {
        let words = self.header.width.words();
        // The commonest case is spared a division.
        let rows = if body.words.len() == words { 1 } else { (body.words.len() / words) as u32 };
        if let Some(full) = self.open.take_if(|open| open.rows + rows > self.most_rows) {
            self.complete(full)?;
        }
        let open = match &mut self.open {
            Some(open) => open,
            None => self.start(),
        };

        open.entries.push(id, body, rows)?;
        open.rows += rows;
        let mut written = 0;
        for row in 0..rows as usize {
            open.tile.push(&body.words[row * words..][..words]);
            if open.tile.panel().len() == open.tile_size {
                written += open.write_tile()?;
            }
        }
        if written > 0 { self.meter.advance(written) } else { Ok(()) }
    }

    #[cold]
    fn start(&mut self) -> &mut OpenSegment {
        let rows = self.expected.min(self.most_rows.into()) as usize;
        let words = self.header.width.words();
        let quarter = self.resources.memory / 4;

        let sink = Sink::new(self.store.as_ref());
        let column_sink = if 8 * rows * words <= quarter { Sink::new(None) } else { sink.clone() };
        self.open.insert(OpenSegment {
            column: column_sink.writer(Panel::words_for(words, rows)),
            tile: PanelBuf::new(words),
            tile_size: Panel::tile_size(words),
            entries: EntryWriter::new(&sink, rows, self.header.shape.attributes.len(), quarter),
            rows: 0,
            sink,
            column_sink,
        })
    }

    /// Empty if nothing was pushed.
    pub fn finish(mut self) -> Result<Vec<Segment>> {
        if let Some(open) = self.open.take() {
            self.complete(open)?;
        }
        self.meter.advance(0)?;
        Ok(self.finished)
    }

    #[cold]
    fn complete(&mut self, mut open: OpenSegment) -> Result<()> {
        self.meter.advance(open.write_tile()?)?;
        let OpenSegment { sink, column_sink, column, entries, rows, .. } = open;
        let entries = entries.finish(&sink)?;
        let part = column_sink.open(column.finish()?)?;
        let column = FingerprintColumn { part, words: self.header.width.words(), rows };

        let column_bytes = if column_sink.is_memory() { 8 * column.part.len() } else { 0 };
        let memory = self.resources.memory.saturating_sub(column_bytes) / 8 * 7;
        let threads = self.threads_for(rows, memory);
        let is_in_place = column_sink.is_memory() == sink.is_memory();
        // The copy mostly waits for the disk, so it takes no thread from the tables.
        let (copy, tables) = parallel::both(
            threads > 1,
            || if is_in_place { Ok(None) } else { sink.copy(&column.part).map(Some) },
            || self.build_tables(&column, &sink, threads, memory),
        )?;
        let column = match copy {
            Some(copy) => sink.open(copy)?,
            None => column.part,
        };

        let listing = open_listing(&sink, rows, column, entries, tables)?;
        let segment = Segment::new(&self.header, listing).expect("its parts were made to fit");
        self.expected = self.expected.saturating_sub(rows.into());
        self.finished.push(segment);
        Ok(())
    }

    /// How many tables to sort at the same time.
    fn threads_for(&self, rows: u32, memory: usize) -> usize {
        if rows < LEAST_FOR_THREADS {
            return 1;
        }
        self.resources.threads.min(self.header.tables as usize).min(memory / THREAD_MEMORY).max(1)
    }

    fn build_tables(
        &self,
        column: &FingerprintColumn,
        sink: &Arc<Sink>,
        threads: usize,
        memory: usize,
    ) -> Result<Vec<WrittenTable>> {
        let ring = self.header.ring();
        let folder = &self.resources.folder;
        let new_sorter = || Piles::new(folder.clone(), memory / threads, 1, column.rows as usize);
        // A sorter's memory is used again, since the system is slow to hand out new pages.
        let idle_sorters = Mutex::new(Vec::new());
        parallel::map(threads, ring.tables(), |table| {
            let idle = lock(&idle_sorters).pop();
            let mut sorter = idle.unwrap_or_else(new_sorter);
            let written = build_table(column, &ring, table, &mut sorter, sink, &self.meter)?;
            lock(&idle_sorters).push(sorter);
            Ok(written)
        })
    }
}

/// Opens all that was written, in the order in which [`Segment::new`] takes it.
fn open_listing(
    sink: &Arc<Sink>,
    rows: u32,
    column: Part,
    entries: WrittenEntries,
    tables: Vec<WrittenTable>,
) -> Result<Listing<Part>> {
    let WrittenEntries { first_id, ids, extras, by_row, by_entry, data, attributes } = entries;
    let mut numbers = vec![rows.into(), first_id, ids.last_end];
    let mut written = vec![ids.ends, ids.bytes];
    for WrittenTable { layout, posting_count, directory, tags, rows, lists } in tables {
        numbers.extend([layout.prefix_bits, layout.sub_bucket_bits, posting_count].map(u64::from));
        written.extend([directory, tags, rows, lists]);
    }
    numbers.extend([extras.into(), data.last_end]);
    written.extend([by_row, by_entry, data.ends, data.bytes]);
    written.extend(attributes);

    let mut parts = vec![column];
    for part in written {
        parts.push(sink.open(part)?);
    }
    Ok(Listing { numbers, parts })
}

impl OpenSegment {
    /// Returns how many rows that was.
    fn write_tile(&mut self) -> Result<usize> {
        let count = self.tile.panel().len();
        self.column.extend(self.tile.data())?;
        self.tile.clear();
        Ok(count)
    }
}
