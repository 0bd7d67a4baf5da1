//! The common layers, stacked in the right order.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::client::legacy::{Client, connect::HttpConnector};
//! use hyper_util::rt::TokioExecutor;
//! use std::time::Duration;
//! use tower::Layer;
//! use tower_http_retry::{RetryLayer, StandardLayer, ThrottleLayer, standard::Standard};
//!
//! let client: Standard<Client<HttpConnector, Empty<Bytes>>> = StandardLayer::new()
//!     .retry(RetryLayer::new().deadline(Duration::from_secs(60)))
//!     .throttle(ThrottleLayer::new().rate(50, Duration::from_secs(1))?)
//!     .attempt_timeout(Duration::from_secs(10))
//!     .layer(Client::builder(TokioExecutor::new()).build_http());
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! Outermost first: [retry](crate::retry), [hedging](crate::hedge), [failover](crate::failover),
//! [hooks](crate::prepare), the [breaker](crate::breaker) and the [throttle](crate::throttle),
//! [classification](crate::classify), timeouts. Each retry passes the breaker and waits its turn,
//! and time in the queue does not count towards the attempt timeout. Hedging, failover and hooks
//! are off until they are given.

mod body;
mod boxed;
mod event_stream;
mod json;
mod layer;
mod llm;
mod send;
mod service;

pub use crate::origin::OriginSnapshot;
pub use body::ResponseBody;
pub use boxed::{BoxBody, BoxClient};
pub use layer::StandardLayer;
pub use service::{ResponseFuture, Standard};
