#![doc = include_str!("../../docs/grpc.md")]

mod call;
mod classifier;
mod config;
mod failure;
mod field;
mod layer;
mod plan;
mod policy;
mod request_body;
mod response_body;
mod service;
mod status;
mod timeout;
mod tokens;

pub use classifier::GrpcClassifier;
pub use layer::GrpcLayer;
pub use service::Grpc;
pub use status::to_status;
