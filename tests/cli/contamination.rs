//! `overlap` calls nothing clean that it has not checked.

use serde_json::json;

use crate::corpora::gzip;
use crate::support::proof::records;
use crate::support::sandbox::{Sandbox, prose};

/// Three questions, each inside a document of `in.jsonl`, which has a clean one too.
fn planted() -> (Sandbox, [String; 3]) {
    let sandbox = Sandbox::new();
    let questions = [1, 2, 3].map(|seed| prose(seed, 15));
    let mut texts =
        Vec::from_iter(questions.iter().map(|asked| format!("{} {asked}", prose(9, 40))));
    texts.push(prose(10, 40));
    sandbox.write("in.jsonl", records(&texts));
    (sandbox, questions)
}

/// Each match as `document:reference`.
#[track_caller]
fn matches(sandbox: &Sandbox, arguments: &str) -> String {
    let found = sandbox.out(&format!("overlap {arguments}"));
    Vec::from_iter(found.lines().map(|line| Vec::from_iter(line.split('\t').take(2)).join(":")))
        .join(" ")
}

#[test]
fn each_value_is_a_reference_of_its_own() {
    let (sandbox, questions) = planted();
    let record = |asked: &String| {
        format!("{}\n", json!({"question": asked, "answer": prose(asked.len() as u64, 90)}))
    };
    sandbox.write("test.jsonl", String::from_iter(questions.iter().map(record)));
    let fields = |first, second| {
        format!("in.jsonl --against test.jsonl --against-field {first} --against-field {second}")
    };
    assert_eq!(matches(&sandbox, &fields("question", "answer")), "0:0 1:1 2:2");
    // A short value of a later field may be one answer among several.
    assert_eq!(matches(&sandbox, &fields("answer", "question")), "");

    let task =
        json!({"name": "a task", "examples": questions.map(|asked| json!({"input": asked}))});
    for spelling in [format!("{task}"), format!("{task:#}")] {
        sandbox.write("task.json", spelling);
        assert_eq!(
            matches(&sandbox, "in.jsonl --against task.json --against-field examples.input"),
            "0:0 1:0 2:0"
        );
        sandbox.refuses("overlap in.jsonl --against task.json -o out.jsonl", 1, "--against-field");
    }
}

#[test]
fn a_reference_of_many_records_is_never_one_text() {
    let (sandbox, questions) = planted();
    let objects = json!(questions.each_ref().map(|asked| json!({"text": asked})));
    for (name, content) in [
        ("a.json", format!("{objects:#}")),
        ("b.json", json!(questions).to_string()),
        ("c.csv", format!("text\n{}", questions.join("\n"))),
    ] {
        sandbox.write(name, content);
        assert_eq!(matches(&sandbox, &format!("in.jsonl --against {name}")), "0:0 1:1 2:2");
        sandbox.refuses(&format!("overlap in.jsonl --against {name} --against-field q"), 1, name);
    }
    sandbox.write("d.txt", questions.join("\n"));
    sandbox.refuses("overlap in.jsonl --against d.txt -o out.jsonl", 1, "--whole");
    assert_eq!(matches(&sandbox, "in.jsonl --against d.txt --lines"), "0:0 1:1 2:2");
    sandbox.write("e.txt", questions[1].replacen(' ', "\n", 3));
    assert_eq!(matches(&sandbox, "in.jsonl --against e.txt --whole"), "1:e.txt");
    assert_eq!(matches(&sandbox, "d.txt --against a.json --whole"), "d.txt:0 d.txt:1 d.txt:2");
}

#[test]
fn an_input_that_cannot_be_read_is_an_error_or_is_left_out() {
    let many = gzip(&records(&Vec::from_iter((0..2000).map(|seed| prose(seed, 20)))));
    for (name, content) in [
        ("b.jsonl.gz", many[..many.len() / 2].to_vec()),
        ("b.jsonl", b"{\"content\": \"other words\"}\n".to_vec()),
        ("b.json", b"[{\"content\": \"other words\"}]".to_vec()),
        ("b.csv", b"content\nother words\n".to_vec()),
        ("b.zip", b"PK\x03\x04\0\0other words".to_vec()),
        ("b.txt", b"other w\xf6rds".to_vec()),
        ("b.warc", b"WARC/1.0\r\nother words".to_vec()),
    ] {
        let (sandbox, questions) = planted();
        sandbox.write("test.jsonl", records(&questions));
        for shard in ["a", "c"] {
            sandbox.write(&format!("in/{shard}.jsonl"), sandbox.read("in.jsonl"));
        }
        sandbox.write("in/logo.png", b"\x89PNG\0\0");
        sandbox.write(&format!("in/{name}"), content);
        let command = "overlap in --against test.jsonl";
        sandbox.refuses(&format!("{command} -o out/"), 1, name);
        sandbox.refuses(&format!("{command} -o in/ --skip-invalid"), 1, name);
        sandbox.run(&format!("{command} -o out/ --skip-invalid")).ok().says(name);
        let left = std::fs::read(sandbox.path(&format!("out/{name}"))).unwrap_or_default();
        assert!(left.len() <= 2 && sandbox.path("out/logo.png").exists(), "{name}");
        assert_eq!(sandbox.read("out/a.jsonl").lines().count(), 1);
    }
}

#[test]
fn so_is_one_record_without_the_field() {
    let (sandbox, questions) = planted();
    sandbox.write("test.jsonl", records(&questions));
    let kept = "{\"text\": \"clean words\"}\n{\"text\": null}\n";
    for lines in [format!("{kept}{{\"body\": \"x\"}}\n"), format!("{{\"body\": \"x\"}}\n{kept}")] {
        sandbox.write("a.jsonl", lines);
        sandbox.refuses("overlap a.jsonl --against test.jsonl -o -", 1, "it has no field \"text\"");
        assert_eq!(sandbox.out("overlap a.jsonl --against test.jsonl -o - --skip-invalid"), kept);
    }
}

#[test]
fn every_question_of_a_short_and_templated_benchmark_is_found_in_a_copy_of_it() {
    let sandbox = Sandbox::new();
    let frame = "which of the following is the capital of the country called";
    let mut questions = Vec::from_iter((0..100).map(|seed| format!("{frame} {}", prose(seed, 1))));
    questions.extend([frame, "What is 2+2?", "What is 2*2?", "😀 + 😀"].map(String::from));
    sandbox.write("test.jsonl", records(&questions));
    sandbox.write("copy.jsonl", records(&questions));
    let each = Vec::from_iter((0..104).map(|number| format!("{number}:{number}")));
    let found = matches(&sandbox, "copy.jsonl --against test.jsonl");
    assert!(each.iter().all(|expected| found.split(' ').any(|line| line == expected)));
    assert!(!found.contains("101:102") && !found.contains(" 5:6 "), "{found}");
}

#[test]
fn an_instruction_that_most_references_share_flags_nothing() {
    let sandbox = Sandbox::new();
    let instruction = prose(0, 60);
    let references =
        Vec::from_iter((1..=5).map(|seed| format!("{instruction} {}", prose(seed, 12))));
    sandbox.write("test.jsonl", records(&references));
    sandbox.write("in.jsonl", records(&[instruction, prose(3, 12)]));
    assert_eq!(matches(&sandbox, "in.jsonl --against test.jsonl"), "");
    sandbox.write("in.jsonl", records(&references[2..3]));
    assert_eq!(matches(&sandbox, "in.jsonl --against test.jsonl"), "0:2");
}

#[test]
fn a_contaminated_file_does_not_stay_from_an_earlier_run() {
    let (sandbox, questions) = planted();
    for (number, asked) in questions.iter().enumerate() {
        sandbox.write(&format!("docs/{number}.txt"), format!("see {asked}"));
        sandbox.write(&format!("test{number}.txt"), asked);
    }
    sandbox.run("overlap docs --against test0.txt -o out/").ok();
    sandbox.run("overlap docs --against test0.txt -o out/").ok();
    sandbox.refuses(
        "overlap docs --against test0.txt --against test1.txt -o out/",
        2,
        "out/1.txt would stay",
    );
}

#[test]
fn a_file_of_records_among_plain_files_is_checked_or_refused() {
    let (sandbox, questions) = planted();
    sandbox.write("asked.txt", &questions[0]);
    (0..3).for_each(|page| sandbox.write(&format!("site/{page}.txt"), prose(20 + page, 40)));
    // Its escapes would join each word to an `n`.
    sandbox.write("site/faq.json", json!({"asked": questions[0].replace(' ', "\n")}).to_string());
    assert_eq!(matches(&sandbox, "site --against asked.txt"), "site/faq.json:asked.txt");
    sandbox.write("site/log.jsonl", format!("{}\n", json!({"asked": questions[0]})).repeat(2));
    sandbox.refuses("overlap site --against asked.txt -o out/", 1, "log.jsonl");

    sandbox.write("task.json", json!({"all": questions.map(|asked| [asked])}).to_string());
    sandbox.refuses("overlap asked.txt --against task.json", 1, "one reference or many");
    sandbox.write("null.jsonl", json!({"text": null, "body": prose(1, 15)}).to_string());
    sandbox.refuses("overlap null.jsonl --against asked.txt", 1, "no record has any text");
}

#[test]
fn a_flag_for_the_plain_files_leaves_records_as_they_are() {
    let (sandbox, questions) = planted();
    let piped = sandbox.feed("overlap in.jsonl --against - --lines", questions.join("\n"));
    assert!(piped.ok().says("as JSON Lines").out.starts_with("0\t0\t1.0000\t"));
    sandbox.write("tests/a.jsonl", records(&questions[..1]));
    sandbox.write("tests/b.txt", questions[2].replacen(' ', "\n", 3));
    assert_eq!(matches(&sandbox, "in.jsonl --against tests --whole"), "0:0 2:tests/b.txt");
}

#[test]
fn a_question_that_is_too_short_to_stand_alone_is_reported() {
    let (sandbox, _) = planted();
    sandbox
        .write("test.jsonl", json!({"q": "Who wrote this play?", "a": prose(4, 30)}).to_string());
    let command = "overlap in.jsonl --against test.jsonl --against-field q --against-field a";
    sandbox.run(command).ok().says("only with the rest of its record");
}
