//! An array of numbers, packed to the bits that the largest needs.
//!
//! Number `n` takes the bits from `n × bits` on, counted from the least significant of the first
//! word. One more word follows the last that is full, so that each can be read as two words.

use std::sync::Arc;

use crate::Result;
use crate::store::{Buffer, Part, PartWriter, Sink, Written};
use crate::support::spill::Paged;

pub fn bits_for(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

pub fn words_for(count: usize, bits: u32) -> usize {
    if bits == 0 { 0 } else { count * bits as usize / 64 + 2 }
}

pub struct Numbers {
    pub part: Part,
    pub bits: u32,
}

impl Numbers {
    #[inline(always)]
    pub fn get(&self, index: usize, buffer: &mut Buffer) -> Result<u64> {
        if self.bits == 0 {
            return Ok(0);
        }
        let bit = index * self.bits as usize;
        let words = self.part.words(bit / 64..bit / 64 + 2, buffer)?;
        let both = u128::from(words[1]) << 64 | u128::from(words[0]);
        Ok((both >> (bit % 64)) as u64 & u64::MAX >> (64 - self.bits))
    }

    pub fn prefetch(&self, index: usize) {
        self.part.prefetch(index * self.bits as usize / 64, 1);
    }
}

pub struct NumberWriter {
    part: PartWriter,
    bits: u32,
    /// The word that is being filled, from its low end.
    unwritten: u64,
    unwritten_bits: u32,
}

impl NumberWriter {
    /// `bits` is at least 1.
    pub fn new(sink: &Arc<Sink>, expected: usize, bits: u32) -> Self {
        Self { part: sink.writer(words_for(expected, bits)), bits, unwritten: 0, unwritten_bits: 0 }
    }

    #[inline]
    pub fn push(&mut self, number: u64) -> Result<()> {
        self.unwritten |= number << self.unwritten_bits;
        self.unwritten_bits += self.bits;
        if self.unwritten_bits >= 64 {
            self.part.push(self.unwritten)?;
            self.unwritten_bits -= 64;
            self.unwritten = number.unbounded_shr(self.bits - self.unwritten_bits);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Written> {
        self.part.extend(&[self.unwritten, 0])?;
        self.part.finish()
    }
}

/// Holds numbers that never fall, until the last one tells how many bits they need.
pub struct Rising {
    /// Those after the leading zeros.
    numbers: Paged<u64>,
    zeros: u32,
    pub last: u64,
}

impl Rising {
    pub fn new(memory: usize) -> Self {
        Self { numbers: Paged::new(memory), zeros: 0, last: 0 }
    }

    /// After the first number that is not 0, no index may be left out.
    #[inline]
    pub fn put(&mut self, index: u32, number: u64) -> Result<()> {
        if number > 0 {
            if self.last == 0 {
                self.zeros = index;
            }
            self.last = number;
            *self.numbers.at((index - self.zeros).into())? = number;
        }
        Ok(())
    }

    pub fn finish(mut self, count: u32, sink: &Arc<Sink>) -> Result<Written> {
        if self.last == 0 {
            return sink.writer(0).finish();
        }
        let mut writer = NumberWriter::new(sink, count as usize, bits_for(self.last));
        for _ in 0..self.zeros {
            writer.push(0)?;
        }
        for index in 0..count - self.zeros {
            writer.push(*self.numbers.at(index.into())?)?;
        }
        writer.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_size_come_back() {
        let mut rng = fastrand::Rng::with_seed(7);
        let sink = Sink::new(None);
        for bits in 1..=64 {
            let numbers =
                Vec::from_iter((0..rng.usize(1..300)).map(|_| rng.u64(..) >> (64 - bits)));
            let mut writer = NumberWriter::new(&sink, 0, bits);
            for &number in &numbers {
                writer.push(number).unwrap();
            }
            let packed = Numbers { part: sink.open(writer.finish().unwrap()).unwrap(), bits };
            let get = |index| packed.get(index, &mut Buffer::default()).unwrap();
            assert_eq!(Vec::from_iter((0..numbers.len()).map(get)), numbers);
            assert_eq!(packed.part.len(), words_for(numbers.len(), bits));
        }
    }
}
