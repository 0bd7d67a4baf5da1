//! Sends each origin no more than it will take.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use std::time::Duration;
//! use tower::ServiceBuilder;
//! use tower_http_retry::{RetryLayer, ThrottleLayer};
//!
//! let throttle = ThrottleLayer::new().max_concurrency(16)?;
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .layer(throttle.clone())
//!     .timeout(Duration::from_secs(30)) // inside the throttle, so that queueing does not count
//!     .service(Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>());
//!
//! assert_eq!(throttle.state("https://api.example.com"), None);
//! # Ok::<(), tower_http_retry::SettingError>(())
//! ```
//!
//! With the defaults, an origin that has never pushed back is not delayed. After that:
//!
//! - **Holds.** When a failed response asks for a wait, requests with its credential and on its
//!   route stay back until it is over, or for 24 hours at most. The hold widens if others are
//!   turned away too. The queue is then released in order, at a pace.
//! - **Rate and concurrency.** Rejections, with or without `Retry-After`, teach the throttle the
//!   server's limit. It runs just below that, and now and then tries whether the limit has risen.
//! - **Quotas.** Headers such as `X-RateLimit-Remaining` are read on every response. Requests
//!   leave at full speed until those in flight would use up what is left. See [`Cost`].

mod allowance;
mod control;
mod cost;
mod direct;
mod feedback;
mod future;
mod gate;
mod holds;
mod layer;
mod lease;
mod origin;
mod origins;
mod outage;
mod pacer;
mod peers;
mod permit;
mod probe;
mod queue;
mod quotas;
mod recent;
mod refusal;
mod service;
mod settings;
#[cfg(feature = "redis")]
mod shared;
mod state;
mod suspects;
mod waiter;

pub use cost::Cost;
pub use future::ResponseFuture;
pub use layer::ThrottleLayer;
pub use service::Throttle;
pub use state::OriginState;

pub(crate) use direct::DirectPermit;
