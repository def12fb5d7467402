//! Commands that are held up, limited or interrupted.

use std::io::Write;
use std::process::{Child, Command};

use super::sandbox::{HAMDEX, Outcome, Sandbox, random_raw};

/// Starts a load, and returns when it has opened the index and is waiting for more input.
pub fn waiting_load(sandbox: &Sandbox, index: &str) -> Child {
    let child = sandbox.spawn(&format!("load {index} --format raw"));
    // This is far more than the pipe and the command's buffers hold.
    child.stdin.as_ref().unwrap().write_all(&random_raw(3, 500_000)).unwrap();
    child
}

pub fn interrupt(child: Child) -> Outcome {
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap();
    Outcome::of(child)
}

pub fn in_shell(sandbox: &Sandbox, setting: &str, arguments: &str) -> Outcome {
    let script = format!("{setting} && exec \"$0\" {arguments}");
    Outcome::of(sandbox.command("sh").args(["-c", &script, HAMDEX]).spawn().unwrap())
}
