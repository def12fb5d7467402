//! What Linux says of this process, and jobs that run in another so that its peak memory is theirs.

use std::ffi::OsStr;
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use serde::de::DeserializeOwned;

fn mib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this needs Linux");
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    kib.unwrap().trim().parse::<f64>().unwrap() / 1024.0
}

/// It counts the pages of a mapped file too.
pub fn peak_mib() -> f64 {
    mib("VmHWM:")
}

pub fn own_mib() -> f64 {
    mib("RssAnon:")
}

/// The sum of a user time and the system time after it, by the number of the first among the process's figures.
fn seconds_from(field: usize) -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").expect("this needs Linux");
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(field).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// Of all threads.
pub fn cpu_seconds() -> f64 {
    seconds_from(11)
}

/// Of the children that have ended.
pub fn children_cpu_seconds() -> f64 {
    seconds_from(13)
}

/// Runs this program again, and returns the JSON that it prints.
pub fn in_child<T: DeserializeOwned>(words: &[&dyn AsRef<OsStr>]) -> T {
    let output = Command::new(std::env::current_exe().unwrap()).args(words).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The most that `sample` gives while `work` runs.
pub fn watched<T>(sample: impl Fn() -> f64 + Send, work: impl FnOnce() -> T) -> (f64, T) {
    let (done, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let wait = || ended.recv_timeout(Duration::from_millis(20));
            let samples =
                std::iter::from_fn(|| (wait() == Err(RecvTimeoutError::Timeout)).then(&sample));
            samples.fold(0.0, f64::max)
        });
        let result = work();
        drop(done);
        (watcher.join().unwrap(), result)
    })
}
