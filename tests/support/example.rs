//! Runs the example programs as a user would.

use std::path::Path;
use tokio::process::Command;

/// A command for the named example, as cargo last built it. A plain `cargo test` builds them all,
/// but one that names a test program does not: use `tests/run --test NAME` for that.
pub fn command(name: &str) -> Command {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../debug/examples").join(name);
    assert!(program.exists(), "the example {name} is not built; tests/run builds it");
    let mut command = Command::new(program);
    command.kill_on_drop(true);
    // The servers are on loopback, whatever proxy this machine has.
    command.env("NO_PROXY", "127.0.0.1,localhost");
    command
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn run(name: &str, arguments: &[&str]) -> Output {
    let output = command(name).args(arguments).output().await.unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}
