//! The commands of `http-retry`. This library serves the binary and the examples, and its API is
//! not stable.

pub mod crawl;
pub mod export;
pub mod fetch;
pub mod stderr;
pub mod transport;

mod address;
mod command;
mod decode;
mod header;
mod output;
mod partial_file;
mod proxy;
mod redirect;
mod settings;
mod text_file;
mod usage;
mod waits;

pub use command::main;
