//! Sends each request to the first of several endpoints that will take it.
//!
//! ```
//! use http::{HeaderValue, header::AUTHORIZATION};
//! use tower_http_retry::StandardLayer;
//! use tower_http_retry::failover::{Endpoint, FailoverLayer};
//!
//! let layer = StandardLayer::new().failover(FailoverLayer::new([
//!     Endpoint::new("https://eu.example.com")?,
//!     Endpoint::new("https://us.example.com")?
//!         .credential(AUTHORIZATION, HeaderValue::from_static("Bearer us-token")),
//! ])?);
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! The layer takes requests that name one of its endpoints, or only a path. Others pass untouched.
//!
//! Every attempt starts at the first endpoint, so traffic returns there when it is back. It moves
//! on, with no backoff, from one that is held, down, failing or overloaded. A write moves on only
//! if it is idempotent or was not processed. A wait applies to the endpoint that named it.
//!
//! If none takes the request, it waits in the throttle for the one that is free first, or the
//! retry layer gets the failure with the shortest wait.
//!
//! In a stack of your own, put the layer inside the retry layer and outside the breaker and the
//! throttle. Without a breaker, each request tries a dead endpoint again.

mod endpoint;
mod future;
mod layer;
mod pool;
mod service;
mod setbacks;
mod walk;

pub use endpoint::Endpoint;
pub use future::ResponseFuture;
pub use layer::FailoverLayer;
pub use service::Failover;
