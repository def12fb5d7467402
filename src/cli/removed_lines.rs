//! The file of `filter --removed`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The file that the dropped lines are appended to.
pub struct RemovedLines {
    path: PathBuf,
    out: BufWriter<File>,
    /// What the file held before, from where the next line of a header is to stand.
    earlier: Option<BufReader<File>>,
}

impl RemovedLines {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        let is_new = file.metadata()?.len() == 0;
        let earlier = (!is_new).then(|| File::open(path).map(BufReader::new)).transpose();
        let earlier = earlier.with_context(|| format!("cannot read {}", path.display()))?;
        let mut removed = Self { path: path.into(), out: BufWriter::new(file), earlier };
        if !is_new && !ends_a_line(path).unwrap_or(true) {
            removed.write(b"\n")?;
        }
        Ok(removed)
    }

    /// Starts a new file with a table's header. Rows under another one would be misread later.
    pub fn take_header(&mut self, header: &[u8]) -> Result<()> {
        let Some(earlier) = &mut self.earlier else { return self.write(header) };
        let mut stored = Vec::new();
        for _ in header.split_inclusive(|&byte| byte == b'\n') {
            earlier.read_until(b'\n', &mut stored)?;
        }
        ensure!(
            stored.trim_ascii_end() == header.trim_ascii_end(),
            "{} has another header than the input; give the removed a new name",
            self.path.display()
        );
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.write_all(bytes).with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn flush(&mut self, is_durable: bool) -> Result<()> {
        let failed = || format!("cannot write {}", self.path.display());
        self.out.flush().with_context(failed)?;
        if is_durable && self.path.is_file() {
            self.out.get_ref().sync_data().with_context(failed)?;
        }
        Ok(())
    }
}

/// A run that was killed may have left half a line.
fn ends_a_line(path: &Path) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(matches!(&last, b"\n" | b"\r"))
}
