//! The lines of one input, each of bounded length.

use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::file::decoded;
use super::problem::{MAX_DOCUMENT_BYTES, Problem};
use crate::input::{self, Metered, Pump};

pub struct Lines {
    pub name: Arc<str>,
    /// Of the line last returned, from 1.
    pub number: u64,
    input: Pump,
    partial: Vec<u8>,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = Metered::new(input::open(path)?, input::size(path));
        let name = input::name(path).to_string_lossy().into();
        Ok(Self { name, number: 0, input: Pump::new(decoded(path, bytes)), partial: Vec::new() })
    }

    /// The next line, which always ends in a newline.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.next_or_pause(|| Ok(()))
    }

    /// As [`Self::next`], calling `on_pause` when the input has nothing yet, and every so often
    /// while that lasts.
    pub fn next_or_pause(
        &mut self,
        mut on_pause: impl FnMut() -> Result<()>,
    ) -> Result<Option<Vec<u8>>> {
        self.input.reports_pauses = true;
        let (name, number) = (&self.name, self.number + 1);
        loop {
            let room = (MAX_DOCUMENT_BYTES + 1 - self.partial.len()) as u64;
            match self.input.by_ref().take(room).read_until(b'\n', &mut self.partial) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => on_pause()?,
                Err(error) => return Err(error).context(format!("{name}, line {number}")),
                Ok(_) => break,
            }
        }
        ensure!(
            self.partial.len() <= MAX_DOCUMENT_BYTES,
            "{name}, line {number}: {}",
            Problem::TooLarge
        );
        if self.partial.is_empty() {
            return Ok(None);
        }
        if !self.partial.ends_with(b"\n") {
            ensure!(
                number > 1 || !self.partial.trim_ascii_end().contains(&b'\r'),
                "{name}: its lines end in bare carriage returns; convert them, as tr '\\r' '\\n' does"
            );
            self.partial.push(b'\n');
        }
        self.number = number;
        Ok(Some(std::mem::take(&mut self.partial)))
    }
}
