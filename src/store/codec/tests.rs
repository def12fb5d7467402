//! Each check of a decoder, at its limit and one step past it.

use std::path::Path;

use super::record::MAX_RUN_RECORDS;
use super::{Codec, Entries, Postings, columns, decode_header, encode_header};
use crate::store::header::{Header, Version};
use crate::{IdKind, Width};

fn header(version: Version) -> Header {
    let recipe = Some("words".to_owned());
    let header = Header::new(Width::new(64).unwrap(), 4, IdKind::Text, recipe);
    Header { version, next_serial: 1000, highest_id: Some(7), ..header }
}

fn reads_back(version: Version, change: impl FnOnce(&mut Header)) -> bool {
    let (mut header, mut bytes) = (header(version), Vec::new());
    change(&mut header);
    encode_header(&header, &mut bytes);
    decode_header(Path::new(""), &bytes).map(|read| assert_eq!(read, header)).is_ok()
}

#[test]
fn a_header_is_read_up_to_each_limit() {
    type Setter = fn(&mut Header, u64);
    let limits: [(Setter, u64); 7] = [
        (|header, n| header.tables = n as u32, 8),
        (|header, n| header.entries = n, 1 << 48),
        (|header, n| header.commit = n, (1 << 63) - 1),
        (|header, n| header.next_serial = n, (1 << 63) - 1),
        (|header, n| header.sorted_serials = (0..n).map(|at| at..at + 1).collect(), 64),
        (|header, n| header.sorted_serials = vec![0..5, 5..n], 1000),
        (|header, n| header.sorted_serials = vec![0..n, 70..80], 70),
    ];
    for (set, limit) in limits {
        assert!(reads_back(Version::Two, |header| set(header, limit)), "{limit}");
        assert!(!reads_back(Version::Two, |header| set(header, limit + 1)), "{limit}");
    }
}

#[test]
fn version_1_has_three_widths_and_always_tables() {
    for (version, is_free) in [(Version::One, false), (Version::Two, true)] {
        assert!(reads_back(version, |_| {}));
        assert_eq!(reads_back(version, |header| header.tables = 0), is_free);
        assert_eq!(reads_back(version, |header| header.width = Width::new(72).unwrap()), is_free);
    }
}

#[test]
fn a_header_of_another_length_is_refused() {
    for version in [Version::One, Version::Two] {
        let mut bytes = Vec::new();
        encode_header(&header(version), &mut bytes);
        let whole = bytes.len();
        bytes.extend([0; 15]);
        for length in 0..=bytes.len() {
            assert_eq!(decode_header(Path::new(""), &bytes[..length]).is_ok(), length == whole);
        }
    }
}

#[test]
fn columns_must_fill_their_payload_and_no_count_may_exceed_a_run() {
    let payload = |records: &[[u64; 2]]| {
        let mut payload = Vec::new();
        columns::encode::<2, false>(records, &mut payload);
        payload
    };
    // Equal records take no room, so only the limit keeps their count from asking for memory.
    assert!(Postings.decode(&payload(&[[1, 2]; MAX_RUN_RECORDS])).is_some());
    assert!(Postings.decode(&payload(&[[1, 2]; MAX_RUN_RECORDS + 1])).is_none());

    let sound = payload(&[[1, 2], [u64::MAX, 900], [7, 3]]);
    let read = Postings.decode(&sound).unwrap();
    assert!(read.iter().map(|posting| posting.key).eq([1, u64::MAX, 7]));
    assert!(read.iter().map(|posting| posting.serial).eq([2, 900, 3]));
    for place in [0, sound.len() - 10, sound.len() - 1] {
        for step in [1, u8::MAX] {
            let mut forged = sound.clone();
            forged[place] = forged[place].wrapping_add(step);
            assert!(Postings.decode(&forged).is_none(), "byte {place}");
        }
    }
}

#[test]
fn entries_need_a_serial_for_each_fingerprint() {
    let (codec, mut payload) = (Entries::of(&header(Version::Two)), Vec::new());
    codec.encode(&[5, 50, 6, 60], &mut payload);
    assert_eq!(codec.decode(&payload).unwrap(), [5, 50, 6, 60]);
    // Consecutive serials take no room, so their column is sound with any count.
    payload[2 + 16] = 3;
    assert!(codec.decode(&payload).is_none());
}
