//! What `dedup` removes, and what it keeps.

use std::cmp::Reverse;

use fastrand::Rng;
use serde_json::json;

use crate::support::proof::{Sets, edited, records, skewed};
use crate::support::sandbox::{Sandbox, prose};

/// Originals of every length, and copies of copies, at every similarity and in any order.
pub fn corpus(rng: &mut Rng, count: usize) -> Vec<String> {
    let mut texts = vec![String::new(), "...".to_owned()];
    for kind in 2..count {
        let (words, share) = (rng.usize(1..400) >> rng.u32(..5), rng.f64().powi(2) / 2.0);
        let original = texts[rng.usize(..texts.len())].clone();
        texts.push(match rng.u32(..4) {
            0 => skewed(rng, words).join(" "),
            _ => edited(rng, &original, kind, share),
        });
    }
    rng.shuffle(&mut texts);
    texts
}

fn kept(lines: &[String]) -> usize {
    Sandbox::new().feed("dedup --lines -o -", lines.join("\n")).ok().out.lines().count()
}

#[test]
fn every_removal_has_a_kept_match_and_few_matches_are_missed() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(31));
    for (threshold, least) in [(1.0, 1.0), (0.9, 0.99), (0.7, 0.99), (0.5, 0.97), (0.3, 0.97)] {
        let texts = corpus(&mut rng, 2400);
        let scores =
            Vec::from_iter(texts.iter().map(|_| (rng.u32(..9) > 0).then(|| rng.i32(-20..20))));
        let record = |id: usize| {
            let day = scores[id].map(|score| format!("day {}", 50 + score));
            format!("{}\n", json!({"id": id, "text": texts[id], "score": scores[id], "day": day}))
        };
        let (inputs, reference) = (Vec::from_iter(0..2000), Vec::from_iter(2000..2400));
        sandbox.write("in.jsonl", String::from_iter(inputs.iter().copied().map(record)));
        sandbox.write("held.jsonl", String::from_iter(reference.iter().copied().map(record)));
        let by = |key: &dyn Fn(usize) -> Option<i32>| {
            let mut order = inputs.clone();
            order.sort_by_key(|&id| Reverse(key(id)));
            order
        };
        let longest = by(&|id| Some(texts[id].matches('w').count() as i32));
        let (highest, lowest) = (by(&|id| scores[id]), by(&|id| scores[id].map(|score| -score)));
        for (flags, order) in [
            ("", &inputs),
            ("--prefer longest", &longest),
            ("--prefer max:score", &highest),
            ("--prefer min:day", &lowest),
            ("--against held.jsonl", &inputs),
            ("--against held.jsonl --prefer min:score", &lowest),
            ("--against held.jsonl --against-only", &inputs),
        ] {
            let command = format!("dedup in.jsonl --jaccard {threshold} --audit - {flags}");
            let audit = sandbox.out(&command);
            let held = if flags.contains("--against") { &reference[..] } else { &[] };
            let tally =
                Sets::new(&texts).check(&audit, (held, order), threshold, flags.ends_with("only"));
            assert!(tally.removed > 100 && tally.recall() >= least, "{command}: {tally:?}");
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
    let (sandbox, text) = (Sandbox::new(), prose(1, 102));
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
    for simhash in
        ["--radius 3", "--similarity 0.9", "--recipe words", "--bits 256", "--language german"]
    {
        sandbox.run(&format!("dedup a.txt --lines {simhash} -o -")).ok().says("can chain");
        for verified in
            ["--jaccard 0.8", "--ngram 2", "--prefer first", "--against b.txt", "--audit x"]
        {
            sandbox.run(&format!("dedup a.txt --lines {simhash} {verified}")).fails(2, "--");
        }
    }
    sandbox.run("dedup a.txt --lines --recipe shingles --similarity 0.9").fails(2, "--jaccard");
    assert_eq!(sandbox.files(), ["a.txt", "b.txt"]);
}

#[test]
fn copies_are_found_among_200_000_fillings_of_one_template() {
    let (template, mut rng) = (prose(1, 45), Rng::with_seed(32));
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
fn long_lines_that_differ_in_one_number_are_one() {
    let (start, end) = (prose(1, 40), prose(2, 39));
    assert_eq!(kept(&Vec::from_iter((0..40_000).map(|n| format!("{start} {n} {end}")))), 1);
}

#[test]
fn shingles_serve_wherever_a_recipe_does() {
    let (sandbox, text) = (Sandbox::new(), prose(1, 202));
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
fn filter_drops_on_the_estimate_across_runs() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(34));
    let texts = corpus(&mut rng, 3000);
    for (number, flags) in ["", "--tables 0", "--keep 5000"].into_iter().enumerate() {
        let all = records(&texts);
        let lines = Vec::from_iter(all.split_inclusive('\n'));
        let command = format!("filter {number}.hdx --jsonl --jaccard 0.7 {flags}");
        let passed = String::from_iter(
            lines.chunks(500).map(|run| sandbox.feed(&command, run.concat()).ok().out),
        );
        check_filter(&texts, &passed);
    }
}

/// `passed` is what `filter --jaccard 0.7` has left of the [`records`] of `texts`.
pub fn check_filter(texts: &[String], passed: &str) {
    let (mut sets, mut passed) = (Sets::new(texts), passed.lines().peekable());
    let (mut dropped, mut wrongly, mut near, mut missed) = (0, 0, 0, 0);
    for (position, line) in records(texts).lines().enumerate() {
        let best = sets.to_kept(position).into_iter().fold(0.0, f64::max);
        near += usize::from(best > 0.8);
        if passed.next_if_eq(&line).is_some() {
            missed += usize::from(best > 0.8);
            sets.keep(position);
        } else {
            (dropped, wrongly) = (dropped + 1, wrongly + usize::from(best <= 0.55));
        }
    }
    println!("filter dropped {dropped}, {wrongly} of them wrongly, and missed {missed} of {near}");
    assert!(near > 100 && 100 * missed <= near && 500 * wrongly < dropped);
}
