//! The gRPC layer between a real tonic client and server.

#[path = "../support/mod.rs"]
mod support;

mod client;
mod codec;
mod config;
mod deadlines;
mod grpcio;
mod hedging;
mod layers;
mod nginx;
mod retries;
mod server;
mod streams;
mod transport;
