//! How long to wait between attempts, and a future that waits.
//!
//! [`Backoff`] serves a hand-written loop as well as it serves the layers:
//!
//! ```
//! use tower_http_retry::Backoff;
//! # use std::time::Duration;
//! # async fn send() -> http::Response<()> {
//! #     http::Response::builder().status(429).header("retry-after", "2").body(()).unwrap()
//! # }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! for attempt in 1..=3 {
//!     let response = send().await;
//!     if response.status() != 429 {
//!         break;
//!     }
//!     let backoff = Backoff::new(response.headers(), attempt);
//!     if backoff.duration() > Duration::from_secs(60) {
//!         break;
//!     }
//!     backoff.await;
//! }
//! # }
//! ```

mod future;
mod jitter;
mod retries;
mod schedule;

pub use future::Backoff;
pub use jitter::Jitter;
pub use retries::{GiveUp, Retries};
pub use schedule::Schedule;

/// The longest wait that a server may name, and the longest outage that is waited out, by default.
pub const MAX_RETRY_AFTER: std::time::Duration = crate::hint::MAX_WAIT;
