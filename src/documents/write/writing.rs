//! Writes the kept or the removed documents, by reading their sources a second time.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::access::Access;
use super::datasets::Datasets;
use super::destination::{Destination, is_in_place, refuse};
use super::drafts::Drafts;
use super::merging::with_content;
use super::replacing::EarlierFiles;
use super::selection::{Part, Selection, Share};
use super::sink::{Sink, Target, failure};
use super::text_copy::TextCopy;
use crate::Result;
use crate::documents::notice::{Notice, Place};
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::records::compression::Compression;
use crate::support::parallel;
use crate::support::progress::Meter;

/// So many shards are shared out among the threads at once.
const SHARDS_AT_ONCE: usize = 4096;

#[derive(Clone, Copy)]
pub struct Writing<'a> {
    pub drafts: &'a Drafts,
    pub layout: &'a DocumentOptions,
    pub fields: &'a Arc<Fields>,
    pub sources: &'a Sources,
    pub selection: &'a Selection,
    pub share: Share,
    /// The files that are added to, rather than replaced.
    pub earlier: &'a EarlierFiles,
    pub threads: usize,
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
    pub fn write(&self, destination: &Destination) -> Result<()> {
        if !destination.is_folder {
            return self.write_as_one(&destination.path);
        }
        let root = destination.root()?;
        // They come first, so that after a kill no old description stands beside a new shard.
        self.write_sidecars(destination, &root)?;
        for first in (0..self.sources.len()).step_by(SHARDS_AT_ONCE) {
            parallel::map(
                self.threads,
                SHARDS_AT_ONCE.min(self.sources.len() - first),
                |number| {
                    let source = self.sources.get(first + number)?;
                    let is_skipped = match self.share {
                        Share::Kept => self.selection.is_dropped(&source),
                        Share::Removed => self.selection.is_left_out(&source),
                    };
                    if is_skipped || !source.splitting.is_read() {
                        return Ok(());
                    }
                    let path = destination.target(&source)?;
                    let target = shard_target(&source, &path, &root);
                    self.write_shard(self.selection.part(source, self.share), target)
                },
            )?;
        }
        Ok(())
    }

    fn write_sidecars(&self, destination: &Destination, root: &Path) -> Result<()> {
        let rows_before =
            |shard: &Source| Ok(self.earlier.get(&destination.target(shard)?).copied());
        let datasets = Datasets::new(self.sources, self.selection, self.share, rows_before)?;
        for sidecar in
            self.sources.with(|kind| matches!(kind, Splitting::Sidecar | Splitting::Stale))
        {
            let sidecar = sidecar?;
            let path = destination.target(&sidecar)?;
            let target = shard_target(&sidecar, &path, root);
            if sidecar.splitting == Splitting::Stale {
                if self.share == Share::Kept && !is_in_place(&sidecar, &path) {
                    self.layout.notify(Notice::NotCopied(sidecar.place));
                }
            } else if let Some(text) = datasets.rewritten(&sidecar) {
                self.drafts.write(&target, |out| {
                    out.write_all(text.as_bytes()).map_err(|cause| failure(&path, cause))
                })?;
            } else {
                self.copy_file(&sidecar, target)?;
            }
        }
        Ok(())
    }

    fn write_as_one(&self, path: &Path) -> Result<()> {
        let mut target = Target::named(path);
        let mut count = 0;
        for source in with_content(self.sources) {
            let source = source?;
            if self.selection.is_left_out(&source) && is_in_place(&source, path) {
                return refuse(path, "was skipped, so the output must not replace it");
            }
            target.access = target.access.into_iter().chain(access_of(&source)).reduce(Access::and);
            count += 1;
        }
        let is_read = |source: &Result<Source>| {
            !source.as_ref().is_ok_and(|source| self.selection.is_left_out(source))
        };
        let sources = with_content(self.sources).filter(is_read);
        let mut parts = sources.map(|source| Ok(self.selection.part(source?, self.share)));
        if count == 1
            && Sink::of(path) == Sink::File
            && let Some(only) = parts.clone().next().transpose()?
            && (is_in_place(&only.source, path)
                || compression_of(&only.source) == target.compression)
        {
            return self.write_shard(only, target);
        }
        self.write_parts(&mut parts, target)
    }

    /// Writes a file for one source, in that source's compression.
    fn write_shard(&self, part: Part, target: Target) -> Result<()> {
        let Part { source, keep } = &part;
        if !keep.contains(&false) && !self.earlier.contains_key(target.path) {
            self.copy_file(source, target)?;
            return self.meter.advance(keep.len());
        }
        if source.splitting == Splitting::Whole {
            if target.path.exists() && self.share == Share::Kept {
                self.layout.notify(Notice::LeftInPlace(Place::of_file(target.path)));
            }
            return self.meter.advance(1);
        }
        let target = Target { compression: compression_of(source), ..target };
        self.write_parts(&mut [Ok(part)].into_iter(), target)
    }

    fn copy_file(&self, source: &Source, target: Target) -> Result<()> {
        if is_in_place(source, target.path) {
            return Ok(());
        }
        self.drafts.write(&Target { compression: Compression::None, ..target }, |out| {
            let mut stored = source.stored().map_err(|cause| source.failed(cause))?;
            io::copy(&mut stored, out).map(drop).map_err(|cause| failure(target.path, cause))
        })
    }

    /// After the records of an earlier file in their place, if that stays.
    fn write_parts<'k>(
        &self,
        parts: &mut dyn Iterator<Item = Result<Part<'k>>>,
        mut target: Target,
    ) -> Result<()> {
        let earlier = self.earlier.get(target.path);
        if earlier.is_some_and(|earlier| earlier.is_complete) {
            return Ok(());
        }
        let Some(first) = parts.next().transpose()? else {
            return self.drafts.write(&target, |_| Ok(()));
        };
        let splitting = first.source.splitting;
        let all_earlier = vec![true; earlier.map_or(0, |earlier| earlier.records)];
        let earlier = earlier.map(|_| match Source::existing(target.path, splitting) {
            Some(source) => Ok(Part { source, keep: &all_earlier }),
            None => Err(first.source.changed()),
        });
        let later = parts.map(|part| part.map(|Part { source, keep }| Part { source, keep }));
        let parts = earlier.into_iter().chain([Ok(first)]).chain(later);

        // Readers of web archives expect a gzip member for each record.
        let compression = match (splitting, target.compression) {
            (Splitting::Wet, Compression::Gzip) => {
                std::mem::replace(&mut target.compression, Compression::None)
            }
            _ => Compression::None,
        };
        let failed = &|cause| failure(target.path, cause);
        let Self { share, fields, meter, .. } = *self;
        self.drafts.write(&target, |out| match splitting {
            #[cfg(feature = "parquet")]
            Splitting::Parquet => {
                super::parquet::copy(&parts.collect::<Result<Vec<_>>>()?, out, failed, meter)
            }
            #[cfg(feature = "parquet")]
            Splitting::Arrow => {
                super::arrow::copy(&parts.collect::<Result<Vec<_>>>()?, out, failed, meter)
            }
            _ => {
                let is_stream = Sink::of(target.path) != Sink::File;
                TextCopy { out, failed, is_stream, compression, share, fields, meter }.copy(parts)
            }
        })
    }
}

fn shard_target<'a>(source: &Source, path: &'a Path, root: &'a Path) -> Target<'a> {
    Target { path, access: access_of(source), root: Some(root), compression: Compression::None }
}
