//! The program and its subcommands.

use crate::{crawl, export, fetch, usage};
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
    let has_one_failure =
        std::env::args_os().nth(1).is_some_and(|it| it == "fetch" || it == "export");
    usage::run(if has_one_failure { 1 } else { 2 }, |command| match command {
        Command::Fetch(arguments) => fetch::run(arguments),
        Command::Export(arguments) => export::run(*arguments),
        Command::Crawl(options) => crawl::run(options),
        Command::Completions { shell } => {
            // Written to stdout directly, it would panic at a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "http-retry", &mut script);
            io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        }
    })
}
