//! `dedup --seen`: what earlier runs have kept.

use std::io::Write;
use std::ops::Range;

use fastrand::Rng;
use serde_json::json;

use crate::support::corpora::varied_corpus;
use crate::support::proof::{Sets, field, records};
use crate::support::sandbox::{Outcome, Sandbox, prose};

/// Runs some of the texts as a batch, and returns the audit with the batches' names left out.
pub fn run_batch(sandbox: &Sandbox, texts: &[String], ids: Range<usize>, flags: &str) -> String {
    let part = String::from_iter(
        ids.clone().map(|id| format!("{}\n", json!({"id": id, "text": field(&texts[id])}))),
    );
    let command =
        format!("dedup --jsonl --audit - --seen seen.hdx --batch from{} {flags}", ids.start);
    let audit = sandbox.feed(&command, part).ok().out;
    let cell = |cell: &str| cell.rsplit(':').next().unwrap().to_owned();
    audit.lines().map(|line| Vec::from_iter(line.split('\t').map(cell)).join("\t") + "\n").collect()
}

fn lines(seeds: Range<u64>) -> String {
    seeds.map(|seed| prose(seed, 30) + "\n").collect()
}

fn batches(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.info("seen.hdx")["batches"].clone()
}

#[test]
fn batches_and_their_repeats_in_any_order_remove_rightly() {
    let mut rng = Rng::with_seed(52);
    let cases = [
        ("words", 0.7, 4000),
        ("words", 0.9, 2000),
        ("words", 0.5, 1000),
        ("symbols", 0.7, 1000),
        ("characters", 0.9, 1000),
        ("exact", 1.0, 1000),
    ];
    for (by, threshold, count) in cases {
        let sandbox = Sandbox::new();
        let texts = varied_corpus(&mut rng, count);
        let mut done = Vec::<(Range<usize>, String)>::new();
        let mut start = 0;
        while start < count {
            let flags = format!(
                "--by {by} -j {threshold} {}",
                rng.choice(["", "--threads 1 --no-map", "--memory 1M"]).unwrap()
            );
            if !done.is_empty() && rng.bool() {
                let (ids, audit) = &done[rng.usize(..done.len())];
                assert!(
                    run_batch(&sandbox, &texts, ids.clone(), &flags) == *audit,
                    "{flags} {ids:?}"
                );
            } else {
                let ids = start..count.min(start + rng.usize(20..count / 2));
                start = ids.end;
                done.push((ids.clone(), run_batch(&sandbox, &texts, ids, &flags)));
            }
        }
        let audit = String::from_iter(done.iter().map(|batch| &*batch.1));
        let tally =
            Sets::by(&texts, by).check(&audit, (&[], &Vec::from_iter(0..count)), threshold, false);
        assert!(tally.removed > 80 && tally.recall() >= 0.99, "{by} {threshold}: {tally:?}");
        assert_eq!(batches(&sandbox).as_array().unwrap().len(), done.len());
        sandbox.run("check seen.hdx").ok();
    }
}

#[test]
fn batches_are_named_listed_and_forgotten() {
    let sandbox = Sandbox::new();
    let run = |seeds, flags: &str| {
        sandbox.feed(&format!("dedup --lines --seen seen.hdx {flags}"), lines(seeds))
    };
    run(0..3, "").fails(1, "no such file");
    run(0..3, "--batch a").ok();
    assert_eq!(run(2..5, "--batch b --audit -").ok().out, "0\ta:2\t1.0000\n");
    let before = std::fs::read(sandbox.path("seen.hdx")).unwrap();
    assert_eq!(run(4..6, "").ok().out, "0\tb:2\n0\t0\n");
    assert!(before == std::fs::read(sandbox.path("seen.hdx")).unwrap());
    assert_eq!(
        batches(&sandbox),
        json!([{"name": "a", "documents": 3}, {"name": "b", "documents": 2}])
    );
    assert!(
        sandbox.out("info seen.hdx").ends_with("least_jaccard\t0.700\nbatch\ta\t3\nbatch\tb\t2\n")
    );

    // A repeat may grow, and the later batch does not count for it.
    assert_eq!(run(0..4, "--batch a -o -").ok().out, lines(0..4));
    sandbox.run("remove seen.hdx --batch a").ok().says("4 documents");
    sandbox.run("remove seen.hdx --batch a").fails(1, "no batch");
    assert_eq!(run(0..5, "-o -").ok().out, lines(0..3));
    assert_eq!(batches(&sandbox), json!([{"name": "b", "documents": 2}]));
}

#[test]
fn mistakes_are_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    let run = |seeds, flags: &str| {
        sandbox.feed(
            &format!("dedup --lines --seen seen.hdx -o out.txt --audit a.tsv {flags}"),
            lines(seeds),
        )
    };
    sandbox.run("dedup absent.txt --seen seen.hdx --batch a").fails(1, "no such file");
    assert!(sandbox.files().is_empty());
    sandbox.feed("dedup --lines --seen seen.hdx --batch monday -j 0.9", lines(0..4)).ok();
    for (seeds, flags, phrase) in [
        (1..9, "--batch monday", "\"monday\" already, and this run would forget 1 of its 4"),
        (0..4, "--batch tuesday", "the whole batch \"monday\""),
        (0..4, "", "the whole batch \"monday\""),
        (5..9, "--by symbols", "by words with an n-gram of 3"),
        (5..9, "--batch b --ngram 4", "by words with an n-gram of 3"),
        (5..9, "-j 0.6", "serves thresholds from 0.7"),
        (5..9, "--batch b --report seen.hdx", "the index"),
    ] {
        run(seeds, flags).fails(2, phrase);
        assert_eq!(
            (sandbox.files(), batches(&sandbox)),
            (vec!["seen.hdx".into()], json!([{"name": "monday", "documents": 4}]))
        );
    }
    run(1..4, "--batch tuesday").ok();
    sandbox.feed("load plain.hdx", "00ff00ff00ff00ff\n").ok();
    sandbox
        .feed("dedup --lines --seen plain.hdx --batch a", lines(0..2))
        .fails(2, "index of fingerprints");
    sandbox.feed("dedup --lines --batch a", lines(0..2)).fails(2, "--seen");
}

#[test]
fn a_second_run_waits_at_its_start_and_a_reader_does_not() {
    let sandbox = Sandbox::new();
    sandbox.feed("dedup --lines --seen seen.hdx --batch a", lines(0..2)).ok();
    let mut first = sandbox.spawn("dedup --lines --seen seen.hdx --batch b");
    // That is more than a pipe holds, so the run has begun.
    first.stdin.as_ref().unwrap().write_all(lines(2..2000).as_bytes()).unwrap();
    let mut second = sandbox.spawn("dedup --lines --seen seen.hdx --batch c --wait 0.3");
    let unended = second.stdin.take();
    Outcome::of(second).fails(1, "locked");
    assert_eq!(
        sandbox.feed("dedup --lines --seen seen.hdx -o -", lines(1..3)).ok().out,
        lines(2..3)
    );
    drop((unended, first.stdin.take()));
    Outcome::of(first).ok();
}

#[test]
fn after_a_kill_at_any_moment_the_same_command_gives_the_same_files() {
    let texts = varied_corpus(&mut Rng::with_seed(53), 700);
    let command =
        "dedup week/ -o week/ --removed gone/ --audit audit.tsv --seen seen.hdx --batch b";
    let mut expected = None;
    let mut whole = std::time::Duration::ZERO;
    for step in 0..16 {
        let sandbox = Sandbox::new();
        run_batch(&sandbox, &texts, 0..200, "");
        sandbox.write("week/a.jsonl", records(&texts[200..]));
        if step > 0 {
            let mut child = sandbox.spawn(command);
            std::thread::sleep(whole * step / 14);
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        let start = std::time::Instant::now();
        sandbox.run(command).ok();
        whole = if step == 0 { start.elapsed() } else { whole };
        let found = (
            ["week/a.jsonl", "gone/a.jsonl", "audit.tsv"].map(|name| sandbox.read(name)),
            batches(&sandbox),
        );
        assert!(found.0.iter().all(|audit| audit.lines().count() > 100));
        assert!(found == *expected.get_or_insert(found.clone()), "step {step}");
    }
}

#[test]
fn a_repeat_on_a_cleaned_corpus_leaves_the_records_of_the_first_run() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", lines(0..3).repeat(2));
    let command = "dedup a.txt --lines -o a.txt --removed gone.txt --audit a.tsv --report a.html --seen seen.hdx --batch";
    let files = || ["a.txt", "gone.txt", "a.tsv", "a.html"].map(|name| sandbox.read(name));
    let first = (sandbox.run(&format!("{command} one")).ok(), files()).1;
    assert_eq!(first[..2], [lines(0..3), lines(0..3)]);
    sandbox.run(&format!("{command} one")).ok().says("a.tsv is left as it is");
    assert_eq!(files(), first);
    sandbox.write("a.txt", lines(3..5));
    sandbox.run(&format!("{command} two")).ok();
    assert_eq!(files()[1..3], [lines(0..3), String::new()]);
}

#[test]
fn one_too_large_to_remember_is_kept_and_reported() {
    let sandbox = Sandbox::new();
    let mut rng = Rng::with_seed(54);
    sandbox.write("in/large.txt", String::from_iter((0..5 << 20).map(|_| rng.alphanumeric())));
    sandbox.write("in/small.txt", prose(1, 30));
    for _ in 0..2 {
        sandbox
            .run("dedup in --seen in/seen.hdx --batch a")
            .ok()
            .says("large.txt is too large to remember")
            .says("read 2, kept 2");
    }
    assert_eq!(sandbox.info("in/seen.hdx")["batches"][0]["documents"], 1);
}

/// What is stored must never change, or an index would stop finding what it remembers.
#[test]
fn what_is_remembered_is_pinned() {
    let digests = ["words", "symbols", "characters", "exact"].map(|by| {
        let sandbox = Sandbox::new();
        sandbox
            .feed(
                &format!("dedup --lines --seen seen.hdx --batch a --by {by}"),
                "Rain at 9°C, then (more) rain",
            )
            .ok();
        let rows = sandbox.out("export seen.hdx");
        let fingerprint = rows.lines().last().unwrap().split('\t').take(2).collect::<String>();
        format!(
            "{} {:016x}",
            sandbox.info("seen.hdx")["recipe"].as_str().unwrap(),
            xxhash_rust::xxh3::xxh3_64(fingerprint.as_bytes())
        )
    });
    assert_eq!(
        digests,
        [
            "seen@2:words:3:32x5 eb070404836accca",
            "seen@2:symbols:3:32x5 da6c0d7865e01361",
            "seen@2:characters:5:32x5 d6a3021e7f1dca0d",
            "seen@2:exact:1:0x5 ab329cf6a4f45cd3"
        ]
    );
}
