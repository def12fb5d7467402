//! What `dedup` removes, and what it keeps.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;

use crate::seen::run_batch;
use crate::support::corpora::{chats, corpus};
use crate::support::proof::{Sets, Tally, field, records, skewed};
use crate::support::sandbox::{Outcome, Sandbox, prose};

fn kept(lines: &[String]) -> usize {
    Sandbox::new().feed("dedup --lines -o -", lines.join("\n")).ok().out.lines().count()
}

#[test]
fn every_removal_has_a_kept_match_and_few_matches_are_missed() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(31);
    for (threshold, least) in [(1.0, 1.0), (0.9, 0.99), (0.7, 0.99), (0.5, 0.99), (0.3, 0.99)] {
        let texts = corpus(&mut rng, 2400);
        let scores =
            Vec::from_iter(texts.iter().map(|_| (rng.u32(..9) > 0).then(|| rng.i32(-20..20))));
        let record = |id: usize| {
            let day = scores[id].map(|score| format!("day {}", 50 + score));
            format!(
                "{}\n",
                json!({"id": id, "text": field(&texts[id]), "score": scores[id], "day": day})
            )
        };
        let inputs = Vec::from_iter(0..2000);
        let reference = Vec::from_iter(2000..2400);
        sandbox.write("in.jsonl", String::from_iter(inputs.iter().copied().map(record)));
        sandbox.write("held.jsonl", String::from_iter(reference.iter().copied().map(record)));
        let by = |key: &dyn Fn(usize) -> Option<i32>| {
            let mut order = inputs.clone();
            order.sort_by_key(|&id| Reverse(key(id)));
            order
        };
        let longest = by(&|id| Some(texts[id].matches('w').count() as i32));
        let highest = by(&|id| scores[id]);
        let lowest = by(&|id| scores[id].map(|score| -score));
        for (flags, order) in [
            ("", &inputs),
            ("--loose", &inputs),
            ("--prefer longest", &longest),
            ("--prefer max:score", &highest),
            ("--prefer min:day", &lowest),
            ("--against held.jsonl", &inputs),
            ("--against held.jsonl --prefer min:score", &lowest),
            ("--against held.jsonl --against-only", &inputs),
        ] {
            let command = format!("dedup in.jsonl --jaccard {threshold} --audit - {flags}");
            let Outcome { out: audit, err: summary, .. } = sandbox.run(&command).ok();
            let held = if flags.contains("--against") { &reference[..] } else { &[] };
            let sets =
                if flags == "--loose" { Sets::new(&texts).loose() } else { Sets::new(&texts) };
            let tally = sets.check(&audit, (held, order), threshold, flags.ends_with("only"));
            assert!(tally.removed > 100 && tally.recall() >= least, "{command}: {tally:?}");
            let spared = summary
                .split_once("spared ")
                .map_or("0", |(_, rest)| rest.split(' ').next().unwrap());
            assert!(
                spared.parse::<usize>().unwrap().abs_diff(tally.spared) <= tally.missed + 1,
                "{summary}: {tally:?}"
            );
            assert!(flags == "--loose" || tally.spared > 10, "{command}: {tally:?}");
            for resources in ["--threads 1", "--threads 5 --memory 64K"] {
                assert!(
                    sandbox.out(&format!("{command} {resources}")) == audit,
                    "{command} {resources}"
                );
            }
        }
    }
    sandbox.run("dedup in.jsonl --jaccard 0.29").fails(2, "from 0.3 to 1");
}

#[test]
fn the_most_similar_match_counts_and_leads_its_group() {
    let sandbox = Sandbox::new();
    let text = prose(1, 102);
    let part = |words: std::ops::Range<usize>| Vec::from_iter(text.split(' '))[words].join(" ");
    sandbox.write("in.jsonl", records(&[part(0..77), part(22..102), text.clone()]));
    let outcome = sandbox.run("dedup in.jsonl --audit audit.tsv").ok();
    let outcome = outcome
        .says("read 3, kept 2, removed 1; skipped 0")
        .says("capped for 0")
        .says("1 from 0.7");
    assert_eq!(outcome.out, "0\t1\n0\t2\n");
    assert_eq!(std::fs::read_to_string(sandbox.path("audit.tsv")).unwrap(), "2\t1\t0.7800\n");
    assert_eq!(sandbox.out("dedup in.jsonl --prefer longest"), "0\t2\n0\t0\n0\t1\n");
    assert_eq!(sandbox.out("dedup in.jsonl --jaccard 0.79"), "");
    assert_eq!(
        sandbox.out("dedup in.jsonl --jaccard 0.78 --recipe shingles --bits 1024"),
        outcome.out
    );
    let [forward, backward] = ["a b c d", "d c b a"].map(String::from);
    sandbox.write("order.jsonl", records(&[forward, backward]));
    assert_eq!(sandbox.out("dedup order.jsonl"), "");
    assert_eq!(sandbox.out("dedup order.jsonl --ngram 1"), "0\t0\n0\t1\n");
}

#[test]
fn the_flags_of_the_two_methods_do_not_mix() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "one two\none two\n");
    sandbox.write("b.txt", "three\n");
    for simhash in ["--recipe words", "--bits 256", "--language german"] {
        sandbox.run(&format!("dedup a.txt --lines {simhash} -o -")).fails(2, "--similarity");
        sandbox.run(&format!("dedup a.txt --lines {simhash} -r 3")).ok();
    }
    for simhash in ["--radius 3", "--similarity 0.9"] {
        sandbox
            .run(&format!("dedup a.txt --lines {simhash} -o -"))
            .ok()
            .says("nothing was verified");
        for verified in [
            "--jaccard 0.8",
            "--ngram 2",
            "--loose",
            "--prefer first",
            "--against b.txt",
            "--audit x",
        ] {
            sandbox.run(&format!("dedup a.txt --lines {simhash} {verified}")).fails(2, "--");
        }
    }
    sandbox.run("dedup a.txt --lines --recipe shingles --similarity 0.9").fails(2, "--jaccard");
    assert_eq!(sandbox.files(), ["a.txt", "b.txt"]);
}

#[test]
fn copies_are_found_among_200_000_fillings_of_one_template() {
    let template = prose(1, 45);
    let mut rng = Rng::with_seed(32);
    // Two fillings share 43 of 77 3-grams. A copy has its last 6 words changed, which leaves 54 of 66.
    let mut texts =
        Vec::from_iter((2..200_002).map(|seed| format!("{template} {}", prose(seed, 17))));
    for seed in 300_000..302_000 {
        let original = &texts[rng.usize(..200_000)];
        texts.push(format!("{}{}", &original[..7 * 56], prose(seed, 6)));
    }
    let audit = Sandbox::new().feed("dedup --lines --audit -", texts.join("\n")).ok().out;
    let removed = Vec::from_iter(
        audit.lines().map(|row| row.split('\t').next().unwrap().parse::<u32>().unwrap()),
    );
    assert!(removed.len() >= 1980 && removed[0] >= 200_000, "{}", removed.len());
}

#[test]
fn distinct_texts_stay_however_alike_their_counts_are() {
    let mut rng = Rng::with_seed(33);
    let padded = (0..100).map(|_| skewed(&mut rng, 250).join(" ") + &" 0".repeat(40));
    assert_eq!(kept(&Vec::from_iter(padded)), 100);
    assert_eq!(kept(&Vec::from_iter((0..300).map(|seed| prose(seed, 1) + " phone case"))), 300);
    assert_eq!(kept(&Vec::from_iter((0..10).map(|_| skewed(&mut rng, 25_000).join(" ")))), 10);
    assert_eq!(kept(&Vec::from_iter((0..100_000).map(|n| format!("item number {n}")))), 100_000);
}

#[test]
fn sliding_windows_do_not_chain() {
    let text = prose(1, 700);
    let windows = Vec::from_iter(
        Vec::from_iter(text.split(' ')).windows(200).step_by(10).map(|words| words.join(" ")),
    );
    let audit = Sandbox::new().feed("dedup --jsonl --audit -", records(&windows)).ok().out;
    let tally = Sets::new(&windows).check(&audit, (&[], &Vec::from_iter(0..51)), 0.7, false);
    assert_eq!((tally.removed, tally.missed), (38, 0));
}

#[test]
fn lines_that_differ_in_one_number_are_one_only_if_they_are_long() {
    let lines = |words: usize| {
        let start = prose(1, 40);
        let end = prose(2, words - 41);
        Vec::from_iter((0..40_000).map(|n| format!("{start} {n} {end}")))
    };
    assert_eq!((kept(&lines(100)), kept(&lines(99))), (1, 40_000));
}

#[test]
fn copies_are_found_among_short_fillings_that_differ_in_a_number() {
    let template = prose(1, 60);
    let mut texts = Vec::from_iter((0..3000).map(|number| format!("{template} {number}")));
    texts.extend((0..3000).step_by(10).map(|number| format!("and {template} {number}")));
    let sandbox = Sandbox::new();
    for (method, tally) in by_every_method(&sandbox, &texts) {
        assert!(tally.removed >= 297 && tally.removed + tally.missed == 300, "{method}: {tally:?}");
    }
}

#[test]
fn copies_are_found_among_thousands_of_chats_with_one_prompt() {
    let texts = chats(&mut Rng::with_seed(36), 3000);
    for (method, tally) in by_every_method(&Sandbox::new(), &texts) {
        assert!(
            tally.removed > 300 && tally.spared > 2400 && tally.recall() >= 0.99,
            "{method}: {tally:?}"
        );
    }
}

/// As one run, as three batches, and as a stream.
fn by_every_method(sandbox: &Sandbox, texts: &[String]) -> [(&'static str, Tally); 3] {
    let check = |audit: String| {
        Sets::new(texts).check(&audit, (&[], &Vec::from_iter(0..texts.len())), 0.7, false)
    };
    let third = texts.len() / 3;
    let batches = [0..third, third..2 * third, 2 * third..texts.len()];
    [
        ("dedup", check(sandbox.feed("dedup --jsonl --audit -", records(texts)).ok().out)),
        ("--seen", check(batches.map(|ids| run_batch(sandbox, texts, ids, "")).concat())),
        ("filter", Sets::new(texts).check_stream(&filtered(texts, "--jaccard 0.7"), 0.7)),
    ]
}

/// The ids that `filter` passes, in several runs.
pub fn filtered(texts: &[String], flags: &str) -> BTreeSet<usize> {
    let sandbox = Sandbox::new();
    let all = records(texts);
    let lines = Vec::from_iter(all.split_inclusive('\n'));
    let command = format!("filter seen.hdx --jsonl {flags}");
    let passed = String::from_iter(
        lines.chunks(700).map(|run| sandbox.feed(&command, run.concat()).ok().out),
    );
    sandbox.run("check seen.hdx").ok();
    let id = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["id"].as_u64().unwrap() as usize
    };
    passed.lines().map(id).collect()
}

#[test]
fn shingles_serve_wherever_a_recipe_does() {
    let sandbox = Sandbox::new();
    let text = prose(1, 202);
    sandbox.write("docs/a.txt", &text);
    sandbox.write("docs/b.txt", &text[..7 * 182]);
    sandbox.write("docs/c.txt", prose(2, 200));
    sandbox.run("add s.hdx docs --recipe shingles").ok();
    let info = sandbox.info("s.hdx");
    assert_eq!(
        json!([info["recipe"], info["bits"], info["tables"]]),
        json!(["shingles@1:3", 768, 32])
    );
    assert_eq!(sandbox.out("clusters s.hdx --jaccard 0.8"), "0\tdocs/a.txt\n0\tdocs/b.txt\n");
    assert_eq!(sandbox.out("query s.hdx --document docs/a.txt --jaccard 0.8").lines().count(), 2);
    sandbox.run("pairs s.hdx --similarity 0.8").fails(2, "--jaccard");
    sandbox.run("add s.hdx docs --ngram 4").fails(1, "shingles@1:4");
    sandbox.run("add w.hdx docs").ok();
    sandbox.run("pairs w.hdx --jaccard 0.8").fails(2, "--similarity");
    assert!(sandbox.out("histogram s.hdx").contains("\n96\t0\t0.750\t"));

    let plain = sandbox.run("compare docs/a.txt docs/b.txt").ok().says("3-grams: 0.900");
    assert_eq!(plain.out.split('\t').count(), 2);
    let shown = sandbox.out("compare docs/a.txt docs/b.txt --recipe shingles --json");
    let shown: serde_json::Value = serde_json::from_str(&shown).unwrap();
    assert!(shown["jaccard"] == 0.9 && (shown["similarity"].as_f64().unwrap() - 0.9).abs() < 0.08);
}

#[test]
fn filter_drops_only_verified_duplicates_across_runs() {
    let texts = corpus(&mut Rng::with_seed(34), 2500);
    for (flags, by, threshold) in [
        ("--jaccard 0.7", "words", 0.7),
        ("--jaccard 0.5 --keep 5000", "words", 0.5),
        ("--jaccard 1", "words", 1.0),
        ("--jaccard 0.8 --by symbols", "symbols", 0.8),
        ("--jaccard 0.7 --loose", "words", 0.7),
        ("--by exact", "exact", 1.0),
    ] {
        let sets = Sets::by(&texts, by);
        let sets = if flags.ends_with("loose") { sets.loose() } else { sets };
        let tally = sets.check_stream(&filtered(&texts, flags), threshold);
        assert!(tally.removed > 100 && tally.recall() >= 0.99, "{flags}: {tally:?}");
    }
}

#[test]
fn simhash_removes_only_within_the_radius_of_a_kept_document() {
    let sandbox = Sandbox::new();
    let words = Vec::from_iter((0..600).map(|seed| prose(seed, 1)));
    sandbox.write(
        "in.txt",
        Vec::from_iter(words.windows(300).map(|window| window.join(" "))).join("\n"),
    );
    let hashes = sandbox.out("hash in.txt --lines --bits 128");
    let hash = |line: &str| u128::from_str_radix(line.split_once('\t').unwrap().1, 16).unwrap();
    let mut kept = Vec::new();
    for (fingerprint, text) in hashes.lines().map(hash).zip(sandbox.read("in.txt").lines()) {
        if kept.iter().all(|(other, _)| u128::count_ones(other ^ fingerprint) > 23) {
            kept.push((fingerprint, text.to_owned()));
        }
    }
    assert!(kept.len() > 3);
    assert!(
        sandbox
            .out("dedup in.txt --lines --radius 23 -o -")
            .lines()
            .eq(kept.iter().map(|(_, text)| text))
    );
}
