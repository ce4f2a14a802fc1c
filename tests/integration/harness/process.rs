//! A child process with a log, killed on drop.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = std::fs::File::create(log).unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")),
            log: log.into(),
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert!(self.exit_status().is_none(), "the process has ended:\n{}", self.log());
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Of the threads that it has now.
    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn cpu_time(&self) -> std::time::Duration {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let stats = threads.filter_map(|thread| {
            std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()
        });
        let nanos = stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap());
        std::time::Duration::from_nanos(nanos.sum())
    }

    /// A line of /proc/PID/status, such as `VmRSS` or `VmHWM`, in KiB.
    pub fn memory(&self, field: &str) -> u32 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status
            .lines()
            .find(|line| line.starts_with(field))
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log
                .lines()
                .rev()
                .take(6)
                .map(|line| &line[..line.floor_char_boundary(300)])
                .collect();
            eprintln!(
                "--- the end of {}, last line first:\n{}",
                self.log.file_name().unwrap().display(),
                last.join("\n")
            );
        }
    }
}
