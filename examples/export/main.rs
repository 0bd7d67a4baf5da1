//! Exports every item of a paginated JSON API, and exits 0 only if it has them all.
//!
//! ```text
//! cargo run --example export -- URL --items '' --next link
//! ```
//!
//! It is `http-retry export`, whose code is in `cli/src/export`.

fn main() -> std::process::ExitCode {
    http_retry::export::main()
}
