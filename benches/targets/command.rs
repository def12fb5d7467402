//! Running the command `hamdex`, of this build or of another.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use xxhash_rust::xxh3::xxh3_64;

use crate::job::read_through;
use crate::process::children_cpu_seconds;
use crate::report::timed;

/// The command of this build.
pub const HAMDEX: &str = env!("CARGO_BIN_EXE_hamdex");

pub struct Outcome {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub printed: String,
}

impl Outcome {
    /// A hash of the printed lines that does not depend on their order.
    pub fn digest(&self) -> u64 {
        self.printed.lines().map(|line| xxh3_64(line.as_bytes())).fold(0, u64::wrapping_add)
    }
}

/// Each `{}` among the arguments stands for the next of the files, which is read through first.
pub fn run(program: impl AsRef<OsStr>, arguments: &str, files: &[&Path]) -> Outcome {
    files.iter().filter(|file| file.exists()).for_each(read_through);
    let mut command = Command::new(program);
    let mut files = files.iter();
    for word in arguments.split(' ') {
        match word {
            "{}" => command.arg(files.next().unwrap()),
            _ => command.arg(word),
        };
    }

    let cpu_before = children_cpu_seconds();
    let (seconds, output) = timed(|| command.output().unwrap());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Outcome {
        seconds,
        cpu_seconds: children_cpu_seconds() - cpu_before,
        printed: String::from_utf8(output.stdout).unwrap(),
    }
}
