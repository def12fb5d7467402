//! Tests on real data, which is not part of the crate. `HAMDEX_DATA` names its folder, and
//! `rustup component add rust-docs` installs the pages.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use hamdex::text::Recipe;
use serde_json::{Value, json};

use crate::dedup::filtered;
use crate::seen::run_batch;
use crate::support::proof::{self, Sets, edited};
use crate::support::real_pages::{pages, toolchain_docs};
use crate::support::sandbox::Sandbox;

fn data(name: &str) -> Vec<u8> {
    std::fs::read(
        PathBuf::from(std::env::var_os("HAMDEX_DATA").expect("set HAMDEX_DATA")).join(name),
    )
    .unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(data(name)).unwrap()
}

fn records<'a>(articles: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    articles
        .into_iter()
        .map(|(id, text)| format!("{}\n", json!({"id": id, "text": text})))
        .collect()
}

fn split_lines(text: &str) -> Vec<(&str, &str)> {
    text.lines().map(|line| line.split_once(' ').unwrap()).collect()
}

fn dedup(records: String) -> Vec<Vec<String>> {
    let sandbox = Sandbox::new();
    sandbox.write("articles.jsonl", records);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (group, id) in
        sandbox.out("dedup articles.jsonl").lines().map(|row| row.split_once('\t').unwrap())
    {
        groups.entry(group.to_owned()).or_default().push(id.to_owned());
    }
    groups.into_values().collect()
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn queries_on_real_fingerprints_equal_brute_force() {
    let sandbox = Sandbox::new();
    let bytes = data("rust-docs-paragraphs.u64");
    let stored: Vec<u64> = bytemuck::pod_collect_to_vec(&bytes);
    let queries: Vec<u64> = stored
        .iter()
        .step_by(1009)
        .enumerate()
        .map(|(n, value)| value ^ (n as u64 % 4) << (n % 61))
        .collect();
    sandbox.write("stored.u64", bytes);
    sandbox.write("queries.u64", bytemuck::cast_slice::<_, u8>(&queries));
    sandbox.run("load a.hdx stored.u64").ok();
    assert_eq!(
        sandbox.info("a.hdx")["kernel"],
        hamdex::Kernel::available().next().unwrap().to_string()
    );

    let mut within = String::new();
    let mut nearest = String::new();
    for (position, query) in queries.iter().enumerate() {
        let mut hits: Vec<_> =
            stored.iter().map(|value| (value ^ query).count_ones()).zip(0..).collect();
        hits.sort_by_key(|hit: &(u32, u32)| hit.0);
        let row = |(distance, id): &(u32, u32)| format!("{position}\t{id}\t{distance}\n");
        within.extend(hits.iter().take_while(|hit| hit.0 <= 3).map(row));
        nearest.extend(hits.iter().take(10).map(row));
    }
    assert!(sandbox.out("query a.hdx --file queries.u64 --radius 3") == within);
    assert!(sandbox.out("query a.hdx --file queries.u64 -k 10") == nearest);
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn the_graph_of_real_embeddings_equals_brute_force() {
    let sandbox = Sandbox::new();
    let file = data("rust-docs-embeddings.npy");
    let stored: Vec<&[u8]> = file[file.len() - 30_000 * 48..].chunks(48).collect();
    sandbox.write("e.npy", &file);
    sandbox.run("load e.hdx e.npy").ok().says("30000 entries of 384 bits");
    let graph = sandbox.out("query e.hdx --all -k 10");
    let lines: Vec<&str> = graph.lines().collect();
    assert_eq!(lines.len(), 300_000);
    for (id, query) in stored.iter().enumerate().step_by(101) {
        let distance =
            |other: &&[u8]| query.iter().zip(*other).map(|(a, b)| (a ^ b).count_ones()).sum();
        let mut hits: Vec<(u32, usize)> = stored.iter().map(distance).zip(0..).collect();
        hits.remove(id);
        hits.sort_unstable();
        let expected =
            hits[..10].iter().map(|(distance, other)| format!("{id}\t{other}\t{distance}"));
        assert_eq!(Vec::from_iter(expected), lines[10 * id..][..10]);
    }
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn dedup_finds_the_labelled_pairs_and_no_other() {
    let mut groups = dedup(records(split_lines(&text("articles/articles_1000.train"))));
    groups.sort();
    let truth = text("articles/articles_1000.truth");
    let mut expected: Vec<_> = split_lines(&truth).into_iter().map(|(a, b)| [a, b]).collect();
    expected.sort();
    assert_eq!(groups, expected);
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn dedup_groups_edited_copies_with_their_originals() {
    let train = text("articles/articles_1000.train");
    let truth = text("articles/articles_1000.truth");
    let articles = split_lines(&train);
    let mut rng = fastrand::Rng::with_seed(21);
    let mut corpus = records(articles.clone());
    for (id, text) in &articles {
        let mut words: Vec<_> = text.split(' ').collect();
        let length = words.len().div_ceil(20);
        let start = rng.usize(..=words.len() - length);
        words.splice(start..start + length, articles[rng.usize(..1000)].1.split(' ').take(length));
        corpus += &records([(&*format!("{id}-copy"), &*words.join(" "))]);
    }
    let mut found = 0;
    for group in dedup(corpus) {
        found += group.iter().filter(|id| group.contains(&format!("{id}-copy"))).count();
        let mut originals: Vec<_> = group.iter().map(|id| id.trim_end_matches("-copy")).collect();
        originals.sort();
        originals.dedup();
        let is_labelled =
            |pair: &str| originals.iter().all(|id| pair.split(' ').any(|member| member == *id));
        assert!(originals.len() == 1 || truth.lines().any(is_labelled), "{group:?}");
    }
    println!("{found} of 1000 copies are grouped with their originals");
    assert!(found >= 980, "{found}");
}

fn prove(texts: &[String]) {
    let audit = Sandbox::new().feed("dedup --jsonl --audit -", proof::records(texts)).ok().out;
    let tally = Sets::new(texts).check(&audit, (&[], &Vec::from_iter(0..texts.len())), 0.7, false);
    println!("of {}: {tally:?}", texts.len());
    assert!(tally.recall() >= 0.99, "{tally:?}");
}

#[test]
#[ignore = "needs HAMDEX_DATA and rust-docs"]
fn dedup_removes_nothing_wrongly_from_real_pages_and_articles() {
    let train = text("articles/articles_1000.train");
    let mut rng = fastrand::Rng::with_seed(35);
    let ascii = |(_, text): (_, &str)| text.replace(|c: char| !c.is_ascii(), " ");
    let mut articles = Vec::from_iter(split_lines(&train).into_iter().map(ascii));
    for copy in 0..3000 {
        let share = rng.f64() * 0.4;
        articles.push(edited(&mut rng, &articles[copy % 1000], copy, share));
    }
    prove(&articles);
    prove(&pages("core/arch"));
    prove(&pages("book"));
}

#[test]
#[ignore = "needs rust-docs"]
fn filter_drops_nothing_wrongly_from_pages_of_one_template() {
    let pages = pages("core/arch");
    let tally = Sets::new(&pages).check_stream(&filtered(&pages, "--jaccard 0.7"), 0.7);
    assert!(tally.removed > 1000 && tally.recall() >= 0.99, "{tally:?}");
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn the_pypi_recipe_reproduces_the_package() {
    let vectors = text("pypi-simhash-vectors.jsonl");
    assert!(vectors.lines().count() > 20);
    for vector in vectors.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let text = vector["text"].as_str().unwrap();
        let narrow: u64 = Recipe::PypiSimhash.fingerprint(text).unwrap().unwrap();
        let wide: u128 = Recipe::PypiSimhash.fingerprint(text).unwrap().unwrap();
        assert_eq!(
            json!([format!("{narrow:016x}"), format!("{wide:032x}")]),
            json!([vector["f64"], vector["f128"]]),
            "{text:?}"
        );
    }
    let articles = records(split_lines(&text("articles/articles_1000.train")));
    let found = Sandbox::new().feed("hash --jsonl --recipe pypi-simhash", articles).ok().out;
    assert!(found == text("articles/articles_1000.pypi-simhash.tsv"));
}

fn gzipped_records(name: &str) -> Vec<Value> {
    let lines = std::io::read_to_string(flate2::read::GzDecoder::new(&*data(name))).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn characters_find_the_pages_that_ocr_has_misread() {
    let pairs = gzipped_records("ocr-pairs.jsonl.gz");
    let texts = Vec::from_iter(
        pairs
            .iter()
            .flat_map(|pair| ["true", "ocr"].map(|key| pair[key].as_str().unwrap().to_owned())),
    );
    let audit = Sandbox::new()
        .feed("dedup --jsonl --by characters -j 0.5 --audit -", proof::records(&texts))
        .ok()
        .out;
    let is_right = |line: &str| {
        (0..80).any(|pair| line.starts_with(&format!("{}\t{}\t", 2 * pair + 1, 2 * pair)))
    };
    assert!(audit.lines().count() >= 78 && audit.lines().all(is_right), "{audit}");
}

#[test]
#[ignore = "needs rust-docs"]
fn five_batches_of_real_pages_lose_what_one_run_does() {
    let pages = pages("core/arch");
    let sandbox = Sandbox::new();
    let ids = |audit: &str| {
        BTreeSet::from_iter(audit.lines().map(|line| line.split('\t').next().unwrap().to_owned()))
    };
    let whole = ids(&sandbox.feed("dedup --jsonl --audit -", proof::records(&pages)).ok().out);
    let batch = |part: usize| {
        run_batch(&sandbox, &pages, part * pages.len() / 5..(part + 1) * pages.len() / 5, "")
    };
    let different = whole.symmetric_difference(&ids(&String::from_iter((0..5).map(batch)))).count();
    println!("{different} of {} differ", whole.len());
    assert!(whole.len() > 1000 && different <= whole.len() / 100);
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn overlap_finds_questions_that_are_planted_in_articles() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(62);
    let all = text("articles/articles_1000.train");
    let articles =
        Vec::from_iter(split_lines(&all).into_iter().map(|article| article.1.to_owned()));
    let questions = Vec::from_iter(
        gzipped_records("gsm8k/test.jsonl.gz")
            .iter()
            .map(|record| record["question"].as_str().unwrap().to_owned()),
    );
    sandbox.write("questions.jsonl", proof::records(&questions));
    let search = |texts: &[String]| {
        sandbox.feed("overlap --jsonl --against questions.jsonl", proof::records(texts)).ok().out
    };
    assert_eq!(search(&articles), "");
    for (is_changed, least) in
        [(false, questions.len()), (true, (99 * questions.len()).div_ceil(100))]
    {
        let plant = |(question, article): (&String, &String)| {
            let mut words = Vec::from_iter(question.split_whitespace());
            let changed = rng.usize(..words.len());
            words[changed] = if is_changed { "zebra" } else { words[changed] };
            let wrapped = Vec::from_iter(words.chunks(7).map(|line| line.join("  "))).join("\n");
            format!("{article} {} {article}", wrapped.to_uppercase())
        };
        let found =
            search(&Vec::from_iter(questions.iter().zip(articles.iter().cycle()).map(plant)));
        let is_own = |line: &&str| line.split('\t').next() == line.split('\t').nth(1);
        let count = found.lines().filter(is_own).count();
        println!("{count} of {} found", questions.len());
        assert!(count >= least);
    }
}

/// Each removed record with the kept one.
fn removals(name: &str, flags: &str) -> Vec<[Value; 2]> {
    let sandbox = Sandbox::new();
    let all = gzipped_records(name);
    let numbered = all.iter().enumerate().map(|(position, record)| {
        let mut record = record.clone();
        record["id"] = position.into();
        format!("{record}\n")
    });
    let audit =
        sandbox.feed(&format!("dedup --audit - {flags}"), String::from_iter(numbered)).ok().out;
    let record = |line: &str, column| {
        all[line.split('\t').nth(column).unwrap().parse::<usize>().unwrap()].clone()
    };
    audit.lines().map(|line| [record(line, 0), record(line, 1)]).collect()
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn no_chat_is_removed_for_one_of_another_task() {
    let name = "tau-bench/openings.jsonl.gz";
    let removed = removals(name, "--text-field messages");
    assert!(!removed.is_empty() && removed.iter().all(|[chat, kept]| chat["task"] == kept["task"]));
    assert_eq!(removals(name, "--text-field messages --loose").len(), 199);
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn no_word_problem_is_removed_for_one_with_another_answer() {
    let removed = removals("mawps.jsonl.gz", "--text-field input");
    let differing = removed.iter().filter(|[problem, kept]| problem["target"] != kept["target"]);
    let differing =
        Vec::from_iter(differing.map(|pair| pair.each_ref().map(|problem| &problem["idx"])));
    // Those two are one problem with two labels.
    assert_eq!(json!(differing), json!([[1005, 479]]));
    assert!(removed.len() >= 280, "{}", removed.len());
    assert_eq!(removals("mawps.jsonl.gz", "--text-field input --loose").len(), 338);
}

#[test]
#[ignore = "needs HAMDEX_DATA"]
fn overlap_finds_each_question_although_the_answers_are_references_too() {
    let sandbox = Sandbox::new();
    let all = text("articles/articles_1000.train");
    sandbox.write("test.jsonl.gz", data("gsm8k/test.jsonl.gz"));
    let articles = split_lines(&all).into_iter().cycle();
    let plant = |(record, (_, article)): (Value, (_, &str))| {
        format!("{article} {}", record["question"].as_str().unwrap())
    };
    let texts =
        Vec::from_iter(gzipped_records("gsm8k/test.jsonl.gz").into_iter().zip(articles).map(plant));
    let command =
        "overlap --jsonl --against test.jsonl.gz --against-field question --against-field answer";
    let found = sandbox.feed(command, proof::records(&texts)).ok().out;
    let is_own = |line: &&str| line.split('\t').next() == line.split('\t').nth(1);
    assert_eq!(found.lines().filter(is_own).count(), 1319);
}

#[test]
#[ignore = "needs rust-docs"]
fn the_toolchain_s_error_pages_lose_as_many_in_fields_as_in_files() {
    let folder = toolchain_docs("error_codes");
    let sandbox = Sandbox::new();
    let mut records = String::new();
    let files =
        walkdir::WalkDir::new(folder).max_depth(1).sort_by_file_name().into_iter().flatten();
    for file in files.filter(|file| file.path().extension().is_some_and(|end| end == "html")) {
        let name = format!("pages/{}", file.file_name().display());
        let page = std::fs::read_to_string(file.path()).unwrap();
        records += &format!("{}\n", json!({"id": name, "text": page}));
        sandbox.write(&name, page);
    }
    sandbox.write("pages.jsonl", records);
    let audit = sandbox.run("dedup pages.jsonl --audit -").ok().says("read as HTML").out;
    assert_eq!(audit, sandbox.out("dedup pages --audit -"));
    assert!((1..20).contains(&audit.lines().count()), "{audit}");
}
