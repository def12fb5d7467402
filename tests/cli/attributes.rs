//! Attributes and data as users' files spell them.

use crate::support::sandbox::{HAMDEX, Outcome, Sandbox};

const HASH: &str = "95252712af93a816";
/// 2024-12-31, at midnight in UTC.
const NEW_YEARS_EVE: i64 = 1_735_603_200;

fn table(cells: impl IntoIterator<Item = &'static str>) -> String {
    let rows = cells.into_iter().enumerate().map(|(id, cell)| format!("{id};{HASH};{cell}\n"));
    format!("id;hash;value\n{}", String::from_iter(rows))
}

fn third_column(export: &str) -> Vec<&str> {
    export.lines().skip(1).map(|row| row.split('\t').nth(2).unwrap()).collect()
}

#[test]
fn every_spelling_of_a_whole_number_a_boolean_or_a_time_loads() {
    let cases = [
        ("+7", 7),
        ("7E+00", 7),
        ("7.00", 7),
        ("7,0", 7),
        ("-0.7e1", -7),
        ("700e-2", 7),
        ("1,709,251", 1_709_251),
        ("-1\u{a0}709", -1709),
        ("1.7e+12", 1_700_000_000_000),
        ("1.700000000123000000e+12", 1_700_000_000_123),
        ("-9223372036854775808", i64::MIN),
        ("20241231.0", 20_241_231),
        ("TRUE", 1),
        ("False", 0),
        ("t", 1),
        ("2024-12-31", NEW_YEARS_EVE),
        ("2024/12/31", NEW_YEARS_EVE),
        ("2024-12-31 00:01", NEW_YEARS_EVE + 60),
        ("2024-12-31T00:00:01.999Z", NEW_YEARS_EVE + 1),
        ("2024-12-31 01:00:00+01", NEW_YEARS_EVE),
        ("2024-12-30T18:30:00-0530", NEW_YEARS_EVE),
        ("2024-12-31 00:00:00 UTC", NEW_YEARS_EVE),
        ("1969-12-31T23:59:59.5", -1),
        ("9999-12-31 23:59:59", 253_402_300_799),
    ];
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx --attribute value", table(cases.map(|(cell, _)| cell))).ok();
    assert_eq!(
        third_column(&sandbox.out("export a.hdx")),
        cases.map(|(_, value)| value.to_string())
    );

    let rows = format!("{{\"id\": 0, \"hash\": \"{HASH}\", \"value\": true}}\n");
    sandbox.feed("load b.hdx --attribute value", rows).ok();
    assert_eq!(third_column(&sandbox.out("export b.hdx")), ["1"]);
}

#[test]
fn a_value_that_leaves_doubt_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (cell, cause) in [
        ("", "is missing"),
        ("\\N", "is missing"),
        ("7.5", "not an integer"),
        ("1,000", "not an integer"),
        ("9223372036854775808", "not an integer"),
        ("1e99999", "not an integer"),
        (".", "not an integer"),
        ("01/02/2024", "date such as"),
        ("2024-02-30", "date such as"),
        ("2024-12-31T00:00[Europe/Paris]", "date such as"),
        ("1.70000E+12", "rounded"),
        ("1.7000000001230001e+18", "rounded"),
    ] {
        let load = sandbox.feed("load a.hdx --attribute value", table(["7", cell]));
        load.says("line 3").fails(1, cause);
    }
}

#[test]
fn conditions_take_dates_and_times() {
    let sandbox = Sandbox::new();
    sandbox.feed("load a.hdx --attribute value", table(["1735603199", "1735603200"])).ok();
    for (condition, value) in [("value >= 2024-12-31", 0), ("value < 2024-12-31T01:00+01:00", -1)] {
        let export =
            sandbox.command(HAMDEX).args(["export", "a.hdx", "--where", condition]).spawn();
        let export = Outcome::of(export.unwrap()).ok().out;
        assert_eq!(third_column(&export), [(NEW_YEARS_EVE + value).to_string()]);
    }
}

#[test]
fn the_quality_in_a_pdq_list_can_be_an_attribute() {
    let sandbox = Sandbox::new();
    sandbox
        .feed("load a.hdx --attribute quality", format!("{},87,a, b.jpg\n", HASH.repeat(4)))
        .ok();
    assert!(sandbox.out("export a.hdx").ends_with(&format!("a, b.jpg\t{}\t87\n", HASH.repeat(4))));
}

#[test]
fn spaces_around_data_count_only_in_quotes() {
    let sandbox = Sandbox::new();
    let rows = format!("id, hash, title\n0, {HASH}, abc \n1, {HASH}, \"abc\"\n2,{HASH},\" ab\"\n");
    sandbox.feed("load a.hdx --data title", rows).ok();
    assert_eq!(third_column(&sandbox.out("export a.hdx")), ["YWJj", "YWJj", "IGFi"]);
}
