//! Reading from a pipe without waiting on it for ever.

use std::fmt;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

const BUFFER_BYTES: usize = 64 << 10;
/// The other thread reads ahead by at most so many buffers.
const BUFFERS_AHEAD: usize = 8;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Reads on another thread, so that this one need not wait for ever on a slow pipe.
pub struct Pipe {
    buffers: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    on_pause: fn() -> io::Result<()>,
    is_paused: bool,
}

impl Pipe {
    /// A read calls `on_pause` as soon as there is nothing to read, and 20 times a second while that
    /// lasts. Its error is the read's, after which reading may go on.
    pub fn new(
        input: impl Read + Send + 'static,
        on_pause: fn() -> io::Result<()>,
    ) -> io::Result<Self> {
        let (sender, buffers) = sync_channel(BUFFERS_AHEAD);
        std::thread::Builder::new().spawn(move || forward(input, &sender))?;
        Ok(Self { buffers, current: Cursor::default(), on_pause, is_paused: false })
    }
}

/// Sends what it reads, until the input ends or fails, or nobody receives any more.
fn forward(mut input: impl Read, sender: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let read = match input.read(&mut buffer) {
            Ok(0) => return,
            Ok(count) => Ok(buffer[..count].to_vec()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => Err(error),
        };
        let has_failed = read.is_err();
        if sender.send(read).is_err() || has_failed {
            return;
        }
    }
}

impl BufRead for Pipe {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.current.fill_buf()?.is_empty() {
            let timeout = if self.is_paused { POLL_INTERVAL } else { Duration::ZERO };
            let received = self.buffers.recv_timeout(timeout);
            self.is_paused = received.is_err();
            match received {
                Ok(read) => self.current = Cursor::new(read?),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => (self.on_pause)()?,
            }
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.current.consume(count);
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}

impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipe").finish_non_exhaustive()
    }
}
