//! Reading and writing the little-endian fields of records and pages. A read gives `None` if the
//! bytes end too soon.

/// Splits `N` bytes off the front of `bytes`.
pub fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

pub fn take_u16(bytes: &mut &[u8]) -> Option<u16> {
    take(bytes).map(u16::from_le_bytes)
}

pub fn take_u64(bytes: &mut &[u8]) -> Option<u64> {
    take(bytes).map(u64::from_le_bytes)
}

/// Splits off a `u16` length and that many bytes.
pub fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_u16(bytes)?;
    bytes.split_off(..usize::from(length))
}

/// As [`take_counted`], for bytes that must be UTF-8.
pub fn take_text(bytes: &mut &[u8]) -> Option<String> {
    String::from_utf8(take_counted(bytes)?.into()).ok()
}

/// Appends what [`take_counted`] reads.
pub fn put_counted(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as u16).to_le_bytes());
    out.extend(bytes);
}

pub fn u32_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

pub fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub fn u128_at(bytes: &[u8], offset: usize) -> Option<u128> {
    Some(u128::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
