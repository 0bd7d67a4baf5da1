//! The paginator and the JSON helper.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod apis;
mod changes;
mod checkpoints;
mod detection;
mod endings;
mod errors;
mod faults;
mod json;
mod keys;
mod limits;
mod links;
mod origins;
mod posts;
mod secrets;
mod signs;
mod strategies;
mod streams;
