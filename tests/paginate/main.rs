//! The paginator, the JSON helper and the `export` example.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod apis;
mod checkpoints;
mod endings;
mod errors;
mod export;
mod faults;
mod json;
mod limits;
mod links;
mod origins;
mod posts;
mod secrets;
mod signs;
mod strategies;
mod streams;
