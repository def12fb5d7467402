//! Widths other than 64, 128 and 256 bits, in every command and file format.

use crate::support::sandbox::{Sandbox, prose, random_raw};

fn npy(bytes: &[u8], columns: usize) -> Vec<u8> {
    let shape = format!("({}, {columns})", bytes.len() / columns);
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\0\x76\0", format!("{header:<117}\n").as_bytes(), bytes].concat()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn every_export_loads_back() {
    let sandbox = Sandbox::new();
    for bits in [32, 40, 48, 72, 96, 144, 384, 4096] {
        let bytes = random_raw(bits as u64, 5 * bits / 8);
        let index = format!("{bits}.hdx");
        sandbox.feed(&format!("load {index} --format raw --bits {bits} --tables 0"), &bytes).ok();
        let line = |(id, bytes)| format!("{id}\t{}\n", hex(bytes));
        // Values that a usual width can hold would be taken to have that width.
        let header =
            [32, 40, 48, 96].contains(&bits).then(|| format!("id\tfingerprint:{bits}:hex\n"));
        let expected: String =
            header.into_iter().chain(bytes.chunks(bits / 8).enumerate().map(line)).collect();
        assert_eq!(sandbox.out(&format!("export {index}")), expected);

        let forms = [
            ("", true),
            ("--json", true),
            ("--notation base64", true),
            ("--notation base64 --json", true),
            ("--notation bits", true),
            ("--notation decimal", false),
            ("--notation signed", false),
            ("--format npy", true),
        ];
        for (form, is_shown) in forms {
            let exported =
                sandbox.spawn(&format!("export {index} {form}")).wait_with_output().unwrap();
            for flag in
                [format!("--bits {bits}"), String::new()].iter().take(1 + usize::from(is_shown))
            {
                sandbox.feed(&format!("load copy.hdx --tables 0 {flag}"), &exported.stdout).ok();
                assert!(sandbox.out("export copy.hdx") == expected, "{bits} bits, {form} {flag}");
                std::fs::remove_file(sandbox.path("copy.hdx")).unwrap();
            }
        }
    }
}

#[test]
fn decimals_have_their_value() {
    let sandbox = Sandbox::new();
    let values = "4722366482869645213695\n-2361183241434822606848\n10000000000000000\n0\n";
    sandbox.feed("load a.hdx --bits 72 --notation decimal", values).ok();
    let expected = "0\tffffffffffffffffff\n1\t800000000000000000\n2\t00002386f26fc10000\n3\t000000000000000000\n";
    assert_eq!(sandbox.out("export a.hdx"), expected);
    let signed = "id\tfingerprint:72:decimal\n0\t-1\n1\t-2361183241434822606848\n2\t10000000000000000\n3\t0\n";
    assert_eq!(sandbox.out("export a.hdx --notation signed"), signed);
    sandbox
        .feed("load a.hdx --notation decimal", "4722366482869645213696")
        .fails(1, "not a 72-bit");
}

#[test]
fn a_column_keeps_its_usual_width_and_a_narrower_one_is_not_padded_to_another() {
    let sandbox = Sandbox::new();
    for (digits, bits) in
        [(8, 64), (14, 64), (18, 72), (24, 128), (34, 136), (36, 144), (56, 256), (66, 264)]
    {
        let rows = format!("file,hash\na.jpg,{}\n", "c3".repeat(digits / 2));
        let outcome = sandbox.feed(&format!("load {digits}.hdx"), rows).ok();
        assert_eq!(sandbox.info(&format!("{digits}.hdx"))["bits"], bits);
        assert_eq!(
            outcome.err.contains(&format!("pass --bits {}", 4 * digits)),
            bits != 4 * digits
        );
    }
    let whole = "c3".repeat(18);
    let short = "c3".repeat(16);
    sandbox
        .feed("load 36.hdx", format!("b.jpg,{short}"))
        .fails(1, "32 hex digits, too few for 144 bits");
    sandbox.run(&format!("query 36.hdx {short}")).fails(2, "32 hex digits");
    sandbox.feed("load 36.hdx", format!("b.jpg,{}", u64::MAX)).fails(1, "--notation");
    let ragged = format!("{whole}\n{short}\n{whole}\n");
    sandbox.feed("load new.hdx", &ragged).fails(1, "line 2");
    sandbox.feed("load new.hdx", "AbCdEfG1\t10\nGhIjKlM2\t25\n").fails(1, "--notation");
    sandbox.feed("load new.hdx --bits 144", &ragged).ok();
    sandbox.run("load other.hdx --bits 100").fails(2, "multiple of 8 bits from 32 to 4096");
}

#[test]
fn an_array_of_single_bits_is_not_taken_for_bytes() {
    let sandbox = Sandbox::new();
    let bits: Vec<u8> = random_raw(5, 8 * 96).iter().map(|byte| byte & 1).collect();
    for columns in [64, 768] {
        sandbox.feed("load a.hdx", npy(&bits, columns)).fails(1, "packbits");
    }
    sandbox.feed("load a.hdx", npy(&bits, 64)).fails(1, "pass --bits 512");
    sandbox.feed("load a.hdx --bits 64", npy(&bits, 64)).fails(1, "packbits");
    assert!(sandbox.files().is_empty());
    sandbox.feed("load a.hdx --bits 512", npy(&bits, 64)).ok().says("96 entries of 512 bits");
    sandbox.feed("load b.hdx", npy(&bits, 32)).ok().says("192 entries of 256 bits");
}

#[test]
fn documents_take_any_width_and_a_narrow_fingerprint_starts_a_wide_one() {
    let sandbox = Sandbox::new();
    let lines = [prose(1, 300), prose(2, 300), prose(1, 301)].join("\n") + "\n";
    sandbox.write("a.txt", &lines);
    for recipe in ["word-pairs", "words"] {
        let of = |bits| sandbox.out(&format!("hash a.txt --recipe {recipe} --bits {bits}"));
        let widest = of(4096);
        assert_eq!(widest.len(), "a.txt\t\n".len() + 1024);
        assert!(
            [32, 64, 144, 256, 1024]
                .into_iter()
                .all(|bits| widest.starts_with(of(bits).trim_end()))
        );
    }
    sandbox.run("hash a.txt --recipe pypi-simhash --bits 72").fails(2, "64 or 128");
    sandbox.run("add a.hdx a.txt --lines --bits 1024").ok();
    assert_eq!(sandbox.out("clusters a.hdx --similarity 0.9"), "0\t0\n0\t2\n");
    assert!(sandbox.out("pairs a.hdx --similarity 0.9").starts_with("0\t2\t"));
    assert_eq!(
        sandbox.out("query a.hdx --document a.txt --lines -r 0"),
        "0\t0\t0\n1\t1\t0\n2\t2\t0\n"
    );
    assert!(sandbox.out("histogram a.hdx").lines().count() > 450);
    assert_eq!(sandbox.out("dedup a.txt --lines --bits 384 -s 0.94"), "0\t0\n0\t2\n");
    assert_eq!(sandbox.out("filter b.hdx a.txt --bits 144 -s 0.9").lines().count(), 2);
    assert_eq!(sandbox.out("compare a.txt a.txt --bits 40"), "0\t1.000\n");
}
