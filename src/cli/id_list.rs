//! Ids that the user gives: as arguments, or one a line.

use std::path::Path;
use std::task::Poll;

use anyhow::{Context, Result, ensure};

use crate::cli::interrupt;
use crate::documents::{Corpus, DocumentOptions};
use crate::formats::unescape;
use crate::index::any::AnySnapshot;
use crate::text::By;
use crate::{AnyIndex, IdKind, IdRef};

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
    let options = DocumentOptions { lines: true, ..DocumentOptions::default() };
    let mut lines = Corpus::open([path], &options)?.stream(By::Exact)?;
    let kind = view.info().ids;
    loop {
        let polled = lines.poll()?;
        interrupt::check()?;
        match polled {
            Poll::Pending => {}
            Poll::Ready(None) => return Ok(()),
            Poll::Ready(Some(line)) => {
                take_line(&line.bytes, kind, view, &mut visit)
                    .with_context(|| line.location.to_string())?;
            }
        }
    }
}

fn take_line(
    line: &[u8],
    kind: IdKind,
    view: &AnySnapshot,
    mut visit: impl FnMut(IdRef) -> Result<()>,
) -> Result<()> {
    let text = str::from_utf8(line)?.trim_end_matches(['\r', '\n']);
    if text.trim().is_empty() {
        return Ok(());
    } else if kind == IdKind::Number {
        return visit(parse(kind, text.trim())?);
    }
    let has = |id: &str| view.get(id.into()).map(|found| found.is_some());
    match unescape(text) {
        Some(id) if id == text || has(&id)? || !has(text)? => visit(IdRef::Text(&id)),
        _ => visit(IdRef::Text(text)),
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
    /// The ids among a command's `arguments`, or else those of standard input.
    pub fn of_arguments(arguments: &[String], index: &AnyIndex) -> Result<Self> {
        let mut list = Self::default();
        if arguments.is_empty() || arguments == ["-"] {
            for_each(Path::new("-"), &index.snapshot()?, |id| {
                list.push(id);
                Ok(())
            })?;
            return Ok(list);
        }
        for id in arguments {
            list.push(parse(index.ids(), id)?);
        }
        Ok(list)
    }

    /// Takes from `room` what the ids will need in a query, here and in the library's copies.
    pub fn read(path: &Path, view: &AnySnapshot, room: &mut usize) -> Result<Self> {
        let mut list = Self::default();
        for_each(path, view, |id| {
            list.push(id);
            let bytes = match id {
                IdRef::Number(_) => 24,
                IdRef::Text(text) => 64 + 2 * text.len(),
            };
            let too_many = "the ids up to here take half of the memory budget; raise --memory";
            *room = room.checked_sub(bytes).context(too_many)?;
            Ok(())
        })?;
        Ok(list)
    }

    fn push(&mut self, id: IdRef) {
        match id {
            IdRef::Number(number) => self.numbers.push(number),
            IdRef::Text(text) => {
                self.texts.push_str(text);
                self.ends.push(self.texts.len());
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = IdRef<'_>> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let texts =
            starts.zip(&self.ends).map(|(start, &end)| IdRef::Text(&self.texts[start..end]));
        self.numbers.iter().copied().map(IdRef::Number).chain(texts)
    }
}
