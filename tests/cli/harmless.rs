//! What is kept is what was there.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::corpora::{gzip, lines, read};
use crate::support::sandbox::{HAMDEX, Outcome, Sandbox, prose, random_raw};

fn bytes(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    fs::read(sandbox.path(name)).unwrap()
}

fn shell(sandbox: &Sandbox, line: &str) -> Outcome {
    Outcome::of(
        sandbox.command("sh").args(["-c", &format!("\"$0\" {line}"), HAMDEX]).spawn().unwrap(),
    )
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_skipped_file_is_untouched() {
    let sandbox = Sandbox::new();
    let binary = b"\0\0\0\nab\nab\n";
    sandbox.write("c/x.bin", binary);
    for inputs in ["c", "c/a.txt c/x.bin"] {
        for (output, text, other) in [("d/", "d/a.txt", "d/x.bin"), ("c/", "c/a.txt", "c/x.bin")] {
            sandbox.write("c/a.txt", "ab\none two\none two\n");
            sandbox
                .run(&format!("dedup {inputs} --lines -o {output}"))
                .ok()
                .says("x.bin: it is binary");
            assert_eq!(
                (&*read(&sandbox, text), &*bytes(&sandbox, other)),
                ("ab\none two\n", &binary[..])
            );
        }
    }
    assert_eq!(sandbox.out("dedup c --lines -o -"), "ab\none two\n");
    sandbox.run("dedup c --lines -o c/x.bin").fails(2, "was skipped");
    // One stray NUL does not make a named text binary.
    sandbox.write("crawl.txt", format!("{}\nx\0y\none two\none two\n", prose(1, 50)));
    sandbox.run("dedup crawl.txt --lines").ok().says("removed 1");
}

#[test]
fn only_a_regular_file_that_is_named_as_one_is_replaced() {
    let sandbox = Sandbox::new();
    let [a, a2] = lines([1, 1]);
    sandbox.write("a.jsonl", format!("{a}{a2}"));
    std::os::unix::fs::symlink("/dev/stdout", sandbox.path("link")).unwrap();
    for (flags, added) in [
        ("-o /dev/stdout >>log", &*a),
        ("-o link >>log", &a),
        ("-o /dev/fd/5 5>>log", &a),
        ("-o /dev/null --audit /dev/stdout >>log", "1\t0\t1.0000\n"),
        ("--audit /dev/stdout >>log", "1\t0\t1.0000\n"),
        ("-q --audit /dev/stderr 2>>log", "1\t0\t1.0000\n"),
    ] {
        sandbox.write("log", "earlier\n");
        shell(&sandbox, &format!("dedup a.jsonl {flags}")).ok();
        assert_eq!(read(&sandbox, "log"), format!("earlier\n{added}"), "{flags}");
    }
    shell(&sandbox, "dedup a.jsonl -o - >>a.jsonl").fails(2, "leads to an input");
    assert_eq!(read(&sandbox, "a.jsonl"), format!("{a}{a2}"));
}

#[test]
fn kept_records_stay_in_their_encoding() {
    let sandbox = Sandbox::new();
    let [a, a2, b] = lines([1, 1, 2]);
    // Half a surrogate pair would not survive a round trip through UTF-8.
    let odd = [utf16("{\"text\": \"cut "), vec![0x3d, 0xd8], utf16("\"}\r\n")].concat();
    sandbox.write("in/a.jsonl", [utf16(&a), odd.clone(), utf16(&a2)].concat());
    sandbox.write("in/b.jsonl", utf16(&b));
    sandbox.run("dedup in --encoding utf-16le -o in/").ok().says("removed 1");
    assert_eq!(bytes(&sandbox, "in/a.jsonl"), [utf16(&a), odd].concat());

    sandbox.write("c.jsonl", format!("\u{feff}{b}"));
    sandbox.run("dedup in c.jsonl --encoding utf-16le -o -").fails(1, "its encoding differs");
    for output in ["plain.txt", "copy.txt"] {
        sandbox.write("plain.txt", "one two\none two\nodd");
        sandbox.run(&format!("dedup plain.txt --lines --encoding utf-16le -o {output}")).ok();
        assert_eq!(read(&sandbox, output), "one two\none two\nodd");
    }
}

#[test]
fn a_file_that_loses_no_record_is_not_touched() {
    let sandbox = Sandbox::new();
    let [a, b] = lines([1, 2]);
    let content = format!("\u{feff}{a}\n{}", b.trim_end());
    sandbox.write("in/a.jsonl", &content);
    let inode = || sandbox.path("in/a.jsonl").metadata().unwrap().ino();
    let before = inode();
    for output in ["in/", "in/a.jsonl", "./in/../in/a.jsonl"] {
        sandbox.run(&format!("dedup in -o {output}")).ok();
        assert_eq!((read(&sandbox, "in/a.jsonl"), inode()), (content.clone(), before));
    }
}

#[test]
fn sources_become_one_file_only_if_their_lines_fit_together() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,text\n1,one");
    sandbox.write("b.csv", "id,text\n2,two\n3,one\n");
    sandbox.write("c.csv", "text,id\nthree,4\n");
    sandbox.write("d.csv", "id,text\r5,five\r");
    assert_eq!(sandbox.out("dedup a.csv b.csv --csv -o -"), "id,text\n1,one\n2,two\n");
    for (other, cause) in [("c.csv", "its header differs"), ("d.csv", "its line ends differ")] {
        let outcome = sandbox.run(&format!("dedup b.csv {other} --csv -o -"));
        assert_eq!(outcome.out, "");
        outcome.fails(1, cause);
    }
}

#[test]
fn owner_and_mode_are_kept() {
    let sandbox = Sandbox::new();
    let both = lines([1, 1]).concat();
    sandbox.write("in/a.jsonl", &both);
    let access = |name| {
        sandbox.path(name).metadata().map(|file| (file.mode(), file.uid(), file.gid())).unwrap()
    };
    fs::set_permissions(sandbox.path("in/a.jsonl"), Permissions::from_mode(0o600)).unwrap();
    fs::set_permissions(sandbox.path("in"), Permissions::from_mode(0o700)).unwrap();
    // Only root can.
    let _ = std::os::unix::fs::chown(sandbox.path("in/a.jsonl"), Some(1234), Some(4321));
    let before = access("in/a.jsonl");
    for (output, file) in [("b.jsonl", "b.jsonl"), ("out/", "out/a.jsonl"), ("in/", "in/a.jsonl")] {
        sandbox.run(&format!("dedup in -o {output}")).ok().says("removed 1");
        assert_eq!(access(file), before, "{output}");
    }
    assert_eq!(access("out"), access("in"));
}

#[test]
fn checksums_of_the_old_shards_are_neither_copied_nor_left_to_mislead() {
    let sandbox = Sandbox::new();
    let both = lines([1, 1]).concat();
    sandbox.write("in/part-0.json", &both);
    sandbox.write("in/.part-0.json.crc", b"crc\0\0\0\x02\0");
    sandbox.run("dedup in --jsonl --hidden -o out/").ok().says(".part-0.json.crc describes");
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    for output in ["in/", "in/part-0.json"] {
        sandbox.run(&format!("dedup in --jsonl -o {output}")).fails(2, "in/.part-0.json.crc");
    }
    assert_eq!(read(&sandbox, "in/part-0.json"), both);
}

fn hidden_files(sandbox: &Sandbox) -> usize {
    let entries = walkdir::WalkDir::new(&sandbox.0).min_depth(1).into_iter().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with('.')).count()
}

#[test]
#[cfg(target_os = "linux")]
fn the_next_run_removes_what_a_killed_one_left_of_many_shards() {
    let sandbox = Sandbox::new();
    (0..420).for_each(|n| sandbox.write(&format!("in/{n:03}.jsonl"), lines([n, n]).concat()));
    // The run stops at the last shard, until somebody reads this pipe.
    fs::create_dir(sandbox.path("out")).unwrap();
    assert!(sandbox.command("mkfifo").arg("out/419.jsonl").status().unwrap().success());
    let mut child = sandbox.spawn("dedup in -o out/");
    while hidden_files(&sandbox) == 0 {
        assert!(child.try_wait().unwrap().is_none());
    }
    std::thread::sleep(std::time::Duration::from_millis(100));
    sandbox.write("other.jsonl", lines([1]).concat());
    sandbox.run("dedup other.jsonl -o out/").ok();
    assert!(hidden_files(&sandbox) > 0, "the drafts of a run that is alive must stay");
    child.kill().and_then(|()| child.wait()).unwrap();
    sandbox.run("dedup other.jsonl -o out/").ok();
    assert_eq!(hidden_files(&sandbox), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_backup_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx --format raw", random_raw(1, 1_000_000)).ok();
    fs::create_dir(sandbox.path("copies")).unwrap();
    let mut child = sandbox.spawn("backup a.hdx copies/b.hdx");
    let has_begun = |id: u32| {
        let open = fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten();
        open.flat_map(|descriptor| descriptor.path().read_link())
            .any(|file| file.to_string_lossy().contains("copies/"))
    };
    while !has_begun(child.id()) && child.try_wait().unwrap().is_none() {}
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(hidden_files(&sandbox), 0);
}

#[test]
fn a_spreadsheet_shows_the_ids_in_an_audit_as_text() {
    let sandbox = Sandbox::new();
    let record = |id| format!("{}\n", serde_json::json!({"id": id, "text": "one two"}));
    sandbox.write("a.jsonl", ["\"open", "=1+1", "@a", "-5", "a=b"].map(record).concat());
    let rows = ["\\&=1+1", "\\&@a", "-5", "a=b"].map(|id| format!("{id}\t\\&\"open\t1.0000\n"));
    assert_eq!(sandbox.out("dedup a.jsonl --audit -"), rows.concat());
    assert!(sandbox.out("dedup a.jsonl --audit - --json").starts_with(r#"{"id":"=1+1","#));
}

#[test]
fn a_damaged_shard_is_left_as_it_is_and_removes_nothing() {
    let sandbox = Sandbox::new();
    let many = String::from_iter((1..2000).map(|seed| lines([seed]).concat()));
    let whole = gzip(&many);
    let damaged = &whole[..whole.len() / 2];
    let [first, b, b2] = lines([1, 5000, 5000]);
    sandbox.write("in/a.jsonl.gz", damaged);
    sandbox.run("dedup in -o in/").fails(1, "pass --skip-invalid to go on");
    for (flags, output) in [("", "out/"), ("--radius 3", "out/"), ("", "in/")] {
        sandbox.write("in/b.jsonl", format!("{first}{b}{b2}"));
        let outcome = sandbox.run(&format!("dedup in --skip-invalid {flags} -o {output}")).ok();
        outcome
            .says("skipped in/a.jsonl.gz")
            .says("3 documents from 1 file")
            .says("3 documents: 1 dup");
        assert_eq!(read(&sandbox, &format!("{output}b.jsonl")), format!("{first}{b}"));
        assert!(bytes(&sandbox, &format!("{output}a.jsonl.gz")) == damaged);
    }
    sandbox.feed("dedup --jsonl --skip-invalid -o -", damaged).fails(1, "standard input");
}
