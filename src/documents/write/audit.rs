//! The audit, which has a row for each removed document and the kept one that it duplicates.

use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use super::drafts::Drafts;
use super::sink::{OutputFile, failure};
use crate::dedup::Decisions;
use crate::documents::labels::Labels;
use crate::formats::for_spreadsheets;
use crate::{AnyId, Result};

/// Writes `id kept similarity`, followed by both locations if the ids do not lead to the documents.
pub fn write(
    path: &Path,
    as_json: bool,
    decisions: &Decisions,
    labels: &Labels,
    drafts: &Drafts,
) -> Result<()> {
    drafts.write(&OutputFile::named(path), |out| {
        write_rows(decisions, labels, as_json, out).map_err(|cause| failure(path, cause))
    })
}

fn write_rows(
    decisions: &Decisions,
    labels: &Labels,
    as_json: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let has_locations = !labels.ids_suffice().map_err(io::Error::other)?;
    let id = |position| id_cell(labels, position, as_json).map_err(io::Error::other);
    let location = |position| location_cell(labels, position, as_json).map_err(io::Error::other);

    for removed in decisions.removed() {
        let kept = decisions.leaders[removed];
        let mut cells = vec![
            Cell { name: "id", value: id(removed)? },
            Cell { name: "kept", value: id(kept)? },
            Cell { name: "similarity", value: format!("{:.4}", decisions.similarities[removed]) },
        ];
        if has_locations {
            cells.push(Cell { name: "place", value: location(removed)? });
            cells.push(Cell { name: "kept_place", value: location(kept)? });
        }
        write_row(cells, as_json, out)?;
    }
    Ok(())
}

struct Cell {
    name: &'static str,
    /// It is quoted or escaped already.
    value: String,
}

fn write_row(cells: Vec<Cell>, as_json: bool, out: &mut dyn Write) -> io::Result<()> {
    if as_json {
        let member = |Cell { name, value }: &Cell| format!("\"{name}\":{value}");
        let members: Vec<_> = cells.iter().map(member).collect();
        writeln!(out, "{{{}}}", members.join(","))
    } else {
        let values: Vec<_> = cells.into_iter().map(|cell| cell.value).collect();
        writeln!(out, "{}", values.join("\t"))
    }
}

fn id_cell(labels: &Labels, position: usize, as_json: bool) -> Result<String> {
    Ok(match labels.id(position)? {
        AnyId::Text(text) => escape(&text, as_json),
        number => number.to_string(),
    })
}

/// A document's location, as `file` or `file:line`.
fn location_cell(labels: &Labels, position: usize, as_json: bool) -> Result<String> {
    let location = labels.location(position)?;
    let line = location.line.map(|line| format!(":{line}")).unwrap_or_default();
    Ok(escape(&format!("{}{line}", location.path.display()), as_json))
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

fn escape(text: &str, as_json: bool) -> String {
    if as_json { Value::from(text).to_string() } else { for_spreadsheets(text) }
}
