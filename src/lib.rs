//! HTTP retries for tower, hyper, axum and reqwest, and the layers that go with them.
//!
//! ```no_run
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http_retry::StandardLayer;
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let hyper = Client::builder(TokioExecutor::new()).build_http();
//! let client = ServiceBuilder::new().layer(StandardLayer::new()).service(hyper);
//! let request = http::Request::get("http://localhost:3000/").body(String::new())?;
//! let response = client.oneshot(request).await?;
//! # Ok(())
//! # }
//! ```
//!
//! - A request that may have had an effect is sent again only if it is idempotent.
//! - Nothing returns to a server before the time that it named.
//! - A cut body, a block page or a missing page is never passed off as a complete result.
//!
//! | To | Use | Feature |
//! |---|---|---|
//! | Get retries, a breaker, a throttle and timeouts | [`StandardLayer`] | |
//! | Only retry | [`RetryLayer`], or [`Backoff`] in a loop of your own | |
//! | Stay within a rate limit | [`ThrottleLayer`] | |
//! | Leave a failing origin alone | [`BreakerLayer`] | |
//! | Use several replicas | [`FailoverLayer`] | |
//! | Cut the slowest answers short | [`HedgeLayer`] | |
//! | Sign each attempt, or refresh a token | [`PrepareLayer`] | |
//! | Call an LLM API | [`StandardLayer::llm`] | |
//! | Follow a gRPC service config | `grpc` | `grpc` |
//! | Retry a streaming upload | [`body`] | |
//! | Retry or resume a cut response | [`BufferResponseLayer`], [`ResumeLayer`] | |
//! | Detect block pages | `BlockLayer` | `block` |
//! | Read every page of a list | `paginate` | `paginate` |
//! | Share state between processes | `store` | `redis` |
//! | Read the settings from a file | `config` | `config` |
//! | Use reqwest | `reqwest` | `reqwest`, `reqwest-middleware` |
//!
//! The feature `metrics` reports to the `metrics` crate. The default features, `hyper-util`, `h2`
//! and `rustls`, teach the classifier those libraries' errors. An error that it does not know is
//! not retried. The layers need tokio's timer.
//!
//! The manual is in the `docs` folder of the source.
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod backoff;
#[cfg(feature = "block")]
pub mod block;
pub mod body;
pub mod breaker;
pub mod buffer;
pub mod classify;
#[cfg(feature = "config")]
pub mod config;
pub mod failover;
#[cfg(feature = "grpc")]
pub mod grpc;
pub mod hedge;
pub mod hint;
#[cfg(feature = "paginate")]
pub mod paginate;
pub mod prepare;
#[cfg(feature = "reqwest")]
pub mod reqwest;
pub mod resume;
pub mod retry;
pub mod standard;
#[cfg(feature = "redis")]
pub mod store;
pub mod throttle;

mod attempt;
mod error;
mod telemetry;
mod util;

pub use attempt::ErrorKind;
pub use backoff::Backoff;
#[cfg(feature = "block")]
pub use block::BlockLayer;
pub use breaker::BreakerLayer;
pub use buffer::BufferResponseLayer;
pub use error::Error;
pub use failover::FailoverLayer;
pub use hedge::HedgeLayer;
pub use prepare::PrepareLayer;
pub use resume::ResumeLayer;
pub use retry::{History, RetryLayer};
pub use standard::{BoxClient, StandardLayer};
pub use throttle::ThrottleLayer;
pub use util::SettingError;

/// Compiles the code in the README and the manual.
#[cfg(all(
    doctest,
    feature = "block",
    feature = "config",
    feature = "paginate",
    feature = "redis",
    feature = "reqwest-middleware"
))]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/retries.md")]
    mod retries {}
    #[doc = include_str!("../docs/layer-order.md")]
    mod layer_order {}
    #[doc = include_str!("../docs/throttling.md")]
    mod throttling {}
    #[doc = include_str!("../docs/redis.md")]
    mod redis {}
    #[doc = include_str!("../docs/bodies.md")]
    mod bodies {}
    #[doc = include_str!("../docs/block-pages.md")]
    mod block_pages {}
    #[doc = include_str!("../docs/pagination.md")]
    mod pagination {}
    #[doc = include_str!("../docs/clients.md")]
    mod clients {}
    #[doc = include_str!("../docs/migrating.md")]
    mod migrating {}
    #[doc = include_str!("../docs/replicas.md")]
    mod replicas {}
    #[doc = include_str!("../docs/hooks.md")]
    mod hooks {}
    #[doc = include_str!("../docs/llm.md")]
    mod llm {}
    #[doc = include_str!("../docs/configuration.md")]
    mod configuration {}
}
