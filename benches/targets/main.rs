//! hamdex beside its peers, its last release and itself. `docs/performance.md` explains the rows.
//!
//! `benches/run [SET or GROUP…] [KERNEL]` installs what the groups need, and then runs this.

mod accuracy;
mod arrays;
mod bench;
mod billion;
mod command;
mod corpora;
mod data;
mod dedup;
mod groups;
mod ids;
mod job;
mod joins;
mod large;
mod machine;
mod mih;
mod peer;
mod planner;
mod process;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/proof.rs"]
mod proof;
mod queries;
#[path = "../../tests/cli/support/real_pages.rs"]
mod real_pages;
mod release;
mod report;
mod scaling;
mod spark;
mod storage;
mod text;
mod writers;

use std::collections::BTreeSet;

use hamdex::Kernel;

use bench::Bench;
use groups::Group;

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    match words.first().map(String::as_str) {
        Some(job::CHILD) => job::main(),
        Some(storage::MEMORY_CHILD) => storage::print_memory(&words[1]),
        Some(writers::CHILD) => writers::insert_for_a_while(&words[1]),
        Some("--needs") => print_needs(&Choice::parse(&words[1..])),
        _ => run(&Choice::parse(&words)),
    }
}

/// What the arguments ask for.
struct Choice {
    kernel: Kernel,
    groups: Vec<&'static Group>,
}

impl Choice {
    fn parse(words: &[String]) -> Self {
        let mut kernel = Kernel::default();
        let mut names = Vec::new();
        for word in words {
            match Kernel::available().find(|kernel| kernel.to_string() == *word) {
                Some(named) => kernel = named,
                None => names.push(word.as_str()),
            }
        }
        Self { kernel, groups: groups::named(&names) }
    }
}

/// Tells `benches/run` what to install.
fn print_needs(choice: &Choice) {
    let needs = choice.groups.iter().flat_map(|group| group.needs);
    for name in BTreeSet::from_iter(needs.map(|need| need.name())) {
        println!("{name}");
    }
}

fn run(choice: &Choice) {
    let bench = Bench::new(choice.kernel);
    report::print_heading();
    for group in &choice.groups {
        let seconds = report::seconds(|| (group.run)(&bench));
        eprintln!("{} took {seconds:.0} s", group.name);
    }
}
