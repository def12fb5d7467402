//! What any good command does.

use crate::support::sandbox::{Outcome, Sandbox, random_raw};

#[test]
fn every_command_has_help_with_an_example() {
    let sandbox = Sandbox::new();
    let help = sandbox.out("--help");
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert_eq!(commands.len(), 19, "{commands:?}");
    for command in commands {
        let help = sandbox.out(&format!("{command} --help"));
        assert!(
            help.split_once("Example").unwrap().1.contains(&format!("hamdex {command} ")),
            "{help}"
        );
    }
    assert!(sandbox.out("completions bash").contains("--similarity"));
}

#[test]
fn wrong_usage_is_status_2() {
    let sandbox = Sandbox::new();
    for arguments in [
        "load",
        "load a --bits 65",
        "load a --memory 256",
        "dedup -s 95",
        "dedup -r 1 -s 1",
        "hash --language xx",
        "info a --threads 0",
    ] {
        sandbox.run(arguments).fails(2, "error");
    }
    assert!(sandbox.files().is_empty());
}

#[test]
fn a_pipe_gets_no_progress_and_may_close_early() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox
            .feed("load a.hdx --format raw --memory 1M --threads 1", random_raw(1, 50_000))
            .ok()
            .err
            .lines()
            .count(),
        1
    );
    assert_eq!(sandbox.run("check a.hdx --quiet").ok().err, "");
    for arguments in ["export a.hdx", "query a.hdx 0 -k 50000", "completions zsh"] {
        let mut child = sandbox.spawn(arguments);
        drop(child.stdout.take());
        assert_eq!(Outcome::of(child).ok().err, "");
    }
}

#[test]
fn messages_name_flags_where_the_library_names_options() {
    let sandbox = Sandbox::new();
    let hash = "95252712af93a816";
    sandbox.feed("load numbers.hdx", hash).ok();
    let cases = [
        ("new.hdx", "10\n255\n".into(), "pass --notation hex or decimal"),
        ("new.hdx", "1\t10\n2\t255\n".into(), "or --notation if"),
        ("new.hdx", format!("name,dhash,phash\nx,{hash},{hash}\n"), "pass --fingerprint-column"),
        ("new.hdx", format!("{hash},9,a.jpg\n{hash},9,b.jpg\n"), "pass --id-column with one"),
        ("new.hdx", format!("{hash} my a.jpg\n{hash} your b.jpg\n"), "pass --id-column"),
        ("new.hdx", format!("id,hash\n1.23457E+18,{hash}\n"), "pass --ids text"),
        ("new.hdx", "\0\u{1}\u{2}\u{3}".into(), "pass --format raw"),
        ("new.hdx --format raw", "short".into(), "another --bits or --format"),
        ("new.hdx --tables 1", String::new(), "--tables"),
        ("numbers.hdx", format!("007,{hash}\n"), "made with --ids text"),
    ];
    for (arguments, input, flag) in cases {
        let outcome = sandbox.feed(&format!("load {arguments}"), input).says(flag);
        assert!(outcome.status != Some(0) && !outcome.err.contains("::"), "{}", outcome.err);
    }
}
