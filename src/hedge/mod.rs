//! Sends a second copy of a request whose answer is late, and takes the first good answer.
//!
//! ```
//! use std::time::Duration;
//! use tower_http_retry::{StandardLayer, hedge::HedgeLayer};
//!
//! let learned = StandardLayer::new().hedge(HedgeLayer::new());
//! let fixed = StandardLayer::new().hedge(HedgeLayer::new().delay(Duration::from_millis(50)));
//! ```
//!
//! - Only idempotent requests are hedged, and a streamed body only once it is recorded whole.
//! - A success wins, and the other copy is cancelled. A failure waits for the other copy, unless it
//!   is the first copy's final answer to a read, such as a 404.
//! - A hedge never waits: not for a hold, a throttle's queue or a service that is not ready.
//! - With a [`FailoverLayer`](crate::failover::FailoverLayer) further in, it goes to another
//!   endpoint if one is free.
//! - Each origin gets at most 5 hedges for 100 idempotent requests, so one that is slow for all
//!   gets little extra load.
//!
//! In a stack of your own, put the layer just inside the retry layer.

mod future;
mod latencies;
mod layer;
mod origins;
mod service;

pub use future::ResponseFuture;
pub use layer::HedgeLayer;
pub use service::Hedge;
