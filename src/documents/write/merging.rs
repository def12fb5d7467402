//! Whether several sources can become one file, in which every record means what it did.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use crate::documents::notice::{Notice, Place};
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::lines::Lines;
use crate::documents::read::source::{Counter, Fault, Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::documents::read::text_input::TextInput;
use crate::formats::Format;
use crate::io::input::{Compression, split_name};
use crate::{Error, Result};

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::InvalidArgument(message))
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

/// `is_any_name` frees a stream, and a file that replaces itself, from saying its format.
pub fn check(
    path: &Path,
    is_any_name: bool,
    sources: &Sources,
    layout: &DocumentOptions,
    fields: &Fields,
) -> Result<()> {
    let family = |source: &Source| match source.splitting {
        Splitting::Lines => Splitting::JsonLines,
        other => other,
    };
    let first = with_content(sources).next().transpose()?;
    let is_whole =
        |own: &Result<Source>| own.as_ref().is_ok_and(|own| own.splitting == Splitting::Whole);
    if let Some(whole) = with_content(sources).find(is_whole).transpose()? {
        if let Err(Fault::Unusable(problem)) =
            TextInput::open(&whole, fields.decoder, &Counter::default())
        {
            return Err(whole.place.invalid(problem.to_string()));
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
    let splitting = first.map(|first| first.splitting);
    check_name(path, is_any_name, splitting, layout)?;
    match splitting {
        #[cfg(feature = "parquet")]
        Some(Splitting::Parquet | Splitting::Arrow) => {
            super::meanings::check_alike(with_content(sources))
        }
        _ if with_content(sources).nth(1).is_some() => check_stored_alike(sources, fields),
        _ => Ok(()),
    }
}

fn check_name(
    path: &Path,
    is_any_name: bool,
    own: Option<Splitting>,
    layout: &DocumentOptions,
) -> Result<()> {
    let (named, shown) = (Splitting::columnar_by_name(path), path.display());
    let is_misnamed = named != own || split_name(path).0 != Compression::None;
    match (own, named, Format::of_path(path)) {
        (Some(own @ (Splitting::Parquet | Splitting::Arrow)), ..)
            if is_misnamed && !is_any_name =>
        {
            let extension = format!("{own:?}").to_lowercase();
            refuse(format!(
                "records keep their format, so {own:?} needs a name in .{extension}, not {shown}"
            ))
        }
        (_, Some(format), _) if named != own => refuse(format!(
            "records keep their format, so {shown} can hold only {format:?} input; these can be written as \
             they are, plain or with a name in .gz or .zst"
        )),
        (Some(Splitting::JsonLines), _, Some(Format::Delimited))
        | (Some(Splitting::Csv), _, Some(Format::JsonLines)) => {
            layout.notify(Notice::MisnamedOutput(Place::of_file(path)));
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Kept lines are the input's own bytes, so they must all be in one encoding and under one header.
fn check_stored_alike(sources: &Sources, fields: &Fields) -> Result<()> {
    let (fields, mut first) = (Arc::new(fields.clone()), None);
    for source in with_content(sources) {
        // What is wrong with a source is said when it is read.
        let source = source?;
        let Ok(mut lines) = Lines::open(&source, &fields, &Counter::default()) else { continue };
        let mut units = std::iter::from_fn(|| lines.next(|| Ok(())).ok()?);
        let Some(document) = units.find(|unit| unit.is_document()) else { continue };
        // A file of one unended line does not show how it would end them.
        let (units, line_break) = lines.line_break();
        let line_break = (!document.is_unended || document.line > 1).then_some(line_break);
        let (place, others, other_break, header) =
            first.get_or_insert_with(|| (source.place.clone(), units, None, lines.header.clone()));
        *other_break = other_break.or(line_break);
        let difference = match () {
            _ if units != *others => "its encoding differs from that",
            _ if line_break.is_some() && line_break != *other_break => {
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
