//! Writes the kept documents, by reading their sources a second time.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::write::GzEncoder;

use super::destination::{Destination, has_content};
use super::drafts::Drafts;
use super::fields::Fields;
use super::lines::{Lines, Role};
use super::notice::{Notice, Place};
use super::options::DocumentOptions;
use super::source::{Counter, Source, Splitting, is_standard};
use crate::input::{Compression, split_name};
use crate::progress::Meter;
use crate::{Error, Result, parallel};

/// A source, and whether each of its documents is kept.
pub type Part<'a> = (&'a Source, &'a [bool]);
type Out<'a> = &'a mut (dyn Write + Send);

/// Writes a file as a draft, or standard output at once.
pub fn write_to(
    path: &Path,
    compression: Compression,
    drafts: &Drafts,
    write: impl FnOnce(Out) -> Result<()>,
) -> Result<()> {
    let failed = |cause| failure(path, cause);
    let buffered = |out: Out| {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        write(&mut out)?;
        out.into_inner().map(drop).map_err(|error| failed(error.into_error()))
    };
    if is_standard(path) {
        return buffered(&mut io::stdout()).and_then(|()| io::stdout().flush().map_err(failed));
    }
    drafts.write(path, |file| match compression {
        Compression::None => buffered(file),
        Compression::Gzip => {
            let mut encoder = GzEncoder::new(file, flate2::Compression::default());
            buffered(&mut encoder).and_then(|()| encoder.try_finish().map_err(failed))
        }
        Compression::Zstd => {
            let mut encoder =
                zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(failed)?;
            encoder.include_checksum(true).map_err(failed)?;
            buffered(&mut encoder).and_then(|()| encoder.do_finish().map_err(failed))
        }
    })
}

pub fn failure(path: &Path, cause: io::Error) -> Error {
    Error::Io {
        path: if is_standard(path) { "standard output".into() } else { path.into() },
        cause,
    }
}

pub struct Writing<'a> {
    pub drafts: &'a Drafts,
    pub layout: &'a DocumentOptions,
    pub fields: &'a Fields,
    pub threads: usize,
    /// Counts documents.
    pub meter: &'a Meter<'a>,
}

impl Writing<'_> {
    pub fn write(&self, destination: &Destination, parts: &[Part]) -> Result<()> {
        match destination {
            Destination::File(path) => {
                let parts =
                    Vec::from_iter(parts.iter().copied().filter(|(source, _)| has_content(source)));
                write_to(path, split_name(path).0, self.drafts, |out| self.copy(&parts, path, out))
            }
            Destination::Folder { targets, .. } => {
                parallel::map(self.threads, parts.len(), |part| {
                    self.write_shard(parts[part], &targets[part])
                })
                .map(drop)
            }
        }
    }

    fn write_shard(&self, (source, keep): Part, path: &Path) -> Result<()> {
        // With nothing to leave out, the file is copied as it is stored.
        if !keep.contains(&false) {
            let copy = |out: Out| {
                let mut stored = source.stored().map_err(|cause| source.failed(cause))?;
                io::copy(&mut stored, out).map_err(|cause| failure(path, cause))?;
                self.meter.advance(keep.len())
            };
            return write_to(path, Compression::None, self.drafts, copy);
        }
        if source.splitting == Splitting::Whole {
            if path.exists() {
                self.layout.notify(Notice::LeftInPlace(Place::of_file(path)));
            }
            return self.meter.advance(1);
        }
        let (_, compression) =
            source.open(&Counter::default()).map_err(|cause| source.failed(cause))?;
        write_to(path, compression, self.drafts, |out| self.copy(&[(source, keep)], path, out))
    }

    fn copy(&self, parts: &[Part], path: &Path, out: Out) -> Result<()> {
        #[cfg(feature = "parquet")]
        if parts.first().is_some_and(|(source, _)| source.splitting == Splitting::Parquet) {
            return super::parquet_copy::copy(
                parts,
                out,
                &|cause| failure(path, cause),
                self.meter,
            );
        }
        let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(|cause| failure(path, cause));
        let mut header = None;
        for &(source, keep) in parts {
            let (mut lines, mut keep) =
                (Lines::open(source, self.fields, &Counter::default())?, keep.iter());
            // Spreadsheets need the mark to take a file for UTF-8.
            if lines.is_marked && source.splitting == Splitting::Csv && header.is_none() {
                write("\u{feff}".as_bytes())?;
            }
            let mut is_kept = true;
            while let Some(unit) = lines.next(|| Ok(()))? {
                if unit.is_document() {
                    is_kept = *keep.next().ok_or_else(|| source.changed())?;
                    if keep.len().is_multiple_of(256) {
                        self.meter.advance(256)?;
                    }
                }
                match unit.role {
                    Role::Blank if source.splitting != Splitting::Csv => {}
                    Role::Header if header.is_some() => {}
                    Role::Blank | Role::Header => write(&unit.bytes)?,
                    _ if is_kept => write(&unit.bytes)?,
                    _ => {}
                }
            }
            if keep.next().is_some() {
                return Err(source.changed());
            }
            if let Some(own) = lines.header
                && !header.get_or_insert_with(|| own.clone()).is_like(&own)
            {
                return Err(source.place.invalid(format!(
                    "its header differs from that of {}; write to a folder",
                    parts[0].0.place
                )));
            }
        }
        Ok(())
    }
}
