//! What the name of an output promises. Records keep their format, so it must be theirs.

use std::path::Path;

use crate::documents::read::source::{Source, Splitting};
use crate::formats::Format;
use crate::records::compression::Compression;
use crate::records::input::split_name;
use crate::{Error, Result};

/// Compressions and containers that are never written.
#[rustfmt::skip]
const FOREIGN: [&str; 22] = [
    "7z", "br", "bzip2", "gzip", "lz", "lz4", "lzma", "lzo", "rar", "snappy", "sz", "tar", "tgz", "z", "zip",
    "avro", "db", "npy", "orc", "sqlite", "xls", "xlsx",
];

/// Whether it is named as a file is. `clean`, `clean.v2` and `clean-0.7` are not.
pub fn has_extension(path: &Path) -> bool {
    let (compression, extension) = split_name(path);
    let is_word = !extension.is_empty() && extension.chars().all(char::is_alphabetic);
    is_word || compression != Compression::None || FOREIGN.contains(&&*extension)
}

/// For a file with the documents of `first` and its like, or without one for any other output.
pub fn check(path: &Path, first: Option<&Source>) -> Result<()> {
    let (compression, extension) = split_name(path);
    let shown = path.display();
    let refuse = |message| Err(Error::invalid(message));
    if FOREIGN.contains(&&*extension) {
        return refuse(format!(
            "{shown} would not hold what its name says; records keep their format, plain or with a name in .gz, .zst, .xz or .bz2"
        ));
    }
    let Some(Source { path: input, place, splitting, .. }) = first else { return Ok(()) };
    let named = Splitting::columnar_by_name(path);
    if splitting.is_columnar() && (named != Some(*splitting) || compression != Compression::None) {
        let format = splitting.name();
        let extension = format.to_lowercase();
        return refuse(format!(
            "records keep their format, so {format} needs a name in .{extension}, not {shown}"
        ));
    }
    let input_extension = split_name(input).1;
    let fits = match (&*extension, splitting) {
        _ if named.is_some() => named == Some(*splitting),
        _ if extension == input_extension => true,
        ("jsonl" | "ndjson", _) => matches!(splitting, Splitting::JsonLines | Splitting::Lines),
        ("json", _) => !matches!(splitting, Splitting::Csv | Splitting::Wet),
        ("csv" | "tsv", Splitting::Csv | Splitting::Lines) => {
            Format::of_path(input) != Some(Format::Delimited)
        }
        ("wet" | "warc", _) => *splitting == Splitting::Wet && extension == "wet",
        (other, _) => !matches!(other, "csv" | "tsv"),
    };
    if fits {
        return Ok(());
    }
    let promised = named.map_or(&*extension, |format| format.name());
    refuse(format!(
        "{shown} would not hold what its name says ({promised}): records keep the format that they have in {place}"
    ))
}
