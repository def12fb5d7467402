//! `--removed` and `--report`.

use html5gum::{Token, Tokenizer};
use serde_json::json;

use crate::support::proof::records;
use crate::support::sandbox::{Sandbox, prose};

const MARKUP: &str = "</p><script>alert(1)</script><img src=x onerror='y'>&amp;\"<!--";

/// All the text of a page, and its marked stretches. Panics at a tag or an attribute that is not the report's own.
fn parse(page: &str) -> (String, Vec<String>) {
    let tags = "html head meta title style body h1 h2 h3 h4 p b i a dl dt dd table tr th td svg rect small section div bdi mark";
    let attributes = "lang charset name content http-equiv class colspan role aria-label width height dir id href";
    let mut text = String::new();
    let mut marked = Vec::new();
    let mut is_marked = false;
    let is_among = |name: &[u8], all: &str| all.split(' ').any(|known| known.as_bytes() == name);
    for token in Tokenizer::new(page).flatten() {
        match token {
            Token::StartTag(tag) => {
                assert!(
                    is_among(&tag.name, tags)
                        && tag.attributes.keys().all(|key| is_among(key, attributes)),
                    "{tag:?}"
                );
                assert!(tag.attributes.get(&b"href"[..]).is_none_or(|link| link.starts_with(b"#")));
                is_marked = **tag.name == *b"mark";
            }
            Token::EndTag(_) => is_marked = false,
            Token::String(bytes) => {
                text += str::from_utf8(&bytes).unwrap();
                marked.extend(is_marked.then(|| String::from_utf8_lossy(&bytes).into_owned()));
            }
            other => assert!(matches!(other, Token::Doctype(_)), "{other:?}"),
        }
    }
    (text, marked)
}

#[test]
fn texts_and_ids_stay_text_and_differences_are_marked() {
    let sandbox = Sandbox::new();
    let common = prose(1, 30);
    let record = |id: usize, word: &str| {
        format!(
            "{}\n",
            json!({"id": format!("{id}{MARKUP}"), "text": format!("{MARKUP} {word} {common}\u{1b}")})
        )
    };
    let input = [record(0, "rain"), record(1, "RAIN"), record(2, "heavy snow")].concat();
    let (text, marked) = parse(&sandbox.feed("dedup --jsonl --report -", &input).ok().out);
    assert_eq!(marked, ["heavy snow", "rain"]);
    let place = |id: usize| text.find(&format!("Removed {id}{MARKUP}{MARKUP} ")).unwrap();
    assert!(
        place(2) < place(1)
            && text.contains("Read 3, kept 1, removed 2")
            && !text.contains('\u{1b}')
    );

    sandbox.feed("dedup --jsonl --seen seen.hdx --batch <b>", record(0, "rain")).ok();
    let (text, marked) = parse(
        &sandbox.feed("dedup --jsonl --seen seen.hdx --report -", record(1, "snow")).ok().out,
    );
    assert!(marked == ["snow", "rain"] && text.contains(&format!("Kept <b>:0{MARKUP}")));

    sandbox.write(
        "questions.jsonl",
        json!({"id": MARKUP, "text": format!("{common} and why?")}).to_string(),
    );
    let (text, marked) = parse(
        &sandbox
            .feed("overlap --jsonl --against questions.jsonl --report -", record(0, "é"))
            .ok()
            .out,
    );
    assert!(marked == [&*common; 2] && text.contains(&format!("Reference {MARKUP}")));
}

#[test]
fn a_report_is_small_whatever_the_corpus() {
    let sandbox = Sandbox::new();
    let long = prose(0, 12_000).replace(' ', " <");
    let copies = (0..8).map(|step| long.replacen("a <", "b <", 100 * step));
    let texts = Vec::from_iter(
        copies.chain((0..3000).map(|seed| prose(seed / 2 + 1, 40 + seed as usize % 7))),
    );
    let page = sandbox.feed("dedup --jsonl --report -", records(&texts)).ok().out;
    assert!(
        page.len() < 200_000 && (50..=60).contains(&page.matches("<section>").count()),
        "{}",
        page.len()
    );
    assert!(parse(&page).0.contains("only the first 64 KiB"));
}

#[test]
fn the_kept_and_the_removed_make_up_the_input() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.csv", "id,text\n1,one two\n2,One two!\n3,?\n");
    sandbox.write("in/b.csv", "id,text\n4,three\n");
    sandbox.write("in/c.txt", "THREE");
    sandbox.write("in/d.txt", "four");
    sandbox.write("in/e.bin", "\0\0");
    for _ in 0..2 {
        sandbox
            .run("dedup in --text-field text --output clean/ --removed in/gone/")
            .ok()
            .says("removed 2");
    }
    let gone = std::fs::read_dir(sandbox.path("in/gone")).unwrap().count();
    let files = ["a.csv", "b.csv", "c.txt"].map(|name| sandbox.read(&format!("in/gone/{name}")));
    assert_eq!(
        (gone, files),
        (3, ["id,text\n2,One two!\n", "id,text\n", "THREE"].map(String::from))
    );
    assert_eq!(sandbox.read("clean/a.csv"), "id,text\n1,one two\n3,?\n");
    assert_eq!(sandbox.feed("dedup --lines --removed -", "a b\nc\nA B\n").ok().out, "A B\n");
    for (flags, phrase) in [
        ("--removed in/a.csv", "is an input"),
        ("--removed in/", "is an input"),
        ("--report in/a.csv", "is an input"),
        ("--removed x.csv -o ./x.csv", "named for both"),
        ("--removed - --report -", "named for both"),
        ("--removed new/gone/ -o new/", "within each other"),
    ] {
        sandbox.run(&format!("dedup in/a.csv --csv {flags}")).fails(2, phrase);
    }
}

#[test]
fn a_second_run_in_place_leaves_the_only_copy_of_what_was_removed() {
    for command in ["dedup", "overlap --against sought.txt"] {
        let sandbox = Sandbox::new();
        let text = prose(1, 20) + "\n";
        sandbox.write("sought.txt", &text);
        sandbox.write("a.txt", format!("other\n{text}{text}"));
        let run =
            || sandbox.run(&format!("{command} a.txt --lines -o a.txt --removed gone.txt")).ok();
        run();
        run().says("gone.txt is left as it is");
        assert!(sandbox.read("gone.txt").starts_with(&text));
    }
}
