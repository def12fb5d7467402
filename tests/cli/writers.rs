//! Commands that write to one index at once.

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use hamdex::Index;

use crate::support::processes::{interrupt, waiting_load};
use crate::support::sandbox::{Outcome, Sandbox, prose};

fn with_index() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx", "00ff00ff00ff00ff\nff00ff00ff00ff00\n").ok();
    sandbox
}

fn end_input(mut child: Child) -> Outcome {
    drop(child.stdin.take());
    Outcome::of(child)
}

#[test]
fn a_slow_pipe_keeps_nobody_waiting() {
    let sandbox = with_index();
    let load = waiting_load(&sandbox, "a.hdx");
    let removal = sandbox.spawn("remove a.hdx");
    // That is more than a pipe holds, so it is reading.
    removal.stdin.as_ref().unwrap().write_all("1\n".repeat(500_000).as_bytes()).unwrap();

    sandbox.run("remove a.hdx 0 --wait 0").ok().says("removed 1 entry");
    sandbox.feed("load a.hdx --wait 0", "0f0f0f0f0f0f0f0f\n").ok();
    end_input(removal).ok().says("removed 1 entry");
    end_input(load).ok().says("numbered from 3");

    assert_eq!(sandbox.info("a.hdx")["entries"], 500_001);
    assert!(sandbox.out("query a.hdx 0f0f0f0f0f0f0f0f --radius 0").contains("2\t0"));
}

#[test]
fn a_command_says_that_it_waits_and_can_be_told_not_to() {
    let sandbox = with_index();
    let service = Index::<u64>::open(sandbox.path("a.hdx")).unwrap();
    let tx = service.write().unwrap();
    sandbox.run("remove a.hdx 0 --wait 0").fails(1, "locked by another writer");
    sandbox.run("remove a.hdx 0 --wait=-1").fails(2, "a number of seconds");

    let start_waiting = |arguments| {
        let mut child = sandbox.spawn(arguments);
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("waiting"), "{line}");
        child
    };
    interrupt(start_waiting("remove a.hdx 0")).fails(1, "interrupted");
    let patient = start_waiting("remove a.hdx 1");
    drop(tx);
    Outcome::of(patient).ok();
    assert_eq!(
        Vec::from_iter(service.snapshot().unwrap().iter().map(|entry| entry.unwrap().0)),
        [0]
    );
}

#[test]
fn a_failed_first_load_leaves_an_index_that_another_uses() {
    for is_still_open in [true, false] {
        let sandbox = Sandbox::new();
        let mut load = waiting_load(&sandbox, "new.hdx --bits 64");
        let other = Index::<u64>::open(sandbox.path("new.hdx")).unwrap();
        if !is_still_open {
            other.insert(7, 7).unwrap();
        }
        let _kept = is_still_open.then_some(other);
        let _unended = load.stdin.take();
        interrupt(load).fails(1, "interrupted");
        assert_eq!(sandbox.info("new.hdx")["entries"], u64::from(!is_still_open));
    }
}

#[test]
fn filters_that_share_an_index_pass_each_line_once() {
    let lines = Vec::from_iter((0..300).map(|seed| format!("{}\n", prose(seed, 12).trim())));
    for flags in ["--jaccard 0.8", "--radius 3"] {
        let sandbox = Sandbox::new();
        let filters = [(); 2].map(|()| sandbox.spawn(&format!("filter a.hdx --lines {flags}")));
        for (round, chunk) in lines.chunks(50).enumerate() {
            for number in [round % 2, 1 - round % 2] {
                let mut input = filters[number].stdin.as_ref().unwrap();
                input.write_all(chunk.concat().as_bytes()).unwrap();
            }
            std::thread::sleep(std::time::Duration::from_millis(150));
        }
        let passed = std::thread::scope(|scope| {
            let ends = filters.map(|filter| scope.spawn(|| end_input(filter).ok().out));
            ends.map(|end| end.join().unwrap()).concat()
        });
        let mut passed = Vec::from_iter(passed.split_inclusive('\n'));
        passed.sort_unstable();
        let mut expected = lines.clone();
        expected.sort_unstable();
        assert!(passed == expected, "{flags}: {} lines", passed.len());
    }
}
