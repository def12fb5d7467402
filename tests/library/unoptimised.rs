//! What can fail only in a user's debug build, in which CI runs this file too.

use hamdex::{AnyId, AnyIndex, Options, Width};

use crate::support::reference::{nested, temporary};

#[test]
fn a_batch_is_scanned_within_a_small_stack() {
    for bits in [64, 256, 1024, 4096] {
        let width = Width::new(bits).unwrap();
        let index: AnyIndex = temporary(&Options::new().width(width).tables(0).threads(1));
        // Fewer rows would be scanned without planes.
        let row = |number: u16| number.to_le_bytes().repeat(width.bytes() / 2);
        let rows = Vec::from_iter((0..2000).map(row));
        index.bulk_load((0..).map(AnyId::Number).zip(rows.clone())).unwrap();

        let search = move || index.snapshot()?.query().radius(0).near_each(&rows[..100].concat());
        let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(search).unwrap();
        let hits = thread.join().unwrap().unwrap();
        assert_eq!(nested(hits), Vec::from_iter((0..100).map(|id| [(0, AnyId::Number(id))])));
    }
}
