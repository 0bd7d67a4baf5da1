//! nginx and HAProxy with their stock limiters, as proxies for a backend that takes a fixed time.
//! Each value of the query parameter `k` has a limit of its own.

use crate::support::nginx::Nginx;
use crate::support::process::{Daemon, free_port};
use std::fmt;
use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

/// How long the backend takes to answer.
const WORK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Limiter {
    /// Answers 503 to a request that follows the last accepted one too closely.
    LimitReq { per_second: u32 },
    /// Answers 503 while this many requests are in flight.
    LimitConn { at_once: u32 },
    /// Answers 429 while a sliding count, which includes the rejected requests, is too high.
    HttpReqRate { requests: u32, seconds: u32 },
}

impl Limiter {
    /// The least time in which the limit lets `requests` through.
    pub fn ideal_seconds(self, requests: usize) -> f64 {
        let (count, work) = (requests as f64, WORK.as_secs_f64());
        match self {
            Self::LimitReq { per_second } => (count - 1.0) / f64::from(per_second) + work,
            Self::LimitConn { at_once } => (count / f64::from(at_once)).ceil() * work,
            // A burst gains nothing: HAProxy starts to forget it only when its period is over.
            Self::HttpReqRate { requests, seconds } => {
                count * f64::from(seconds) / f64::from(requests) + work
            }
        }
    }

    pub fn start(self, backend: u16) -> Proxy {
        let nginx = |zone: &str, limit: &str| {
            Proxy::Nginx(Nginx::start(
                &format!("{zone}; log_format runs '$msec $arg_k $status';"),
                &format!(
                    "access_log access.log runs;
                     location / {{ {limit}; proxy_pass http://127.0.0.1:{backend}; }}"
                ),
            ))
        };
        match self {
            Self::LimitReq { per_second } => nginx(
                &format!("limit_req_zone $arg_k zone=runs:1m rate={per_second}r/s"),
                "limit_req zone=runs",
            ),
            Self::LimitConn { at_once } => {
                nginx("limit_conn_zone $arg_k zone=runs:1m", &format!("limit_conn runs {at_once}"))
            }
            Self::HttpReqRate { requests, seconds } => haproxy(requests, seconds, backend),
        }
    }
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LimitReq { per_second } => write!(f, "`limit_req`, {per_second}/s"),
            Self::LimitConn { at_once } => write!(f, "`limit_conn`, {at_once}"),
            Self::HttpReqRate { requests, seconds } => {
                write!(f, "`http_req_rate`, {requests} in {seconds} s")
            }
        }
    }
}

pub enum Proxy {
    Nginx(Nginx),
    Haproxy { port: u16, _daemon: Daemon, folder: TempDir },
}

impl Proxy {
    pub fn url(&self, key: &str) -> String {
        let (Self::Nginx(Nginx { port, .. }) | Self::Haproxy { port, .. }) = self;
        format!("http://127.0.0.1:{port}/ok?k={key}")
    }

    /// The status of each request that was logged for `key`.
    pub fn statuses(&self, key: &str) -> Vec<u16> {
        match self {
            Self::Nginx(nginx) => nginx.log(key).into_iter().map(|(_, status)| status).collect(),
            Self::Haproxy { folder, .. } => {
                let log = fs::read_to_string(folder.path().join("log")).unwrap();
                let prefix = format!("?k={key} ");
                log.lines().filter_map(|line| line.strip_prefix(&prefix)?.parse().ok()).collect()
            }
        }
    }
}

fn haproxy(requests: u32, seconds: u32, backend: u16) -> Proxy {
    let (folder, port) = (TempDir::new().unwrap(), free_port());
    let config = format!(
        "global
           nbthread 1
           maxconn 400
           log stderr format raw daemon
         defaults
           mode http
           timeout connect 5s
           timeout client 10m
           timeout server 10m
         listen limited
           bind 127.0.0.1:{port}
           log global
           log-format '%HQ %ST'
           stick-table type string size 100 expire 10m store http_req_rate({seconds}s)
           http-request track-sc0 url_param(k)
           http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt {requests} }}
           server backend 127.0.0.1:{backend}\n"
    );
    let path = folder.path().join("haproxy.cfg");
    fs::write(&path, config).unwrap();
    let mut command = Command::new("haproxy");
    command.args(["-db", "-f"]).arg(path).stderr(File::create(folder.path().join("log")).unwrap());
    Proxy::Haproxy { port, _daemon: Daemon::start(&mut command, port), folder }
}

/// Serves on the runtime until that is dropped, and returns the port.
pub fn backend(runtime: &tokio::runtime::Runtime) -> u16 {
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let app = axum::Router::new().fallback(|| tokio::time::sleep(WORK));
    runtime.spawn(axum::serve(listener, app).into_future());
    port
}
