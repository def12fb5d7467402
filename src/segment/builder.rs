//! Makes segments of entries that come in the order of their ids.

use std::sync::{Arc, Mutex};

use super::column::FingerprintColumn;
use super::entry_writer::{EntryParts, EntryWriter};
use super::reader::{MAX_ROWS, Segment};
use super::table::Layout;
use super::table_builder::build_table;
use crate::item::Body;
use crate::kernel::{Panel, PanelBuf};
use crate::store::{Header, Listing, PartWriter, Sink, Store};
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
    room: Resources,
    pub meter: Meter<'a>,
    /// At most so many rows are still to come.
    expected: u64,
    /// More than this make another segment.
    pub most_rows: u32,
    open: Option<Open>,
    finished: Vec<Segment>,
}

/// A segment that has no tables yet.
struct Open {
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
    pub fn new(header: &Header, store: Option<Arc<Store>>, rows: u64, room: Resources) -> Self {
        let (header, meter) = (header.clone(), Meter::new(None, Stage::Writing, None));
        let ((open, finished), most_rows) = (Default::default(), MAX_ROWS);
        Self { header, store, room, meter, expected: rows, most_rows, open, finished }
    }

    /// Counts each row as it is written, and as it is sorted and written for each table.
    pub fn observed(self, observer: Option<&'a Observer<'a>>, stage: Stage) -> Self {
        let work = self.expected * (1 + 2 * u64::from(self.header.tables));
        Self { meter: Meter::new(observer, stage, Some(work)), ..self }
    }

    /// About the size of so many entries, without their ids.
    pub fn bytes(header: &Header, entries: u64) -> u64 {
        entries * 8 * (header.width.words() as u64 + u64::from(header.tables))
    }

    /// `id` must be above the last.
    #[inline]
    pub fn push(&mut self, id: IdRef, body: Body) -> Result<()> {
        let words = self.header.width.words();
        let rows = if body.words.len() == words { 1 } else { (body.words.len() / words) as u32 };
        if let Some(full) = self.open.take_if(|open| open.rows + rows > self.most_rows) {
            self.complete(full)?;
        }
        let (open, mut written) = match &mut self.open {
            Some(open) => (open, 0),
            None => (self.start(), 0),
        };
        open.entries.push(id, body, rows)?;
        open.rows += rows;
        for row in 0..rows as usize {
            open.tile.push(&body.words[row * words..][..words]);
            if open.tile.panel().len() == open.tile_size {
                written += open.write_tile()?;
            }
        }
        if written > 0 { self.meter.advance(written) } else { Ok(()) }
    }

    #[cold]
    fn start(&mut self) -> &mut Open {
        let (rows, words) =
            (self.expected.min(self.most_rows.into()) as usize, self.header.width.words());
        let (sink, memory) = (Sink::new(self.store.as_ref()), self.room.memory);
        let column_sink =
            if 8 * rows * words <= memory / 4 { Sink::new(None) } else { sink.clone() };
        let (tile, tile_size) = (PanelBuf::new(words), Panel::tile_size(words));
        let column = column_sink.writer(Panel::words_for(words, rows));
        let entries = EntryWriter::new(&sink, rows, self.header.shape.attributes.len(), memory / 4);
        self.open.insert(Open { column, tile, tile_size, entries, rows: 0, sink, column_sink })
    }

    /// Empty if nothing was pushed.
    pub fn finish(mut self) -> Result<Vec<Segment>> {
        self.open.take().map_or(Ok(()), |open| self.complete(open))?;
        self.meter.advance(0).map(|()| self.finished)
    }

    #[cold]
    fn complete(&mut self, mut open: Open) -> Result<()> {
        self.meter.advance(open.write_tile()?)?;
        let Open { sink, column_sink, column, entries, rows, .. } = open;
        let EntryParts { ids: ([first_id, last_number], id_parts), items } =
            entries.finish(&sink)?;
        let (ring, words) = (self.header.ring(), self.header.width.words());
        let column = FingerprintColumn { part: column_sink.open(column.finish()?)?, words, rows };

        let held = if column_sink.is_memory() { 8 * column.part.len() } else { 0 };
        let memory = self.room.memory.saturating_sub(held) / 8 * 7;
        let threads = if rows < LEAST_FOR_THREADS { 1 } else { self.room.threads };
        let threads = threads.min(ring.tables()).min(memory / THREAD_MEMORY).max(1);
        let layout = |table: usize| Layout::new(rows, ring.block_bits(table));
        // A sorter's memory is used again, since the system is slow to hand out new pages.
        let new_sorter =
            || Piles::new(self.room.folder.clone(), memory / threads, 1, rows as usize);
        let sorters = Mutex::new(Vec::new());
        let build = |table: usize| {
            let idle = lock(&sorters).pop();
            let mut sorter = idle.unwrap_or_else(new_sorter);
            let which = (&ring, table, layout(table));
            let built = build_table(&column, which, &mut sorter, &sink, &self.meter)?;
            lock(&sorters).push(sorter);
            Ok(built)
        };
        let is_in_place = column_sink.is_memory() == sink.is_memory();
        // The copy mostly waits for the disk, so it takes no thread from the tables.
        let (copy, tables) = parallel::both(
            threads > 1,
            || (!is_in_place).then(|| sink.copy(&column.part)).transpose(),
            || parallel::map(threads, ring.tables(), build),
        )?;
        drop(sorters);

        let column = copy.map_or(Ok(column.part), |copy| sink.open(copy))?;
        let mut listing =
            Listing { numbers: vec![rows.into(), first_id, last_number], parts: vec![column] };
        let mut written = Vec::from(id_parts);
        for (table, (items, parts)) in tables.into_iter().enumerate() {
            let Layout { prefix_bits, cell_bits } = layout(table);
            listing.numbers.extend([prefix_bits, cell_bits, items].map(u64::from));
            written.extend(parts);
        }
        listing.numbers.extend(items.0);
        for part in written.into_iter().chain(items.1) {
            listing.parts.push(sink.open(part)?);
        }
        self.expected = self.expected.saturating_sub(rows.into());
        self.finished
            .push(Segment::new(&self.header, listing).expect("its parts were made to fit"));
        Ok(())
    }
}

impl Open {
    /// Returns how many rows that was.
    fn write_tile(&mut self) -> Result<usize> {
        let count = self.tile.panel().len();
        self.column.extend(self.tile.data())?;
        self.tile.clear();
        Ok(count)
    }
}
