//! An HTTP client that retries, replays uploads and resumes downloads.
//!
//! ```text
//! cargo run --example fetch -- -o FILE URL
//! ```
//!
//! It is `http-retry fetch`, whose code is in `cli/src/fetch`.

fn main() -> std::process::ExitCode {
    http_retry::fetch::main()
}
