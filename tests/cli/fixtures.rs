//! Files with a history, from `tests/fixtures/make.py`, open whole, and their first write upgrades them.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::sandbox::Sandbox;

fn fingerprint(number: u64, bits: usize) -> String {
    let word = |word: u64| (number / 2 * 64 + word + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..64).map(|index| format!("{:016x}", word(index))).collect::<String>()[..bits / 4].into()
}

fn distance(a: &str, b: &str) -> u32 {
    let digit = |digit: char| digit.to_digit(16).unwrap();
    a.chars().zip(b.chars()).map(|(a, b)| (digit(a) ^ digit(b)).count_ones()).sum()
}

fn opens_answers_and_takes_writes(version: u32, history: &str, bits: usize, kind: &str) {
    // The key sorts as the id does.
    let id = |number: u64| match kind {
        "number" => (number, (number * 3).to_string()),
        _ => (0, format!("page/{number}")),
    };
    let shift = |number| if (400..700).contains(&number) { 1000 } else { 0 };
    let entry = |number| (id(number), fingerprint(number + shift(number), bits));
    let mut model: BTreeMap<_, _> = (0..100).chain(300..704).map(entry).collect();

    let sandbox = Sandbox::new();
    let root = env!("CARGO_MANIFEST_DIR");
    let fixture = format!("{root}/tests/fixtures/v{version}/{history}-{bits}-{kind}.hdx");
    std::fs::copy(fixture, sandbox.path("a.hdx")).unwrap();
    let query = fingerprint(1500, bits);
    // Ten hex digits alone would be read as 64 bits.
    let header = match (bits, kind) {
        (40, "number") => "id\tfingerprint:40:hex\n",
        (40, _) => "id:text\tfingerprint:40:hex\n",
        _ => "",
    };
    for round in 0..3 {
        sandbox.run("check a.hdx").ok();
        let info = sandbox.info("a.hdx");
        let version = if round == 0 { version } else { 3 };
        let note = sandbox.run(&format!("query a.hdx {query}")).ok().err;
        assert_eq!(note.contains("`hamdex compact` upgrades it"), version < 3);
        assert_eq!((&info["format"], &info["recipe"]), (&version.into(), &"word-pairs@1".into()));
        let entries = model.iter().map(|(id, stored)| format!("{}\t{stored}\n", id.1));
        assert!(sandbox.out("export a.hdx") == header.to_owned() + &entries.collect::<String>());

        let mut hits =
            Vec::from_iter(model.iter().map(|(id, stored)| (distance(stored, &query), id)));
        hits.sort();
        let line = |(distance, id): &(u32, &(u64, String))| format!("0\t{}\t{distance}\n", id.1);
        let nearest: String = hits[..20].iter().map(line).collect();
        assert_eq!(sandbox.out(&format!("query a.hdx {query} -k 20")), nearest);
        let equal: String = hits.iter().filter(|hit| hit.0 == 0).map(line).collect();
        assert_eq!(sandbox.out(&format!("query a.hdx {query} -r 0")), equal);

        sandbox.feed("load a.hdx", format!("{}\t{query}\n", id(800 + round).1)).ok();
        sandbox.run(&format!("remove a.hdx {}", id(500 + round).1)).ok();
        model.insert(id(800 + round), query.clone());
        model.remove(&id(500 + round));
        if round == 1 {
            sandbox.run("compact a.hdx").ok();
        }
    }
}

#[test]
fn version_1_as_the_first_release_wrote_it() {
    for bits in [64, 128, 256] {
        opens_answers_and_takes_writes(1, "aged", bits, "number");
        opens_answers_and_takes_writes(1, "aged", bits, "text");
    }
}

#[test]
fn version_2() {
    for bits in [40, 64, 384, 4096] {
        opens_answers_and_takes_writes(2, "aged", bits, "number");
        opens_answers_and_takes_writes(2, "aged", bits, "text");
    }
}

#[test]
fn version_2_as_the_second_release_wrote_it() {
    for (history, bits) in
        [("aged", 128), ("compacted", 64), ("compacted", 256), ("compacted", 384)]
    {
        opens_answers_and_takes_writes(2, history, bits, "number");
        opens_answers_and_takes_writes(2, history, bits, "text");
    }
}

#[test]
fn version_3() {
    for (history, bits) in [("aged", 64), ("compacted", 40), ("compacted", 384)] {
        opens_answers_and_takes_writes(3, history, bits, "number");
        opens_answers_and_takes_writes(3, history, bits, "text");
    }
}

fn with_fixture(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = env!("CARGO_MANIFEST_DIR");
    std::fs::copy(format!("{root}/tests/fixtures/v3/{name}"), sandbox.path(name)).unwrap();
    sandbox.run(&format!("check {name}")).ok();
    sandbox
}

#[test]
fn version_3_with_items() {
    let sandbox = with_fixture("items.hdx");
    let mut rows = String::from("id\tfingerprints\ttime\tdata_base64\n");
    for id in (0..3990).filter(|id| id % 5 > 0).chain(6003..6010u64) {
        for step in 0..=id % 3 {
            let data = if id % 2 == 1 && step == 0 { "bm90ZQ==" } else { "" };
            rows += &format!("{id}\t{}\t{}\t{data}\n", fingerprint(id + step, 64), 5 - id as i64);
        }
    }
    assert!(sandbox.out("export items.hdx") == rows);
    let hits =
        sandbox.out(&format!("query items.hdx {} -r 0 --where time<-2994", fingerprint(3000, 64)));
    assert_eq!(hits, "0\t3001\t0\n");
}

#[test]
fn version_3_with_a_segment_of_text_ids() {
    let sandbox = with_fixture("texts.hdx");
    let row = |id| format!("page/{id:04}\t{}\n", fingerprint(id, 136));
    assert!(sandbox.out("export texts.hdx") == String::from_iter((0..3000).map(row)));
    assert_eq!(sandbox.out("query texts.hdx --id page/2998 -r 3"), "page/2998\tpage/2999\t0\n");
}

#[test]
fn version_3_with_remembered_documents() {
    let sandbox = with_fixture("seen.hdx");
    let text = "at nine the train arrives from the north side of the old city\nMonday";
    let audit = sandbox.feed("dedup --lines --seen seen.hdx --audit -", text).ok().out;
    assert_eq!(audit, "0\ttuesday:1\t0.8333\n1\tmonday:0\t1.0000\n");
}

#[test]
fn version_3_with_records_that_are_remembered_as_single_values_in_their_own_words() {
    let sandbox = with_fixture("chats.hdx");
    let prompt =
        "You sell tickets for the ferry. Be brief, be kind, and never guess at a time or price";
    let chat =
        |asked| json!([{"role": "system", "content": prompt}, {"role": "user", "content": asked}]);
    let texts = [chat("Is it late?"), json!("ذَهَبَ الوَلَدُ"), chat("Is it full?"), json!("ذهب الولد")];
    let lines = texts.map(|text| format!("{}\n", json!({"text": text})));
    let run = |lines: &[String], flags| {
        sandbox
            .feed(&format!("dedup --jsonl --seen chats.hdx --audit - {flags}"), lines.concat())
            .ok()
            .out
    };
    assert_eq!(run(&lines, "--batch new"), "0\told:0\t1.0000\n1\told:1\t1.0000\n");
    assert_eq!(run(&lines[..2], "--batch old"), "");
    assert_eq!(sandbox.feed("filter chats.hdx --jsonl --jaccard 0.7", lines.concat()).ok().out, "");
    let batches = json!([{"name": "old", "documents": 2}, {"name": "new", "documents": 2}]);
    assert_eq!(sandbox.info("chats.hdx")["batches"], batches);
}
