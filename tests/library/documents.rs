//! The cleaning of files. The command's tests have the formats, and the guards on its outputs.

use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;

use hamdex::AnyId;
use hamdex::dedup::Dedup;
use hamdex::documents::{Cleaner, DocumentOptions, MAX_DOCUMENT_BYTES};
use hamdex::overlap::Overlap;

const QUESTION: &str = "How many eggs does a hen lay in three weeks?";

fn line(id: &str, text: &str) -> String {
    format!("{{\"id\":\"{id}\",\"text\":\"{text}\"}}\n")
}

fn write(folder: &Path, name: &str, lines: &[String]) -> PathBuf {
    let path = folder.join(name);
    std::fs::write(&path, lines.concat()).unwrap();
    path
}

#[test]
fn a_run_against_a_reference_writes_each_of_its_outputs() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let read = |name: &str| std::fs::read_to_string(path(name)).unwrap();
    let lines = [line("sun", "Sun at noon"), line("rain", "RAIN at nine!")];
    let input = write(folder.path(), "new.jsonl", &lines);
    let reference = write(folder.path(), "old.jsonl", &[line("old", "Rain at nine")]);

    let report = Cleaner::new([&input], &DocumentOptions::default())
        .against(&reference)
        .output(path("kept.jsonl"))
        .removed(path("removed.jsonl"))
        .audit(path("audit.tsv"), false)
        .report(path("report.html"))
        .dedup(&Dedup::new())
        .unwrap();
    assert_eq!(report.decisions.leaders, [0, 2]);
    assert_eq!(report.location(1).unwrap(), (input, Some(2)));
    assert_eq!(report.location(2).unwrap(), (reference, Some(1)));
    assert!(report.input.starts_with("2 documents"), "{}", report.input);
    assert!(report.reference.unwrap().starts_with("1 document"));

    assert_eq!([read("kept.jsonl"), read("removed.jsonl")], lines);
    assert_eq!(read("audit.tsv"), "rain\told\t1.0000\n");
    assert!(read("report.html").contains("RAIN"));
}

#[test]
fn the_report_names_the_remembered_leaders() {
    let folder = tempfile::tempdir().unwrap();
    let dedup = Dedup::new().seen(folder.path().join("seen.hdx"));
    dedup.clone().batch("monday").run(["Snow at ten", "Rain at nine"]).unwrap();
    let lines = [line("sun", "Sun at noon"), line("rain", "RAIN at nine!")];
    let input = write(folder.path(), "new.jsonl", &lines);
    let report = Cleaner::new([input], &DocumentOptions::default()).dedup(&dedup).unwrap();
    assert_eq!(Vec::from_iter(report.remembered().map(Result::unwrap)), ["monday:1"]);
}

#[test]
fn the_documents_that_contain_a_reference_are_shown_and_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let lines = [line("sun", "Sun at noon"), line("quiz", &format!("Quiz: {QUESTION} Six."))];
    let input = write(folder.path(), "train.jsonl", &lines);
    let reference = write(folder.path(), "test.jsonl", &[line("hen", QUESTION)]);
    let output = folder.path().join("kept.jsonl");

    let cleaner = Cleaner::new([input], &DocumentOptions::default()).against(reference);
    let mut found = Vec::new();
    let counts = cleaner.output(&output).overlap(&Overlap::new(), |text, reference, passage| {
        found.push(format!("{text} has {reference} from {}", passage.start));
        Ok(())
    });
    let counts = counts.unwrap();
    assert_eq!(found, ["quiz has hen from 6"]);
    assert_eq!([counts.texts, counts.matched, counts.references, counts.found], [2, 1, 1, 1]);
    assert_eq!(std::fs::read_to_string(output).unwrap(), lines[0]);
}

#[test]
fn a_file_over_the_limit_is_skipped_with_a_notice() {
    let folder = tempfile::tempdir().unwrap();
    let small = write(folder.path(), "a.txt", &[QUESTION.into()]);
    let large = write(folder.path(), "b.txt", &[QUESTION.repeat(1000)]);
    let file = std::fs::File::options().write(true).open(&large).unwrap();
    file.set_len(MAX_DOCUMENT_BYTES as u64 + 1).unwrap();

    let (tell, notices) = channel();
    let mut options = DocumentOptions::default();
    options.on_notice = Some(std::sync::Arc::new(move |notice| tell.send(notice).unwrap()));
    let report = Cleaner::new([folder.path()], &options).dedup(&Dedup::new()).unwrap();
    assert_eq!(report.id(0).unwrap(), AnyId::Text(small.display().to_string()));
    let notice = notices.try_recv().unwrap().to_string();
    assert!(notice.contains("b.txt") && notice.contains("128 MiB"), "{notice}");
}
