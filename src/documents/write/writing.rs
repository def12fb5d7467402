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
use super::selection::{Fate, Portion, Selection};
use super::sink::{OutputFile, failure, is_on_disk};
use super::text_copy::TextCopy;
use crate::Result;
use crate::documents::notice::{Location, Notice};
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::{Source, Splitting};
use crate::documents::read::sources::Sources;
use crate::records::compression::Compression;
use crate::support::parallel;
use crate::support::progress::Meter;

/// So many shards are shared out among the threads at once.
const SHARDS_AT_ONCE: usize = 4096;

/// The copying of all documents of one fate into drafts.
#[derive(Clone, Copy)]
pub struct Writing<'a> {
    pub drafts: &'a Drafts,
    pub layout: &'a DocumentOptions,
    pub fields: &'a Arc<Fields>,
    pub sources: &'a Sources,
    pub selection: &'a Selection,
    pub fate: Fate,
    /// The files that are added to, rather than replaced.
    pub earlier: &'a EarlierFiles,
    pub threads: usize,
    /// Its unit is the document.
    pub meter: &'a Meter<'a>,
}

impl Writing<'_> {
    pub fn write(&self, destination: &Destination) -> Result<()> {
        if destination.is_folder {
            self.write_folder(destination)
        } else {
            self.write_as_one(&destination.path)
        }
    }

    /// Writes a file for each source.
    fn write_folder(&self, destination: &Destination) -> Result<()> {
        let root = destination.root()?;
        // They come first, so that after a kill no old description stands beside a new shard.
        self.write_sidecars(destination, &root)?;
        for first in (0..self.sources.len()).step_by(SHARDS_AT_ONCE) {
            let count = SHARDS_AT_ONCE.min(self.sources.len() - first);
            parallel::map(self.threads, count, |number| {
                let source = self.sources.get(first + number)?;
                if !self.gets_shard(&source) {
                    return Ok(());
                }
                let path = destination.target(&source)?;
                let output = output_in_folder(&source, &path, &root);
                self.write_shard(self.selection.portion(source, self.fate), output)
            })?;
        }
        Ok(())
    }

    fn gets_shard(&self, source: &Source) -> bool {
        let is_skipped = match self.fate {
            Fate::Kept => self.selection.is_dropped(source),
            Fate::Removed => self.selection.is_left_out(source),
        };
        !is_skipped && source.splitting.is_read()
    }

    /// Copies or rewrites the files that describe the shards, as far as they can still be true.
    fn write_sidecars(&self, destination: &Destination, root: &Path) -> Result<()> {
        let earlier_file =
            |shard: &Source| Ok(self.earlier.get(&destination.target(shard)?).copied());
        let datasets = Datasets::new(self.sources, self.selection, self.fate, earlier_file)?;

        let is_sidecar = |splitting| matches!(splitting, Splitting::Sidecar | Splitting::Stale);
        for sidecar in self.sources.with(is_sidecar) {
            let sidecar = sidecar?;
            let path = destination.target(&sidecar)?;
            let output = output_in_folder(&sidecar, &path, root);
            if sidecar.splitting == Splitting::Stale {
                if self.fate == Fate::Kept && !is_in_place(&sidecar, &path) {
                    self.layout.notify(Notice::NotCopied(sidecar.location));
                }
            } else if let Some(text) = datasets.rewritten(&sidecar) {
                self.drafts.write_text(&output, text)?;
            } else {
                self.copy_file(&sidecar, output)?;
            }
        }
        Ok(())
    }

    /// Writes the documents of all sources to one file or stream.
    fn write_as_one(&self, path: &Path) -> Result<()> {
        let mut output = OutputFile::named(path);
        let mut count = 0;
        for source in with_content(self.sources) {
            let source = source?;
            if self.selection.is_left_out(&source) && is_in_place(&source, path) {
                return refuse(path, "was skipped, so the output must not replace it");
            }
            if let Some(access) = access_of(&source) {
                output.access = Some(output.access.map_or(access, |so_far| so_far.and(access)));
            }
            count += 1;
        }

        let is_read = |source: &Result<Source>| {
            !source.as_ref().is_ok_and(|source| self.selection.is_left_out(source))
        };
        let sources = with_content(self.sources).filter(is_read);
        let mut portions = sources.map(|source| Ok(self.selection.portion(source?, self.fate)));

        // A lone source that keeps its compression need not be decoded if it loses nothing.
        if count == 1
            && is_on_disk(path)
            && let Some(only) = portions.clone().next().transpose()?
            && (is_in_place(&only.source, path)
                || compression_of(&only.source) == output.compression)
        {
            return self.write_shard(only, output);
        }
        self.write_portions(&mut portions, output)
    }

    /// Writes a file for one source, in that source's compression.
    fn write_shard(&self, portion: Portion, output: OutputFile) -> Result<()> {
        let Portion { source, keep } = &portion;
        if !keep.contains(&false) && !self.earlier.contains_key(output.path) {
            self.copy_file(source, output)?;
            return self.meter.advance(keep.len());
        }
        // A file that is one document is copied as above, or not at all.
        if source.splitting == Splitting::Whole {
            if output.path.exists() && self.fate == Fate::Kept {
                self.layout.notify(Notice::LeftInPlace(Location::of_file(output.path)));
            }
            return self.meter.advance(1);
        }
        let output = OutputFile { compression: compression_of(source), ..output };
        self.write_portions(&mut std::iter::once(Ok(portion)), output)
    }

    /// Copies a source byte for byte, unless it is in place already.
    fn copy_file(&self, source: &Source, output: OutputFile) -> Result<()> {
        if is_in_place(source, output.path) {
            return Ok(());
        }
        self.drafts.write(&OutputFile { compression: Compression::None, ..output }, |out| {
            let mut stored = source.stored().map_err(|cause| source.failed(cause))?;
            io::copy(&mut stored, out).map(drop).map_err(|cause| failure(output.path, cause))
        })
    }

    /// Writes `portions` to one output, after the records of an earlier file there that must stay.
    fn write_portions<'k>(
        &self,
        portions: &mut dyn Iterator<Item = Result<Portion<'k>>>,
        output: OutputFile,
    ) -> Result<()> {
        let earlier = self.earlier.get(output.path);
        if earlier.is_some_and(|earlier| earlier.is_complete) {
            return Ok(());
        }
        let Some(first) = portions.next().transpose()? else {
            return self.drafts.write(&output, |_| Ok(()));
        };
        let splitting = first.source.splitting;

        let all_earlier = vec![true; earlier.map_or(0, |earlier| earlier.records)];
        let earlier = earlier.map(|_| match Source::existing(output.path, splitting) {
            Some(source) => Ok(Portion { source, keep: &all_earlier }),
            None => Err(first.source.changed()),
        });
        // Building each anew shortens its lifetime to that of `all_earlier`.
        let later = portions
            .map(|portion| portion.map(|Portion { source, keep }| Portion { source, keep }));
        let portions = earlier.into_iter().chain([Ok(first)]).chain(later);
        self.copy_documents(portions, splitting, output)
    }

    /// Hands `portions` to the copier of their format.
    fn copy_documents<'k>(
        &self,
        portions: impl Iterator<Item = Result<Portion<'k>>>,
        splitting: Splitting,
        mut output: OutputFile,
    ) -> Result<()> {
        // Readers of web archives expect a gzip member for each record.
        let mut record_compression = Compression::None;
        if splitting == Splitting::Wet && output.compression == Compression::Gzip {
            record_compression = Compression::Gzip;
            output.compression = Compression::None;
        }

        let failed = &|cause| failure(output.path, cause);
        let Self { fate, fields, meter, .. } = *self;
        self.drafts.write(&output, |out| match splitting {
            #[cfg(feature = "parquet")]
            Splitting::Parquet => {
                super::parquet::copy(&portions.collect::<Result<Vec<_>>>()?, out, failed, meter)
            }
            #[cfg(feature = "parquet")]
            Splitting::Arrow => {
                super::arrow::copy(&portions.collect::<Result<Vec<_>>>()?, out, failed, meter)
            }
            _ => {
                let is_stream = !is_on_disk(output.path);
                let copy =
                    TextCopy { out, failed, is_stream, record_compression, fate, fields, meter };
                copy.copy(portions)
            }
        })
    }
}

/// The file at `path`, under the output folder `root`, that takes the documents of `source`.
fn output_in_folder<'a>(source: &Source, path: &'a Path, root: &'a Path) -> OutputFile<'a> {
    OutputFile { path, access: access_of(source), root: Some(root), compression: Compression::None }
}

fn access_of(source: &Source) -> Option<Access> {
    if !source.is_file() {
        return None;
    }
    Access::of(&source.path.metadata().ok()?)
}

fn compression_of(source: &Source) -> Compression {
    source.peek(|start| start.compression()).unwrap_or(Compression::None)
}
