//! Runs the example programs as a user would.

use std::process::Command;

/// A command for the named example, which is built first if it is stale. With all features, it
/// shares what `tests/run` has built.
pub fn command(name: &str) -> tokio::process::Command {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--offline", "--quiet", "--all-features", "--example", name])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env_clear()
        // What cargo sets for a test would make build scripts look stale.
        .envs(std::env::vars().filter(|(name, _)| !is_set_by_cargo(name)))
        .status();
    assert!(build.unwrap().success(), "the example {name} does not build");
    let program =
        std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("../debug/examples").join(name);
    let mut command = tokio::process::Command::new(program);
    command.kill_on_drop(true);
    // The servers are on loopback, whatever proxy this machine has.
    command.env("NO_PROXY", "127.0.0.1,localhost");
    command
}

fn is_set_by_cargo(name: &str) -> bool {
    name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") || name == "OUT_DIR"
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
