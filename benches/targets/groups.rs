//! The groups of rows, the sets that they belong to, and what each needs installed.

use crate::bench::Bench;
use crate::peer::Need::{self, Faiss, Hammingbird, Minhash, Moz, Release, Simhash, Spark, Wheel};
use crate::{
    accuracy, arrays, billion, dedup, ids, joins, large, machine, planner, queries, release,
    scaling, spark, storage, text, writers,
};

pub struct Group {
    set: &'static str,
    pub name: &'static str,
    pub needs: &'static [Need],
    pub run: fn(&Bench),
}

const fn group(
    set: &'static str,
    name: &'static str,
    needs: &'static [Need],
    run: fn(&Bench),
) -> Group {
    Group { set, name, needs, run }
}

static GROUPS: &[Group] = &[
    group("default", "machine", &[], machine::run),
    group("default", "joins", &[Faiss], joins::run),
    group("default", "arrays", &[Moz, Hammingbird, Wheel], arrays::run),
    group("default", "scaling", &[], scaling::run),
    group("default", "queries", &[Faiss], queries::narrow),
    group("default", "wide", &[Faiss], queries::wide),
    group("default", "ids", &[], ids::run),
    group("default", "planner", &[], planner::run),
    group("default", "storage", &[Faiss], storage::run),
    group("default", "writers", &[], writers::run),
    group("default", "dedup", &[Minhash], dedup::run),
    group("default", "text", &[Minhash, Simhash], text::run),
    group("release", "release-jobs", &[Release], release::whole_jobs),
    group("release", "release-queries", &[Release], release::queries),
    group("release", "release-scans", &[Release], release::scans),
    group("release", "release-writes", &[Release], release::writes),
    group("release", "release-documents", &[Release], release::documents),
    group("large", "hundred-million", &[], large::hundred_million),
    group("large", "million-documents", &[], large::million_documents),
    group("large", "crowds", &[], large::crowds),
    group("spark", "spark", &[Spark], spark::run),
    group("billion", "billion", &[], billion::run),
    group("accuracy", "simhash-accuracy", &[], accuracy::recall_and_false_matches),
    group("accuracy", "dedup-accuracy", &[Minhash], accuracy::wrong_removals_and_recall),
];

impl Group {
    fn answers_to(&self, name: &str) -> bool {
        name == self.name || name == self.set
    }
}

/// The groups that have one of these names or are in a set that has. No name means `default`.
pub fn named(names: &[&str]) -> Vec<&'static Group> {
    let names = if names.is_empty() { &["default"] } else { names };
    for name in names {
        if !GROUPS.iter().any(|group| group.answers_to(name)) {
            eprintln!("{name} is no set, group or kernel of this CPU. The sets and their groups:");
            for set in GROUPS.chunk_by(|a, b| a.set == b.set) {
                let members = Vec::from_iter(set.iter().map(|group| group.name));
                eprintln!("  {}: {}", set[0].set, members.join(" "));
            }
            std::process::exit(2);
        }
    }
    GROUPS.iter().filter(|group| names.iter().any(|name| group.answers_to(name))).collect()
}
