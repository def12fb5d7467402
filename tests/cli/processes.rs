//! Kills, signals, full disks, permissions and other processes.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use hamdex::{Index, Options};

use crate::support::processes::{in_shell, interrupt, waiting_load};
use crate::support::sandbox::{HAMDEX, Outcome, Sandbox, random_raw};

const ENTRIES: u64 = 20_000;

/// Gives every id a new fingerprint, whose low byte tells the generation.
fn write_generation(sandbox: &Sandbox, generation: u64) {
    let row = |id: u64| format!("{id}\t{:016x}\n", fingerprint(id, generation));
    sandbox.write("next.tsv", (0..ENTRIES).map(row).collect::<String>());
}

fn fingerprint(id: u64, generation: u64) -> u64 {
    (id + generation * ENTRIES).wrapping_mul(0x9e37_79b9_7f4a_7c15) & !0xff | generation
}

/// Fails unless the snapshot is wholly of one generation, in its entries and in its tables.
fn generation_of(view: &hamdex::Snapshot<u64>) -> u64 {
    let generation = view.get(0).unwrap().unwrap() & 0xff;
    assert!(
        view.iter()
            .map(Result::unwrap)
            .eq((0..ENTRIES).map(|id| (id, fingerprint(id, generation))))
    );
    for id in (0..ENTRIES).step_by(97) {
        assert_eq!(view.within(fingerprint(id, generation) ^ 1 << (id % 64), 3).unwrap()[0].id, id);
    }
    generation
}

fn started() -> (Sandbox, Duration) {
    let sandbox = Sandbox::new();
    write_generation(&sandbox, 0);
    let start = Instant::now();
    sandbox.run("load a.hdx next.tsv").ok();
    (sandbox, start.elapsed())
}

fn kill(mut child: Child) -> bool {
    child.kill().unwrap();
    child.wait().unwrap().success()
}

#[test]
fn a_writer_killed_at_random_leaves_the_state_before_or_after() {
    let (sandbox, load_time) = started();
    let mut rng = fastrand::Rng::with_seed(20);
    let mut current = 0;
    let mut interrupted = 0;
    for round in 0..60 {
        write_generation(&sandbox, current + 1);
        let child = sandbox.spawn(if round % 3 == 2 {
            "compact a.hdx"
        } else {
            "load a.hdx next.tsv --memory 1M"
        });
        std::thread::sleep(load_time.mul_f64(2.0 * rng.f64()));
        let has_finished = kill(child);
        interrupted += u32::from(!has_finished);

        let found = generation_of(
            &Index::open_read_only(sandbox.path("a.hdx")).unwrap().snapshot().unwrap(),
        );
        let allowed = if round % 3 == 2 {
            current..=current
        } else {
            current + u64::from(has_finished)..=current + 1
        };
        assert!(allowed.contains(&found), "round {round}");
        hamdex::check(sandbox.path("a.hdx"), &Options::new()).unwrap();
        current = found;
    }
    assert!(interrupted > 0);
    assert_eq!(sandbox.files(), ["a.hdx", "next.tsv"]);
}

#[test]
fn a_killed_first_load_is_no_obstacle_to_the_next() {
    let (sandbox, load_time) = started();
    for round in 0..30 {
        fs::remove_file(sandbox.path("a.hdx")).unwrap();
        let child = sandbox.spawn("load a.hdx next.tsv");
        std::thread::sleep(load_time * round / 60);
        kill(child);
        sandbox.run("load a.hdx next.tsv").ok();
        assert_eq!(sandbox.files(), ["a.hdx", "next.tsv"]);
    }
}

#[test]
fn readers_beside_a_writer_see_whole_commits() {
    let (sandbox, _) = started();
    let reader = Index::<u64>::open_read_only(sandbox.path("a.hdx")).unwrap();
    let first = reader.snapshot().unwrap();
    for generation in 1..12 {
        write_generation(&sandbox, generation);
        let mut writer = sandbox.spawn("load a.hdx next.tsv");
        while writer.try_wait().unwrap().is_none() {
            assert!(
                (generation - 1..=generation).contains(&generation_of(&reader.snapshot().unwrap()))
            );
            sandbox.run(if generation % 2 == 0 { "check a.hdx" } else { "query a.hdx 0" }).ok();
        }
        Outcome::of(writer).ok();
        assert_eq!(generation_of(&reader.snapshot().unwrap()), generation);
    }
    assert_eq!(generation_of(&first), 0);
    sandbox.run("compact a.hdx").fails(1, "snapshot is open");
    let writer = Index::<u64>::open(sandbox.path("a.hdx")).unwrap();
    let _open_write = writer.write().unwrap();
    sandbox.run("remove a.hdx 1 --wait 0").fails(1, "another writer");
}

#[test]
fn ctrl_c_ends_a_load_cleanly() {
    let (sandbox, _) = started();
    for index in ["a.hdx", "new.hdx"] {
        let mut child = waiting_load(&sandbox, index);
        let _still_open = child.stdin.take();
        interrupt(child).fails(1, "interrupted");
    }
    assert_eq!(sandbox.files(), ["a.hdx", "next.tsv"]);
    let before = fs::read(sandbox.path("a.hdx")).unwrap();
    assert_eq!(sandbox.info("a.hdx")["entries"], ENTRIES);
    assert!(fs::read(sandbox.path("a.hdx")).unwrap() == before, "it needed no recovery");
}

/// Each job would take many seconds, or for ever, and then succeed.
#[test]
fn ctrl_c_ends_long_searches_and_a_wait_for_a_full_pipe() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.raw", random_raw(5, 16 * 300_000));
    sandbox.run("load a.hdx wide.raw --bits 1024 --tables 0").ok();
    for job in ["pairs a.hdx", "clusters a.hdx", "query a.hdx --all", "query a.hdx --file wide.raw"]
    {
        let mut child = sandbox.spawn(&format!("{job} --similarity 0.7"));
        // It names its radius once it has begun.
        child.stderr.as_mut().unwrap().read_exact(&mut [0; 10]).unwrap();
        interrupt(child).fails(1, "interrupted");
    }
    let mut child = sandbox.spawn("export a.hdx");
    let mut unread = child.stdout.take().unwrap();
    unread.read_exact(&mut [0; 10]).unwrap();
    interrupt(child).fails(1, "interrupted");
}

#[test]
fn processes_that_race_to_create_an_index_lose_no_entry() {
    let sandbox = Sandbox::new();
    (0..3).for_each(|id| sandbox.write(&format!("{id}.tsv"), format!("{id}\t0xff\n")));
    for round in 0..10 {
        let racers = [0, 1, 2].map(|id| sandbox.spawn(&format!("load {round}.hdx {id}.tsv")));
        let outcomes = racers.map(Outcome::of);
        let done = outcomes.iter().filter(|outcome| outcome.status == Some(0)).count();
        let refused =
            outcomes.iter().filter(|outcome| outcome.err.contains("another writer")).count();
        assert!(done > 0 && done + refused == 3, "{:?}", outcomes.map(|outcome| outcome.err));
        assert_eq!(sandbox.info(&format!("{round}.hdx"))["entries"], done);
    }
    assert_eq!(sandbox.files().len(), 13);
}

#[test]
fn running_out_of_room_is_named_and_loses_nothing() {
    let (sandbox, _) = started();
    sandbox.write("big.u64", random_raw(4, 400_000));
    for arguments in
        ["load a.hdx big.u64", "load a.hdx big.u64 --memory 1M", "load new.hdx big.u64"]
    {
        in_shell(&sandbox, "ulimit -f 5000", arguments).fails(1, "File too large");
    }
    sandbox.run("check a.hdx").ok().says("20000 entries");
    assert_eq!(sandbox.files(), ["a.hdx", "big.u64", "next.tsv"]);
}

#[test]
#[cfg(target_os = "linux")]
fn without_room_for_a_merge_small_writes_go_on() {
    let sandbox = Sandbox::new();
    sandbox.write("big.u64", random_raw(4, 400_000));
    sandbox.run("load a.hdx big.u64").ok();
    sandbox.run("compact a.hdx").ok();
    // The second segment makes a merge due, which would need as much room again as both.
    sandbox.write("more.u64", random_raw(5, 70_000));
    let limit = format!("ulimit -f {}", 37_000_000 / 512);
    let limited = |arguments| in_shell(&sandbox, &limit, arguments);
    limited("load a.hdx more.u64").ok().says("warning").says("merging needs room");
    assert!(
        sandbox.info("a.hdx")["merge_failure"].as_str().unwrap().contains("merging needs room")
    );
    limited("compact a.hdx").fails(1, "merging needs room");
    limited("remove a.hdx 7 --quiet").ok().says("merging needs room");
    assert_eq!(
        ["entries", "segments"].map(|fact| sandbox.info("a.hdx")[fact].clone()),
        [469_999, 2]
    );
    sandbox.run("remove a.hdx 8 --no-map").ok();
    assert_eq!(sandbox.info("a.hdx")["segments"], 1);
    assert!(sandbox.info("a.hdx")["merge_failure"].is_null());
    sandbox.run("check a.hdx").ok();
}

#[test]
fn new_files_respect_the_umask() {
    let sandbox = Sandbox::new();
    for (mask, mode) in [("022", 0o644), ("007", 0o660)] {
        in_shell(&sandbox, &format!("umask {mask}"), &format!("load {mask}.hdx")).ok();
        assert_eq!(sandbox.path(&format!("{mask}.hdx")).metadata().unwrap().mode() & 0o777, mode);
    }
}

#[test]
fn an_index_without_write_access_can_be_queried() {
    let (sandbox, _) = started();
    // The build folder may be closed to other users. `cp` keeps this process from holding the
    // copy open for writing while another test forks.
    assert!(Command::new("cp").arg(HAMDEX).arg(sandbox.path("hamdex")).status().unwrap().success());
    fs::set_permissions(&sandbox.0, Permissions::from_mode(0o755)).unwrap();
    let as_stranger = |arguments: &str| {
        fs::set_permissions(sandbox.path("a.hdx"), Permissions::from_mode(0o444)).unwrap();
        let mut command = sandbox.command(sandbox.path("hamdex").to_str().unwrap());
        if sandbox.path("a.hdx").metadata().unwrap().uid() == 0 {
            command.uid(65534).gid(65534);
        }
        let outcome = Outcome::of(command.args(arguments.split(' ')).spawn().unwrap());
        fs::set_permissions(sandbox.path("a.hdx"), Permissions::from_mode(0o644)).unwrap();
        outcome
    };
    assert_eq!(as_stranger("query a.hdx 0 -k 1").ok().out, "0\t0\t0\n");
    as_stranger("check a.hdx").ok();
    as_stranger("remove a.hdx 0").fails(1, "Permission denied");
    kill(waiting_load(&sandbox, "a.hdx"));
    as_stranger("query a.hdx 0").fails(1, "without write access");
    sandbox.run("info a.hdx").ok();
    as_stranger("query a.hdx 0").ok();
}

#[test]
fn a_failed_first_load_removes_nothing_that_it_cannot_read() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.spawn("load new.hdx --bits 64 --ids text");
    // The first rows decide what the index is like.
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all("a\t95252712af93a816\n".repeat(1100).as_bytes())
        .unwrap();
    while !sandbox.path("new.hdx").exists() {
        std::thread::sleep(Duration::from_millis(20));
    }
    sandbox.write("other", "a damaged index");
    fs::rename(sandbox.path("other"), sandbox.path("new.hdx")).unwrap();
    child.stdin.take().unwrap().write_all(b"b\toops\n").unwrap();
    Outcome::of(child).fails(1, "oops");
    assert_eq!(sandbox.files(), ["new.hdx"]);
}

#[test]
fn a_backup_is_as_private_as_its_index_and_replaces_nothing() {
    let (sandbox, _) = started();
    fs::set_permissions(sandbox.path("a.hdx"), Permissions::from_mode(0o600)).unwrap();
    sandbox.run("backup a.hdx next.tsv").fails(1, "next.tsv exists already");
    in_shell(&sandbox, "ulimit -f 500", "backup a.hdx b.hdx").fails(1, "File too large");
    assert_eq!(sandbox.files(), ["a.hdx", "next.tsv"]);
    sandbox.run("backup a.hdx b.hdx").ok();
    assert_eq!(sandbox.path("b.hdx").metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(sandbox.out("export b.hdx"), sandbox.out("export a.hdx"));
}

#[test]
#[cfg(target_os = "linux")]
fn recovery_trusts_the_file_of_a_killed_writer_but_verifies_a_copy() {
    use std::os::unix::fs::FileExt;

    let (sandbox, _) = started();
    let path = sandbox.path("a.hdx");
    rustix::fs::setxattr(&path, "user.test", b"", rustix::fs::XattrFlags::empty())
        .expect("set TMPDIR to a file system with extended attributes");
    kill(waiting_load(&sandbox, "a.hdx"));
    let wanted = fingerprint(7, 0).to_le_bytes();
    let stored = fs::read(&path).unwrap().windows(8).position(|word| word == wanted).unwrap();
    fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .write_all_at(b"damage", stored as u64)
        .unwrap();
    sandbox.command("cp").args(["--preserve=all", "a.hdx", "b.hdx"]).status().unwrap();
    sandbox.run("info b.hdx").fails(1, "b.hdx is damaged");
    sandbox.run("info a.hdx").ok();
}

#[test]
#[cfg(target_os = "linux")]
fn a_limit_on_address_space_gives_reads_without_the_map_and_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("big.u64", random_raw(5, 3_000_000));
    sandbox.run("load a.hdx big.u64").ok();
    let query = "query a.hdx 0 -k 5 --threads 1";
    let free = sandbox.run(query).ok();
    let limited = in_shell(&sandbox, "ulimit -v 130000", query).ok();
    assert!(!free.err.contains("refused"));
    assert_eq!(limited.says("the system refused").out, free.out);
}
