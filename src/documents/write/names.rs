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

/// Refuses a name that promises a compression or a container that is never written.
pub fn refuse_foreign(path: &Path) -> Result<()> {
    let (_, extension) = split_name(path);
    if FOREIGN.contains(&&*extension) {
        return Err(Error::invalid(format!(
            "{} would not hold what its name says; records keep their format, plain or with a name in .gz, .zst, .xz or .bz2",
            path.display()
        )));
    }
    Ok(())
}

/// Refuses a name that promises another format than that of `source`, whose documents it would get.
pub fn check_format(path: &Path, source: &Source) -> Result<()> {
    let (compression, extension) = split_name(path);
    let columnar = Splitting::columnar_by_name(path);
    let is_named_as_source = columnar == Some(source.splitting);
    let shown = path.display();

    if source.splitting.is_columnar() && (!is_named_as_source || compression != Compression::None) {
        let format = source.splitting.name();
        let extension = format.to_lowercase();
        return Err(Error::invalid(format!(
            "records keep their format, so {format} needs a name in .{extension}, not {shown}"
        )));
    }

    let fits = if columnar.is_some() { is_named_as_source } else { suits_text(&extension, source) };
    if fits {
        return Ok(());
    }
    let promised = columnar.map_or(&*extension, |format| format.name());
    Err(Error::invalid(format!(
        "{shown} would not hold what its name says ({promised}): records keep the format that they have in {}",
        source.location
    )))
}

/// Whether a file with this extension may hold the lines or records of `source`.
fn suits_text(extension: &str, source: &Source) -> bool {
    let (_, source_extension) = split_name(&source.path);
    if extension == source_extension {
        return true;
    }
    match extension {
        "jsonl" | "ndjson" => matches!(source.splitting, Splitting::JsonLines | Splitting::Lines),
        "json" => !matches!(source.splitting, Splitting::Csv | Splitting::Wet),
        // A source that is named as a table, but otherwise, has the other separator.
        "csv" | "tsv" => {
            matches!(source.splitting, Splitting::Csv | Splitting::Lines)
                && Format::of_path(&source.path) != Some(Format::Delimited)
        }
        "wet" => source.splitting == Splitting::Wet,
        "warc" => false,
        _ => true,
    }
}
