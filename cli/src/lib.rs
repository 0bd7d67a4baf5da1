//! The commands of `http-retry`. This library serves the binary and the examples, and its API is
//! not stable.

pub mod crawl;
pub mod export;
pub mod fetch;
pub mod stderr;
pub mod transport;

mod header;
