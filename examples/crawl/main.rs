//! Fetches a list of URLs politely, and never saves a block page.
//!
//! ```text
//! cargo run --example crawl -- urls.txt --out site
//! ```
//!
//! It is `http-retry crawl`, whose code is in `cli/src/crawl`.

fn main() -> std::process::ExitCode {
    http_retry::crawl::main()
}
