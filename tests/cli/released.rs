//! The commands and flags of the second release, which every later one must still take.

use crate::support::sandbox::Sandbox;

const GLOBAL: &str = "--threads --memory -q --quiet";
#[rustfmt::skip]
const COMMANDS: [(&str, &str); 17] = [
    ("dedup", "-r --radius -s --similarity -j --jaccard -o --output --audit --prefer --against \
        --against-only --bits --recipe --language --ngram --json --lines --jsonl --csv \
        --text-field --id-field --include --hidden --encoding --skip-invalid"),
    ("filter", "--bits --tables -r --radius -s --similarity -j --jaccard --keep --ids --recipe \
        --language --ngram --lines --jsonl --csv --text-field --id-field --include \
        --hidden --encoding --skip-invalid"),
    ("hash", "--bits --recipe --language --ngram --json --lines --jsonl --csv --text-field \
        --id-field --include --hidden --encoding --skip-invalid"),
    ("compare", "--bits --encoding --recipe --language --ngram --json"),
    ("add", "--bits --tables --ids --recipe --language --ngram --lines --jsonl --csv \
        --text-field --id-field --include --hidden --encoding --skip-invalid"),
    ("load", "--bits --tables --skip-invalid --recipe --language --ngram --format --notation \
        --ids --fingerprint-column --id-column"),
    ("query", "-f --file --text --document --id --all --only --except -r --radius -s \
        --similarity -j --jaccard -k --explain --verify --json --recipe --language \
        --ngram --format --notation --ids --fingerprint-column --id-column --lines \
        --jsonl --csv --text-field --id-field --include --hidden --encoding \
        --skip-invalid"),
    ("pairs", "-r --radius -s --similarity -j --jaccard --against --json"),
    ("clusters", "-r --radius -s --similarity -j --jaccard --json"),
    ("histogram", "--sample --json"),
    ("remove", "--range"),
    ("export", "--format --notation --json"),
    ("info", "--json"),
    ("check", ""),
    ("backup", ""),
    ("compact", ""),
    ("completions", ""),
];

#[test]
fn every_released_flag_is_known() {
    let sandbox = Sandbox::new();
    for (command, flags) in COMMANDS {
        let help = sandbox.out(&format!("{command} -h"));
        let listed = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let listed = Vec::from_iter(listed.flat_map(|line| line.split([' ', ',']).take(3)));
        for flag in flags.split_whitespace().chain(GLOBAL.split(' ')) {
            assert!(listed.contains(&flag), "{command} {flag}");
        }
    }
}
