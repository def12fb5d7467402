//! The part of `filter` that passes each new line on, and then commits it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::task::Poll;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hamdex::AnyId;
use hamdex::dedup::{Admission, Screen};
use hamdex::documents::{Line, Notice, Problem, Stream};
use hamdex::text::Record;

use crate::cli::output::{self, Stdout};
use crate::cli::threshold::note_spared;
use crate::cli::{console, interrupt, layout};

/// How long lines wait for their commit while more keep coming, and when the input has paused.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
const PAUSED_INTERVAL: Duration = Duration::from_millis(100);

/// What knows the lines that have passed.
pub trait Memory {
    /// Remembers the record unless it has a match.
    fn admit(&mut self, record: Record, id: Option<AnyId>) -> Result<Admission>;

    fn commit(&mut self) -> Result<()>;

    /// Whether it needs a commit before that is due.
    fn is_full(&self) -> bool {
        false
    }
}

impl Memory for Screen {
    fn admit(&mut self, record: Record, id: Option<AnyId>) -> Result<Admission> {
        Ok(Screen::admit(self, record, id.map(|id| id.to_string()).as_deref())?)
    }

    fn commit(&mut self) -> Result<()> {
        Ok(Screen::commit(self)?)
    }

    fn is_full(&self) -> bool {
        Screen::is_full(self)
    }
}

/// The file that the dropped lines are appended to.
pub struct Removed {
    path: PathBuf,
    out: BufWriter<File>,
    /// What the file held before, from where the next line of a header is to stand.
    earlier: Option<BufReader<File>>,
}

impl Removed {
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
    fn take_header(&mut self, header: &[u8]) -> Result<()> {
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

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.out.write_all(bytes).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn flush(&mut self, is_durable: bool) -> Result<()> {
        let is_synced = is_durable && self.path.is_file();
        let flushed = self
            .out
            .flush()
            .and_then(|()| if is_synced { self.out.get_ref().sync_data() } else { Ok(()) });
        flushed.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A run that was killed may have left half a line.
fn ends_a_line(path: &Path) -> io::Result<bool> {
    use std::io::{Read, Seek, SeekFrom};
    let mut file = File::open(path)?;
    let mut last = [0];
    file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
    Ok(matches!(&last, b"\n" | b"\r"))
}

/// Lets new lines through. A line is out before its commit, so a crash cannot lose it.
pub struct Gate<M> {
    memory: M,
    out: BufWriter<Stdout>,
    removed: Option<Removed>,
    /// When the first line came that waits for its commit.
    waiting_since: Option<Instant>,
    /// A line that did not get out must not be remembered.
    has_output_failed: bool,
    read: u64,
    kept: u64,
    spared: u64,
}

impl<M: Memory> Gate<M> {
    pub fn new(memory: M, removed: Option<Removed>) -> Self {
        Self {
            memory,
            out: output::stdout(),
            removed,
            waiting_since: None,
            has_output_failed: false,
            read: 0,
            kept: 0,
            spared: 0,
        }
    }

    pub fn filter(mut self, lines: Stream) -> Result<()> {
        let outcome = self.take_all(lines);
        // What has been passed on is recorded even if the input then failed.
        let has_use = outcome.is_ok() || self.waiting_since.is_some() && !self.has_output_failed;
        let committed = if has_use { self.commit() } else { Ok(()) };
        outcome.and(committed)?;
        layout::summarise("passed on unchecked");
        console::clear_progress();
        console::note(format_args!("kept {} of {}", self.kept, console::count(self.read, "line")));
        note_spared(self.spared, "line");
        Ok(())
    }

    fn take_all(&mut self, mut lines: Stream) -> Result<()> {
        loop {
            let polled = lines.poll()?;
            interrupt::check()?;
            match polled {
                Poll::Pending => {
                    self.flush(false)?;
                    self.commit_after(PAUSED_INTERVAL)?;
                }
                Poll::Ready(Some(line)) => {
                    self.take(line)?;
                    self.commit_after(BUSY_INTERVAL)?;
                }
                Poll::Ready(None) => return Ok(()),
            }
        }
    }

    fn take(&mut self, Line { bytes, id, record, is_header, place, .. }: Line) -> Result<()> {
        if let Some(removed) = self.removed.as_mut().filter(|_| is_header) {
            removed.take_header(&bytes)?;
        }
        let Some(record) = record else { return self.pass(&bytes) };
        self.read += 1;
        let admission = match record {
            Ok(record) => {
                self.waiting_since.get_or_insert_with(Instant::now);
                self.memory.admit(record, id)?
            }
            Err(Problem::Empty) => Admission::New,
            Err(problem) => {
                layout::report(format_args!("passed on unchecked {place}: {problem}"));
                Admission::New
            }
        };
        match admission {
            Admission::Duplicate => {
                return self.removed.iter_mut().try_for_each(|removed| removed.write(&bytes));
            }
            Admission::Spared => self.spared += 1,
            Admission::TooLarge => console::warn(Notice::NotRemembered(place)),
            _ => {}
        }
        self.kept += 1;
        self.pass(&bytes)
    }

    fn pass(&mut self, bytes: &[u8]) -> Result<()> {
        self.out
            .write_all(bytes)
            .inspect_err(|_| self.has_output_failed = true)
            .map_err(output::failed)
    }

    fn flush(&mut self, is_durable: bool) -> Result<()> {
        let flushed = self
            .out
            .flush()
            .and_then(|()| if is_durable { output::sync_if_file() } else { Ok(()) });
        flushed.inspect_err(|_| self.has_output_failed = true).map_err(output::failed)?;
        self.removed.iter_mut().try_for_each(|removed| removed.flush(is_durable))
    }

    fn commit_after(&mut self, interval: Duration) -> Result<()> {
        let is_due = self.waiting_since.is_some_and(|since| since.elapsed() >= interval);
        if is_due || self.memory.is_full() { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let has_lines = self.waiting_since.take().is_some();
        self.flush(has_lines)?;
        self.memory.commit()
    }
}
