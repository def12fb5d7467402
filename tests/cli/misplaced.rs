//! A load that would drop or misplace a fingerprint is refused.

use crate::support::sandbox::{Sandbox, random_raw};

const A: &str = "4164d8399f767c45";
const B: &str = "5bc8fbbcbde5c099";

#[test]
fn an_id_with_different_fingerprints_needs_a_flag() {
    let sandbox = Sandbox::new();
    // Frame, quality, hash and time, as a video hasher lists them.
    let frames =
        |first: &str, second: &str| format!("0,100,{first},0.000\n30,100,{second},1.001\n");
    sandbox.write("cat.txt", frames(&A.repeat(4), &B.repeat(4)));
    sandbox.write("dog.txt", frames(&A.repeat(4), &A.repeat(4)));
    let refusal = sandbox.run("load a.hdx cat.txt dog.txt").says("dog.txt, line 2: the id \"30\"");
    refusal.says("--multi").says("--id-column").fails(1, "--last-wins");
    assert!(!sandbox.path("a.hdx").exists());

    sandbox.run("load a.hdx cat.txt dog.txt --last-wins").ok();
    assert_eq!(sandbox.out("export a.hdx"), format!("0\t{0}\n30\t{0}\n", A.repeat(4)));
    // A later load replaces, and a row that is just repeated loses nothing.
    sandbox.run("load a.hdx cat.txt cat.txt").ok();
    assert!(sandbox.out("export a.hdx").ends_with(&format!("30\t{}\n", B.repeat(4))));

    sandbox
        .feed("load text.hdx", format!("a,{A}\nb,{A}\na,{B}\n"))
        .fails(1, "line 3: the id \"a\"");
    sandbox.run("load b.hdx dog.txt").ok();
    sandbox.run("load both.hdx a.hdx b.hdx").fails(1, "b.hdx: the id \"30\"");
}

#[test]
fn a_conflict_is_found_among_many_rows_in_any_order_and_budget() {
    let mut ids = Vec::from_iter(0..60_000u64);
    fastrand::Rng::with_seed(1).shuffle(&mut ids[20_000..]);
    let row = |id: &u64| format!("{id}\t{:016x}\n", id.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let rows = String::from_iter(ids.iter().chain(&ids[..30_000]).map(row));
    ids.sort();
    for memory in ["256K", "1G"] {
        let sandbox = Sandbox::new();
        let load = format!("load a.hdx --memory {memory}");
        sandbox.feed(&load, format!("{rows}123\t{A}\n")).fails(1, "line 90001: the id \"123\"");
        sandbox.feed(&load, &rows).ok().says("added 60000, replaced 30000");
        assert!(sandbox.out("export a.hdx") == String::from_iter(ids.iter().map(row)));
    }
}

#[test]
fn a_last_row_that_is_cut_short_is_a_bad_row() {
    let sandbox = Sandbox::new();
    for rows in [
        "a,95252712af93a816\nb,b630ba8e2370c",
        "a,0x95252712af93a816\nb,0xb630ba8e2370c1f",
        "a,10747039046998140950\nb,107470390469",
        "id,hash,title\na,95252712af93a816,A cat\nb,b630ba8e2370c",
    ] {
        sandbox.feed("load a.hdx", rows).fails(1, "cut short");
    }
    let skipping = sandbox.feed("load a.hdx --skip-invalid", "a,95252712af93a816\nb,b630ba8e2370c");
    skipping.ok().says("line 2");
    assert_eq!(sandbox.out("export a.hdx"), "a\t95252712af93a816\n");

    // These have lost leading zeros, as Python's %x writes them.
    for rows in ["a,95252712af93a816\nb,b630ba8e2370c\n", "a,5252712af93a816\nb,b630ba8e2370c"] {
        sandbox.feed("load a.hdx", rows).ok();
        assert!(sandbox.out("export a.hdx").ends_with("b\t000b630ba8e2370c\n"));
    }
}

#[test]
fn a_list_of_fingerprints_is_one_item() {
    let a = u64::from_str_radix(A, 16).unwrap();
    let b = u64::from_str_radix(B, 16).unwrap();
    let expected = format!("id\tfingerprints\n101\t{A}\n101\t{B}\n102\t{B}\n");
    for rows in [
        format!(
            "{{\"id\": 101, \"hashes\": [\"{A}\", \"{B}\"]}}\n{{\"id\": 102, \"hashes\": [\"{B}\"]}}\n"
        ),
        format!(
            "{{\"id\": 101, \"frames\": [{a}, {b}], \"tags\": [1]}}\n{{\"id\": 102, \"frames\": [{b}]}}\n"
        ),
        format!("101\t{A},{B}\n102\t{B}\n"),
        format!("video;hashes\n101;{A}, {B}\n102;{B}\n"),
        format!("id,hashes\n101,\"{A},{B}\"\n102,{B}\n"),
        format!("id,hashes\n101,\"['{A}', '{B}']\"\n102,['{B}']\n"),
        format!("101\t{{{a},{b}}}\n102\t{{{b}}}\n"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.feed("load a.hdx", &rows).fails(1, "--multi");
        sandbox.feed("load a.hdx --multi", &rows).ok();
        assert_eq!(sandbox.out("export a.hdx"), expected, "{rows}");
    }
}

#[test]
fn what_only_looks_like_a_list_of_fingerprints_is_refused() {
    let sandbox = Sandbox::new();
    let refused = |rows: &str, cause| sandbox.feed("load a.hdx --multi", rows).fails(1, cause);
    refused("{\"id\": 1, \"hash\": [149, 37, 39, 18, 175, 147, 168, 22]}\n", "the bytes or bits");
    refused(
        &format!("{{\"id\": 1, \"hashes\": [\"{A}\"]}}\n{{\"id\": 2, \"hashes\": []}}\n"),
        "line 2",
    );
    refused(&format!("1\t{A},{B}\n2\t{A},oops\n"), "line 2: \"oops\"");
    refused("id\thash\n1\t10747039046998140950\n2\t10,747,039,046,998,140,950\n", "line 3");
}

#[test]
fn a_column_named_like_an_id_is_never_the_fingerprint() {
    let sandbox = Sandbox::new();
    for rows in
        ["{\"id\": 101, \"frames\": {\"0\": 5}}\n", "user_id,hash_of\n10747039046998140950,\n"]
    {
        sandbox.feed("load a.hdx --multi", rows).fails(1, "named like ids");
    }
}

#[test]
fn a_name_in_bin_or_raw_says_no_width() {
    let sandbox = Sandbox::new();
    for name in ["x.bin", "x.RAW", "x.u64"] {
        sandbox.write(name, random_raw(1, 40));
    }
    sandbox.run("load a.hdx x.bin").fails(1, "--bits");
    sandbox.run("load a.hdx x.RAW").fails(1, "--bits");
    sandbox.run("load a.hdx x.bin --bits 256").ok().says("has 10 entries");
    sandbox.run("load a.hdx x.bin").ok().says("has 20 entries");
    sandbox.run("load b.hdx x.u64").ok().says("has 40 entries");
}

#[test]
fn a_json_field_that_is_not_used_may_be_nan() {
    let sandbox = Sandbox::new();
    let row = format!("{{\"id\": 1, \"hash\": \"{A}\", \"score\": NaN}}\n");
    sandbox.feed("load a.hdx", &row).ok();
    assert_eq!(sandbox.out("export a.hdx"), format!("1\t{A}\n"));
    sandbox.feed("load b.hdx --attribute score", &row).fails(1, "\"score\" is missing");
}
