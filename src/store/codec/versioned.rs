//! Chooses the bytes of the file's own version.

use std::path::Path;

use super::bytes::take;
use super::record::{Codec, PAGE_BYTES};
use super::{metadata, v1, v2};
use crate::store::header::{Header, Version};
use crate::{Error, Result, Width};

pub fn encode_header(header: &Header, out: &mut Vec<u8>) {
    out.extend((header.version as u32).to_le_bytes());
    match header.version {
        Version::One => metadata::encode(header, out),
        Version::Two => v2::encode_header(header, out),
    }
}

pub fn decode_header(path: &Path, mut payload: &[u8]) -> Result<Header> {
    let header = match take(&mut payload).map(u32::from_le_bytes) {
        None | Some(0) => None,
        Some(1) => v1::decode_header(&mut payload),
        Some(2) => v2::decode_header(&mut payload),
        Some(found) => {
            let supported = Version::NEWEST as u32;
            return Err(Error::NewerFormat { path: path.into(), found, supported });
        }
    };
    let header = header.filter(|header| payload.is_empty() && header.is_within_limits());
    header.ok_or_else(|| Error::damaged(path, "its metadata is malformed"))
}

/// In memory an entry is its serial, then the words of its fingerprint.
#[derive(Clone, Copy)]
pub(crate) struct Entries {
    version: Version,
    width: Width,
}

impl Entries {
    pub fn of(header: &Header) -> Self {
        Self { version: header.version, width: header.width }
    }

    /// Appends the entries whose serials lie in `range`, both ends included.
    pub fn decode_range(
        self,
        payload: &[u8],
        range: (u64, u64),
        cells: &mut Vec<u64>,
    ) -> Option<()> {
        match self.version {
            Version::One => v1::decode_entries(self.width, payload, range, cells),
            Version::Two => v2::decode_entries(self.width, payload, range, cells),
        }
    }
}

impl Codec for Entries {
    type Cell = u64;

    #[inline]
    fn stride(self) -> usize {
        1 + self.width.words()
    }

    fn run_bytes(self) -> usize {
        match self.version {
            Version::One => PAGE_BYTES,
            Version::Two => v2::entry_run_bytes(self.width),
        }
    }

    fn fitting(self, cells: &[u64], room: usize) -> usize {
        let room = room.saturating_sub(size_of::<u64>());
        match self.version {
            Version::One => v1::fitting_entries(self.width, cells, room),
            Version::Two => v2::fitting_entries(self.width, cells, room),
        }
    }

    fn encode(self, cells: &[u64], out: &mut Vec<u8>) {
        match self.version {
            Version::One => v1::encode_entries(self.width, cells, out),
            Version::Two => v2::encode_entries(self.width, cells, out),
        }
    }

    fn decode(self, payload: &[u8]) -> Option<Vec<u64>> {
        let mut cells = Vec::new();
        self.decode_range(payload, (0, u64::MAX), &mut cells).map(|()| cells)
    }
}
