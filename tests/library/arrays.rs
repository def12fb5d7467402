//! Fingerprints as bytes: raw files and NumPy's arrays.

use std::io::Write;

use fastrand::Rng;
use hamdex::Error;
use hamdex::formats::{Format, Notation, ReadOptions, Reader, Writer};

use crate::formats::{A, B, assert_refused, named, read_with, with};
use crate::support::reference::TestBits;

#[test]
fn arrays_that_numpy_wrote() {
    fn open<F: TestBits>(name: &str) -> Result<Vec<F>, Error> {
        let path = format!("{}/tests/fixtures/npy/{name}.npy", env!("CARGO_MANIFEST_DIR"));
        Reader::open(path, &ReadOptions::default())?
            .entries::<F, u64>(0)
            .map(|entry| Ok(entry?.1))
            .collect()
    }
    for name in ["uint64", "int64", "big-endian", "version-2", "bytes-8"] {
        assert_eq!(open::<u64>(name).unwrap(), [A, B], "{name}");
    }
    let counting = |start: u8| std::array::from_fn::<u8, 32, _>(|byte| start + byte as u8);
    assert_eq!(open::<[u8; 32]>("bytes-32").unwrap(), [counting(0), counting(32)]);
    assert_eq!(open::<u128>("bytes-16").unwrap()[0], 0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f);
    for (name, cause) in [("float64", "<f8"), ("fortran", "Fortran")] {
        assert!(open::<u64>(name).unwrap_err().to_string().contains(cause));
    }

    let theirs = include_bytes!("../fixtures/npy/uint64.npy");
    let mut ours = Vec::new();
    let mut writer = Writer::new(&mut ours, Format::Npy, Notation::Hex, 2).unwrap();
    [A, B].into_iter().for_each(|value| writer.write(&0, value).unwrap());
    assert_eq!(ours, theirs);
    assert_refused(&theirs[..theirs.len() - 8], &["promises 2"]);
}

#[test]
fn arrays_of_bool_and_int8_and_archives() {
    let npy = |kind: &str, shape: &str, body: &[u8]| {
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}, }}");
        [b"\x93NUMPY\x01\0\x76\0", format!("{header:<117}\n").as_bytes(), body].concat()
    };
    let bits = Vec::from_iter(format!("{A:064b}{B:064b}").bytes().map(|digit| digit - b'0'));
    for shape in ["(2, 64)", "(2, 8, 8)"] {
        let entries = read_with("input", &npy("|b1", shape, &bits), &ReadOptions::default());
        assert_eq!(entries.unwrap(), named([("0", A), ("1", B)]));
    }
    for (kind, is_warned) in [("|i1", true), ("|u1", false)] {
        let bytes = npy(kind, "(1, 8)", &A.to_be_bytes());
        let reader = Reader::new("input", &*bytes, &ReadOptions::default()).unwrap();
        let warning = reader.warning().map(ToString::to_string);
        assert_eq!(warning.is_some_and(|warning| warning.contains("ubinary")), is_warned);
    }
    assert_refused(npy("|u1", "(9999999999999, 9999999999999)", &[]), &["header"]);
    assert_refused(b"PK\x03\x04\x14\0\0\0\0\0", &[".npz"]);
}

#[test]
fn raw_files_in_either_byte_order() {
    let folder = tempfile::tempdir().unwrap();
    let open = |name: &str, bytes: &[u8], options: &ReadOptions| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        Reader::open(folder.path().join(name), options)?
            .entries::<u64, u64>(5)
            .collect::<Result<Vec<_>, _>>()
    };
    let plain = ReadOptions::default();
    let big_endian = with(|options| options.format = Some(Format::RawBigEndian));
    assert_eq!(
        open("a.U64", &[A.to_le_bytes(), B.to_le_bytes()].concat(), &plain).unwrap(),
        [(5, A), (6, B)]
    );
    assert_eq!(open("a.dat", &A.to_be_bytes(), &big_endian).unwrap(), [(5, A)]);
    assert_eq!(open("empty.raw", &[], &plain).unwrap(), []);
    assert!(
        open("ragged.bin", &[0; 12], &plain).unwrap_err().to_string().contains("multiple of 8")
    );
    assert!(
        read_with::<u64>("piped.bin", &[0; 12], &plain)
            .unwrap_err()
            .to_string()
            .contains("multiple of 8")
    );
    assert!(
        open("text.bin", format!("{A:x}\n").repeat(8).as_bytes(), &plain)
            .unwrap_err()
            .to_string()
            .contains("text")
    );
}

#[test]
fn a_raw_file_that_shrinks_while_it_is_read_is_an_error() {
    let file = tempfile::NamedTempFile::with_suffix(".u64").unwrap();
    std::fs::write(&file, vec![0xee; 8 << 20]).unwrap();
    let mut reader = Reader::open(&file, &ReadOptions::default()).unwrap();
    file.as_file().set_len(1 << 20).unwrap();
    let error = reader.entries::<u64, u64>(0).find_map(Result::err).unwrap();
    assert!(error.to_string().contains("promises 1048576 fingerprints"), "{error}");
}

#[test]
fn raw_values_that_start_as_gzip_does_are_values() {
    let mut rng = Rng::with_seed(22);
    let folder = tempfile::tempdir().unwrap();
    let raw = with(|o| o.format = Some(Format::Raw));
    for count in [0, 1, 100, 100_000] {
        let values = Vec::from_iter([559_903].into_iter().chain((0..count).map(|_| rng.u64(..))));
        let plain = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        zipped.write_all(&plain).unwrap();
        for (name, bytes) in [("a.dat", &plain), ("a.dat.gz", &zipped.finish().unwrap())] {
            std::fs::write(folder.path().join(name), bytes).unwrap();
            for reader in
                [Reader::open(folder.path().join(name), &raw), Reader::new("pipe", &**bytes, &raw)]
            {
                let mut reader = reader.unwrap();
                assert!(
                    reader.entries::<u64, u64>(0).map(|entry| entry.unwrap().1).eq(values.clone())
                );
            }
        }
    }
}
