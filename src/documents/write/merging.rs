//! Whether several sources can become one file, in which every record means what it did.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use crate::documents::read::fields::Fields;
use crate::documents::read::lines::Lines;
use crate::documents::read::source::{Counter, Fault, Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::documents::read::text_input::TextInput;
use crate::{Error, Result};

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::invalid(message))
}

/// The sources that have anything to add to one file. Spark leaves an empty marker beside its shards.
pub fn with_content(sources: &Sources) -> impl Iterator<Item = Result<Source>> + Clone {
    sources
        .with(Splitting::is_read)
        .filter(|own| !own.as_ref().is_ok_and(|own| own.size() == Some(0)))
}

/// Whether a folder is named as Hive names one, whose name stands for a column: `lang=en`.
pub fn is_partition(name: &OsStr) -> bool {
    name.as_encoded_bytes().iter().skip(1).any(|&byte| byte == b'=')
}

pub fn check(sources: &Sources, fields: &Arc<Fields>) -> Result<()> {
    let family = |source: &Source| match source.splitting {
        Splitting::Lines => Splitting::JsonLines,
        other => other,
    };
    let first = with_content(sources).next().transpose()?;
    let is_whole =
        |own: &Result<Source>| own.as_ref().is_ok_and(|own| own.splitting == Splitting::Whole);
    if let Some(whole) = with_content(sources).find(is_whole).transpose()? {
        if let Err(Fault::Unusable(problem)) = TextInput::open(&whole, fields, &Counter::default())
        {
            return Err(whole.place.invalid(problem.message()));
        }
        return refuse(format!(
            "one output file takes lines or records, and {} is one document; set `DocumentOptions::lines`, \
             `DocumentOptions::jsonl`, `DocumentOptions::csv` or `DocumentOptions::include`, or write to a folder",
            whole.place
        ));
    }
    for (first, other) in first.iter().cycle().zip(with_content(sources)) {
        let other = other?;
        if family(&other) != family(first) {
            let (first, other) = (&first.place, &other.place);
            return refuse(format!(
                "{first} and {other} have different formats; write to a folder"
            ));
        }
    }
    match first {
        Some(first) if with_content(sources).nth(1).is_some() => {
            check_alike(with_content(sources), first.splitting, fields)
        }
        _ => Ok(()),
    }
}

/// For sources of one format.
pub fn check_alike(
    sources: impl Iterator<Item = Result<Source>>,
    splitting: Splitting,
    fields: &Arc<Fields>,
) -> Result<()> {
    match splitting {
        #[cfg(feature = "parquet")]
        Splitting::Parquet | Splitting::Arrow => super::meanings::check_alike(sources),
        _ => check_stored_alike(sources, fields),
    }
}

/// Kept lines are the input's own bytes, so they must all be in one encoding and under one header.
fn check_stored_alike(
    sources: impl Iterator<Item = Result<Source>>,
    fields: &Arc<Fields>,
) -> Result<()> {
    let mut first = None;
    let mut first_break = None;
    for source in sources {
        // What is wrong with a source is said when it is read.
        let source = source?;
        let Ok(mut lines) = Lines::open(&source, fields, &Counter::default()) else { continue };
        let mut units = std::iter::from_fn(|| lines.next(|| Ok(())).ok()?);
        let Some(document) = units.find(|unit| unit.is_document()) else { continue };
        // A file of one unended line does not show how it would end them.
        let line_break = (!document.is_unended || document.line > 1).then(|| lines.line_break());
        first_break = first_break.or(line_break);
        let (place, encoding, header) = first
            .get_or_insert_with(|| (source.place.clone(), lines.encoding(), lines.header.clone()));
        let difference = match () {
            _ if lines.encoding() != *encoding => "its encoding differs from that",
            _ if line_break.is_some() && line_break != first_break => {
                "its line ends differ from those"
            }
            _ if lines.header != *header => "its header differs from that",
            _ => continue,
        };
        return Err(source.place.invalid(format!("{difference} of {place}; write to a folder")));
    }
    Ok(())
}

/// Refuses to lose the columns that Parquet files have only in the names of their folders.
pub fn check_partitions(sources: &Sources, keeps_folders: bool) -> Result<()> {
    let partitions = |path: &Path| {
        Vec::from_iter(path.iter().filter(|name| is_partition(name)).map(OsStr::to_owned))
    };
    let mut first = None;
    for source in sources.with(|splitting| splitting == Splitting::Parquet) {
        let Source { path, relative, place, .. } = source?;
        let within = partitions(relative.as_deref().and_then(Path::parent).unwrap_or("".as_ref()));
        let mut above = partitions(path.parent().unwrap_or(&path));
        above.truncate(above.len() - within.len());
        // A value that all of the input has, since that folder was named, is no loss.
        let shared: &Vec<_> = first.get_or_insert_with(|| above.clone());
        let unshared =
            above.iter().chain(shared).find(|own| !above.contains(own) || !shared.contains(own));
        if let Some(lost) = within.first().filter(|_| !keeps_folders).or(unshared) {
            let column = lost.to_string_lossy();
            return refuse(format!(
                "{place} has the column {:?} only in the name of a folder, which the output would \
                 lose; name the folder above those, and write to a folder",
                column.split('=').next().unwrap_or_default()
            ));
        }
    }
    Ok(())
}
