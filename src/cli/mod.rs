//! The command line: one file for each subcommand, `input` for reading files and clusters, `output`
//! for printing.

mod audit;
mod baseline;
mod check;
mod codes;
mod committable;
mod explain;
mod failure;
mod input;
mod output;
mod runtime;
mod serve;
pub mod snapshot;
mod triage;
mod what_if;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::failure::Failure;
use self::runtime::block_on;
use crate::objects::text::inline;
use crate::objects::yaml;

/// Stops four quiet Kubernetes failures at apply time.
#[derive(Parser)]
#[command(
    name = "plimsoll",
    version,
    after_help = "Exit status: 0 all allowed, 1 something denied, 2 bad usage or input."
)]
enum Command {
    /// Run the admission webhook
    Serve(Box<serve::Args>),
    /// Judge manifests as the webhook would
    Check(check::Args),
    /// Judge what already runs, and preview what enforcing would do
    Audit(audit::Args),
    /// Show why a workload fits or not and how it is scraped, or what a code means
    Explain(explain::Args),
    /// Simulate a drain, an outage, a node upgrade or a scale-up
    WhatIf(what_if::Args),
    /// Write what --cluster needs, with no secrets or env values
    Snapshot(snapshot::Args),
    #[command(flatten)]
    Print(Print),
}

#[derive(Subcommand)]
enum Print {
    /// Print the CustomResourceDefinitions of the policies
    Crds,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command line of this process.
#[must_use]
pub fn run() -> ExitCode {
    let is_plugin = std::env::args_os()
        .next()
        .is_some_and(|path| path.to_string_lossy().ends_with("kubectl-plimsoll"));
    let matches = Command::command()
        .bin_name(if is_plugin { "kubectl plimsoll" } else { "plimsoll" })
        .get_matches();
    let _ = crate::server::certificates::crypto().install_default();
    match dispatch(Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(failure) => {
            for part in failure.parts() {
                let _ = writeln!(std::io::stderr(), "error: {}", inline(&part.to_string()));
            }
            ExitCode::from(2)
        }
    }
}

/// Returns whether everything was allowed.
fn dispatch(command: Command) -> Result<bool, Failure> {
    match command {
        Command::Serve(args) => serve::run(&args).map(|()| true),
        Command::Check(args) => block_on(check::run(args)),
        Command::Audit(args) => block_on(audit::run(args)),
        Command::Explain(args) => block_on(explain::run(args)),
        Command::WhatIf(args) => block_on(what_if::run(args)),
        Command::Snapshot(args) => block_on(snapshot::run(args)).map(|()| true),
        Command::Print(Print::Crds) => {
            let documents: Vec<_> =
                crate::engine::policy::definitions().iter().map(yaml::to_string).collect();
            output::print(&documents.join("---\n")).map(|()| true)
        }
        Command::Print(Print::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "plimsoll", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| true)
        }
    }
}
