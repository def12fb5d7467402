//! Timing two contenders in turn, and printing the ratio as a row of a Markdown table.

use std::time::Instant;

pub const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
pub enum Target {
    /// Their time over ours.
    Faster(f64),
    /// Our time over theirs.
    AtMost(f64),
    /// Their time over ours, for information.
    Open,
}

pub fn start() {
    println!("| Work | hamdex | Beside | Theirs | Ratio | Spread |\n|---|---|---|---|---|---|");
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

/// The seconds that `work` takes for each query.
pub fn each<Q: Copy, T>(queries: &[Q], mut work: impl FnMut(Q) -> T) -> f64 {
    timed(|| queries.iter().for_each(|&query| drop(std::hint::black_box(work(query))))).0
        / queries.len() as f64
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        ..1e-6 => (seconds * 1e9, "ns"),
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        _ => (seconds, "s"),
    };
    format!("{} {unit}", rounded(value))
}

/// To three figures.
pub fn rounded(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

/// Runs the two in turn, so that a drift in the machine's speed hits both. Each returns its time.
pub fn race(
    work: &str,
    peer: &str,
    target: Target,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (ours(), theirs())).collect();
    row(work, peer, target, &rounds);
}

/// Prints the medians of `(ours, theirs)`, and the least and greatest ratio.
pub fn row(work: &str, peer: &str, target: Target, rounds: &[(f64, f64)]) {
    let ratio = |&(ours, theirs): &(f64, f64)| {
        if let Target::AtMost(_) = target { ours / theirs } else { theirs / ours }
    };
    let mut ratios: Vec<f64> = rounds.iter().map(ratio).collect();
    ratios.sort_by(f64::total_cmp);
    let middle = median(ratios.clone());
    let (sense, missed) = match target {
        Target::Faster(goal) => ("the speed", (middle < goal).then_some(goal)),
        Target::AtMost(goal) => ("the time", (middle > goal).then_some(goal)),
        Target::Open => ("the speed", None),
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = rounds.iter().copied().unzip();
    let spread = match ratios[..] {
        [least, .., greatest] => format!("{}–{}", rounded(least), rounded(greatest)),
        _ => "one run".into(),
    };
    let (ours, theirs, middle) =
        (duration(median(ours)), duration(median(theirs)), rounded(middle));
    println!("| {work} | {ours} | {peer} | {theirs} | {middle}× {sense} | {spread} |");
    note_miss(work, missed);
}

/// A row that is no race.
pub fn figure(work: &str, value: f64, unit: &str, most: Option<f64>) {
    println!("| {work} | {} {unit} | | | | |", rounded(value));
    note_miss(work, most.filter(|&most| value > most));
}

/// On standard error, so that the table can go into the manual as it is.
fn note_miss(work: &str, missed: Option<f64>) {
    if let Some(goal) = missed {
        eprintln!("missed its target of {goal}: {work}");
    }
}
