//! hamdex beside its peers and beside itself; `docs/performance.md` explains the rows.
//!
//! `benches/run [GROUP…] [KERNEL]` installs the peers and runs some groups, or all but `billion`.

mod accuracy;
mod billion;
mod changing;
mod cleaning;
mod data;
mod dedup;
mod documents;
mod embeddings;
mod items;
mod job;
mod loading;
mod machine;
mod memory;
mod names;
mod package;
mod pairing;
mod peer;
mod process;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/proof.rs"]
mod proof;
mod queries;
#[path = "../../tests/cli/support/real_pages.rs"]
mod real_pages;
mod release;
mod report;
mod scale;
mod scanning;
mod segments;
mod text;
mod whole_jobs;

use data::Bench;
use hamdex::Kernel;

type Group = (&'static str, fn(&Bench));

const GROUPS: [Group; 51] = [
    ("machine", machine::limits),
    ("release-cold", release::cold_beside_the_release),
    ("release-warm", release::warm_beside_the_release),
    ("release-writes", release::writes_beside_the_release),
    ("release-documents", cleaning::commands_beside_the_release),
    ("release-pairs", whole_jobs::pairs_beside_the_release),
    ("release-real", whole_jobs::real_data_beside_the_release),
    ("release-nearest", whole_jobs::nearest_beside_the_release),
    ("release-scans", embeddings::batches_beside_the_release),
    ("jobs-faiss", whole_jobs::beside_faiss),
    ("jobs-scale", whole_jobs::beside_themselves),
    ("radius", queries::radius_beside_mih),
    ("nearest", queries::nearest_beside_mih),
    ("faiss", queries::nearest_beside_faiss),
    ("wide", queries::wide_beside_faiss),
    ("embeddings", embeddings::wide_nearest),
    ("filters", embeddings::filtered_nearest),
    ("items", items::beside_plain_entries),
    ("real", queries::real_data_beside_mih),
    ("threads", queries::two_threads),
    ("memory", memory::touched_and_preloaded),
    ("names", names::beside_numbers),
    ("follow", changing::beside_another_process),
    ("writes", changing::small_writes),
    ("aged", segments::aged_beside_fresh),
    ("chosen", segments::few_ids_of_many),
    ("dense", pairing::dense_beside_uniform),
    ("scan", scanning::never_far_behind_a_scan),
    ("pairs", pairing::pairs_beside_moz),
    ("grouping", pairing::grouping_beside_all_pairs),
    ("load", loading::load_and_open_beside_faiss),
    ("storage", loading::size_commits_and_parsing),
    ("text", text::word_pairs_beside_gaoya),
    ("pypi", text::pypi_recipe_beside_the_package),
    ("accuracy", accuracy::recall_and_false_matches),
    ("dedup", dedup::beside_the_scripts),
    ("dedup-scale", dedup::beside_itself),
    ("dedup-accuracy", dedup::wrong_removals_and_recall),
    ("seen", documents::seen_beside_against),
    ("units", documents::units_beside_words),
    ("overlap", documents::overlap_beside_a_script),
    ("overlap-scale", documents::overlap_beside_itself),
    ("template", dedup::template_beside_distinct),
    ("crowds", cleaning::crowds_beside_a_tenth),
    ("hammingbird", package::beside_hammingbird),
    ("python", package::beside_rust_and_faiss),
    ("python-threads", items::python_threads),
    ("spark", package::spark_beside_itself),
    ("spark-ml", package::spark_beside_minhash_lsh),
    ("scale", scale::a_hundred_million),
    ("billion", billion::load_and_query),
];

fn main() {
    let mut words: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match words.first().map(String::as_str) {
        Some(scale::CHILD) => return scale::child(&words[1..]),
        Some(dedup::CHILD) => return dedup::child(&words[1..]),
        Some(documents::CHILD) => return documents::child(&words[1..]),
        Some(memory::CHILD) => return memory::child(&words[1..]),
        Some(changing::WRITER) => return changing::writer(&words[1..]),
        Some(release::JOB) => return job::main(),
        _ => {}
    }
    let kernel =
        Kernel::available().find(|kernel| words.contains(&kernel.to_string())).unwrap_or_default();
    words.retain(|word| *word != kernel.to_string());
    if words.is_empty() {
        words = ["machine", "radius", "nearest"].map(String::from).to_vec();
    }
    let names = GROUPS.map(|group| group.0);
    assert!(
        words.iter().all(|word| word == "all" || names.contains(&&**word)),
        "the groups are all, or {names:?}"
    );

    let bench = Bench::new(kernel);
    report::start();
    for (name, run) in GROUPS {
        if words.iter().any(|word| word == name || word == "all" && name != "billion") {
            run(&bench);
        }
    }
}
