//! What `benches/run` installs, and the peers that run in processes of their own.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

/// Something that `benches/run` installs: a Python environment, or the last release.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Faiss,
    Hammingbird,
    Minhash,
    Moz,
    Simhash,
    /// This build's Python package.
    Wheel,
    /// This build's Python package, with PySpark.
    Spark,
    Release,
}

impl Need {
    /// What `benches/run` calls it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn folder(self) -> PathBuf {
        let variable = |name| std::env::var(name).expect("run this group with benches/run");
        let peers = PathBuf::from(variable("HAMDEX_PEERS"));
        match self {
            Self::Release => peers.join(format!("release-{}", variable("HAMDEX_RELEASE"))),
            _ => peers.join(self.name()),
        }
    }
}

/// A process that prints its name when it is ready. It then runs its job once for each line of
/// its input, and prints `[seconds, answers]`.
pub struct Peer {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    /// The configuration that was fastest.
    pub name: String,
    /// What its last run found.
    pub answers: Vec<Vec<u64>>,
}

impl Peer {
    /// Starts a job of `package.py` where this build's package is, and else one of `peers.py`.
    pub fn start(environment: Need, job: &str, arguments: &[&dyn AsRef<OsStr>]) -> Self {
        let script = match environment {
            Need::Wheel | Need::Spark => "benches/package.py",
            _ => "benches/peers.py",
        };
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(script);
        let python = environment.folder().join("bin/python");
        Self::spawn(Command::new(python).arg(script).arg(job).args(arguments))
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
        let reply = self.replies.next().expect("the peer failed").unwrap();
        let (seconds, answers) = serde_json::from_str(&reply).unwrap();
        self.answers = answers;
        seconds
    }

    /// The documents that its last run chose.
    pub fn documents(&self) -> Vec<usize> {
        self.answers[0].iter().map(|&id| id as usize).collect()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}
