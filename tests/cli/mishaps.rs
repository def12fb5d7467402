//! What befalls an index from outside is reported, and nothing waits for ever.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::ops::Bound::{Excluded, Included};
use std::os::unix::fs::FileExt;
use std::process::Child;

use hamdex::{Index, Item, Options};
use redb::StorageBackend;
use redb::backends::FileBackend;

use crate::support::processes::{in_shell, interrupt, waiting_load};
use crate::support::sandbox::{Outcome, Sandbox, random_raw};

const ENTRIES: usize = 20_000;

fn with_index() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.u64", random_raw(1, ENTRIES));
    sandbox.run("load a.hdx a.u64").ok();
    sandbox
}

fn end_input(mut child: Child) -> Outcome {
    drop(child.stdin.take());
    Outcome::of(child)
}

#[test]
fn a_load_into_an_index_that_is_replaced_meanwhile_fails() {
    let sandbox = with_index();
    sandbox.feed("load other.hdx", "7\t0xff\n").ok();
    let other = fs::read(sandbox.path("other.hdx")).unwrap();

    let load = waiting_load(&sandbox, "a.hdx");
    fs::rename(sandbox.path("other.hdx"), sandbox.path("a.hdx")).unwrap();
    end_input(load).fails(1, "a.hdx was deleted, moved or replaced");
    assert!(fs::read(sandbox.path("a.hdx")).unwrap() == other);

    let load = waiting_load(&sandbox, "a.hdx");
    sandbox.write("a.hdx", &other);
    end_input(load).fails(1, "cut or overwritten");
    assert!(fs::read(sandbox.path("a.hdx")).unwrap() == other);
}

#[test]
fn a_query_on_an_index_that_is_overwritten_meanwhile_fails() {
    let sandbox = with_index();
    sandbox.write("queries.u64", random_raw(1, ENTRIES).repeat(5));
    let mut query = sandbox.spawn("query a.hdx --file queries.u64 --radius 3 --threads 1");
    // It now waits for its output to be read.
    let mut out = BufReader::new(query.stdout.take().unwrap());
    out.read_line(&mut String::new()).unwrap();
    sandbox.write("a.hdx", "");
    assert!(out.lines().count() < 5 * ENTRIES - 1);
    Outcome::of(query).fails(1, "a.hdx is damaged");
}

#[test]
fn a_merge_that_meets_damage_says_so_and_fails_the_next_write() {
    let sandbox = with_index();
    let wanted = &random_raw(1, ENTRIES)[80_000..80_008];
    let bytes = fs::read(sandbox.path("a.hdx")).unwrap();
    let place = bytes.windows(8).position(|word| word == wanted).unwrap() as u64;
    let file = File::options().write(true).open(sandbox.path("a.hdx")).unwrap();
    file.write_all_at(b"damaged!", place).unwrap();

    sandbox.write("b.u64", random_raw(2, ENTRIES));
    sandbox.run("load a.hdx b.u64 --quiet").ok().says("could not be merged").says("checksum");
    let info = sandbox.info("a.hdx");
    assert_eq!(info["entries"], 2 * ENTRIES);
    assert!(info["merge_failure"].as_str().unwrap().contains("a chunk fails its checksum"));
    sandbox.run("remove a.hdx 1").fails(1, "a merge found that a chunk fails its checksum");

    // The disk's fault passes.
    file.write_all_at(wanted, place).unwrap();
    sandbox.run("remove a.hdx 1").ok();
    let info = sandbox.info("a.hdx");
    assert!(info["merge_failure"].is_null() && info["segments"] == 1, "{info}");
}

fn bytes_read_by_this_thread() -> u64 {
    let facts = fs::read_to_string("/proc/thread-self/io").unwrap();
    facts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

#[test]
fn after_a_killed_compaction_an_open_reader_finds_the_slabs_once() {
    // The index is larger than what a reader keeps of redb's pages.
    const MUCH_OF_IT: u64 = 4 << 20;
    let sandbox = Sandbox::new();
    let values = random_raw(1, 250_000);
    sandbox.feed("load a.hdx --format raw", &values).ok();
    let sound = fs::read(sandbox.path("a.hdx")).unwrap();
    let stored = u64::from_le_bytes(values[..8].try_into().unwrap());
    let mut searches_for_slabs = 0;
    for syncs in 1.. {
        sandbox.write("b.hdx", &sound);
        let reader = Index::<u64>::open_read_only(sandbox.path("b.hdx")).unwrap();
        let killed = sandbox.run_with("compact b.hdx", &[("KILL_AFTER_SYNCS", syncs.to_string())]);
        let [first, second] = [(); 2].map(|()| {
            let before = bytes_read_by_this_thread();
            assert_eq!(reader.snapshot().unwrap().within(stored, 3).unwrap()[0].id, 0);
            bytes_read_by_this_thread() - before
        });
        assert!(second < MUCH_OF_IT, "after {syncs} syncs it read {second} bytes again");
        searches_for_slabs += u32::from(first > MUCH_OF_IT);

        // The next compaction moves what the reader has found.
        sandbox.run("compact b.hdx").ok();
        assert_eq!(reader.snapshot().unwrap().within(stored, 3).unwrap()[0].id, 0);
        if killed.status.is_some() || searches_for_slabs == 5 {
            break;
        }
    }
    assert!(searches_for_slabs > 0);
}

/// The lock on redb's header, as a process keeps it that is stopped in the middle of a read or a commit.
fn hold_header(sandbox: &Sandbox, is_writer: bool) -> FileBackend {
    let file = File::options().read(true).write(true).open(sandbox.path("a.hdx")).unwrap();
    let holder = FileBackend::new(file);
    let lock = if is_writer { FileBackend::lock_range } else { FileBackend::lock_shared_range };
    lock(&holder, Included(0), Excluded(320)).unwrap();
    holder
}

fn until_it_waits(child: &mut Child) {
    let mut notes = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(notes.any(|note| note.unwrap().contains("waiting for another process")));
}

#[test]
fn ctrl_c_ends_a_wait_for_a_stopped_process() {
    let sandbox = with_index();
    let holder = hold_header(&sandbox, true);
    let mut query = sandbox.spawn("query a.hdx 0 -k 1");
    until_it_waits(&mut query);
    interrupt(query).fails(1, "interrupted");
    let mut query = sandbox.spawn("query a.hdx 0 -k 1");
    until_it_waits(&mut query);
    holder.close().unwrap();
    assert_eq!(Outcome::of(query).ok().out.lines().count(), 1);

    // This one is held up in its last commit.
    let mut removal = sandbox.spawn("remove a.hdx");
    removal.stdin.as_ref().unwrap().write_all("7\n".repeat(100_000).as_bytes()).unwrap();
    let holder = hold_header(&sandbox, false);
    drop(removal.stdin.take());
    until_it_waits(&mut removal);
    interrupt(removal).fails(1, "nothing was left half done");
    holder.close().unwrap();
    sandbox.run("check a.hdx").ok().says(&format!("{ENTRIES} entries"));
}

#[test]
fn check_names_the_full_disk_that_keeps_it_from_recovering_a_file() {
    let sandbox = Sandbox::new();
    let older = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2/aged-64-number.hdx");
    sandbox.write("a.hdx", fs::read(older).unwrap());
    let entries = sandbox.out("export a.hdx");
    let full = [("DISK_IS_FULL", String::new())];
    sandbox.run_with("compact a.hdx", &full).fails(1, "No space left");
    sandbox.run_with("check a.hdx", &full).fails(1, "No space left");
    assert!(sandbox.run_with("export a.hdx", &full).ok().out == entries);
    sandbox.run("check a.hdx").ok();
}

#[test]
#[ignore = "takes 12 GiB of disk"]
fn a_merge_past_four_gibibytes_runs_if_it_fits_the_limit_on_file_size() {
    let sandbox = Sandbox::new();
    let item = |id: u64| (id, Item::new([id]).data(vec![7; 1 << 20]));
    let index = Index::<u64>::create_with(sandbox.path("a.hdx"), &Options::new().tables(0));
    index.unwrap().load_items((0..5500).map(item)).unwrap();
    sandbox.run("compact a.hdx").ok();
    sandbox.write("more.u64", random_raw(1, 2000));
    // The file grows from under 7 GiB to 8 and to 12. Doubling would take it past 13.
    let limit = format!("ulimit -f {}", (12_400u64 << 20) / 512);
    in_shell(&sandbox, &limit, "load a.hdx more.u64").ok();
    assert_eq!(sandbox.info("a.hdx")["segments"], 1);
}
