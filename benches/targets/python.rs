//! A peer that runs in a Python process, driven by `benches/peers.py`.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

pub struct Peer {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    /// The configuration that was fastest.
    pub name: String,
    /// What its last run found.
    pub answers: Vec<Vec<u64>>,
}

impl Peer {
    /// Returns when the peer has built its index, so that it is idle while hamdex is timed.
    pub fn start(environment: &str, job: &str, files: &[&dyn AsRef<OsStr>]) -> Self {
        let root = std::env::var_os("HAMDEX_PEERS")
            .expect("this group needs Python: run it with benches/run");
        let mut command = Command::new(PathBuf::from(root).join(environment).join("bin/python"));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers.py")).arg(job).args(files);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let name = replies.next().expect("the peer failed").unwrap();
        Self { process, replies, name, answers: Vec::new() }
    }

    /// Runs the job once, and returns the seconds that it took by the peer's own clock.
    pub fn run(&mut self) -> f64 {
        writeln!(self.process.stdin.as_ref().unwrap()).unwrap();
        let seconds;
        (seconds, self.answers) =
            serde_json::from_str(&self.replies.next().expect("the peer failed").unwrap()).unwrap();
        seconds
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}
