//! The commands of `http-retry`. This library serves the binary and the `proxy` example, and its
//! API is not stable.

pub mod stderr;
pub mod transport;

mod crawl;
mod decode;
mod export;
mod fetch;
mod header;
mod output;
mod partial_file;
mod redirect;
mod settings;
mod signal;
mod text_file;
mod tls;
mod trace;
mod waits;

use clap::{CommandFactory, Parser};
use std::io::{self, Write};
use std::process::ExitCode;

/// Downloads, API exports and crawls that retry safely and are never quietly short.
#[derive(Parser)]
#[command(name = "http-retry", version, propagate_version = true)]
enum Command {
    Fetch(fetch::Arguments),
    Export(Box<export::Arguments>),
    Crawl(crawl::Options),
    /// Prints a script that completes these commands in a shell.
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs `http-retry` with the arguments of this process.
pub fn main() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            // These two have one exit code for every failure.
            let name = std::env::args_os().nth(1).unwrap_or_default();
            let mistake = if name == "fetch" || name == "export" { 1 } else { 2 };
            return ExitCode::from(if usage.use_stderr() { mistake } else { 0 });
        }
    };
    match command {
        Command::Fetch(arguments) => fetch::run(arguments),
        Command::Export(arguments) => export::run(*arguments),
        Command::Crawl(options) => crawl::run(options),
        Command::Completions { shell } => {
            // Written to stdout directly, it would panic at a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "http-retry", &mut script);
            io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        }
    }
}
