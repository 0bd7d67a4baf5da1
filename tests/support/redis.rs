//! A real redis-server on loopback. Include it with `#[path]`, beside a module named `support`.
#![allow(dead_code, reason = "each test program uses its own part")]

use crate::support::process::{Daemon, free_port};
use std::process::Command;
use tempfile::TempDir;
use tower_http_retry::store::RedisStore;

pub struct Redis {
    pub port: u16,
    daemon: Option<Daemon>,
    folder: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        let mut redis = Self { port: free_port(), daemon: None, folder: TempDir::new().unwrap() };
        redis.restart();
        redis
    }

    /// Ends the server with SIGKILL. It saves nothing.
    pub fn kill(&mut self) {
        self.daemon = None;
    }

    /// Starts an empty server on the same port.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &self.port.to_string()]);
        self.daemon = Some(Daemon::start(command.current_dir(self.folder.path()), self.port));
    }

    /// Stops the server in its tracks: connections stay open, and nothing is answered.
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// A store with a connection of its own, as another process would have.
    pub fn store(&self, namespace: &str) -> RedisStore {
        RedisStore::new(&self.url(), namespace).unwrap()
    }

    /// Runs one command, such as `["PTTL", key]`.
    pub fn query<T: ::redis::FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = ::redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        ::redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }

    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<String> = self.query(&["KEYS", "*"]);
        keys.sort();
        keys
    }

    /// How many scripts it was asked to run since it started, which is the number of round trips.
    pub fn script_calls(&self) -> u64 {
        let stats: String = self.query(&["INFO", "commandstats"]);
        let calls = stats.split_once("cmdstat_evalsha:calls=").map_or("0", |(_, rest)| rest);
        calls.split(',').next().unwrap().parse().unwrap()
    }

    /// How many connections are open, besides the one that asks.
    pub fn connections(&self) -> usize {
        self.query::<String>(&["CLIENT", "LIST"]).lines().count() - 1
    }

    fn signal(&self, name: &str) {
        let id = self.daemon.as_ref().expect("the server is running").id();
        let status = Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).status();
        assert!(status.unwrap().success());
    }
}
