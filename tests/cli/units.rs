//! `--by`: what texts are compared by.

use fastrand::Rng;

use crate::support::corpora::varied_corpus;
use crate::support::proof::{Sets, records};
use crate::support::sandbox::Sandbox;

#[test]
fn every_removal_has_a_kept_match_by_each_unit() {
    let sandbox = Sandbox::new();
    let texts = varied_corpus(&mut Rng::with_seed(51), 1200);
    sandbox.write("in.jsonl", records(&texts));
    let order = Vec::from_iter(0..texts.len());
    for (by, threshold) in [
        ("symbols", 0.7),
        ("symbols", 0.9),
        ("characters", 0.7),
        ("characters", 0.9),
        ("exact", 1.0),
    ] {
        let audit =
            sandbox.out(&format!("dedup in.jsonl --by {by} --jaccard {threshold} --audit -"));
        let tally = Sets::by(&texts, by).check(&audit, (&[], &order), threshold, false);
        assert!(tally.removed > 100 && tally.recall() >= 0.99, "{by} {threshold}: {tally:?}");
    }
}

#[test]
fn symbols_and_exact_tell_apart_what_words_do_not() {
    let sandbox = Sandbox::new();
    let kept = |lines: &str, flags: &str| {
        sandbox.feed(&format!("dedup --lines -o - {flags}"), lines).ok().out
    };
    for pair in [
        "C++\nC#\n",
        "-5\n5\n",
        "so 😀\nso 😡\n",
        "a < b\na >= b\n",
        "x²\nx2\n",
        "If\nif\n",
        "<html><b>a\n<html><i>a\n",
    ] {
        assert_eq!(kept(pair, "--loose --jaccard 1").lines().count(), 1, "{pair}");
        assert_eq!(kept(pair, "--by symbols --jaccard 1"), pair);
        assert_eq!(kept(pair, "--by EXACT"), pair);
    }
    assert_eq!(kept("😀\n😡\n😀\n", "--by symbols --jaccard 1"), "😀\n😡\n");
    assert_eq!(kept("f(a,b)\nf( a, b )\n", "--by symbols --jaccard 1"), "f(a,b)\n");
    assert_eq!(kept("<b>a\n<i>a\n", "--by exact --html --loose"), "<b>a\n");
    assert_eq!(kept("?\r\n? \r\n?", "--by exact"), "?\r\n? \r\n");
    assert_eq!(
        kept("The Origin of Species\nThe Origin of Speces\n", "--by characters -j 0.6"),
        "The Origin of Species\n"
    );
}

#[test]
fn exact_compares_field_by_field() {
    let values = [
        r#""x\ny","b":"z""#,
        r#""x","b":"y\nz""#,
        r#""","b":"x""#,
        r#""x","b":"""#,
        r#""x""#,
        r#"["x y"],"b":"z""#,
        r#"["x","y"],"b":"z""#,
        "18446744073709551616",
        "18446744073709551617",
    ];
    let lines = String::from_iter(values.map(|value| format!("{{\"a\":{value}}}\n")));
    let numbers = "{\"text\":18446744073709551616}\n{\"text\":18446744073709551617}\n";
    assert_eq!(Sandbox::new().feed("dedup --jsonl -o -", numbers).ok().out, numbers);
    let command = "dedup --text-field a --text-field b --by exact -o -";
    assert_eq!(Sandbox::new().feed(command, lines.repeat(2)).ok().out, lines);
}

#[test]
fn the_unit_is_part_of_the_recipe_and_serves_compare() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "x = 2 + 2");
    sandbox.write("b.txt", "x = 2 * 2");
    for (by, jaccard) in
        [("words", "1.000"), ("symbols", "0.200"), ("characters", "1.000"), ("exact", "0.000")]
    {
        assert!(
            sandbox
                .out(&format!("compare a.txt b.txt --by {by}"))
                .ends_with(&format!("\t{jaccard}\n")),
            "{by}"
        );
    }
    sandbox.run("add a.hdx a.txt --recipe shingles --by characters").ok();
    assert_eq!(sandbox.info("a.hdx")["recipe"], "shingles@1:5:characters");
    assert_eq!(sandbox.out("query a.hdx --document b.txt -r 0").lines().count(), 1);
    sandbox.run("add a.hdx b.txt --by symbols").fails(1, "cannot be compared");
    for flags in [
        "hash a.txt --by exact",
        "dedup a.txt --by exact -j 0.9",
        "dedup a.txt --by exact --ngram 2",
        "dedup a.txt --by bytes",
        "dedup a.txt --by symbols -r 3",
    ] {
        sandbox.run(flags).fails(2, "");
    }
}
