//! What a service's client needs beyond retries: timeouts, hooks, replicas, presets and settings.

#[path = "../support/mod.rs"]
mod support;

mod config;
mod timeouts;
