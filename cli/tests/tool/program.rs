//! Runs the program in a folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// Only so that a hang fails.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Folder(TempDir);

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let names = fs::read_dir(&self.0).unwrap().map(|file| file.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The arguments are parted by spaces, and `''` is an empty one.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = command();
        command.args(arguments.split_whitespace().map(|word| if word == "''" { "" } else { word }));
        command.current_dir(&self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, arguments: &str, code: i32) -> Output {
        finish(&mut self.command(arguments), code).await
    }

    /// Kills the program at the first line on stderr that has these words, and returns the line.
    pub async fn run_until(&self, arguments: &str, words: &str) -> String {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut lines, mut seen) =
            (BufReader::new(child.stderr.take().unwrap()).lines(), Vec::new());
        while let Ok(Ok(Some(line))) = timeout(PATIENCE, lines.next_line()).await {
            if line.contains(words) {
                child.kill().await.unwrap();
                return line;
            }
            seen.push(line);
        }
        panic!("no line has {words:?}: {seen:#?}");
    }
}

/// The program, with none of this machine's variables.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_http-retry"));
    command.env_clear().kill_on_drop(true);
    command
}

pub async fn finish(command: &mut Command, code: i32) -> Output {
    let output = timeout(PATIENCE, command.output()).await.expect("the program ends");
    let output = Output::of(output.unwrap());
    assert_eq!(output.code, Some(code), "{command:?}\n{:.500}\n{}", output.stdout, output.stderr);
    output
}

pub async fn wait(child: Child, code: i32) -> Output {
    let output = timeout(PATIENCE, child.wait_with_output()).await.expect("the program ends");
    let output = Output::of(output.unwrap());
    assert_eq!(output.code, Some(code), "{:.500}\n{}", output.stdout, output.stderr);
    output
}

impl Output {
    pub fn of(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{words:?} is not in:\n{}", self.stderr);
        self
    }
}

pub fn lines_up_to(last: u64) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}
