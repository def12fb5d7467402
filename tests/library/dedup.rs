//! Duplicates and passages in bare texts. The command's tests check the decisions by brute force.

use std::ops::ControlFlow;

use hamdex::dedup::{Dedup, Prefer, Seen};
use hamdex::overlap::Overlap;
use hamdex::text::By;
use hamdex::{Error, Index, Options};

const TEXTS: [&str; 5] = ["a b c d e f g", "?", "A b c d e f g h", "?", "x y"];

#[test]
fn texts_from_any_iterator_get_their_decisions() {
    let decisions = Dedup::new().run(TEXTS.iter().map(|text| text.to_string())).unwrap();
    assert_eq!((&decisions.leaders[..], decisions.skipped), (&[0, 1, 0, 3, 4][..], 2));
    assert_eq!(decisions.similarities, [1.0, 1.0, 5.0 / 6.0, 1.0, 1.0]);
    assert_eq!(Dedup::new().prefer(Prefer::Longest).run(TEXTS).unwrap().groups(), [[2, 0]]);
    let decisions = Dedup::new().against_only(true).run_against(TEXTS, ["z", "X, y"]).unwrap();
    assert_eq!(decisions.leaders, [0, 1, 2, 3, 6]);
    assert!(Dedup::new().run([""; 0]).unwrap().leaders.is_empty());
}

#[test]
fn bad_settings_and_a_callback_end_a_run() {
    for dedup in [
        Dedup::new().jaccard(f64::NAN),
        Dedup::new().ngram(0),
        Dedup::new().prefer("max:a".parse().unwrap()),
    ] {
        assert!(matches!(dedup.run(TEXTS), Err(Error::InvalidArgument(_))), "{dedup:?}");
    }
    let options = Options::new().on_progress(|_| ControlFlow::Break(()));
    assert!(matches!(Dedup::new().options(&options).run(TEXTS), Err(Error::Cancelled)));
}

#[test]
fn each_setting_changes_what_is_removed() {
    let removed =
        |dedup: Dedup, texts: [&str; 2]| Vec::from_iter(dedup.run(texts).unwrap().removed());
    let longer = ["a b c d e f g", "a b c d e f g h"];
    assert_eq!(removed(Dedup::new(), longer), [1]);
    assert!(removed(Dedup::new().jaccard(0.9), longer).is_empty());
    assert!(removed(Dedup::new().by(By::Exact), longer).is_empty());

    let reordered = ["one two three four", "four three two one"];
    assert!(removed(Dedup::new(), reordered).is_empty());
    assert_eq!(removed(Dedup::new().ngram(1).loose(true), reordered), [1]);

    let fares =
        [12, 15].map(|fare| format!("The ferry to the island from the north pier costs {fare}"));
    let strict = Dedup::new().run(&fares).unwrap();
    assert!(strict.is_kept(1) && strict.spared == 1);
    assert!(!Dedup::new().loose(true).run(&fares).unwrap().is_kept(1));
}

#[test]
fn batches_are_listed_and_can_be_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("seen.hdx");
    let dedup = Dedup::new().seen(&path);
    dedup.clone().batch("monday").run(["Rain at nine", "Snow at ten"]).unwrap();
    dedup.clone().batch("tuesday").run(["Sun at noon"]).unwrap();
    let listed = || {
        let batches = Seen::read(&path).unwrap().unwrap().batches;
        Vec::from_iter(batches.iter().map(|batch| format!("{} {}", batch.name, batch.documents)))
    };
    assert_eq!(listed(), ["monday 2", "tuesday 1"]);

    assert_eq!(Seen::forget(&path, "monday", &Options::new()).unwrap(), 2);
    assert_eq!(listed(), ["tuesday 1"]);
    assert!(dedup.run(["Rain at nine", "Sun at noon"]).unwrap().removed().eq([1]));

    let ordinary = folder.path().join("pages.hdx");
    drop(Index::<u64>::create(&ordinary).unwrap());
    assert!(Seen::read(ordinary).unwrap().is_none());
}

#[test]
fn each_setting_changes_which_passages_are_found() {
    let reference = "a b c d e f g h i j k l m n o p q r s t";
    let coverage = |overlap: Overlap, text: &str| {
        let found = overlap.against([reference]).unwrap().search([text]).unwrap();
        assert_eq!(found.counts.matched, found.passages.len());
        found.passages.first().map(|passage| passage.coverage)
    };
    let start = "a b c d e f g h i j k l m n o p";
    assert_eq!(coverage(Overlap::new(), start), Some(12.0 / 16.0));
    assert_eq!(coverage(Overlap::new().ngram(1), start), Some(16.0 / 20.0));
    assert_eq!(coverage(Overlap::new().coverage(0.8), start), None);

    let capitals = reference.to_uppercase();
    assert_eq!(coverage(Overlap::new(), &capitals), Some(1.0));
    assert_eq!(coverage(Overlap::new().by(By::Symbols), &capitals), None);

    let options = Options::new().on_progress(|_| ControlFlow::Break(()));
    assert!(matches!(Overlap::new().options(&options).against([reference]), Err(Error::Cancelled)));
}
