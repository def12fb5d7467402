//! Cuts an input into lines or other records, with their bytes as they are stored.

use std::io::{self, Read};
use std::ops::Range;

use super::encoding::Encoding;
use super::input::Input;

/// How much is asked of the input at once.
const READ_BYTES: usize = 64 << 10;
/// A line feed must come within so many bytes for a carriage return to be an ordinary character.
const FIRST_LINE_BYTES: usize = 4 << 20;
const LF: u16 = b'\n' as u16;
const CR: u16 = b'\r' as u16;

/// Why a cut ends.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// Where it should: for a line, after its break.
    Break,
    /// The input has ended.
    Input,
    /// The cut is as long as it may be.
    Limit,
}

/// Reads an input and hands it out one *cut* at a time.
///
/// Each of its methods may be called again after an error, such as that of a pipe with nothing to read.
pub struct Cutter<'a> {
    input: Input<'a>,
    pub encoding: Encoding,
    /// Whether a bare carriage return ends a line, as old Macintosh programs write them. The first
    /// line decides.
    pub has_bare_returns: Option<bool>,
    /// A table may have line feeds in its cells, and so they do not speak against bare returns.
    is_table: bool,
    buffer: Vec<u8>,
    /// The latest cut in the buffer. The next one starts where it ends.
    cut: Range<usize>,
    /// The next cut is known not to end before this offset in the buffer.
    scanned: usize,
    /// Where the bytes end that have been read into the buffer.
    filled: usize,
    is_at_end: bool,
}

impl<'a> Cutter<'a> {
    pub fn new(input: Input<'a>, encoding: Encoding, is_table: bool) -> Self {
        Self {
            input,
            encoding,
            has_bare_returns: None,
            is_table,
            buffer: Vec::new(),
            cut: 0..0,
            scanned: 0,
            filled: 0,
            is_at_end: false,
        }
    }

    /// The bytes of the latest cut.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.cut.clone()]
    }

    /// Cuts the next line with its break, or `limit` bytes of it. `None` at the end of the input.
    #[inline]
    pub fn cut_line(&mut self, limit: usize) -> io::Result<Option<End>> {
        let unit_bytes = self.encoding.unit_bytes();
        loop {
            let end = self.searchable_end(limit);
            if self.has_bare_returns.is_none() {
                self.look_for_bare_returns(end);
            }
            let other_break = if self.has_bare_returns == Some(true) { CR } else { LF };
            if let Some(at) = self.find([LF, other_break], self.scanned..end) {
                match (self.unit(at), self.unit(at + unit_bytes)) {
                    (Some(CR), Some(LF)) => return Ok(self.cut_at(at + 2 * unit_bytes, End::Break)),
                    // The line feed of a CRLF may be still to come.
                    (Some(CR), None) if !self.is_at_end => self.scanned = at,
                    _ => return Ok(self.cut_at(at + unit_bytes, End::Break)),
                }
            } else if end - self.cut.end >= limit {
                return Ok(self.cut_at(end, End::Limit));
            } else if self.is_at_end {
                return Ok(self.cut_rest());
            } else {
                self.scanned = end;
            }
            self.fill()?;
        }
    }

    /// Where the whole code units end that the next cut may have.
    #[inline]
    fn searchable_end(&self, limit: usize) -> usize {
        let odd = self.encoding.unit_bytes() - 1;
        self.cut.end + ((self.filled - self.cut.end).min(limit + odd) & !odd)
    }

    #[inline]
    fn cut_at(&mut self, offset: usize, end: End) -> Option<End> {
        self.cut = self.cut.end..offset;
        self.scanned = offset;
        Some(end)
    }

    /// Cuts what is left at the end of the input. `None` if nothing is.
    fn cut_rest(&mut self) -> Option<End> {
        let end = self.cut_at(self.filled, End::Input);
        if self.cut.is_empty() { None } else { end }
    }

    /// Decides `has_bare_returns`, if enough of the first line has been read.
    fn look_for_bare_returns(&mut self, end: usize) {
        let start = self.cut.end;
        let feed = self.find([LF; 2], self.scanned..end);
        if feed.is_some() || self.is_at_end || end - start >= FIRST_LINE_BYTES {
            let line = self.encoding.to_utf8(&self.buffer[start..feed.unwrap_or(end)]);
            let has_return = line.trim_ascii_end().contains(&b'\r');
            self.has_bare_returns = Some(has_return && (feed.is_none() || self.is_table));
            self.scanned = start;
        }
    }

    #[inline]
    fn unit(&self, at: usize) -> Option<u16> {
        self.encoding.first_unit(&self.buffer[at..self.filled])
    }

    /// The offset of the first code unit in `range` that is one of these two ASCII characters.
    #[inline]
    fn find(&self, wanted: [u16; 2], range: Range<usize>) -> Option<usize> {
        let first = range.start;
        let bytes = &self.buffer[range];
        let [a, b] = wanted.map(|unit| unit as u8);
        if !self.encoding.is_utf16() {
            return memchr::memchr2(a, b, bytes).map(|at| first + at);
        }
        // In UTF-16 such a byte may be half of another character.
        let mut units = memchr::memchr2_iter(a, b, bytes).map(|at| first + (at & !1));
        units.find(|&at| self.unit(at).is_some_and(|unit| wanted.contains(&unit)))
    }

    /// Drops what has been cut from the buffer, and reads once.
    fn fill(&mut self) -> io::Result<()> {
        let used = self.cut.end;
        if used > 0 {
            self.buffer.copy_within(used..self.filled, 0);
            self.scanned -= used;
            self.filled -= used;
            self.cut = 0..0;
        }
        self.buffer.resize(self.buffer.len().max(self.filled + READ_BYTES), 0);
        match self.input.read(&mut self.buffer[self.filled..][..READ_BYTES]) {
            Ok(0) => self.is_at_end = true,
            Ok(count) => self.filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

#[cfg(feature = "documents")]
impl Cutter<'_> {
    /// The first bytes of a file, before anything is cut.
    pub fn sample(&mut self) -> io::Result<&[u8]> {
        while self.filled < READ_BYTES && !self.is_at_end {
            self.fill()?;
        }
        Ok(&self.buffer[..self.filled.min(READ_BYTES)])
    }

    /// Cuts where `find_end` says. It sees each byte once, in stretches of whole code units, and
    /// returns how much of a stretch completes the cut.
    pub fn cut_by(
        &mut self,
        limit: usize,
        mut find_end: impl FnMut(&[u8]) -> Option<usize>,
    ) -> io::Result<Option<End>> {
        loop {
            let end = self.searchable_end(limit);
            if let Some(length) = find_end(&self.buffer[self.scanned..end]) {
                return Ok(self.cut_at(self.scanned + length, End::Break));
            } else if end - self.cut.end >= limit {
                return Ok(self.cut_at(end, End::Limit));
            } else if self.is_at_end {
                return Ok(self.cut_rest());
            }
            self.scanned = end;
            self.fill()?;
        }
    }

    /// [`Self::bytes`], to keep.
    pub fn take(&mut self) -> Vec<u8> {
        if self.cut.start > 0 || self.cut.len() < 16 * READ_BYTES {
            return self.bytes().to_vec();
        }
        // A long cut gets the buffer itself, so that it is in memory once.
        let rest = self.buffer.split_off(self.cut.end);
        self.filled -= self.cut.end;
        self.scanned = 0;
        self.cut = 0..0;
        std::mem::replace(&mut self.buffer, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a few bytes at a time, and now and then none yet.
    struct Trickle {
        bytes: io::Cursor<Vec<u8>>,
        rng: fastrand::Rng,
    }

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.rng.usize(..6) {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                count => self.bytes.read(&mut buffer[..count]),
            }
        }
    }

    #[test]
    fn gives_the_lines_that_were_written_however_they_arrive() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..3000 {
            let mark = rng.choice([&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"]).unwrap();
            let end = rng.choice(["\n", "\r\n", "\r"]).unwrap();
            let mut line = |_| {
                // In UTF-16 these have the bytes of a line break.
                let letter =
                    |_| rng.choice(['a', '\u{a0a}', '\u{d00}', '\u{a00}', '\u{100}']).unwrap();
                let text = String::from_iter((0..5).map(letter)) + end;
                match mark {
                    b"\xff\xfe" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                    b"\xfe\xff" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                    _ => text.into_bytes(),
                }
            };
            let lines = Vec::from_iter((0..4).map(&mut line));
            let input = Trickle { bytes: io::Cursor::new(lines.concat()), rng: rng.fork() };
            let mut cutter = Cutter::new(Box::new(input), Encoding::marked(mark).unwrap().0, false);
            let mut found = Vec::new();
            while let Some(cut) = cutter.cut_line(100).transpose() {
                found.extend(cut.map(|_| cutter.bytes().to_vec()));
            }
            assert_eq!(found, lines);
        }
    }
}
