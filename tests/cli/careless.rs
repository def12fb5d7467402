//! A user who cleans, moves, joins and reuses files at random must still lose nothing.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use serde_json::json;

use crate::support::faults::SIGKILL;
use crate::support::sandbox::{Outcome, Sandbox, prose};

const FOLDERS: [&str; 4] = ["a", "b", "c", "d"];
const SHARDS: [&str; 2] = ["0.jsonl", "1.jsonl"];
/// An ordinary output is replaced whatever it holds, so those get places of their own, which are reused.
const SCRATCH: [&str; 2] = ["scratch/", "scratch.jsonl"];

struct User {
    sandbox: Sandbox,
    rng: Rng,
    /// What a run with `--seen` has kept, and what was sent to `--removed`.
    precious: BTreeSet<String>,
    records: usize,
    /// How many runs succeeded, were refused, and were killed.
    outcomes: [usize; 3],
}

impl User {
    fn folder(&mut self) -> String {
        format!("{}/", self.rng.choice(FOLDERS).unwrap())
    }

    fn file(&mut self) -> String {
        self.folder() + self.rng.choice(SHARDS).unwrap()
    }

    fn place(&mut self) -> String {
        if self.rng.bool() { self.folder() } else { self.file() }
    }

    fn records_at(&self, place: &str) -> BTreeSet<String> {
        let is_there = |name: &String| {
            name.starts_with(place) && name.ends_with(".jsonl") && !name.starts_with("scratch")
        };
        let files = self.sandbox.contents().into_iter().filter(|(name, _)| is_there(name));
        files
            .flat_map(|(_, bytes)| {
                Vec::from_iter(String::from_utf8(bytes).unwrap().lines().map(String::from))
            })
            .collect()
    }

    fn append(&self, file: &str, lines: &str) {
        let old = fs::read_to_string(self.sandbox.path(file)).unwrap_or_default();
        self.sandbox.write(file, old + lines);
    }

    /// Half of the texts have been there before, and a few records come twice.
    fn grow(&mut self) {
        let file = self.file();
        for _ in 0..self.rng.usize(1..6) {
            self.records += 1;
            let seed = if self.rng.bool() { self.records } else { self.rng.usize(..self.records) };
            let line = format!("{}\n", json!({"id": self.records, "text": prose(seed as u64, 8)}));
            let copies = 1 + usize::from(self.rng.u8(..8) == 0);
            self.append(&file, &line.repeat(copies));
        }
    }

    fn move_or_join(&mut self) {
        let [from, to] = if self.rng.bool() {
            [self.file(), self.file()]
        } else {
            [self.folder(), self.folder()]
        };
        if let Ok(lines) = fs::read_to_string(self.sandbox.path(&from)) {
            fs::remove_file(self.sandbox.path(&from)).unwrap();
            self.append(&to, &lines);
        } else if !self.sandbox.path(&to).exists() {
            let _ = fs::rename(self.sandbox.path(&from), self.sandbox.path(&to));
        }
    }

    /// A crawl is thrown away once it is cleaned, so that the outputs become the only copies.
    fn discard(&mut self, input: &str) {
        let outside =
            FOLDERS.iter().flat_map(|folder| SHARDS.map(|shard| format!("{folder}/{shard}")));
        let (inside, outside): (Vec<_>, Vec<_>) = outside.partition(|file| file.starts_with(input));
        let elsewhere = BTreeSet::from_iter(outside.iter().flat_map(|file| self.records_at(file)));
        if self.precious.is_subset(&elsewhere) {
            inside.iter().for_each(|file| _ = fs::remove_file(self.sandbox.path(file)));
        }
    }

    fn clean(&mut self) -> String {
        let input = self.place();
        let has_index = self.rng.u8(..3) > 0;
        let is_in_place = self.rng.bool();
        let output = match (is_in_place, has_index) {
            (true, _) => input.clone(),
            (false, true) => self.place(),
            (false, false) => self.rng.choice(SCRATCH).unwrap().into(),
        };
        let removed = (self.rng.u8(..3) > 0).then(|| self.place());
        let mut command = format!("dedup {input} -o {output}");
        command.extend(removed.iter().map(|place| format!(" --removed {place}")));
        if has_index {
            let batch =
                if self.rng.u8(..4) == 0 { self.rng.usize(..=self.records) } else { self.records };
            command += &format!(" --seen s.hdx --batch {batch} --audit audit.tsv");
        }
        let before = self.records_at(&input);
        let outcome = self.run(&command);
        if outcome.status != Some(1) && outcome.status != Some(2) {
            if is_in_place && removed.is_none() {
                // It was told to remove those.
                let left = self.records_at("");
                self.precious.retain(|record| left.contains(record) || !before.contains(record));
                assert!(!has_index, "{command}");
            }
            let sent = removed
                .iter()
                .chain(has_index.then_some(&output))
                .flat_map(|place| self.records_at(place));
            let sent = Vec::from_iter(sent.filter(|record| before.contains(record)));
            self.precious.extend(sent);
            if removed.is_some() {
                assert!(before.is_subset(&self.records_at("")), "{command}");
            }
        }
        if outcome.status == Some(0) && !is_in_place && self.rng.bool() {
            self.discard(&input);
        }
        command
    }

    fn run(&mut self, command: &str) -> Outcome {
        let outcome = self.sandbox.signalled(command, SIGKILL, self.rng.usize(1..14));
        self.outcomes[outcome.status.map_or(2, |status| usize::from(status != 0))] += 1;
        assert!(!outcome.err.contains("panicked"), "{}", outcome.err);
        if outcome.status.is_none() && self.rng.bool() {
            // The repeat of a killed run is never refused.
            return self.sandbox.run(command).ok();
        }
        outcome
    }
}

#[test]
fn whatever_a_user_does_no_kept_or_removed_record_is_lost() {
    let mut outcomes = [0; 3];
    for seed in 0..12 {
        let rng = Rng::with_seed(seed);
        let mut user =
            User { sandbox: Sandbox::new(), rng, precious: BTreeSet::new(), records: 0, outcomes };
        for step in 0..120 {
            let mut command = String::new();
            match user.rng.u8(..10) {
                0..3 => user.grow(),
                3 => user.move_or_join(),
                _ => command = user.clean(),
            }
            let on_disk = user.records_at("");
            let lost = Vec::from_iter(user.precious.difference(&on_disk));
            assert!(lost.is_empty(), "seed {seed}, step {step}: {command} lost {lost:?}");
        }
        assert!(user.precious.len() > 20);
        outcomes = user.outcomes;
    }
    assert!(outcomes.iter().all(|&count| count > 40), "{outcomes:?}");
}
