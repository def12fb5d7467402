//! Documents that look alike, and are not the same.

use serde_json::{Value, json};

use crate::support::sandbox::{Sandbox, prose};

/// How many of the records `dedup` keeps, and `dedup --seen` and `filter` as well.
#[track_caller]
fn kept(records: &[Value], flags: &str) -> usize {
    let sandbox = Sandbox::new();
    let lines = Vec::from_iter(records.iter().map(|record| format!("{record}\n")));
    let run = |command: &str, input: &str| {
        sandbox.feed(&format!("{command} --jsonl {flags}"), input).ok().out
    };
    let at_once = run("dedup -o -", &lines.concat());
    let as_batch = |(number, line)| {
        // A batch with nothing new would be refused.
        let other =
            json!({"text": prose(1000 + number as u64, 9), "q": prose(1000 + number as u64, 9)});
        let out = run(
            &format!("dedup -o - --seen seen.hdx --batch {number}"),
            &format!("{other}\n{line}"),
        );
        out.split_once('\n').unwrap().1.to_owned()
    };
    assert_eq!(String::from_iter(lines.iter().enumerate().map(as_batch)), at_once);
    let threshold = if flags.contains("--jaccard") { "" } else { "--jaccard 0.7" };
    assert_eq!(run(&format!("filter stream.hdx {threshold}"), &lines.concat()), at_once);
    at_once.lines().count()
}

fn texts<const N: usize>(texts: [impl Into<Value>; N]) -> [Value; N] {
    texts.map(|text| json!({"text": text.into()}))
}

#[test]
fn short_texts_must_agree_in_their_numbers_and_signs() {
    for pair in [
        ["What is 2+2?", "What is 2*2?"],
        ["Explain C++", "Explain C#"],
        ["a == b", "a != b"],
        ["Great 👍", "Great 👎"],
        ["10²", "102"],
        ["$5", "€5"],
        ["(-4)+(-1)", "4-(-1)"],
    ] {
        assert_eq!((kept(&texts(pair), ""), kept(&texts(pair), "--loose")), (2, 1), "{pair:?}");
    }
    assert_eq!(kept(&texts(["A well-known (2 + 2)!", "a well known 2+2"]), ""), 1);
    assert_eq!(kept(&texts(["What is 2+2?", "What is 2*2?"]), "--by characters"), 1);
}

#[test]
fn at_a_threshold_of_1_long_texts_must_too() {
    let long = texts([">", "<"].map(|sign| format!("{} cpu {sign} 90", prose(1, 300))));
    assert_eq!((kept(&long, "--jaccard 1"), kept(&long, "--jaccard 0.99")), (2, 1));
    assert_eq!(kept(&texts(["cpu > 90", "cpu < 90"]), "--jaccard 1"), 2);
}

#[test]
fn configurations_that_differ_in_a_port_all_pass() {
    let settings = Value::from_iter((0..300).map(|seed| (prose(seed, 1), prose(seed + 500, 2))));
    let line = |port| format!("{}\n", json!({"text": format!("{settings} port: {port}")}));
    let lines = String::from_iter((8000..8100).map(line));
    assert!(lines.len() > 100 * 7000);
    assert!(Sandbox::new().feed("filter a.hdx --jsonl --jaccard 1", &lines).ok().out == lines);
}

#[test]
fn a_shared_value_does_not_outvote_another() {
    let passage = prose(1, 400);
    let asked = prose(2, 20);
    let record = |question: &str| json!({"text": passage, "q": question});
    let records =
        [record(&asked), record(&prose(3, 20)), record(&format!("{asked} please")), record("")];
    let fields = "--text-field text --text-field q";
    assert_eq!((kept(&records, fields), kept(&records, &format!("{fields} --loose"))), (3, 1));
    // Empty values do not count, and those without words still have their signs.
    assert_eq!(
        kept(&texts([json!([passage, "", "+"]), json!([passage, "+"]), json!([passage, "*"])]), ""),
        2
    );
    assert_eq!(kept(&texts([json!([passage, "yes"]), json!([passage, "yes", "yes"])]), ""), 2);
    // One value stands for several only if it holds each.
    let joined = json!(format!("{passage} yes {asked}"));
    assert_eq!(
        kept(&texts([joined, json!([passage, "yes", asked]), json!([passage, "no", asked])]), ""),
        2
    );
}

#[test]
fn the_summary_and_the_report_count_what_was_spared() {
    let sandbox = Sandbox::new();
    let lines = "2+2\n2*2\n2-2\n2 + 2\n";
    sandbox
        .feed("dedup --lines --report a.html", lines)
        .ok()
        .says("spared 2 documents")
        .says("--loose");
    assert!(
        sandbox.read("a.html").contains("2 are kept because")
            && sandbox.read("a.html").contains("--loose")
    );
    sandbox.feed("filter a.hdx --jaccard 0.7", lines).ok().says("spared 2 lines");
    assert!(!sandbox.feed("dedup --lines --loose", lines).ok().err.contains("spared"));
}

#[test]
fn a_page_that_shows_next_to_nothing_is_known_by_its_markup() {
    let page = |script, words| {
        format!("<html><script>{}</script><button>{}</button>", prose(script, 50), prose(0, words))
    };
    assert_eq!(kept(&texts([page(1, 1), page(2, 1), page(1, 1)]), ""), 2);
    assert_eq!(kept(&texts([page(1, 19), page(2, 19)]), ""), 2);
    assert_eq!(kept(&texts([page(1, 20), page(2, 20)]), ""), 1);
}

#[test]
fn vowel_marks_and_the_persian_letters_make_no_other_word() {
    for pair in [
        ["ذَهَبَ الوَلَدُ إِلَى المَدْرَسَةِ صَبَاحًا", "ذهب الولـــد إلى المدرسة صباحا"],
        ["این یک کتاب خوب است", "اين يك كتاب خوب است"],
        ["שָׁלוֹם עֲלֵיכֶם חֲבֵרִים", "שלום עליכם חברים"],
    ] {
        assert_eq!(kept(&texts(pair), ""), 1, "{pair:?}");
        let sandbox = Sandbox::new();
        sandbox.write("sought.txt", [pair[0]; 3].join(" "));
        let found = sandbox.feed(
            "overlap --lines --against sought.txt",
            format!("see {}", [pair[1]; 3].join(" ")),
        );
        assert!(found.ok().out.starts_with("0\t0\t1.0000\t"), "{pair:?}");
        let hashes = pair.map(|text| sandbox.feed("hash --recipe shingles", text).ok().out);
        assert_ne!(hashes[0], hashes[1], "a recipe must not change");
    }
}

#[test]
fn files_of_records_lose_only_the_records_that_repeat() {
    let record = |seed| json!({"id": seed, "text": prose(seed, 12)});
    let array = |count| Value::from_iter((0..count).map(record)).to_string();
    let row = |seed| format!("{seed},{}\n", prose(seed, 12));
    let table = |count| format!("id,text\n{}", String::from_iter((0..count).map(row)));
    for (extension, file) in [("json", &array as &dyn Fn(u64) -> String), ("csv", &table)] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("in/v1.{extension}"), file(3600));
        sandbox.write(&format!("in/v2.{extension}"), file(3600 + 935));
        sandbox.run("dedup in -o out/").ok().says("kept 4535, removed 3600");
        let second = sandbox.read(&format!("out/v2.{extension}"));
        assert!(second.contains(&prose(3600, 12)) && !second.contains(&prose(3599, 12)));
        sandbox.run("dedup in --whole").ok().says("kept 1, removed 1");
        sandbox.refuses("dedup in --text-field body -o other/", 1, "[\"id\", \"text\"]");
    }
}

#[test]
fn among_whole_files_one_of_records_is_removed_only_for_an_equal_one() {
    let rows = |count| Vec::from_iter((0..count).map(|seed| json!({"body": prose(seed, 12)})));
    let table =
        |count| String::from_iter(rows(count).iter().map(|row| format!("{},1\n", row["body"])));
    let lines = |count| String::from_iter(rows(count).iter().map(|row| format!("{row}\n")));
    let array = |count| json!(rows(count)).to_string();
    let wrapped = |count| format!("{:#}", json!({"data": rows(count)}));
    let files: [(_, &dyn Fn(u64) -> String); 4] =
        [("csv", &table), ("jsonl", &lines), ("json", &array), ("json", &wrapped)];
    for (extension, file) in files {
        let sandbox = Sandbox::new();
        (0..4).for_each(|seed| sandbox.write(&format!("in/{seed}.py"), prose(100 + seed, 30)));
        for (name, count) in [("a", 100), ("b", 101), ("c", 100)] {
            sandbox.write(&format!("in/{name}.{extension}"), file(count));
        }
        for flags in ["", "--loose", "--similarity 0.9"] {
            assert_eq!(
                sandbox.out(&format!("dedup in {flags}")),
                format!("0\tin/a.{extension}\n0\tin/c.{extension}\n")
            );
        }
    }
}
