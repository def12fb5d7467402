use std::cmp::Ordering;

/// What a table holds. The default record sorts before or with every other.
pub(crate) trait Record: Clone + Default + PartialEq + Send + Sync {
    /// Compares keys alone; a table holds one record per key.
    fn order(&self, other: &Self) -> Ordering;

    /// The key as bytes that sort the same way.
    fn fence(&self) -> Vec<u8>;

    /// A record with that key, good only for comparing.
    fn from_fence(fence: &[u8]) -> Option<Self>;

    /// How many leading records fit in `room` bytes, along with the fence that follows them.
    fn fitting(records: &[Self], room: usize) -> usize;

    fn encode(records: &[Self], out: &mut Vec<u8>);

    /// Returns `None` for a malformed payload.
    fn decode(payload: &[u8]) -> Option<Vec<Self>>;
}

/// The most records in one run, however well they pack.
pub const MAX_RUN_RECORDS: usize = 2048;

/// Splits `N` bytes off the front of `bytes`.
pub fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

/// Splits off a `u16` length and that many bytes.
pub fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u16::from_le_bytes(take(bytes)?);
    bytes.split_off(..usize::from(length))
}

pub fn put_counted(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as u16).to_le_bytes());
    out.extend(bytes);
}
