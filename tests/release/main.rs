//! What a release promises: each layer's behaviour, and the data that it stored.

#[path = "../support/redis.rs"]
mod redis;
#[path = "../support/mod.rs"]
mod support;

mod layers;
mod stored;
