//! Opening inputs so that they show progress, and so that Ctrl-C ends a wait for a slow pipe.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::flags::with_flags;
use crate::cli::{console, interrupt};
use crate::documents::Pipe;
use crate::formats::{Format, ReadOptions, Reader};
use crate::index::any::AnySnapshot;
use crate::{AnyIndex, Info, Options};

const CHUNK: usize = 64 << 10;

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name(path: &Path) -> &Path {
    if is_stdin(path) { Path::new("standard input") } else { path }
}

/// No path means standard input.
pub fn or_stdin(paths: &[PathBuf]) -> Vec<PathBuf> {
    if paths.is_empty() { vec!["-".into()] } else { paths.to_vec() }
}

fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?))
}

/// The size of a regular file.
pub fn size(path: &Path) -> Option<u64> {
    path.metadata()
        .ok()
        .filter(|metadata| metadata.is_file() && !is_stdin(path))
        .map(|metadata| metadata.len())
}

/// The size of a raw file. The library opens that itself, so it shows no progress as it is read.
pub fn raw_size(path: &Path, options: &ReadOptions) -> Option<u64> {
    size(path).filter(|_| matches!(format(path, options), Some(Format::Raw | Format::RawBigEndian)))
}

fn format(path: &Path, options: &ReadOptions) -> Option<Format> {
    options.format.or(Format::of_path(path))
}

pub fn fingerprints(path: &Path, options: &ReadOptions) -> Result<Reader<'static>> {
    let is_parquet = format(path, options) == Some(Format::Parquet) && size(path).is_some();
    if is_parquet || raw_size(path, options).is_some() {
        return Ok(Reader::open(path, options)?);
    }
    let input = Pipe::new(open(path)?, check_interrupt)?;
    Ok(Reader::new(name(path), Metered { input, done: 0, total: size(path) }, options)?)
}

/// The latest commit of an index, to search.
pub fn snapshot(path: &Path, options: &Options) -> Result<AnySnapshot> {
    let view = AnyIndex::open_read_only_with(path, options)?.snapshot()?;
    console::warn_of_shortfall(&view);
    let Info { format, .. } = view.info();
    if format < 3 {
        console::note(format_args!(
            "{} has format {format}, which is converted for each search; `hamdex compact` upgrades it",
            path.display()
        ));
    }
    Ok(view)
}

fn check_interrupt() -> io::Result<()> {
    interrupt::check().map_err(io::Error::other)
}

/// Reports a reader's doubts, and the lines that it has passed over.
pub fn report_reading(path: &Path, reader: &Reader) {
    if let Some(warning) = reader.warning() {
        console::warn(format_args!("{}: {}", name(path).display(), with_flags(warning)));
    }
    if reader.passed_over() > 0 {
        let lines = console::count(reader.passed_over(), "line");
        console::note(format_args!(
            "{}: took {lines} for a title, header or frame",
            name(path).display()
        ));
    }
    let (count, examples) = reader.skipped();
    if count > 0 {
        console::warn(format_args!(
            "{}: skipped {}",
            name(path).display(),
            console::count(count, "invalid row")
        ));
        for example in examples {
            console::warn(with_flags(&example.message()));
        }
    }
}

/// Shows how much has been read.
struct Metered<R> {
    input: R,
    done: u64,
    total: Option<u64>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        // Ctrl-C also ends the program that feeds a pipe, which must not pass for a clean end.
        check_interrupt()?;
        self.done += count as u64;
        // Someone who types the input wants no bar in the way.
        if self.done > CHUNK as u64 {
            console::show_progress("reading bytes", self.done, self.total);
        }
        Ok(count)
    }
}
