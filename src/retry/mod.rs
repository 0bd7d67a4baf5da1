//! Sends a request again when that is safe and may help.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use std::time::Duration;
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http_retry::{History, RetryLayer};
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .timeout(Duration::from_secs(10)) // for each attempt
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//!
//! let request = http::Request::get("http://localhost:3000/").body(Empty::<Bytes>::new())?;
//! let response = client.oneshot(request).await?;
//! if let Some(history) = History::of(&response) {
//!     println!("{}: {history}", response.status());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # Defaults
//!
//! - **Failures:** 408, 429, 500, 502, 503, 504, 520 to 524, 529, a 403 whose headers show a rate limit,
//!   connection errors and timeouts. `x-should-retry` and `Stripe-Should-Retry` override the
//!   status of a failed response.
//! - **Requests:** those with an idempotent method or an `Idempotency-Key`, and any that was
//!   provably never sent.
//! - **Waits:** what the server [asks for](crate::hint::retry_after), up to 120 s, or else the
//!   default [`Schedule`](crate::backoff::Schedule). Five attempts in all.
//!
//! A wait delays only the request that met it. To hold others back too, add a
//! [throttle](crate::throttle).
//!
//! When retries run out, the last response is returned as `Ok`, with its body untouched.

mod decide;
mod drain;
mod driver;
mod layer;
mod policy;
mod run;
mod service;
mod settings;

pub use crate::attempt::{Activity, Attempt, History, IdempotencyKey, RetryOverride, Step, Stop};
pub use layer::RetryLayer;
pub use service::{ResponseFuture, Retry};
pub use settings::RetryEvent;

pub(crate) use driver::Driver;
pub(crate) use settings::Settings;
