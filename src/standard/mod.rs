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
//! [breaker](crate::breaker), [throttle](crate::throttle), [classification](crate::classify),
//! [hooks](crate::prepare), timeouts. Each retry passes the breaker and waits its turn, and time in
//! the queue does not count towards the attempt timeout. Hedging, failover and hooks are off until they are given.

mod attempt_timer;
mod body;
mod boxed;
mod boxed_body;
mod event_stream;
mod first_event;
mod layer;
mod limits;
mod llm;
mod rejection;
mod sender;
mod service;
mod snapshot;
mod stack;
mod timed_response;
mod timeout;

pub use body::ResponseBody;
pub use boxed::BoxClient;
pub use boxed_body::BoxBody;
pub use layer::StandardLayer;
pub use service::{ResponseFuture, Standard};
pub use snapshot::OriginSnapshot;
