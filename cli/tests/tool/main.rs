//! The `http-retry` program, run as a user runs it.

#[path = "../../../tests/bodies/cutter.rs"]
mod cutter;
#[path = "../../../tests/bodies/feed.rs"]
#[allow(dead_code, reason = "the library's tests use the rest")]
mod feed;
#[path = "../../../tests/support/redis.rs"]
mod redis;
#[path = "../../../tests/support/mod.rs"]
mod support;

mod job;
mod program;
mod site;

mod block_pages;
mod crawl;
mod crawl_blocks;
mod crawl_pages;
mod crawl_restarts;
mod crawl_robots;
mod crawl_shared;
mod crawl_sitemaps;
mod curl_options;
mod export;
mod export_advice;
mod export_basics;
mod export_django;
mod export_file;
mod export_found;
mod export_since;
mod fetch;
mod fetch_continue;
mod fetch_early;
mod fetch_files;
mod fetch_redirects;
mod fetch_responses;
mod options;
mod proxies;

use support::{process, server};
