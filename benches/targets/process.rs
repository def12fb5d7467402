//! What Linux says of this process's memory, time and files.

use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

/// The process's own memory, which leaves out the pages of mapped files.
pub fn anonymous_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this needs Linux");
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    kib.unwrap().trim().parse::<f64>().unwrap() / 1024.0
}

/// Adds a user time and the system time after it. `field` counts from the one after the name.
fn user_and_system_seconds(field: usize) -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").expect("this needs Linux");
    let (_, fields) = stat.rsplit_once(") ").unwrap();
    let ticks = fields.split(' ').skip(field).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// The CPU time that all threads spend during `work`.
pub fn cpu_seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let before = user_and_system_seconds(11);
    work();
    user_and_system_seconds(11) - before
}

/// The CPU time of all the children that have ended so far.
pub fn children_cpu_seconds() -> f64 {
    user_and_system_seconds(13)
}

#[cfg(unix)]
pub fn allocated_bytes(path: &Path) -> f64 {
    std::os::unix::fs::MetadataExt::blocks(&path.metadata().unwrap()) as f64 * 512.0
}

#[cfg(not(unix))]
pub fn allocated_bytes(path: &Path) -> f64 {
    path.metadata().unwrap().len() as f64
}

#[cfg(target_os = "linux")]
pub fn free_bytes(folder: &Path) -> f64 {
    let disk = rustix::fs::statvfs(folder).unwrap();
    (disk.f_bavail * disk.f_frsize) as f64
}

#[cfg(not(target_os = "linux"))]
pub fn free_bytes(folder: &Path) -> f64 {
    panic!("this needs Linux to measure {}", folder.display())
}

/// The most that `sample` gives while `work` runs, and the result of `work`.
pub fn watched<T>(sample: impl Fn() -> f64 + Send, work: impl FnOnce() -> T) -> (f64, T) {
    let (running, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut most = 0f64;
            while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                most = most.max(sample());
            }
            most
        });
        let result = work();
        drop(running);
        (watcher.join().unwrap(), result)
    })
}
