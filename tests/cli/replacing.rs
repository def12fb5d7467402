//! No run destroys the only copy of a record.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use crate::support::faults::{SIGINT, SIGKILL};
use crate::support::proof::records;
use crate::support::sandbox::{Sandbox, prose};

const DEDUP: &str = "dedup --lines";
const WEEKLY: &str = "dedup --lines --seen s.hdx";

fn lines(seeds: Range<u64>) -> String {
    seeds.map(|seed| prose(seed, 30) + "\n").collect()
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

#[test]
fn a_growing_crawl_does_not_empty_its_earlier_output() {
    let sandbox = Sandbox::new();
    sandbox.write("crawl/1.txt", lines(0..3));
    sandbox.run(&format!("{WEEKLY} crawl/ -o out/ --batch w1")).ok();
    sandbox.write("crawl/2.txt", lines(3..6));
    sandbox.refuses(&format!("{WEEKLY} crawl/ -o out/ --batch w2"), 2, "out/1.txt holds records");
    sandbox.refuses(&format!("{WEEKLY} crawl/ -o out/"), 2, "out/1.txt holds records");
    sandbox.run(&format!("{WEEKLY} crawl/ -o out/ --batch w1")).ok();
    assert_eq!([sandbox.read("out/1.txt"), sandbox.read("out/2.txt")], [lines(0..3), lines(3..6)]);
}

#[test]
fn a_later_week_does_not_overwrite_a_shard_or_a_file_of_the_same_name() {
    for (flags, output) in [("--lines", "clean/"), ("--lines", "clean.txt.gz"), ("", "clean/")] {
        let sandbox = Sandbox::new();
        sandbox.write("w1/part-0.txt", lines(0..3));
        sandbox.write("w2/part-0.txt", lines(3..6));
        let command =
            |week| format!("dedup {flags} {week}/ -o {output} --seen s.hdx --batch {week}");
        sandbox.run(&command("w1")).ok();
        sandbox.refuses(&command("w2"), 2, "name a new output");
        assert_eq!(sandbox.info("s.hdx")["batches"].as_array().unwrap().len(), 1);
        // Without an index it can be made again.
        sandbox.run(&format!("dedup {flags} w2/ -o {output}")).ok();
    }
}

#[test]
fn cleaning_in_place_against_earlier_runs_needs_a_place_for_the_removed() {
    let sandbox = Sandbox::new();
    sandbox.write("c/a.txt", lines(0..3));
    sandbox.refuses(&format!("{WEEKLY} c/ -o c/ --batch w1"), 2, "--removed");
    sandbox.run(&format!("{WEEKLY} c/ -o c/ --batch w1 --removed gone/")).ok();
    rename(&sandbox, "c", "d");
    sandbox.write("d/b.txt", lines(3..4));
    for paths in ["d/ -o d/", "d/a.txt -o d/a.txt", "d/ -o d/b.txt"] {
        sandbox.refuses(&format!("{WEEKLY} {paths} --batch w2"), 2, "--removed");
    }
    sandbox.run(&format!("{WEEKLY} d/ -o d/ --batch w2 --removed gone/")).ok();
    assert_eq!(sandbox.read("gone/a.txt"), lines(0..3));
}

#[test]
fn the_removed_of_two_weeks_are_both_kept() {
    for (flags, gone) in [("", "gone.txt"), ("--seen s.hdx --batch", "gone.txt.zst"), ("", "gone/")]
    {
        let sandbox = Sandbox::new();
        for week in 0..3 {
            sandbox.write(
                "c/a.txt",
                lines(2 * week..2 * week + 2) + &lines(2 * week..2 * week + 1).to_uppercase(),
            );
            let batch = if flags.is_empty() { String::new() } else { format!("{flags} {week}") };
            sandbox.run(&format!("{DEDUP} c/ -o c/ --removed {gone} {batch}")).ok();
        }
        let file = if gone.ends_with('/') { "gone/a.txt" } else { gone };
        let expected = [0..1, 2..3, 4..5].map(lines).concat().to_uppercase();
        assert_eq!(crate::corpora::read(&sandbox, file), expected);
    }
}

#[test]
fn the_removed_are_replaced_when_another_threshold_is_tried_and_else_added_to_or_refused() {
    let sandbox = Sandbox::new();
    let text = prose(1, 30);
    sandbox.write("a.csv", format!("id,text\n1,{text}\n2,{text} more\n3,{text}\n"));
    sandbox.run("dedup a.csv --removed gone.csv").ok();
    sandbox.run("dedup a.csv --removed gone.csv --jaccard 1").ok();
    assert_eq!(sandbox.read("gone.csv"), format!("id,text\n3,{text}\n"));

    sandbox.write("b.csv", "id,text\n4,x\n5,x");
    sandbox.run("dedup b.csv --removed gone.csv").ok().says("adds to it");
    sandbox.run("dedup b.csv --removed gone.csv").ok().says("left as it is");
    assert_eq!(sandbox.read("gone.csv"), format!("id,text\n3,{text}\n5,x"));
    sandbox.write("c.csv", "text,id\ny,6\ny,7\n");
    sandbox.refuses("dedup c.csv -o c.csv --removed gone.csv", 2, "give the removed a new name");
    // What comes through a pipe is on no disk afterwards.
    sandbox.feed("dedup --csv --removed gone.csv", sandbox.read("gone.csv")).ok();
    assert_eq!(sandbox.read("gone.csv").lines().count(), 3);
}

fn with_shards() -> Sandbox {
    let sandbox = Sandbox::new();
    for shard in 0..3 {
        sandbox.write(&format!("c/{shard}.txt"), lines(2 * shard..2 * shard + 3).repeat(2));
    }
    sandbox
}

#[test]
fn after_a_kill_between_any_two_renames_the_same_command_leaves_everything_whole() {
    for flags in [
        "--removed gone.txt --audit a.tsv",
        "--removed gone/ --report a.html",
        "--audit a.tsv",
        "--removed gone.txt --audit a.tsv --seen s.hdx --batch b",
    ] {
        let command = format!("{DEDUP} c/ -o c/ {flags} --threads 1");
        let files = |sandbox: &Sandbox| {
            assert!(sandbox.files().iter().all(|name| !name.contains("unfinished")));
            Vec::from_iter(sandbox.contents().into_iter().filter(|(name, _)| name != "s.hdx"))
        };
        let unharmed = with_shards();
        unharmed.run(&command).ok();
        let mut kills = 0;
        for renames in 1.. {
            let sandbox = with_shards();
            if sandbox.signalled(&command, SIGKILL, renames).status.is_some() {
                break;
            }
            kills += 1;
            sandbox.run(&command).ok();
            assert!(files(&sandbox) == files(&unharmed), "{flags}, after {renames}");
        }
        assert!(kills >= 4, "{flags}");
    }
}

#[test]
fn ctrl_c_between_renames_finishes_them() {
    let command = format!("{WEEKLY} c/ -o c/ --removed gone.txt --batch b");
    let unharmed = with_shards();
    unharmed.run(&command).ok();
    let sandbox = with_shards();
    sandbox.signalled(&command, SIGINT, 3).ok();
    for name in ["c/0.txt", "c/2.txt", "gone.txt"] {
        assert_eq!(sandbox.read(name), unharmed.read(name));
    }
    assert_eq!(sandbox.info("s.hdx")["batches"][0]["documents"], 7);
}

#[test]
fn a_folder_that_cannot_be_synced_is_no_failure_and_new_ones_are_synced() {
    let sandbox = with_shards();
    sandbox.run_with(&format!("{DEDUP} c/ -o c/"), &[("FOLDER_SYNC", "fails".into())]).ok();
    assert_eq!(sandbox.read("c/0.txt"), lines(0..3));

    sandbox.write("c/x/y/a.txt", lines(20..21));
    let log = sandbox
        .run_with(&format!("{DEDUP} c/ -o new/er/out/"), &[("FOLDER_SYNC", "logs".into())])
        .ok()
        .err;
    for folder in ["", "new", "new/er", "new/er/out", "new/er/out/x", "new/er/out/x/y"] {
        let inode = sandbox.path(folder).metadata().unwrap().ino();
        assert!(log.contains(&format!("synced {inode}\n")), "{folder}");
    }
}

#[test]
fn one_input_does_not_take_the_place_of_another() {
    let sandbox = Sandbox::new();
    sandbox.write("a/b/x.txt", lines(0..1));
    sandbox.write("b/x.txt", lines(1..2));
    sandbox.refuses("dedup a b/x.txt -o ./", 2, "is an input");
}

#[test]
fn filter_appends_what_it_drops() {
    for flags in ["--radius 3", "--jaccard 0.7", "--by exact"] {
        let sandbox = Sandbox::new();
        let command = format!("filter s.hdx --csv {flags} --removed gone.csv");
        assert_eq!(sandbox.feed(&command, "id,text\n1,a b\n2,a b\n").ok().out, "id,text\n1,a b\n");
        sandbox.feed(&command, "id,text\n3,a b").ok();
        assert_eq!(sandbox.read("gone.csv"), "id,text\n2,a b\n3,a b\n");
        sandbox.feed(&command, "text,id\na b,4\n").fails(1, "another header");
        sandbox.refuses(&format!("filter new.hdx {flags} --removed s.hdx"), 2, "the index");
        sandbox.refuses(&format!("{command} gone.csv"), 2, "an input");
        sandbox.refuses(&format!("filter s.hdx {flags} --removed s.hdx"), 2, "the index");
    }
}

#[test]
fn the_repeat_of_a_killed_run_does_not_read_its_outputs_in_the_input_folder() {
    let command = format!("{DEDUP} c/ -o c/ --removed c/gone.txt --audit c/a.tsv --threads 1");
    let unharmed = with_shards();
    unharmed.run(&command).ok();
    for renames in 1..=5 {
        let sandbox = with_shards();
        assert_eq!(sandbox.signalled(&command, SIGKILL, renames).status, None);
        sandbox.run(&command).ok();
        assert!(sandbox.contents() == unharmed.contents(), "after {renames}");
    }
}

#[test]
fn no_audit_replaces_a_document_and_no_output_an_index() {
    let sandbox = Sandbox::new();
    sandbox.write("site/a.html", format!("<p>{}</p>", prose(1, 50)));
    sandbox.write("site/b.txt", prose(2, 50));
    sandbox.refuses("dedup site --report site/a.html", 2, "is an input");
    sandbox.refuses("dedup site --audit site/b.txt", 2, "is an input");

    sandbox.write("week1.jsonl", records(&[0, 1, 2, 0].map(|seed| prose(seed, 30))));
    sandbox.out("dedup week1.jsonl --seen s.hdx --batch 1 -o kept.jsonl --audit audit.jsonl");
    sandbox.out("dedup week1.jsonl --audit audit.jsonl");
    sandbox.refuses("dedup week1.jsonl --audit kept.jsonl", 2, "holds records");
    for flag in ["--output", "--removed", "--audit", "--report"] {
        sandbox.refuses(&format!("dedup week1.jsonl {flag} s.hdx"), 2, "is an index");
    }
    let in_place = "dedup kept.jsonl --seen s.hdx -o kept.jsonl --removed /dev/null";
    sandbox.refuses(in_place, 2, "a file or folder for the removed");
}

#[test]
fn a_json_file_of_many_rows_or_keys_is_removed_only_for_an_equal_one() {
    let by_key = |seed| (format!("q{seed}"), prose(seed, 20).into());
    let by_keys = |count| serde_json::Value::Object((0..count).map(by_key).collect());
    let rows = |count| serde_json::json!({"data": Vec::from_iter((0..count).map(|seed| [prose(seed, 20)]))});
    for (first, second) in [(by_keys(100), by_keys(101)), (rows(30), rows(31))] {
        let sandbox = Sandbox::new();
        sandbox.write("in/a.json", first.to_string());
        sandbox.write("in/b.json", second.to_string());
        sandbox.out("dedup in -o out/");
        assert_eq!(sandbox.read("out/b.json"), second.to_string());
    }
}
