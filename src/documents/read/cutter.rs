//! Cuts an input into lines, with their bytes as they are stored.

use std::io::{self, Read};
use std::ops::Range;

use super::decode::Units;
use crate::io::input::Input;

const CHUNK: usize = 64 << 10;
/// A line feed must come within so many bytes for a carriage return to be an ordinary character.
const FIRST_LINE_BYTES: usize = 4 << 20;
const LF: u16 = b'\n' as u16;
const CR: u16 = b'\r' as u16;

/// Why a line ends.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Break,
    Input,
    Limit,
}

pub struct Cutter {
    input: Input<'static>,
    pub units: Units,
    /// Whether a bare carriage return ends a line, as old Macintosh programs write them. The first
    /// line decides.
    pub has_bare_returns: Option<bool>,
    /// A table may have line feeds in its cells, and so they do not speak against bare returns.
    is_table: bool,
    buffer: Vec<u8>,
    /// In the buffer: where the next line starts, how far it has no break, and where the bytes end.
    start: usize,
    scanned: usize,
    filled: usize,
    is_at_end: bool,
}

impl Cutter {
    pub fn new(input: Input<'static>, units: Units, is_table: bool) -> Self {
        let (has_bare_returns, buffer, start, scanned, filled, is_at_end) = Default::default();
        Self { input, units, has_bare_returns, is_table, buffer, start, scanned, filled, is_at_end }
    }

    /// The first bytes of a file, before any line is taken.
    pub fn sample(&mut self) -> io::Result<&[u8]> {
        while self.filled < CHUNK && !self.is_at_end {
            self.fill()?;
        }
        Ok(&self.buffer[..self.filled.min(CHUNK)])
    }

    /// The next line with its break, or `limit` bytes of it. It may be called again after an error.
    pub fn next(&mut self, limit: usize) -> io::Result<Option<(Vec<u8>, End)>> {
        let size = self.units.size();
        let limit = limit.next_multiple_of(size);
        loop {
            let end = self.start + ((self.filled - self.start) & !(size - 1)).min(limit);
            if self.has_bare_returns.is_none() {
                self.look_for_bare_returns(end);
            }
            let other_break = if self.has_bare_returns == Some(true) { CR } else { LF };
            if let Some(at) = self.find([LF, other_break], self.scanned..end) {
                match (self.unit(at), self.unit(at + size)) {
                    (Some(CR), Some(LF)) => {
                        return Ok(Some((self.take(at + 2 * size), End::Break)));
                    }
                    (Some(CR), None) if !self.is_at_end => self.scanned = at,
                    _ => return Ok(Some((self.take(at + size), End::Break))),
                }
            } else if end - self.start == limit {
                return Ok(Some((self.take(end), End::Limit)));
            } else if self.is_at_end {
                return Ok((self.start < self.filled).then(|| (self.take(self.filled), End::Input)));
            } else {
                self.scanned = end;
            }
            self.fill()?;
        }
    }

    fn look_for_bare_returns(&mut self, end: usize) {
        let feed = self.find([LF; 2], self.scanned..end);
        if feed.is_some() || self.is_at_end || end - self.start >= FIRST_LINE_BYTES {
            let line = self.units.narrow(&self.buffer[self.start..feed.unwrap_or(end)]);
            let has_return = line.trim_ascii_end().contains(&b'\r');
            self.has_bare_returns = Some(has_return && (feed.is_none() || self.is_table));
            self.scanned = self.start;
        }
    }

    fn unit(&self, at: usize) -> Option<u16> {
        self.units.first(&self.buffer[at..self.filled])
    }

    #[inline]
    fn find(&self, wanted: [u16; 2], range: Range<usize>) -> Option<usize> {
        let (first, mask) = (range.start, !(self.units.size() - 1));
        let found = memchr::memchr2_iter(wanted[0] as u8, wanted[1] as u8, &self.buffer[range]);
        let mut units = found.map(|at| first + (at & mask));
        units.find(|&at| self.unit(at).is_some_and(|unit| wanted.contains(&unit)))
    }

    fn take(&mut self, end: usize) -> Vec<u8> {
        if self.start > 0 || end < 16 * CHUNK {
            self.scanned = end;
            return self.buffer[std::mem::replace(&mut self.start, end)..end].to_vec();
        }
        // A long line gets the buffer itself, so that it is in memory once.
        let rest = self.buffer.split_off(end);
        (self.scanned, self.filled) = (0, self.filled - end);
        std::mem::replace(&mut self.buffer, rest)
    }

    fn fill(&mut self) -> io::Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.filled, 0);
            (self.scanned, self.filled) = (self.scanned - self.start, self.filled - self.start);
            self.start = 0;
        }
        self.buffer.resize(self.buffer.len().max(self.filled + CHUNK), 0);
        match self.input.read(&mut self.buffer[self.filled..][..CHUNK]) {
            Ok(count) => (self.filled, self.is_at_end) = (self.filled + count, count == 0),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a few bytes at a time, and now and then none yet.
    struct Trickle(io::Cursor<Vec<u8>>, fastrand::Rng);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.1.usize(..6) {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                count => self.0.read(&mut buffer[..count]),
            }
        }
    }

    #[test]
    fn gives_the_lines_that_were_written_however_they_arrive() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..3000 {
            let units = rng.choice([Units::Bytes, Units::Utf16Le, Units::Utf16Be]).unwrap();
            let end = rng.choice(["\n", "\r\n", "\r"]).unwrap();
            let mut line = |_| {
                // In UTF-16 these have the bytes of a line break.
                let letter =
                    |_| rng.choice(['a', '\u{a0a}', '\u{d00}', '\u{a00}', '\u{100}']).unwrap();
                let text = String::from_iter((0..5).map(letter)) + end;
                match units {
                    Units::Bytes => text.into_bytes(),
                    Units::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                    Units::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                }
            };
            let lines = Vec::from_iter((0..4).map(&mut line));
            let input = Trickle(io::Cursor::new(lines.concat()), rng.fork());
            let (mut cutter, mut found) = (Cutter::new(Box::new(input), units, false), Vec::new());
            while let Some(line) = cutter.next(100).transpose() {
                found.extend(line.map(|(bytes, _)| bytes));
            }
            assert_eq!(found, lines);
        }
    }
}
