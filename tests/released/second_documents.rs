//! The modules `dedup` and `documents`, as the second release had them.

use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use hamdex::dedup::{Decisions, Dedup, Prefer};
use hamdex::documents::*;
use hamdex::text::Recipe;
use hamdex::{AnyId, Options, Result, Width};

use super::{sent, shared, value};

const RECORDS: &str = "{\"n\": 7, \"body\": \"one two three\"}\n{\"n\": 8, \"body\": \"\"}\n\
                       {\"n\": 9, \"body\": \"One, two, three!\"}\n";

/// With every field set, and what it has heard.
fn options() -> (DocumentOptions, Arc<Mutex<Vec<Notice>>>) {
    let (mut options, notices) = (DocumentOptions::default(), Arc::new(Mutex::new(Vec::new())));
    (options.lines, options.jsonl, options.csv) = (false, true, false);
    (options.hidden, options.skip_invalid) = (true, true);
    (options.text_fields, options.include) = (vec!["body".to_owned()], vec!["*".to_owned()]);
    (options.id_field, options.encoding) = (Some("n".to_owned()), Some("latin1".to_owned()));
    let heard = notices.clone();
    options.on_notice = Some(Arc::new(move |notice| heard.lock().unwrap().push(notice)));
    (options, notices)
}

#[test]
fn types_keep_their_traits() {
    fn error<T: std::error::Error + Eq>() {}
    fn cloned<T: Clone + Default>() {}
    shared::<(Dedup, DocumentOptions, Cleaner, Report, Corpus)>();
    sent::<(Fingerprints, Stream, Pipe)>();
    value::<(Decisions, Prefer, Place, Problem, Notice, Line, Document, Document<u8>)>();
    cloned::<(Dedup, DocumentOptions, Decisions, Prefer)>();
    error::<Problem>();
    error::<Notice>();
    assert_eq!(MAX_DOCUMENT_BYTES, 128usize << 20);
    let name = || "x".to_owned();
    let named = [Problem::Unreadable, Problem::NoField, Problem::Malformed].map(|new| new(name()));
    let bare = [Problem::Empty, Problem::Binary, Problem::Encoding, Problem::TooLarge];
    assert!(
        named.iter().all(|problem| problem.to_string().contains('x') && !bare.contains(problem))
    );
    let _: [fn(Place) -> Notice; 4] = [
        Notice::LooksLikeRecords,
        Notice::LooksLikeTable,
        Notice::MisnamedOutput,
        Notice::LeftInPlace,
    ];
    let parsed = ["first", "longest", "max:x", "min:x"].map(|text| text.parse::<Prefer>().unwrap());
    assert_eq!(parsed, [Prefer::First, Prefer::Longest, Prefer::Max(name()), Prefer::Min(name())]);
}

#[test]
fn texts_to_decisions() -> Result<()> {
    let dedup = Dedup::new().jaccard(0.5).ngram(1).width(Width::new(1024)?).prefer(Prefer::Longest);
    let dedup = dedup.against_only(false).options(&Options::new().threads(1));
    let decisions = dedup.run(["a b", "", "a b c"])?;
    assert!(!decisions.is_kept(0) && decisions.removed().eq([0usize]));
    assert_eq!(decisions.groups(), [[2usize, 0]]);
    assert_ne!(decisions, dedup.run_against(vec![String::from("a")], ["a"])?);
    let Decisions { leaders, similarities, skipped, capped, .. } = decisions;
    assert_eq!((leaders, similarities), (vec![2usize, 1, 2], vec![2f64 / 3.0, 1.0, 1.0]));
    assert_eq!((skipped, capped), (1usize, 0usize));
    Ok(())
}

#[test]
fn corpora_are_read() -> Result<()> {
    let (folder, (options, notices)) = (tempfile::tempdir().unwrap(), options());
    let (path, other) = (folder.path().join("a.jsonl"), folder.path().join("b.txt"));
    std::fs::write(&path, RECORDS).and_then(|()| std::fs::write(&other, b"caf\xe9")).unwrap();
    assert_eq!(Corpus::read_file(&other, &options)?, "café");
    assert!(Corpus::open([&folder], &options)?.has_whole_files());

    let corpus = Corpus::open_without([&folder], &options, [&other])?;
    let documents: Fingerprints =
        corpus.fingerprints(Recipe::WordPairs, Width::new(64)?, &Options::new())?;
    let mut documents: Vec<Document> = documents.collect::<Result<_>>()?;
    let Document { id, is_numbered, is_record, fingerprint, place, .. } = documents.remove(1);
    assert_eq!((id, is_numbered, is_record), (AnyId::Number(8), false, true));
    assert_eq!(fingerprint, None::<Vec<u8>>);
    assert_eq!(*notices.lock().unwrap(), [Notice::Skipped(place.clone(), Problem::Empty)]);
    assert!(place.to_string().ends_with("a.jsonl, line 2"));
    let Place { path: file, line, .. } = place;
    assert_eq!((file, line), (Arc::<Path>::from(&*path), Some(2u64)));

    let mut stream: Stream = Corpus::open([&path], &options)?.stream()?;
    let Poll::Ready(Some(Line { bytes, id, text, place, .. })) = stream.poll()? else { panic!() };
    assert!(RECORDS.starts_with(&String::from_utf8(bytes).unwrap()) && place.line == Some(1));
    assert_eq!((id, text), (Some(AnyId::Number(7)), Some(Ok("one two three".to_owned()))));

    let (mut pipe, mut text) = (Pipe::new(&b"a\nb"[..], || Ok(())).unwrap(), String::new());
    pipe.read_line(&mut text).and_then(|_| pipe.read_to_string(&mut text)).unwrap();
    assert_eq!(text, "a\nb");
    Ok(())
}

#[test]
fn corpora_are_cleaned() -> Result<()> {
    let (folder, (options, _)) = (tempfile::tempdir().unwrap(), options());
    let [input, held, output, audit] =
        ["a.jsonl", "b.jsonl", "c.jsonl", "d.tsv"].map(|name| folder.path().join(name));
    std::fs::write(&input, RECORDS).unwrap();
    std::fs::write(&held, "{\"n\": 1, \"body\": \"four\"}").unwrap();
    let cleaner = Cleaner::new([&input], &options).output(&output);
    let report = cleaner.clone().against(&held).audit(&audit, false).dedup(&Dedup::new())?;
    assert_eq!((report.id(3)?, report.place(2)?.line), (AnyId::Number(1), Some(3)));
    assert_eq!(std::fs::read_to_string(&audit).unwrap(), "9\t7\t1.0000\n");
    assert_eq!(std::fs::read_to_string(&output).unwrap().lines().count(), 2);

    let grouped = cleaner.cluster(Recipe::WordPairs, Width::new(64)?, 3, &Options::new())?;
    let Report { decisions, is_verified, chained, .. } = grouped;
    assert_eq!(
        (decisions.leaders, is_verified, chained),
        (report.decisions.leaders, false, 0usize)
    );
    Ok(())
}
