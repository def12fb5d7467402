//! The part of `filter` that passes each new line on, and then commits it.

use std::io::{BufWriter, Write};
use std::task::Poll;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::AnyId;
use crate::cli::flags::with_flags;
use crate::cli::output::{self, Stdout};
use crate::cli::removed_lines::RemovedLines;
use crate::cli::threshold::note_spared;
use crate::cli::{console, interrupt, layout};
use crate::dedup::{Admission, Screen};
use crate::documents::{Line, Notice, Problem, Stream};
use crate::text::Record;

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

/// Lets new lines through. A line is out before its commit, so a crash cannot lose it.
pub struct Gate<M> {
    memory: M,
    out: BufWriter<Stdout>,
    removed: Option<RemovedLines>,
    /// When the first line came that waits for its commit.
    waiting_since: Option<Instant>,
    /// A line that did not get out must not be remembered.
    has_output_failed: bool,
    read: u64,
    kept: u64,
    spared: u64,
}

impl<M: Memory> Gate<M> {
    pub fn new(memory: M, removed: Option<RemovedLines>) -> Self {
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
        let has_passed_lines = self.waiting_since.is_some() && !self.has_output_failed;
        let committed = if outcome.is_ok() || has_passed_lines { self.commit() } else { Ok(()) };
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

    fn take(&mut self, Line { bytes, id, record, is_header, location, .. }: Line) -> Result<()> {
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
                let problem = with_flags(&problem.message());
                layout::report(format_args!("passed on unchecked {location}: {problem}"));
                Admission::New
            }
        };
        match admission {
            Admission::Duplicate => {
                return self.removed.iter_mut().try_for_each(|removed| removed.write(&bytes));
            }
            Admission::Spared => self.spared += 1,
            Admission::TooLarge => console::warn(Notice::NotRemembered(location)),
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
