//! A list to crawl, and its output folder.

use crate::program::{Folder, Output, wait};
use serde_json::Value;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tokio::process::Child;

pub struct Job(Folder);

impl Job {
    pub fn new(list: impl AsRef<[u8]>) -> Self {
        Self(Folder::new().with("urls", list))
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path(relative)
    }

    pub fn start(&self, options: &[&str]) -> Child {
        self.0.command(crate::crawl::CRAWL).args(options).spawn().unwrap()
    }

    pub async fn run(&self, options: &[&str], code: i32) -> Output {
        wait(self.start(options), code).await
    }

    /// Every line after the header, each of which must be JSON.
    pub fn index(&self) -> Vec<Value> {
        let index = self.0.read("out/index.jsonl");
        index.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn pages(&self) -> Vec<String> {
        crate::crawl::pages(&self.0)
    }
}

pub async fn until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it did not come about in a minute");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
