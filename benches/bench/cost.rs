//! What one run of a command costs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::harness::{BINARY, Shell};

#[derive(Clone, Copy)]
pub struct Cost {
    pub elapsed: Duration,
    /// Of all its threads, each as it was last seen.
    pub cpu: Duration,
    pub peak_kibibytes: u32,
}

impl Cost {
    /// What it prints goes to the file `output`. It may find faults, but must accept its input.
    pub fn of(shell: &Shell, arguments: &str) -> Self {
        let started = Instant::now();
        let [output, notes] =
            ["output", "notes"].map(|name| std::fs::File::create(shell.path(name)).unwrap());
        let mut command = shell.command(BINARY);
        command.args(arguments.split(' ')).stdin(Stdio::null()).stdout(output).stderr(notes);
        let mut child = command.spawn().unwrap();
        let read = |file| std::fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap();
        // A process that has ended has no memory, and keeps its times until it is waited for.
        let (mut peak_kibibytes, mut threads) = (0, BTreeMap::new());
        while let Some((_, peak)) = read("status").split_once("VmHWM:") {
            peak_kibibytes = first_number(peak);
            threads.extend(times_of_threads(child.id()));
            std::thread::sleep(Duration::from_millis(1));
        }
        threads.extend(times_of_threads(child.id()));
        let cpu = Duration::from_nanos(threads.values().sum());
        let status = child.wait().unwrap();
        let notes = std::fs::read_to_string(shell.path("notes")).unwrap();
        assert!(matches!(status.code(), Some(0 | 1)), "plimsoll {arguments}: {status}\n{notes}");
        Self { elapsed: started.elapsed(), cpu, peak_kibibytes }
    }

    pub fn mebibytes(self) -> u32 {
        self.peak_kibibytes / 1024
    }
}

fn times_of_threads(process: u32) -> impl Iterator<Item = (PathBuf, u64)> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    threads.filter_map(|thread| {
        let times = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.path(), first_number(&times)))
    })
}

fn first_number<T: std::str::FromStr>(text: &str) -> T {
    text.split_whitespace().next().and_then(|word| word.parse().ok()).unwrap()
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.2?}, {} MiB", self.elapsed, self.mebibytes())
    }
}

/// The word that ends a line with a target.
pub fn mark(is_met: bool) -> &'static str {
    if is_met { "ok" } else { "MISSED" }
}
