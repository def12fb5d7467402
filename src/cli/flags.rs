//! The library's messages name its options. The command's name the flags that set them.

const FLAGS: [(&str, &str); 23] = [
    ("`ReadOptions::format`", "--format"),
    ("`ReadOptions::notation`", "--notation"),
    ("`ReadOptions::bits`", "--bits"),
    ("`ReadOptions::ids`", "--ids"),
    ("`ReadOptions::fingerprint_column`", "--fingerprint-column"),
    ("`ReadOptions::id_column`", "--id-column"),
    ("`DocumentOptions::lines`", "--lines"),
    ("`DocumentOptions::whole`", "--whole"),
    ("`DocumentOptions::jsonl`", "--jsonl"),
    ("`DocumentOptions::csv`", "--csv"),
    ("`DocumentOptions::text_fields`", "--text-field"),
    ("`DocumentOptions::against_fields`", "--against-field"),
    ("`DocumentOptions::no_quotes`", "--no-quotes"),
    ("`DocumentOptions::id_field`", "--id-field"),
    ("`DocumentOptions::include`", "--include"),
    ("`DocumentOptions::encoding`", "--encoding"),
    ("`DocumentOptions::skip_invalid`", "--skip-invalid"),
    ("`Cleaner::removed`", "--removed"),
    ("`Options::tables`", "--tables"),
    ("`Options::multi`", "--multi"),
    ("`ExportOptions::fingerprints_only`", "--fingerprints-only"),
    ("load without `Loader::refuse_conflicts`", "pass --last-wins"),
    ("`IdKind::Text`", "--ids text"),
];

pub fn with_flags(message: String) -> String {
    FLAGS.iter().fold(message, |message, (option, flag)| {
        message
            .replace(&format!("set {option} to one of"), &format!("pass {flag} with one of"))
            .replace(&format!("set {option} to read"), &format!("pass {flag} to read"))
            .replace(&format!("set {option} to look"), &format!("pass {flag} to look"))
            .replace(&format!("set {option} to go"), &format!("pass {flag} to go"))
            .replace(&format!("set {option} to "), &format!("pass {flag} "))
            .replace(&format!("set {option}"), &format!("pass {flag}"))
            .replace(option, flag)
    })
}
