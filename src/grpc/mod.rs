//! Retries, hedging and retry throttling for a tonic channel, from a gRPC service config.
//!
//! ```no_run
//! use tonic::transport::Endpoint;
//! use tower::Layer;
//! use tower_http_retry::grpc::GrpcLayer;
//!
//! let layer = GrpcLayer::from_service_config(&std::fs::read_to_string("service_config.json")?)?;
//! let channel = layer.layer(Endpoint::from_static("http://localhost:50051").connect_lazy());
//! let client = tonic::client::Grpc::new(channel); // or a generated client's `new`
//! # Ok::<(), tower::BoxError>(())
//! ```
//!
//! [The manual](crate::_documentation::grpc) has the config's fields, and how to add the breaker
//! and the throttle.

mod call;
mod config;
mod layer;
mod plan;
mod response_body;
mod status;

pub use layer::{Grpc, GrpcLayer, ResponseFuture};
pub use status::{GrpcClassifier, to_status};
