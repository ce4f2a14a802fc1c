//! Runs commands as a user types them, in a scratch folder, with `plimsoll` on the path and the repository at `$REPO`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{BINARY, REPO};

pub struct Shell {
    folder: tempfile::TempDir,
    tools: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Asserts that `text` is in what the command printed.
    #[track_caller]
    pub fn saying(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn not_saying(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "found {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

impl Shell {
    pub fn new() -> Self {
        Self {
            folder: tempfile::Builder::new().prefix("plimsoll-").tempdir().unwrap(),
            tools: None,
        }
    }

    pub fn with_tools() -> Self {
        Self { tools: Some(super::tools::FOLDER.clone()), ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// No variable of the person running the tests gets through, so no test can reach their cluster.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let own =
            [Path::new(BINARY).parent().unwrap().into()].into_iter().chain(self.tools.clone());
        let path = std::env::join_paths(own.chain(std::env::split_paths(&inherited))).unwrap();
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", path).env("HOME", self.folder.path()).env("REPO", REPO);
        command.env("KUBECONFIG", self.path("kubeconfig")).current_dir(self.folder.path());
        command
    }

    pub fn run(&self, script: &str) -> Run {
        let output =
            self.command("sh").args(["-ec", script]).stdin(Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(&self, code: i32, script: &str) -> Run {
        let run = self.run(script);
        assert!(
            run.code == code,
            "`{script}` exited with {}, not {code}:\n{}{}",
            run.code,
            run.stdout,
            run.stderr
        );
        run
    }

    #[track_caller]
    pub fn accepts(&self, script: &str) -> Run {
        self.exits(0, script)
    }

    /// Asserts that the webhook, and nothing else, refuses the command.
    #[track_caller]
    pub fn rejects(&self, script: &str) -> Run {
        self.exits(1, script).saying("plimsoll.dev\" denied the request")
    }
}
