//! Millions of ties stay within one and a half times the budget and 64 MiB.

#![cfg(target_os = "linux")]

use std::io::Read;

use crate::support::sandbox::{Outcome, Sandbox};

const BUDGET_MIB: u64 = 16;
const TIES: usize = 2_500_000;

/// It counts the pages of the mapped file too, which the bound does not.
fn peak_kib(child: &std::process::Child) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?
        .trim()
        .parse()
        .ok()
}

/// Reads up to so many lines, and looks at the peak while the command waits to write more.
#[track_caller]
fn assert_bounded(sandbox: &Sandbox, arguments: &str, lines: usize) {
    let mut child = sandbox.spawn(&format!("{arguments} --memory {BUDGET_MIB}M --threads 2"));
    let mut out = child.stdout.take().unwrap();
    let mut buffer = vec![0; 1 << 16];
    let mut read = 0;
    let mut peak = 0;
    while read < lines
        && let count @ 1.. = out.read(&mut buffer).unwrap()
    {
        read += buffer[..count].iter().filter(|&&byte| byte == b'\n').count();
        peak = peak_kib(&child).unwrap_or(peak);
    }
    drop(out);
    let err = Outcome::of(child).err;
    assert!(read >= lines, "{arguments}: {read} lines; {err}");
    assert!((1..=BUDGET_MIB * 3 / 2 + 64).contains(&(peak >> 10)), "{arguments}: {peak} KiB");
}

#[track_caller]
fn assert_load_is_bounded(sandbox: &Sandbox, arguments: &str) {
    let mut child = sandbox.spawn(&format!("load {arguments} --memory {BUDGET_MIB}M --threads 2"));
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak_kib(&child).unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    Outcome::of(child).ok();
    assert!((1..=BUDGET_MIB * 3 / 2 + 64).contains(&(peak >> 10)), "{arguments}: {peak} KiB");
}

#[test]
fn millions_of_hits_pairs_and_members() {
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx --format raw", vec![0; 8 * TIES]).ok();
    assert_bounded(&sandbox, "query a.hdx 0 1 -r 3", 2 * TIES);
    assert_bounded(&sandbox, "query a.hdx --id 5 -r 3 --explain", TIES - 1);
    assert_bounded(&sandbox, "query a.hdx --all -r 0", TIES);
    assert_bounded(&sandbox, "query a.hdx --all -k 1", 100);
    assert_bounded(&sandbox, "pairs a.hdx -r 0", TIES);
    assert_bounded(&sandbox, "clusters a.hdx -r 0", TIES);

    sandbox.write("ids.txt", String::from_iter((0..1_100_000).map(|id| format!("{id}\n"))));
    sandbox.run("query a.hdx 0 --only ids.txt --memory 16M").fails(1, "raise --memory");
    assert_eq!(sandbox.out("query a.hdx 0 -k 1 --except ids.txt --memory 32M"), "0\t1100000\t0\n");
}

#[test]
fn the_ids_that_dedup_has_read() {
    let sandbox = Sandbox::new();
    let record = |id: usize| format!("{{\"id\":\"{id:x>10000}\",\"text\":\"text {}\"}}\n", id / 2);
    sandbox.write("a.jsonl", String::from_iter((0..12_000).map(record)));
    assert_bounded(&sandbox, "dedup a.jsonl --audit removed.tsv", 12_000);
    let audit = std::fs::read_to_string(sandbox.path("removed.tsv")).unwrap();
    let line = |kept: usize| format!("{:x>10000}\t{kept:x>10000}\t1.0000", kept + 1);
    assert!(audit.lines().eq((0..12_000).step_by(2).map(line)));
}

#[test]
fn the_longest_ids() {
    let sandbox = Sandbox::new();
    let row = |id: usize| format!("{id:x>16384}\t0x{:016x}\n", id.saturating_sub(299));
    sandbox.write("a.tsv", String::from_iter((0..12_000).map(row)));
    assert_load_is_bounded(&sandbox, "a.hdx a.tsv");
    assert_eq!(sandbox.info("a.hdx")["entries"], 12_000);
    assert_bounded(&sandbox, "pairs a.hdx -r 0", 5000);
}

#[test]
fn the_largest_data() {
    let sandbox = Sandbox::new();
    let row = |id: usize| format!("{id},0x{id:016x},{}\n", "x".repeat((4 - id % 4) << 20));
    sandbox.write("a.csv", format!("id,hash,page\n{}", String::from_iter((0..16).map(row))));
    assert_load_is_bounded(&sandbox, "a.hdx a.csv --data page");
    for (format, data) in [("tsv", "data_base64"), ("jsonl", "data_base64"), ("parquet", "data")] {
        let export = sandbox.spawn(&format!("export a.hdx --format {format}")).wait_with_output();
        sandbox.write(&format!("a.{format}"), export.unwrap().stdout);
        assert_load_is_bounded(&sandbox, &format!("{format}.hdx a.{format} --data {data}"));
    }
}
