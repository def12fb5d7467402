//! Standard output: rows of results, as tab-separated text or JSON Lines.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use clap::Args;

use crate::AnyId;
use crate::cli::{console, interrupt};
use crate::formats::Escaped;

/// The reader of standard output has gone, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct Closed;

pub fn failed(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow::Error::new(error).context("cannot write the output"),
    }
}

pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        console::without_progress(|| io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

pub fn stdout() -> BufWriter<Stdout> {
    BufWriter::with_capacity(64 << 10, Stdout)
}

/// Waits for the disk if standard output is a file, so that a power cut cannot take back its lines.
pub fn sync_if_file() -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        let file = std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
        if file.metadata()?.is_file() {
            file.sync_data()?;
        }
    }
    Ok(())
}

#[derive(Args, Clone, Copy)]
pub struct Style {
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Number(u64),
    Signed(i64),
    Flag(bool),
    Names(&'a [String]),
    Fraction(f64),
    FineFraction(f64),
    /// Only for JSON.
    Json(&'a serde_json::Value),
    Text(&'a str),
    Missing,
}

impl From<u32> for Cell<'_> {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

impl<'a> From<&'a AnyId> for Cell<'a> {
    fn from(id: &'a AnyId) -> Self {
        match id {
            AnyId::Number(number) => Self::Number(*number),
            AnyId::Text(text) => Self::Text(text),
        }
    }
}

/// Prints rows of named cells.
pub struct Printer {
    out: BufWriter<Stdout>,
    style: Style,
}

impl Printer {
    pub fn new(style: Style) -> Self {
        Self { out: stdout(), style }
    }

    pub fn print(&mut self, cells: &[(&str, Cell)]) -> Result<()> {
        interrupt::check()?;
        self.write(cells).map_err(failed)
    }

    fn write(&mut self, cells: &[(&str, Cell)]) -> io::Result<()> {
        let out = &mut self.out;
        let json = self.style.json;
        for (position, (name, cell)) in cells.iter().enumerate() {
            match (json, position) {
                (true, 0) => write!(out, "{{\"{name}\":"),
                (true, _) => write!(out, ",\"{name}\":"),
                (false, 0) => Ok(()),
                (false, _) => out.write_all(b"\t"),
            }?;
            match cell {
                Cell::Number(number) => write!(out, "{number}"),
                Cell::Signed(number) => write!(out, "{number}"),
                Cell::Flag(flag) => write!(out, "{flag}"),
                Cell::Names(names) if json => Ok(serde_json::to_writer(&mut *out, names)?),
                Cell::Names([]) => out.write_all(b"none"),
                Cell::Names(names) => write!(out, "{}", Escaped(&names.join(", "))),
                Cell::Fraction(fraction) => write!(out, "{fraction:.3}"),
                Cell::FineFraction(fraction) => write!(out, "{fraction:.4}"),
                Cell::Json(value) => write!(out, "{value}"),
                Cell::Text(text) if json => Ok(serde_json::to_writer(&mut *out, text)?),
                Cell::Text(text) => write!(out, "{}", Escaped(text)),
                Cell::Missing => out.write_all(if json { b"null" } else { b"none" }),
            }?;
        }
        out.write_all(if json { b"}\n" } else { b"\n" })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush().map_err(failed)
    }
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}
