//! Compares any number of queries with one tile after another.

use super::dispatch::Kernel;
use super::matches::{Near, set_bits};
use super::panel::{LANES, Panel};
use super::planes::{Passed, Screen};

/// Fewer queries do not repay turning a tile on its side.
const LEAST_QUERIES_FOR_PLANES: usize = 24;
/// The queries' lists of planes take a byte for each bit, and should stay in the CPU's caches.
const LIST_BYTES: usize = 1 << 20;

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
        match queries < LEAST_QUERIES_FOR_PLANES {
            true => kernel.word_cost(),
            false => kernel.word_cost() * (0.55 + 12.0 / queries as f64),
        }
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
        self.screen.as_ref().map_or(plain, |screen| plain.next_multiple_of(screen.rows()))
    }

    #[inline]
    pub fn set_radius(&mut self, query: usize, radius: Option<u32>) {
        if std::mem::replace(&mut self.radii[query], radius) != radius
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
        let size =
            self.screen.as_ref().map_or(Panel::tile_size(self.queries[0].len()), Screen::rows);
        for (first, part) in tile.tiles(size) {
            // Planes cost the same however few rows they hold.
            let screen = self.screen.as_mut().filter(|_| part.len() >= size / 4);
            let Some(screen) = screen else {
                for query in 0..self.queries.len() {
                    self.scan_rows(query, first, part, &mut visit)?;
                }
                continue;
            };
            self.kernel.screen(screen, part, &mut self.passed);
            for position in 0..self.passed.len() {
                let Passed { query, groups } = self.passed[position];
                for start in set_bits(groups.into()).map(|group| group * LANES) {
                    let group = part.rows(start..start + LANES);
                    self.scan_rows(query as usize, first + start, group, &mut visit)?;
                }
            }
        }
        Ok(())
    }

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
            self.near.iter_mut().for_each(|near| near.index += first as u32);
            let radius = visit(query, &self.near)?;
            self.set_radius(query, radius);
        }
        Ok(())
    }
}
