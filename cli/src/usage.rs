//! Reads the command line, for commands that differ in their exit code for a mistake.

use clap::Parser;
use std::process::ExitCode;

pub fn run<A: Parser>(mistake: u8, command: impl FnOnce(A) -> ExitCode) -> ExitCode {
    A::try_parse().map(command).unwrap_or_else(|usage| {
        let _ = usage.print();
        ExitCode::from(if usage.use_stderr() { mistake } else { 0 })
    })
}
