//! What a release promises: its public API, each layer's behaviour, and the data that it stored.

#[path = "../support/redis.rs"]
mod redis;
#[path = "../support/mod.rs"]
mod support;

mod api;
mod layers;
mod stored;
