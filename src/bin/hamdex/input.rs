//! Opening inputs so that they show progress, and so that Ctrl-C ends a wait for a slow pipe.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result};
use hamdex::formats::{Format, ReadOptions, Reader};

use crate::{console, interrupt};

const CHUNK: usize = 64 << 10;
const POLL: Duration = Duration::from_millis(50);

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

pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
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

/// The size of a file that is mapped rather than read, and so shows no progress by itself.
pub fn mapped_size(path: &Path, options: &ReadOptions) -> Option<u64> {
    let is_raw = matches!(
        options.format.or(Format::of_path(path)),
        Some(Format::Raw | Format::RawBigEndian)
    );
    is_raw.then(|| size(path)).flatten()
}

pub fn fingerprints(path: &Path, options: &ReadOptions) -> Result<Reader<'static>> {
    Ok(match mapped_size(path, options) {
        Some(_) => Reader::open(path, options)?,
        None => Reader::new(name(path), Pump::new(Metered::new(open(path)?, size(path))), options)?,
    })
}

/// Reports the rows that a reader has passed over.
pub fn report_skipped(path: &Path, reader: &Reader) {
    let (count, examples) = reader.skipped();
    if count > 0 {
        console::warn(format_args!(
            "{}: skipped {}",
            name(path).display(),
            console::count(count, "invalid row")
        ));
        examples.iter().for_each(console::warn);
    }
}

/// Shows how much has been read.
pub struct Metered<R> {
    input: R,
    done: u64,
    total: Option<u64>,
}

impl<R> Metered<R> {
    pub fn new(input: R, total: Option<u64>) -> Self {
        Self { input, done: 0, total }
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.done += count as u64;
        // Someone who types the input wants no bar in the way.
        if self.done > CHUNK as u64 {
            console::show_progress("reading bytes", self.done, self.total);
        }
        Ok(count)
    }
}

/// Reads on another thread, so that this one can stop waiting.
pub struct Pump {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    /// Fail with `WouldBlock` as soon as there is nothing to read, and again every so often.
    pub reports_pauses: bool,
    is_paused: bool,
}

impl Pump {
    pub fn new(mut input: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = sync_channel(8);
        std::thread::spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let chunk = match input.read(&mut buffer) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|count| buffer[..count].to_vec()),
                };
                let has_failed = chunk.is_err();
                if sender.send(chunk).is_err() || has_failed {
                    break;
                }
            }
        });
        Self { chunks, chunk: Cursor::default(), reports_pauses: false, is_paused: false }
    }
}

impl BufRead for Pump {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.fill_buf()?.is_empty() {
            let wait = if self.reports_pauses && !self.is_paused { Duration::ZERO } else { POLL };
            let received = self.chunks.recv_timeout(wait);
            // Ctrl-C also ends the program that feeds the pipe, which must not pass for a clean end.
            interrupt::check().map_err(io::Error::other)?;
            self.is_paused = received.is_err();
            match received {
                Ok(chunk) => self.chunk = Cursor::new(chunk?),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) if self.reports_pauses => {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.chunk.consume(count);
    }
}

impl Read for Pump {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
