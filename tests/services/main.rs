//! What a service's client needs beyond retries: timeouts, hooks, replicas, presets and settings.

#[path = "../support/mod.rs"]
mod support;

mod config;
mod embedding;
mod examples;
mod failover;
mod failover_sockets;
mod hedge;
mod hooks;
mod hosts;
mod llm;
mod timeouts;
mod tokens;
