//! Our layers with reqwest, reqwest-middleware, axum and tonic.

#[path = "../support/mod.rs"]
mod support;

mod axum_handlers;
mod grpc;
mod middleware;
mod proxy;
mod reqwest_bodies;
mod reqwest_failures;
mod reqwest_layers;
mod reqwest_redirects;
mod reqwest_replicas;
mod upstream;
