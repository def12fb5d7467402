//! Compares any number of queries with one tile after another.

use super::dispatch::Kernel;
use super::matches::{Near, set_bits};
use super::panel::{LANES, Panel};
use super::planes::{Passed, Screen};

/// Fewer queries do not repay turning a tile on its side.
const LEAST_QUERIES_FOR_PLANES: usize = 24;
/// The queries' lists of planes take a byte for each bit, and should stay in the CPU's caches.
const LIST_BYTES: usize = 1 << 20;

/// Scans for a few queries one by one. For many it first asks a [`Screen`] where a scan is needed.
pub(crate) struct Scanner<'q> {
    kernel: Kernel,
    queries: Vec<&'q [u64]>,
    /// `None` for a query that wants nothing.
    radii: Vec<Option<u32>>,
    screen: Option<Screen>,
    passed: Vec<Passed>,
    near: Vec<Near>,
}

impl<'q> Scanner<'q> {
    /// How many queries of so many `words` do well in one scanner.
    pub fn most_queries(words: usize) -> usize {
        LIST_BYTES / Self::bytes(1, words)
    }

    /// About the memory that it takes for so many `queries` of so many `words`.
    pub fn bytes(queries: usize, words: usize) -> usize {
        64 * queries * words
    }

    /// Rough nanoseconds for one of so many `queries` to be compared with one word that is in cache.
    pub fn word_cost(kernel: Kernel, queries: usize) -> f64 {
        if queries < LEAST_QUERIES_FOR_PLANES {
            return kernel.word_cost();
        }
        // Planes are quicker to read, and all queries share the cost of making them.
        kernel.word_cost() * (0.55 + 12.0 / queries as f64)
    }

    /// There must be a query. Each wants nothing until it [has a radius](Self::set_radius).
    pub fn new(kernel: Kernel, queries: Vec<&'q [u64]>) -> Self {
        let screen = (queries.len() >= LEAST_QUERIES_FOR_PLANES)
            .then(|| Screen::new(&queries, kernel.plane_words(queries[0].len())));
        let radii = vec![None; queries.len()];
        Self { kernel, queries, radii, screen, passed: Vec::new(), near: Vec::new() }
    }

    /// The size of tile that suits it best.
    pub fn tile_size(&self) -> usize {
        let plain = Panel::tile_size(self.queries[0].len());
        match &self.screen {
            Some(screen) => plain.next_multiple_of(screen.rows()),
            None => plain,
        }
    }

    #[inline]
    pub fn set_radius(&mut self, query: usize, radius: Option<u32>) {
        let previous = std::mem::replace(&mut self.radii[query], radius);
        if previous != radius
            && let Some(screen) = &mut self.screen
        {
            screen.set_radius(query, radius);
        }
    }

    /// Shows `visit` each query that has rows of `tile` within its radius, with some of those. One query's
    /// rows come in order. `visit` returns the query's radius from then on.
    pub fn scan<E>(
        &mut self,
        tile: Panel,
        mut visit: impl FnMut(usize, &[Near]) -> Result<Option<u32>, E>,
    ) -> Result<(), E> {
        let size = match &self.screen {
            Some(screen) => screen.rows(),
            None => Panel::tile_size(self.queries[0].len()),
        };
        for (first, piece) in tile.tiles(size) {
            // Planes cost the same however few rows they hold.
            let screen = self.screen.as_mut().filter(|_| piece.len() >= size / 4);
            let Some(screen) = screen else {
                for query in 0..self.queries.len() {
                    self.scan_rows(query, first, piece, &mut visit)?;
                }
                continue;
            };

            self.kernel.screen(screen, piece, &mut self.passed);
            for index in 0..self.passed.len() {
                let Passed { query, groups } = self.passed[index];
                for start in set_bits(groups.into()).map(|group| group * LANES) {
                    let group = piece.rows(start..start + LANES);
                    self.scan_rows(query as usize, first + start, group, &mut visit)?;
                }
            }
        }
        Ok(())
    }

    /// Scans for one query the `rows` that begin at `first` in the tile.
    #[inline(always)]
    fn scan_rows<E>(
        &mut self,
        query: usize,
        first: usize,
        rows: Panel,
        visit: &mut impl FnMut(usize, &[Near]) -> Result<Option<u32>, E>,
    ) -> Result<(), E> {
        let Some(radius) = self.radii[query] else { return Ok(()) };
        self.near.clear();
        self.kernel.scan(rows, self.queries[query], radius, &mut self.near);
        if !self.near.is_empty() {
            for near in &mut self.near {
                near.index += first as u32;
            }
            let radius = visit(query, &self.near)?;
            self.set_radius(query, radius);
        }
        Ok(())
    }
}
