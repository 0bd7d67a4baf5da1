//! The commands of `http-retry`. This library serves the binary and the examples, and its API is
//! not stable.

pub mod export;
pub mod stderr;
pub mod transport;

mod command;
mod crawl;
mod decode;
mod fetch;
mod header;
mod output;
mod partial_file;
mod redirect;
mod settings;
mod text_file;
mod usage;
mod waits;

pub use command::main;
