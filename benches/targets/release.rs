//! This build beside the last release, each on a file that it wrote itself.

use std::process::Command;

use bytemuck::cast_slice;

use crate::data::{Bench, near, uniform};
use crate::peer::{Peer, peers_folder};
use crate::report::{Target, row};

pub const JOB: &str = "job";
/// These rows differ by a few percent at most, so they need more rounds than the others.
const ROUNDS: usize = 15;

pub fn beside_the_release(bench: &Bench) {
    let fingerprints = bench.ten_million().0;
    let stored = bench.file("stored.u64", cast_slice(fingerprints));
    let paths = [bench.fresh("ours.hdx"), bench.fresh("theirs.hdx")];
    let rows = [
        ("Radius 3, 10M", "radius=3", near(fingerprints, 200_000, 3)),
        ("Radius 7, 10M", "radius=7", near(fingerprints, 20_000, 3)),
        ("10 nearest, 10M", "nearest", uniform(1000, 4)),
        ("10 nearest, 10M, a batch of 10,000", "batch", uniform(10_000, 4)),
        ("Durable load of 10M, all cores", "load", vec![0]),
    ];
    for (work, job, queries) in rows {
        let asked = bench.file("queries.u64", cast_slice(&queries));
        let programs = [std::env::current_exe().unwrap(), peers_folder().join("release/job")];
        let [mut ours, mut theirs] = [0, 1].map(|side| {
            Peer::spawn(Command::new(&programs[side]).args([JOB, job]).args([
                &stored,
                &asked,
                &paths[side],
            ]))
        });
        let each = |peer: &mut Peer| peer.run() / queries.len() as f64;
        let rounds = Vec::from_iter((0..ROUNDS).map(|_| (each(&mut ours), each(&mut theirs))));
        assert!(ours.answers == theirs.answers);
        row(work, &theirs.name, Target::AtMost(1.1), &rounds);
    }
}
