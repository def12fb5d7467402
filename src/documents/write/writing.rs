//! Writes the kept or the removed documents, by reading their sources a second time.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::access::Access;
use super::destination::{Destination, is_in_place, refuse};
use super::drafts::Drafts;
use super::kept::{Kept, Part};
use super::merging::with_content;
use super::sink::{Out, Sink, Target, failure};
use crate::Result;
use crate::documents::notice::{Notice, Place};
use crate::documents::options::DocumentOptions;
use crate::documents::read::decode::Units;
use crate::documents::read::fields::Fields;
use crate::documents::read::lines::{Lines, Role};
use crate::documents::read::source::{Counter, Fault, Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::io::input::Compression;
use crate::work::parallel;
use crate::work::progress::Meter;

/// So many shards are shared out among the threads at once.
const SHARDS_AT_ONCE: usize = 4096;

/// Which documents are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Share {
    Kept,
    Removed,
    /// As `Removed`, but a file from an earlier run is left if it would get none.
    RemovedAgain,
}

pub struct Writing<'a> {
    pub drafts: &'a Drafts,
    pub layout: &'a DocumentOptions,
    pub fields: &'a Arc<Fields>,
    pub threads: usize,
    pub share: Share,
    /// Counts documents.
    pub meter: &'a Meter<'a>,
}

fn access_of(source: &Source) -> Option<Access> {
    Access::of(&source.path.metadata().ok().filter(|_| source.is_file())?)
}

fn compression_of(source: &Source) -> Compression {
    source.peek(|start| start.compression()).unwrap_or(Compression::None)
}

impl Writing<'_> {
    pub fn write(&self, destination: &Destination, sources: &Sources, kept: &Kept) -> Result<()> {
        if !destination.is_folder {
            return self.write_as_one(&destination.path, sources, kept);
        }
        for stale in sources
            .with(|splitting| splitting == Splitting::Stale)
            .filter(|_| self.share == Share::Kept)
        {
            let stale = stale?;
            if !is_in_place(&stale, &destination.target(&stale)?) {
                self.layout.notify(Notice::NotCopied(stale.place));
            }
        }
        let root = destination.root()?;
        for first in (0..sources.len()).step_by(SHARDS_AT_ONCE) {
            parallel::map(self.threads, SHARDS_AT_ONCE.min(sources.len() - first), |number| {
                let source = sources.get(first + number)?;
                let has_no_documents = !source.splitting.is_read() || kept.is_left_out(&source);
                if matches!(source.splitting, Splitting::Stale | Splitting::Ignored)
                    || self.share != Share::Kept && has_no_documents
                {
                    return Ok(());
                }
                let (path, access) = (&*destination.target(&source)?, access_of(&source));
                let target =
                    Target { path, access, root: Some(&root), compression: Compression::None };
                self.write_shard(kept.part(source), target)
            })?;
        }
        Ok(())
    }

    fn write_as_one(&self, path: &Path, sources: &Sources, kept: &Kept) -> Result<()> {
        let (mut target, mut count) = (Target::named(path), 0);
        for source in with_content(sources) {
            let source = source?;
            if kept.is_left_out(&source) && is_in_place(&source, path) {
                return refuse(path, "was skipped, so the output must not replace it");
            }
            target.access = target.access.into_iter().chain(access_of(&source)).reduce(Access::and);
            count += 1;
        }
        let is_read = |own: &Result<Source>| !own.as_ref().is_ok_and(|own| kept.is_left_out(own));
        let mut parts = with_content(sources).filter(is_read).map(|source| Ok(kept.part(source?)));
        if count == 1
            && Sink::of(path) == Sink::File
            && let Some(only) = parts.clone().next().transpose()?
            && (is_in_place(&only.source, path)
                || compression_of(&only.source) == target.compression)
        {
            return self.write_shard(only, target);
        }
        self.drafts.write(&target, |out| self.copy(&mut parts, path, out))
    }

    /// Writes a file for one source, in that source's compression.
    fn write_shard(&self, part: Part, target: Target) -> Result<()> {
        let (Part { source, keep }, path) = (&part, target.path);
        if self.share == Share::RemovedAgain && !keep.contains(&true) && path.exists() {
            return self.meter.advance(keep.len());
        } else if !keep.contains(&false) {
            if !is_in_place(source, path) {
                self.drafts.write(&Target { compression: Compression::None, ..target }, |out| {
                    let mut stored = source.stored().map_err(|cause| source.failed(cause))?;
                    io::copy(&mut stored, out).map(drop).map_err(|cause| failure(path, cause))
                })?;
            }
            return self.meter.advance(keep.len());
        }
        if source.splitting == Splitting::Whole {
            if path.exists() && self.share == Share::Kept {
                self.layout.notify(Notice::LeftInPlace(Place::of_file(path)));
            }
            return self.meter.advance(1);
        }
        let target = Target { compression: compression_of(source), ..target };
        self.drafts.write(&target, |out| self.copy(&mut [Ok(part)].into_iter(), path, out))
    }

    fn copy<'k>(
        &self,
        parts: &mut dyn Iterator<Item = Result<Part<'k>>>,
        path: &Path,
        out: Out,
    ) -> Result<()> {
        let Some(first) = parts.next().transpose()? else { return Ok(()) };
        let (splitting, parts) = (first.source.splitting, [Ok(first)].into_iter().chain(parts));
        let failed = |cause| failure(path, cause);
        match splitting {
            #[cfg(feature = "parquet")]
            Splitting::Parquet => {
                super::parquet::copy(&parts.collect::<Result<Vec<_>>>()?, out, &failed, self.meter)
            }
            #[cfg(feature = "parquet")]
            Splitting::Arrow => {
                super::arrow::copy(&parts.collect::<Result<Vec<_>>>()?, out, &failed, self.meter)
            }
            _ => {
                let write = |bytes: &[u8]| out.write_all(bytes).map_err(failed);
                self.copy_lines(parts, Sink::of(path) != Sink::File, write)
            }
        }
    }

    /// In a stream, lines may follow or precede those of others. So there the last gets a line
    /// break, and the first a byte-order mark only if it could not be read without.
    fn copy_lines<'k>(
        &self,
        parts: impl Iterator<Item = Result<Part<'k>>>,
        is_stream: bool,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut has_begun, mut owed_break) = (false, Vec::new());
        let mut parts = parts.peekable();
        while let Some(Part { source, keep }) = parts.next().transpose()? {
            // The header of a shard without rows has not been compared with the others'.
            if keep.is_empty() && (has_begun || parts.peek().is_some()) {
                continue;
            }
            let (mut keep, fault) = (keep.iter(), |fault: Fault| fault.into_error(&source));
            let mut lines =
                Lines::open(&source, self.fields, &Counter::default()).map_err(fault)?;
            // Spreadsheets need the mark to take a file for UTF-8.
            let is_table = source.splitting == Splitting::Csv;
            if !has_begun && (!is_stream || is_table || lines.line_break().0 != Units::Bytes) {
                write(&lines.mark)?;
            }
            let mut is_kept = true;
            while let Some(unit) = lines.next(|| Ok(())).map_err(fault)? {
                if unit.is_document() {
                    is_kept = *keep.next().ok_or_else(|| source.changed())?;
                    if keep.len().is_multiple_of(256) {
                        self.meter.advance(256)?;
                    }
                }
                let is_written = match unit.role {
                    Role::Blank => is_table,
                    Role::Header => !has_begun,
                    _ => is_kept,
                };
                if is_written {
                    write(&std::mem::take(&mut owed_break))?;
                    write(&unit.bytes)?;
                    let (units, line_break) = lines.line_break();
                    owed_break.extend(
                        unit.is_unended.then(|| units.encode(line_break)).into_iter().flatten(),
                    );
                }
            }
            if keep.next().is_some() {
                return Err(source.changed());
            }
            has_begun = true;
        }
        // Two bytes would harm a file that was only taken for UTF-16.
        if is_stream && owed_break.len() == 1 { write(&owed_break) } else { Ok(()) }
    }
}
