//! What a service's client needs beyond retries: timeouts, hooks, replicas, presets and settings.

#[path = "../support/mod.rs"]
mod support;

mod account;
mod config;
mod credentials;
mod early;
mod embedding;
mod examples;
mod failover;
mod failover_load;
mod failover_sockets;
mod hedge;
mod hooks;
mod hosts;
mod llm;
mod properties;
mod providers;
mod running;
mod timeouts;
mod tokens;
mod twice;
