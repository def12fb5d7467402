//! A peer that runs in a process of its own.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

pub fn peers_folder() -> PathBuf {
    std::env::var_os("HAMDEX_PEERS")
        .expect("this group needs its peers: run it with benches/run")
        .into()
}

pub struct Peer {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    /// The configuration that was fastest.
    pub name: String,
    /// What its last run found.
    pub answers: Vec<Vec<u64>>,
}

impl Peer {
    /// Starts a job of `benches/peers.py` in one of the Python environments.
    pub fn start(environment: &str, job: &str, files: &[&dyn AsRef<OsStr>]) -> Self {
        Self::script(environment, "peers.py", job, files)
    }

    /// Starts a job of `benches/package.py`, where this build's Python package is installed.
    pub fn package(job: &str, files: &[&dyn AsRef<OsStr>]) -> Self {
        Self::script("package", "package.py", job, files)
    }

    fn script(environment: &str, script: &str, job: &str, files: &[&dyn AsRef<OsStr>]) -> Self {
        let mut command = Command::new(peers_folder().join(environment).join("bin/python"));
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches").join(script);
        Self::spawn(command.arg(script).arg(job).args(files))
    }

    /// Returns when the peer has built its index, so that it is idle while another is timed.
    pub fn spawn(command: &mut Command) -> Self {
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
