//! Checking at ingestion.

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use serde_json::json;

use crate::support::sandbox::{Sandbox, prose};

const FILTER: &str = "filter seen.hdx --radius 3 --text-field payload";

/// The payload depends on `content` alone.
fn event(content: u64, sent: u64) -> String {
    let payload = json!({"title": prose(content, 8), "tags": [content, "news"]});
    format!("{}\n", json!({"sent": sent, "trace": prose(1000 + sent, 30), "payload": payload}))
}

#[test]
fn repeats_are_dropped_within_a_run_and_across_runs() {
    let sandbox = Sandbox::new();
    let others = "\n{\"payload\":\"\"}\n{\"other\":1}\nnot JSON\n";
    let first = [event(1, 1), event(2, 2), event(1, 3), others.into()];
    assert_eq!(
        sandbox.feed(FILTER, first.concat()).ok().says("line 7").out,
        [&*first[0], &first[1], others].concat()
    );
    assert_eq!(sandbox.feed(FILTER, event(2, 4) + &event(3, 5)).ok().out, event(3, 5));
    assert_eq!(sandbox.info("seen.hdx")["entries"], 3);

    let records = "{\"id\":\"a\",\"text\":\"one two\"}\n{\"id\":\"b\",\"text\":\"One, two\"}\n";
    assert_eq!(
        sandbox.feed("filter named.hdx -r 3 --jsonl --ids text", records).ok().out.lines().count(),
        1
    );
    assert!(sandbox.out("export named.hdx").starts_with("a\t"));
}

#[test]
fn a_slow_line_passes_at_once_and_is_remembered_after_a_kill() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.spawn(FILTER);
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    for content in 1..4 {
        // Half of the next line must not hold this one back.
        write!(input, "{}{{", &event(content, content)[usize::from(content > 1)..]).unwrap();
        assert_eq!(output.next().unwrap().unwrap() + "\n", event(content, content));
    }
    while sandbox.info("seen.hdx")["entries"] != 3 {
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        sandbox.feed(FILTER, event(3, 7) + &event(4, 8) + &event(1, 9)).ok().out,
        event(4, 8)
    );
}

#[test]
fn a_kill_never_loses_a_line() {
    let sandbox = Sandbox::new();
    let lines: Vec<String> = (0..60_000).map(|seed| prose(seed, 6)).collect();
    sandbox.write("lines.txt", lines.join("\n"));
    let mut child = sandbox.spawn("filter seen.hdx -r 1 lines.txt");
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    // Reading slowly keeps it running until it has committed something.
    let mut passed = Vec::from_iter(output.by_ref().take(1).map(Result::unwrap));
    while sandbox.info("seen.hdx")["entries"] == 0 {
        passed.extend(output.by_ref().take(2000).map(Result::unwrap));
        std::thread::sleep(Duration::from_millis(100));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    passed.extend(output.map(Result::unwrap));
    let second = sandbox.out("filter seen.hdx -r 1 lines.txt");
    let resumed = lines.len() - second.lines().count();
    assert!(
        resumed > 0
            && passed[..resumed] == lines[..resumed]
            && second.lines().eq(&lines[resumed..])
    );
}

#[test]
fn a_window_forgets_and_keeps_the_file_small() {
    let sandbox = Sandbox::new();
    let line = |seed| prose(seed, 4) + "\n";
    let stream: String = (0..1_000_000).map(line).collect();
    assert!(sandbox.feed("filter seen.hdx -r 2 --keep 1000", &stream).ok().out == stream);
    let info = sandbox.info("seen.hdx");
    assert!(info["entries"] == 1000 && info["file_bytes"].as_u64() < Some(2 << 20), "{info}");
    let again = [999_000, 999_999, 998_999].map(line);
    assert_eq!(sandbox.feed("filter seen.hdx -r 2 --keep 1000", again.concat()).ok().out, again[2]);
}

#[test]
#[cfg(unix)]
fn it_stops_when_its_index_is_deleted_or_replaced() {
    for is_replaced in [false, true] {
        let sandbox = Sandbox::new();
        let mut child = sandbox.spawn(FILTER);
        let mut input = child.stdin.take().unwrap();
        input.write_all(event(1, 1).as_bytes()).unwrap();
        while !sandbox.run("info seen.hdx --json").out.contains("\"entries\":1") {
            std::thread::sleep(Duration::from_millis(20));
        }
        sandbox.run("backup seen.hdx copy.hdx").ok().says("copy.hdx has 1 entry");
        match is_replaced {
            true => std::fs::rename(sandbox.path("copy.hdx"), sandbox.path("seen.hdx")).unwrap(),
            false => std::fs::remove_file(sandbox.path("seen.hdx")).unwrap(),
        }
        // It may have stopped already.
        let _ = input.write_all(event(2, 2).as_bytes());
        drop(input);
        crate::support::sandbox::Outcome::of(child)
            .fails(1, "seen.hdx was deleted, moved or replaced");
        assert_eq!(sandbox.files(), [if is_replaced { "seen.hdx" } else { "copy.hdx" }]);
    }
}

#[test]
fn with_jaccard_the_same_lines_pass_at_any_budget() {
    let sandbox = Sandbox::new();
    // Fillings of one template crowd a few buckets, and each line comes again with a word more.
    let line = |seed| format!("{} {}", prose(0, 12), prose(seed, 20));
    let lines = |end: &str| String::from_iter((1..9000).map(|seed| line(seed) + end));
    sandbox.write("a.txt", lines("\n") + &lines(" again\n"));
    let passed = |memory| {
        let input = std::fs::read(sandbox.path("a.txt")).unwrap();
        sandbox
            .feed(&format!("filter {memory}.hdx --jaccard 0.8 --memory {memory}"), input)
            .ok()
            .out
    };
    let small = passed("64K");
    assert!(small == passed("1G") && small.lines().count() < 9100);
}

#[test]
fn a_verified_window_forgets_and_keeps_the_file_small() {
    let sandbox = Sandbox::new();
    let line = |seed| prose(seed, 12) + "\n";
    let stream: String = (0..150_000).map(line).collect();
    let command = "filter seen.hdx --jaccard 0.7 --keep 1000 --memory 16M";
    assert!(sandbox.feed(command, &stream).ok().out == stream);
    let info = sandbox.info("seen.hdx");
    assert!(
        info["batches"][0]["documents"] == 1000 && info["file_bytes"].as_u64() < Some(12 << 20),
        "{info}"
    );
    let again = [149_000, 149_999, 148_999].map(line);
    assert_eq!(sandbox.feed(command, again.concat()).ok().out, again[2]);
}

#[test]
fn filter_and_dedup_share_what_they_remember() {
    let sandbox = Sandbox::new();
    let [a, b, c] = [1, 2, 3].map(|seed| prose(seed, 12) + "\n");
    sandbox.feed("dedup --lines --seen s.hdx --batch first --by symbols", &a).ok();
    assert_eq!(sandbox.feed("filter s.hdx --jaccard 0.8", format!("{a}{b}")).ok().out, b);
    let audit = sandbox
        .feed("dedup --lines --seen s.hdx --by symbols --audit -", format!("{b}{c}"))
        .ok()
        .out;
    assert_eq!(audit, "0\t(filter):0\t1.0000\n");
}

#[test]
fn an_index_without_texts_cannot_verify_and_an_exact_one_keeps_none() {
    let sandbox = Sandbox::new();
    sandbox.feed("add old.hdx --lines --recipe shingles", "one two three\n").ok();
    sandbox.feed("filter old.hdx --jaccard 0.7", "one\n").says("--radius").fails(2, "a new index");
    assert_eq!(
        sandbox.feed("filter old.hdx --radius 100", "one two three\nfour\n").ok().out,
        "four\n"
    );
    for (name, flags, has_text) in [("a", "--jaccard 1", true), ("b", "--by exact", false)] {
        sandbox.feed(&format!("filter {name}.hdx {flags}"), "secret\n").ok();
        let bytes = std::fs::read(sandbox.path(&format!("{name}.hdx"))).unwrap();
        assert_eq!(bytes.windows(6).any(|window| window == b"secret"), has_text);
    }
}
