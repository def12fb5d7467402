//! The record of each removal.

use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use super::drafts::Drafts;
use super::sink::{Target, failure};
use crate::dedup::Decisions;
use crate::documents::labels::Labels;
use crate::formats::for_spreadsheets;
use crate::{AnyId, Result};

/// Writes `id kept similarity`, followed by both places if the ids do not lead to the documents.
pub fn write(
    path: &Path,
    as_json: bool,
    decisions: &Decisions,
    labels: &Labels,
    drafts: &Drafts,
) -> Result<()> {
    drafts.write(&Target::named(path), |out| {
        write_rows(decisions, labels, as_json, out).map_err(|cause| failure(path, cause))
    })
}

fn write_rows(
    decisions: &Decisions,
    labels: &Labels,
    as_json: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let has_places = !labels.ids_suffice().map_err(io::Error::other)?;
    let id = |position| match labels.id(position) {
        Ok(AnyId::Text(text)) => Ok(cell(&text, as_json)),
        number => number.map(|number| number.to_string()).map_err(io::Error::other),
    };
    let place = |position| -> io::Result<String> {
        let place = labels.place(position).map_err(io::Error::other)?;
        let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
        Ok(cell(&format!("{}{line}", place.path.display()), as_json))
    };
    for removed in decisions.removed() {
        let kept = decisions.leaders[removed];
        let mut cells = vec![
            ("id", id(removed)?),
            ("kept", id(kept)?),
            ("similarity", format!("{:.4}", decisions.similarities[removed])),
        ];
        if has_places {
            cells.extend([("place", place(removed)?), ("kept_place", place(kept)?)]);
        }
        if as_json {
            let members =
                Vec::from_iter(cells.iter().map(|(name, value)| format!("\"{name}\":{value}")));
            writeln!(out, "{{{}}}", members.join(","))?;
        } else {
            writeln!(
                out,
                "{}",
                Vec::from_iter(cells.into_iter().map(|(_, value)| value)).join("\t")
            )?;
        }
    }
    Ok(())
}

/// Whether `line` is a row of an audit, in either form.
pub fn is_row(line: &str) -> bool {
    match Vec::from_iter(line.split('\t'))[..] {
        [_, _, similarity] | [_, _, similarity, _, _] => {
            similarity.len() == "0.0000".len() && similarity.parse::<f64>().is_ok()
        }
        _ => line.starts_with("{\"id\":") && line.contains(",\"kept\":"),
    }
}

fn cell(text: &str, as_json: bool) -> String {
    if as_json { Value::from(text).to_string() } else { for_spreadsheets(text) }
}
