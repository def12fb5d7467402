//! Runs the command with `faults.c` between it and the system.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::sandbox::{HAMDEX, Outcome, Sandbox};

pub const SIGINT: u32 = 2;
pub const SIGKILL: u32 = 9;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/support/faults.c");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    // Another process may be using the last one.
    let draft = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&draft);
    assert!(compiler.status().unwrap().success());
    draft.persist(folder.join("faults.so")).unwrap();
    folder.join("faults.so")
});

impl Sandbox {
    pub fn run_with(&self, arguments: &str, faults: &[(&str, String)]) -> Outcome {
        let mut command = self.command(HAMDEX);
        command
            .args(arguments.split_whitespace())
            .env("LD_PRELOAD", &*LIBRARY)
            .envs(faults.to_vec());
        Outcome::of(command.spawn().unwrap())
    }

    pub fn signalled(&self, arguments: &str, signal: u32, after_renames: usize) -> Outcome {
        self.run_with(
            arguments,
            &[("SIGNAL", signal.to_string()), ("AFTER_RENAMES", after_renames.to_string())],
        )
    }
}
