//! Tells block pages from content: rate limits, challenges and login walls, even with status 200.
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Full;
//! use tower::{BoxError, ServiceBuilder, ServiceExt};
//! use tower_http_retry::RetryLayer;
//! use tower_http_retry::block::{Advice, BlockLayer, Counters};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), BoxError> {
//! # let site = tower::service_fn(|_| async {
//! #     Ok::<_, BoxError>(http::Response::new(Full::<Bytes>::from("Are you a robot?")))
//! # });
//! let counters = Counters::new();
//! let block = BlockLayer::new().on_match("Are you a robot:200")?.max_retries(2);
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .layer(block.counters(counters.clone()))
//!     .service(site);
//!
//! let request = http::Request::get("https://example.com/").body(Full::<Bytes>::default())?;
//! let error = client.oneshot(request).await.unwrap_err();
//! assert_eq!(error.blocked().unwrap().advice(), Advice::AskPermission);
//! assert_eq!(counters.snapshot().overall().total(), 3);
//! # Ok(())
//! # }
//! ```
//!
//! A flagged response becomes an [`Error`](crate::Error), so it cannot be taken for content. The
//! layer belongs inside the retry layer and the throttle, which act on that error, and outside
//! decompression, because rules need decoded text. It does nothing to get around a block.
//!
//! [The manual](crate::_documentation::block_pages) lists the built-in rules and the limits.

mod blocked;
mod built_in;
mod counters;
mod detector;
mod layer;

pub use blocked::{Advice, Blocked, Rule};
pub use counters::{Counters, CountersBuilder, Interrupt, Lane, Snapshot, Tally};
pub use layer::{Block, BlockLayer, ResponseBody, ResponseFuture};
