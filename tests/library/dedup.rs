//! Deduplication of bare texts. The command's tests check the decisions by brute force.

use std::ops::ControlFlow;

use hamdex::dedup::{Dedup, Prefer};
use hamdex::{Error, Options};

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
