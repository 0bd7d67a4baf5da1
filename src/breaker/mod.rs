//! Stops sending to an origin that is down, and notices when it is back.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::ServiceBuilder;
//! use tower_http_retry::{BreakerLayer, RetryLayer};
//!
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .layer(BreakerLayer::new().failure_threshold(20)?)
//!     .service(Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>());
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! Ten failures in a row open a circuit: connection errors, timeouts, 500, 502 to 504, 520 to 524
//! and 529. Any other response, a 429 too, shows that the origin is up. The circuit covers what the
//! failures have in common, from one route up to the whole origin. So one broken URL can open it
//! for the other URLs of its route, until one of them succeeds as a probe. A failed connection
//! counts for the whole origin, even if an inner client was following a redirect to another host.
//!
//! An open circuit refuses requests with an error that counts as never sent and
//! [carries its time](crate::Error::retry_after). After a second it lets one probe through. If
//! that fails, the interval doubles, up to 15 seconds. Any success closes the circuit.

mod circuit;
mod circuits;
mod future;
mod layer;
mod origin;
mod service;
mod settings;

pub use circuit::CircuitState;
pub use future::ResponseFuture;
pub use layer::BreakerLayer;
pub use service::Breaker;
