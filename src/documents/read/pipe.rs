use std::fmt;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

const CHUNK: usize = 64 << 10;
const POLL: Duration = Duration::from_millis(50);

/// Reads on another thread, so that this one need not wait for ever on a slow pipe.
pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    on_pause: fn() -> io::Result<()>,
    is_paused: bool,
}

impl Pipe {
    /// A read calls `on_pause` as soon as there is nothing to read, and 20 times a second while that
    /// lasts. Its error is the read's, after which reading may go on.
    pub fn new(
        mut input: impl Read + Send + 'static,
        on_pause: fn() -> io::Result<()>,
    ) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(8);
        std::thread::Builder::new().spawn(move || {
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
        })?;
        Ok(Self { chunks, chunk: Cursor::default(), on_pause, is_paused: false })
    }
}

impl BufRead for Pipe {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.fill_buf()?.is_empty() {
            let received =
                self.chunks.recv_timeout(if self.is_paused { POLL } else { Duration::ZERO });
            self.is_paused = received.is_err();
            match received {
                Ok(chunk) => self.chunk = Cursor::new(chunk?),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => (self.on_pause)()?,
            }
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.chunk.consume(count);
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}

impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipe").finish_non_exhaustive()
    }
}
