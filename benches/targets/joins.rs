//! All pairs of a million and the nearest of each, beside FAISS. The pairs make the chart.

use std::path::PathBuf;

use hamdex::Snapshot;

use crate::bench::Bench;
use crate::data::{MILLION, distances, uniform};
use crate::peer::{Need, Peer};
use crate::report::{Row, figure_at_most, median, seconds};

/// FAISS is timed on so many of the entries.
const SAMPLE: usize = 500;
const SCALE: f64 = (MILLION / SAMPLE) as f64;

struct Joins {
    snapshot: Snapshot<u64>,
    stored: PathBuf,
    sample: PathBuf,
}

pub fn run(bench: &Bench) {
    let fingerprints = uniform::<u64>(MILLION, 1);
    let joins = Joins {
        snapshot: bench.index_of(&fingerprints),
        stored: bench.file("stored.u64", &fingerprints),
        sample: bench.file("queries.u64", &fingerprints[..SAMPLE]),
    };

    let times = Vec::from_iter((0..=16).map(|radius| joins.race_pairs(radius)));
    let worst = times.windows(2).map(|both| both[0] / both[1]).fold(0.0, f64::max);
    figure_at_most("The most that a radius takes of the next larger's time", worst, "times", 1.3);

    joins.race_graph();
}

impl Joins {
    /// Returns the median of our times.
    fn race_pairs(&self, radius: u32) -> f64 {
        let arguments: [&dyn AsRef<_>; 3] = [&self.stored, &self.sample, &radius.to_string()];
        let mut peer = Peer::start(Need::Faiss, "any_within", &arguments);
        let mut found = Vec::new();
        let mut find = || {
            let all = self.snapshot.pairs(radius).unwrap().map(Result::unwrap);
            found =
                all.filter(|pair| pair.a < SAMPLE as u64).map(|pair| (pair.a, pair.b)).collect();
        };
        let row = Row::speed(&format!("All pairs of 1M within {radius}"), &peer.name).turns(3);
        let turns = row.race(|| seconds(&mut find), || SCALE * peer.run());

        let mut expected = Vec::new();
        for (a, ids) in (0..).zip(&peer.answers) {
            expected.extend(ids.iter().filter(|&&b| a < b).map(|&b| (a, b)));
        }
        found.sort_unstable();
        assert!(found == expected);
        median(turns.iter().map(|turn| turn.ours))
    }

    fn race_graph(&self) {
        let arguments: [&dyn AsRef<_>; 3] = [&self.stored, &self.sample, &SAMPLE.to_string()];
        let mut peer = Peer::start(Need::Faiss, "flat_nearest", &arguments);
        let mut found = vec![Vec::new(); SAMPLE];
        let mut find = || {
            for entry in self.snapshot.query().k(10).graph() {
                let (id, hits) = entry.unwrap();
                if let Some(sampled) = found.get_mut(id as usize) {
                    *sampled = distances(&hits);
                }
            }
        };
        let row = Row::speed("The 10 nearest of each of 1M", &peer.name).target(35.0).turns(3);
        row.race(|| seconds(&mut find), || SCALE * peer.run());

        // FAISS finds the entry itself first.
        assert!(peer.answers.iter().map(|row| &row[1..]).eq(found.iter().map(|row| &row[..9])));
    }
}
