//! Ids that the user gives: as arguments, or one a line.

use std::path::Path;
use std::task::Poll;

use anyhow::{Context, Result, ensure};
use hamdex::documents::{Corpus, DocumentOptions};
use hamdex::formats::unescape;
use hamdex::text::By;
use hamdex::{AnySnapshot, IdKind, IdRef};

use crate::cli::interrupt;

pub fn parse(kind: IdKind, text: &str) -> Result<IdRef<'_>> {
    IdRef::parse(kind, text)
        .with_context(|| format!("{text:?} is not a plain number, as this index's ids are"))
}

/// Shows `visit` each id that is listed at `path`, for the index of `view`.
///
/// Spaces belong to a text id. Its backslashes are escapes, as in our own output, unless the index
/// has the id only as it stands, as with a Windows path.
pub fn for_each(
    path: &Path,
    view: &AnySnapshot,
    mut visit: impl FnMut(IdRef) -> Result<()>,
) -> Result<()> {
    ensure!(!path.is_dir(), "{} is a folder, not a list of ids", path.display());
    let mut options = DocumentOptions::default();
    options.lines = true;
    let (mut lines, kind) = (Corpus::open([path], &options)?.stream(By::Exact)?, view.info().ids);
    loop {
        let polled = lines.poll()?;
        interrupt::check()?;
        let Poll::Ready(line) = polled else { continue };
        let Some(line) = line else { return Ok(()) };
        let mut take = || -> Result<()> {
            let text = str::from_utf8(&line.bytes)?.trim_end_matches(['\r', '\n']);
            match (kind, unescape(text)) {
                _ if text.trim().is_empty() => Ok(()),
                (IdKind::Number, _) => visit(parse(kind, text.trim())?),
                (_, Some(id))
                    if id == text || view.get(&*id)?.is_some() || view.get(text)?.is_none() =>
                {
                    visit(IdRef::Text(&id))
                }
                _ => visit(IdRef::Text(text)),
            }
        };
        take().with_context(|| line.place.to_string())?;
    }
}

/// The ids of a file, packed.
#[derive(Default)]
pub struct IdList {
    numbers: Vec<u64>,
    texts: String,
    ends: Vec<usize>,
}

impl IdList {
    /// Takes from `room` what the ids will need in a query, here and in the library's copies.
    pub fn read(path: &Path, view: &AnySnapshot, room: &mut usize) -> Result<Self> {
        let mut list = Self::default();
        for_each(path, view, |id| {
            let bytes = match id {
                IdRef::Number(number) => {
                    list.numbers.push(number);
                    24
                }
                IdRef::Text(text) => {
                    list.texts.push_str(text);
                    list.ends.push(list.texts.len());
                    64 + 2 * text.len()
                }
            };
            let too_many = "the ids up to here take half of the memory budget; raise --memory";
            *room = room.checked_sub(bytes).context(too_many)?;
            Ok(())
        })?;
        Ok(list)
    }

    pub fn iter(&self) -> impl Iterator<Item = IdRef<'_>> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let texts =
            starts.zip(&self.ends).map(|(start, &end)| IdRef::Text(&self.texts[start..end]));
        self.numbers.iter().copied().map(IdRef::Number).chain(texts)
    }
}
