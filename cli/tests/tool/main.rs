//! The `http-retry` program, run as a user runs it.

#[path = "../../../tests/support/process.rs"]
#[allow(dead_code, reason = "the library's tests use the rest")]
mod process;
#[path = "../../../tests/support/server.rs"]
#[allow(dead_code, reason = "the library's tests use the rest")]
mod server;

mod program;
mod site;

mod crawl;
mod crawl_robots;
mod export;
mod export_django;
mod export_file;
mod fetch_continue;
mod fetch_redirects;
mod options;
mod proxies;

use site::headers;
