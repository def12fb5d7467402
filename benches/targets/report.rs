//! Timing two sides in turn, and printing their ratio as a row of a Markdown table.

use std::hint::black_box;
use std::time::Instant;

pub fn print_heading() {
    println!("| Work | hamdex | Beside | Theirs | Ratio | Spread |\n|---|---|---|---|---|---|");
}

/// The seconds that `work` takes, and its result.
pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64(), result)
}

/// The seconds that `work` takes, without dropping its result.
pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    timed(work).0
}

/// The seconds that `work` takes for each query.
pub fn each<Q: Copy, T>(queries: &[Q], mut work: impl FnMut(Q) -> T) -> f64 {
    let ask_all = || {
        for &query in queries {
            black_box(work(query));
        }
    };
    seconds(ask_all) / queries.len() as f64
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The seconds that each side took in one turn.
#[derive(Clone, Copy)]
pub struct Turn {
    pub ours: f64,
    pub theirs: f64,
}

/// Runs the sides in turn, so that a drift in the machine's speed hits both. Each returns its time.
pub fn take_turns(
    count: usize,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) -> Vec<Turn> {
    (0..count).map(|_| Turn { ours: ours(), theirs: theirs() }).collect()
}

#[derive(Clone, Copy)]
enum Ratio {
    /// Their time over ours.
    Speed,
    /// Our time over theirs.
    Time,
}

/// A row of the table, before it is measured.
pub struct Row {
    work: String,
    beside: String,
    ratio: Ratio,
    target: Option<f64>,
    turns: usize,
}

impl Row {
    /// A row that says how many times as fast as the other side hamdex is.
    pub fn speed(work: &str, beside: &str) -> Self {
        Self {
            work: work.into(),
            beside: beside.into(),
            ratio: Ratio::Speed,
            target: None,
            turns: 5,
        }
    }

    /// A row that says how many times as long as the other side hamdex takes.
    pub fn time(work: &str, beside: &str) -> Self {
        Self { ratio: Ratio::Time, ..Self::speed(work, beside) }
    }

    /// The least speed or the most time that is wanted. A miss is noted.
    pub fn target(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn turns(self, turns: usize) -> Self {
        Self { turns, ..self }
    }

    /// Runs the sides in turn, and prints the row. Each side returns its time.
    pub fn race(self, ours: impl FnMut() -> f64, theirs: impl FnMut() -> f64) -> Vec<Turn> {
        let turns = take_turns(self.turns, ours, theirs);
        self.print(&turns);
        turns
    }

    /// Prints the medians, and the least and greatest ratio.
    pub fn print(self, turns: &[Turn]) {
        let mut ratios = Vec::from_iter(turns.iter().map(|turn| match self.ratio {
            Ratio::Speed => turn.theirs / turn.ours,
            Ratio::Time => turn.ours / turn.theirs,
        }));
        ratios.sort_by(f64::total_cmp);
        let middle = median(ratios.iter().copied());
        let spread = match ratios[..] {
            [least, .., greatest] => format!("{}–{}", rounded(least), rounded(greatest)),
            _ => "one run".into(),
        };
        let ratio = match self.ratio {
            Ratio::Speed => format!("{}× the speed", rounded(middle)),
            Ratio::Time => format!("{}× the time", rounded(middle)),
        };
        let ours = duration(median(turns.iter().map(|turn| turn.ours)));
        let theirs = duration(median(turns.iter().map(|turn| turn.theirs)));
        println!("| {} | {ours} | {} | {theirs} | {ratio} | {spread} |", self.work, self.beside);

        match (self.ratio, self.target) {
            (Ratio::Speed, Some(least)) if middle < least => note_miss(&self.work, least),
            (Ratio::Time, Some(most)) if middle > most => note_miss(&self.work, most),
            _ => {}
        }
    }
}

/// Prints a row that has only one side.
pub fn figure(work: &str, value: f64, unit: &str) {
    println!("| {work} | {} {unit} | | | | |", rounded(value));
}

/// A [`figure`] that should not exceed `most`.
pub fn figure_at_most(work: &str, value: f64, unit: &str, most: f64) {
    figure(work, value, unit);
    if value > most {
        note_miss(work, most);
    }
}

/// It goes to standard error, so that the table can go into the manual as it is.
fn note_miss(work: &str, target: f64) {
    eprintln!("missed its target of {target}: {work}");
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{} ns", rounded(seconds * 1e9)),
        ..1e-3 => format!("{} µs", rounded(seconds * 1e6)),
        ..1.0 => format!("{} ms", rounded(seconds * 1e3)),
        _ => format!("{} s", rounded(seconds)),
    }
}

/// To three figures.
fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
