//! A tile turned on its side, which tells many queries where a scan is worth their while.
//!
//! *Plane* b holds bit b of every row, as it differs from a centre c. With S the bits in which a query
//! differs from c,
//!
//! ```text
//! distance(query, x) = distance(c, x) + |S| − 2 × (the bits of S in which x differs from c)
//! ```
//!
//! So a query reads only the planes of S, and carry-save adders sum them for all rows at once. That
//! needs no popcount, and this one body serves every instruction set.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, must_cast};

use super::matches::set_bits;
use super::panel::{LANES, Panel};

/// A query's list of planes is padded to a multiple of this.
const STEP: usize = 16;

/// The widest plane. Planes that lie across cache lines would take twice as long to load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Aligned([u64; 8]);

/// Gives the sum and the carry of three vectors, bit by bit.
pub(super) trait Adder<V>: Fn(V, V, V) -> (V, V) + Copy {}

impl<V, F: Fn(V, V, V) -> (V, V) + Copy> Adder<V> for F {}

/// The binary digits of a number for each row, the lowest first.
struct Counter<'a, V, Add, const DIGITS: usize> {
    digits: [V; DIGITS],
    add: Add,
    planes: &'a [V],
}

/// A query, and the groups of a tile in which it has a row within its radius, as bits.
#[derive(Clone, Copy, Default)]
pub struct Passed {
    pub query: u32,
    pub groups: u32,
}

/// A query's stretch of the offsets: the digits of its threshold, and then its planes.
struct Selection {
    query: u32,
    offsets: Range<usize>,
    differing_bits: u32,
}

/// Queries, and the planes of one tile.
pub struct Screen {
    centre: Vec<u64>,
    /// The words in one plane.
    plane_words: usize,
    /// Enough for a signed difference of two distances.
    digits: usize,
    /// A plane for each bit; one of zeros and one of ones; and the digits of −1 − distance(c, x).
    planes: Vec<Aligned>,
    /// Each is where a plane starts, in words: that of every bit, and then the selections.
    offsets: Vec<u16>,
    /// By the lengths of their lists, so that the CPU foresees where each loop ends.
    selections: Vec<Selection>,
    /// For each query, the index of its selection.
    selection_of: Vec<usize>,
}

impl Screen {
    /// No row passes for a query until it [has a radius](Self::set_radius).
    pub fn new(queries: &[&[u64]], plane_words: usize) -> Self {
        let centre = majority(queries);
        let bits = 64 * centre.len();
        let digits = (bits.next_power_of_two().ilog2() as usize + 2).next_multiple_of(2);
        let offset = |plane: usize| (plane * plane_words) as u16;
        let zeros = offset(bits);
        let mut offsets = Vec::from_iter((0..bits).map(offset));
        let differing_bits = |query: usize| -> u32 {
            queries[query].iter().zip(&centre).map(|(a, b)| (a ^ b).count_ones()).sum()
        };
        let mut order = Vec::from_iter(0..queries.len());
        order.sort_by_cached_key(|&query| differing_bits(query));

        let mut selections = Vec::new();
        let mut selection_of = vec![0; queries.len()];
        for query in order {
            let start = offsets.len();
            let differing_bits = differing_bits(query);
            offsets.resize(start + digits, zeros);
            for (word, (asked, common)) in queries[query].iter().zip(&centre).enumerate() {
                offsets.extend(set_bits(asked ^ common).map(|bit| offset(64 * word + bit)));
            }
            let padded = (differing_bits as usize).next_multiple_of(STEP);
            offsets.resize(start + digits + padded, zeros);
            selection_of[query] = selections.len();
            let query = query as u32;
            selections.push(Selection { query, offsets: start..offsets.len(), differing_bits });
        }

        let mut planes = vec![Aligned::zeroed(); ((bits + 2 + digits) * plane_words).div_ceil(8)];
        cast_slice_mut(&mut planes)[(bits + 1) * plane_words..][..plane_words].fill(u64::MAX);
        let mut screen =
            Self { centre, plane_words, digits, planes, offsets, selections, selection_of };
        for query in 0..queries.len() {
            screen.set_radius(query, None);
        }
        screen
    }

    /// The most rows in a tile.
    pub fn rows(&self) -> usize {
        64 * self.plane_words
    }

    #[cfg(target_arch = "x86_64")]
    pub(super) fn plane_words(&self) -> usize {
        self.plane_words
    }

    fn bits(&self) -> usize {
        64 * self.centre.len()
    }

    /// `None` lets no row pass.
    pub fn set_radius(&mut self, query: usize, radius: Option<u32>) {
        let bits = self.bits();
        let selection = &self.selections[self.selection_of[query]];
        let bound = radius.map_or(0, |radius| radius.min(bits as u32) + 1);
        let threshold = bound.wrapping_sub(selection.differing_bits);
        // Each digit of the threshold is the plane of zeros or that of ones.
        for digit in 0..self.digits {
            let plane = bits + (threshold >> digit & 1) as usize;
            self.offsets[selection.offsets.start + digit] = (plane * self.plane_words) as u16;
        }
    }

    /// Turns `tile` on its side, and lists the queries that have a row in it. Padding may pass too.
    /// A vector `V` has `WORDS` words, as the planes do.
    #[inline(always)]
    pub(super) fn run<V: Pod, const WORDS: usize>(
        &mut self,
        add: impl Adder<V>,
        tile: Panel,
        out: &mut Vec<Passed>,
    ) {
        assert!(WORDS == self.plane_words && size_of::<V>() == 8 * WORDS);
        self.fill_planes::<WORDS>(tile);
        match self.digits {
            8 => self.list_passing::<V, WORDS, 8>(add, out),
            10 => self.list_passing::<V, WORDS, 10>(add, out),
            12 => self.list_passing::<V, WORDS, 12>(add, out),
            _ => self.list_passing::<V, WORDS, 14>(add, out),
        }
    }

    /// Bit i of a plane's word w stands for row i × `WORDS` + w.
    #[inline(always)]
    fn fill_planes<const WORDS: usize>(&mut self, tile: Panel) {
        let planes = cast_slice_mut::<_, u64>(&mut self.planes).as_chunks_mut::<WORDS>().0;
        let squares = planes.as_chunks_mut::<64>().0;
        for (word, (square, common)) in squares.iter_mut().zip(&self.centre).enumerate() {
            let lines = square.as_flattened_mut().as_chunks_mut::<LANES>().0;
            lines.iter_mut().skip(tile.len().div_ceil(LANES)).for_each(|line| line.fill(0));
            for (line, (_, first_line)) in lines.iter_mut().zip(tile.groups(self.centre.len())) {
                for (target, stored) in line.iter_mut().zip(tile.line(first_line + word)) {
                    *target = stored ^ common;
                }
            }
            swap_corners::<WORDS, 32>(square);
            swap_corners::<WORDS, 16>(square);
            swap_corners::<WORDS, 8>(square);
            swap_corners::<WORDS, 4>(square);
            swap_corners::<WORDS, 2>(square);
            swap_corners::<WORDS, 1>(square);
        }
    }

    /// Sums the planes of each query, and lists those that have a row within their radius.
    // Unoptimised, inlined calls share no stack slots, and all of them would overflow a thread's stack.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn list_passing<V: Pod, const WORDS: usize, const DIGITS: usize>(
        &mut self,
        add: impl Adder<V>,
        out: &mut Vec<Passed>,
    ) {
        let bits = self.bits();
        let planes: &[V] = cast_slice(&self.planes);
        let zeros = planes[bits];
        let ones = planes[bits + 1];
        let invert = |plane: V| add(plane, ones, zeros).0;

        // Halving 2 × distance(c, x) and inverting it gives −1 − distance(c, x).
        let mut twice_to_centre = Counter { digits: [zeros; DIGITS], add, planes };
        twice_to_centre.add_twice(&self.offsets[..bits]);
        let mut start = [ones; DIGITS];
        for digit in 1..DIGITS {
            start[digit - 1] = invert(twice_to_centre.digits[digit]);
        }
        cast_slice_mut(&mut self.planes)[bits + 2..][..DIGITS].copy_from_slice(&start);

        let planes: &[V] = cast_slice(&self.planes);
        out.clear();
        for selection in &self.selections {
            let offsets = &self.offsets[selection.offsets.clone()];
            let (threshold, selected) = offsets.split_at(DIGITS);
            let mut counter = Counter { digits: [zeros; DIGITS], add, planes };
            // Loading them anew for each query leaves the registers to the adders.
            counter.digits.copy_from_slice(&planes[bits + 2..][..DIGITS]);
            counter.add_number(threshold);
            counter.add_twice(selected);
            // The sum is now radius − distance, and its top digit is its sign.
            let near: [u64; WORDS] = must_cast(invert(counter.digits[DIGITS - 1]));
            let rows = near.iter().fold(0, |any, word| any | word);
            if rows != 0 {
                let groups = set_bits(rows).fold(0, |set, bit| set | 1 << (bit * WORDS / LANES));
                out.push(Passed { query: selection.query, groups });
            }
        }
    }
}

impl<V: Pod, Add: Adder<V>, const DIGITS: usize> Counter<'_, V, Add, DIGITS> {
    #[inline(always)]
    fn plane(&self, offset: &u16) -> V {
        // SAFETY: `offset` is a reference. As a plain read, the compiler would fetch several as a vector,
        // and take longer to part them.
        let offset = usize::from(unsafe { std::ptr::read_volatile(offset) });
        // SAFETY: a `Screen` holds only offsets of its own planes, and `run` has checked that a `V` is one.
        unsafe { self.planes.as_ptr().byte_add(8 * offset).read() }
    }

    /// Adds `a` and `b` to a digit, and returns the carry.
    #[inline(always)]
    fn carry(&mut self, digit: usize, a: V, b: V) -> V {
        let (sum, carry) = (self.add)(self.digits[digit], a, b);
        self.digits[digit] = sum;
        carry
    }

    /// Adds four planes at digit 1, and returns the carry out of digit 2. Each of the next functions
    /// takes twice as many planes, and goes one digit further.
    #[inline(always)]
    fn carry_of_four(&mut self, offsets: &[u16]) -> V {
        let first = self.carry(1, self.plane(&offsets[0]), self.plane(&offsets[1]));
        let second = self.carry(1, self.plane(&offsets[2]), self.plane(&offsets[3]));
        self.carry(2, first, second)
    }

    #[inline(always)]
    fn carry_of_eight(&mut self, offsets: &[u16]) -> V {
        let first = self.carry_of_four(&offsets[..4]);
        let second = self.carry_of_four(&offsets[4..]);
        self.carry(3, first, second)
    }

    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn carry_of_sixteen(&mut self, offsets: &[u16]) -> V {
        let first = self.carry_of_eight(&offsets[..8]);
        let second = self.carry_of_eight(&offsets[8..]);
        self.carry(4, first, second)
    }

    #[inline(always)]
    fn carry_of_thirty_two(&mut self, offsets: &[u16]) -> V {
        let first = self.carry_of_sixteen(&offsets[..16]);
        let second = self.carry_of_sixteen(&offsets[16..]);
        self.carry(5, first, second)
    }

    /// Adds `carry` at digit `FROM`, and carries on to the top.
    #[inline(always)]
    fn ripple<const FROM: usize>(&mut self, mut carry: V) {
        for digit in FROM..DIGITS {
            carry = self.carry(digit, carry, V::zeroed());
        }
    }

    /// Adds 2 for each set bit of some planes, whose number is a multiple of [`STEP`].
    #[inline(always)]
    fn add_twice(&mut self, offsets: &[u16]) {
        let (long_steps, rest) = offsets.as_chunks::<64>();
        for offsets in long_steps {
            let first = self.carry_of_thirty_two(&offsets[..32]);
            let second = self.carry_of_thirty_two(&offsets[32..]);
            let carry = self.carry(6, first, second);
            self.ripple::<7>(carry);
        }
        for offsets in rest.as_chunks::<STEP>().0 {
            let carry = self.carry_of_sixteen(offsets);
            self.ripple::<5>(carry);
        }
    }

    /// Adds the number whose digits are at `offsets`.
    #[inline(always)]
    fn add_number(&mut self, offsets: &[u16]) {
        let mut carry = V::zeroed();
        for (digit, offset) in offsets[..DIGITS].iter().enumerate() {
            carry = self.carry(digit, carry, self.plane(offset));
        }
    }
}

/// The adder for planes of two vectors, which keep more of the CPU busy.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn doubled<V: Copy>(add: impl Adder<V>) -> impl Adder<[V; 2]> {
    #[inline(always)]
    move |a, b, c| {
        let (low_sum, low_carry) = add(a[0], b[0], c[0]);
        let (high_sum, high_carry) = add(a[1], b[1], c[1]);
        ([low_sum, high_sum], [low_carry, high_carry])
    }
}

/// One stage of transposing 64 × 64 bits in each lane: in each square of twice `SIDE`, the upper right
/// and the lower left quarter change places.
#[inline(always)]
fn swap_corners<const WORDS: usize, const SIDE: usize>(square: &mut [[u64; WORDS]; 64]) {
    let low_bits = u64::MAX / ((1 << SIDE) + 1);
    for rows in square.chunks_exact_mut(2 * SIDE) {
        let (upper, lower) = rows.split_at_mut(SIDE);
        for (upper, lower) in upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut()) {
            let difference = (*upper >> SIDE ^ *lower) & low_bits;
            *upper ^= difference << SIDE;
            *lower ^= difference;
        }
    }
}

/// The bits that most of a few of `queries` have. As the centre, it leaves them the fewest planes to read.
fn majority(queries: &[&[u64]]) -> Vec<u64> {
    let sample = Vec::from_iter(queries.iter().step_by(queries.len().div_ceil(64)));
    let is_common = |word: usize, bit: usize| {
        2 * sample.iter().filter(|query| query[word] >> bit & 1 == 1).count() > sample.len()
    };
    let word = |word| (0..64).fold(0, |bits, bit| bits | u64::from(is_common(word, bit)) << bit);
    (0..queries[0].len()).map(word).collect()
}
