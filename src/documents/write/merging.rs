//! Whether several sources can become one file, in which every record means what it did.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use crate::documents::read::fields::Fields;
use crate::documents::read::lines::Lines;
use crate::documents::read::source::{Counter, Fault, Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::documents::read::text_input::TextInput;
use crate::message::{Phrase, message};
use crate::{Error, Result, Setting};

/// The sources that have anything to add to one file. Spark leaves an empty marker beside its shards.
pub fn with_content(sources: &Sources) -> impl Iterator<Item = Result<Source>> + Clone {
    let is_empty = |source: &Source| source.size() == Some(0);
    sources.with(Splitting::is_read).filter(move |source| !source.as_ref().is_ok_and(is_empty))
}

/// Whether a folder is named as Hive names one, whose name stands for a column: `lang=en`.
pub fn is_partition(name: &OsStr) -> bool {
    name.as_encoded_bytes().iter().skip(1).any(|&byte| byte == b'=')
}

/// Refuses sources that cannot be written as one file.
pub fn check(sources: &Sources, fields: &Arc<Fields>) -> Result<()> {
    let Some(first) = with_content(sources).next().transpose()? else { return Ok(()) };
    refuse_whole_files(sources, fields)?;
    refuse_other_formats(sources, &first)?;
    if with_content(sources).nth(1).is_some() {
        check_alike(with_content(sources), first.splitting, fields)?;
    }
    Ok(())
}

/// Files that are one document each could not be told apart once they were joined.
fn refuse_whole_files(sources: &Sources, fields: &Arc<Fields>) -> Result<()> {
    let Some(whole) =
        with_content(sources).flatten().find(|source| source.splitting == Splitting::Whole)
    else {
        return Ok(());
    };
    // No option would help with a file that is no text.
    if let Err(fault @ Fault::Unusable(_)) = TextInput::open(&whole, fields, &Counter::default()) {
        return Err(fault.into_error(&whole));
    }
    Err(Error::invalid(message![
        format!("one output file takes lines or records, and {} is one document; ", whole.location),
        Phrase::Set(Setting::Lines),
        ", ",
        Setting::Jsonl,
        ", ",
        Setting::Csv,
        " or ",
        Setting::Include,
        ", or write to a folder",
    ]))
}

/// All sources must have the format of the first. Plain lines and JSON Lines count as one.
fn refuse_other_formats(sources: &Sources, first: &Source) -> Result<()> {
    let family = |source: &Source| match source.splitting {
        Splitting::Lines => Splitting::JsonLines,
        other => other,
    };
    for other in with_content(sources) {
        let other = other?;
        if family(&other) != family(first) {
            return Err(Error::invalid(format!(
                "{} and {} have different formats; write to a folder",
                first.location, other.location
            )));
        }
    }
    Ok(())
}

/// Refuses sources of one format that differ in how they store their records.
pub fn check_alike(
    sources: impl Iterator<Item = Result<Source>>,
    splitting: Splitting,
    fields: &Arc<Fields>,
) -> Result<()> {
    match splitting {
        #[cfg(feature = "parquet")]
        Splitting::Parquet | Splitting::Arrow => super::meanings::check_alike(sources),
        _ => check_text_alike(sources, fields),
    }
}

/// Kept lines are the input's own bytes, so they must all be in one encoding and under one header.
fn check_text_alike(
    sources: impl Iterator<Item = Result<Source>>,
    fields: &Arc<Fields>,
) -> Result<()> {
    let mut first = None;
    let mut first_break = None;
    for source in sources {
        let source = source?;
        // What is wrong with a source is said when it is read.
        let Ok(mut lines) = Lines::open(&source, fields, &Counter::default()) else { continue };
        let mut units = std::iter::from_fn(|| lines.next(|| Ok(())).ok()?);
        let Some(document) = units.find(|unit| unit.is_document()) else { continue };

        // A file of one unended line does not show how it would end them.
        let line_break = (!document.is_unended || document.line > 1).then(|| lines.line_break());
        first_break = first_break.or(line_break);
        let (first_place, first_encoding, first_header) = first.get_or_insert_with(|| {
            (source.location.clone(), lines.encoding(), lines.header.clone())
        });

        let difference = if lines.encoding() != *first_encoding {
            "its encoding differs from that"
        } else if line_break.is_some() && line_break != first_break {
            "its line ends differ from those"
        } else if lines.header != *first_header {
            "its header differs from that"
        } else {
            continue;
        };
        let cause = format!("{difference} of {first_place}; write to a folder");
        return Err(source.location.invalid(cause));
    }
    Ok(())
}

/// Refuses to lose the columns that Parquet files have only in the names of their folders.
pub fn check_partitions(sources: &Sources, keeps_folders: bool) -> Result<()> {
    let mut above_first = None;
    for source in sources.with(|splitting| splitting == Splitting::Parquet) {
        let Source { path, relative, location, .. } = source?;
        // Some partitions lie within the folder that was named, and the others above it.
        let within =
            partitions_in(relative.as_deref().and_then(Path::parent).unwrap_or("".as_ref()));
        let mut above = partitions_in(path.parent().unwrap_or(&path));
        above.truncate(above.len() - within.len());

        // A value that all of the input has, since that folder was named, is no loss.
        let above_first: &Vec<_> = above_first.get_or_insert_with(|| above.clone());
        let is_unshared = |name: &&OsString| !above.contains(name) || !above_first.contains(name);
        let unshared = above.iter().chain(above_first).find(is_unshared);
        let flattened = if keeps_folders { None } else { within.first() };

        if let Some(lost) = flattened.or(unshared) {
            let name = lost.to_string_lossy();
            let column = name.split('=').next().unwrap_or_default();
            return Err(Error::invalid(format!(
                "{location} has the column {column:?} only in the name of a folder, which the output would \
                 lose; name the folder above those, and write to a folder"
            )));
        }
    }
    Ok(())
}

fn partitions_in(path: &Path) -> Vec<OsString> {
    path.iter().filter(|name| is_partition(name)).map(OsStr::to_owned).collect()
}
