//! HTTP retries for tower, hyper, axum and reqwest, and the layers that go with them.
//!
//! ```no_run
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{Layer, ServiceExt};
//! use tower_http_retry::StandardLayer;
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let hyper = Client::builder(TokioExecutor::new()).build(hyper_tls::HttpsConnector::new());
//! let client = StandardLayer::new().layer(hyper); // build it once, and clone it
//!
//! let request = http::Request::get("https://example.com/").body(String::new())?;
//! let response = client.clone().oneshot(request).await?;
//! # Ok(())
//! # }
//! ```
//!
//! - A request that may have had an effect is sent again only if a repeat is harmless.
//! - No retry leaves before the time that the server named. With a throttle, as in
//!   [`StandardLayer`], neither do other requests, while the server's answers show that it means them too.
//! - A cut body, a block page or a list with a gap or a double is never passed off as whole.
//!
//! | To | Use | Feature |
//! |---|---|---|
//! | Get retries, a breaker, a throttle and timeouts | [`StandardLayer`] | |
//! | Only retry | [`RetryLayer`], or [`Backoff`] in a loop of your own | |
//! | Stay within a rate limit | [`ThrottleLayer`] | |
//! | Leave a failing origin alone | [`BreakerLayer`] | |
//! | Use several replicas | [`FailoverLayer`] | |
//! | Send a second copy of a slow request | [`HedgeLayer`] | |
//! | Sign each attempt, or refresh a token | [`PrepareLayer`] | |
//! | Call an LLM API | [`StandardLayer::llm`] | |
//! | Keep a client in a struct's field | [`BoxClient`] | |
//! | Follow a gRPC service config | `grpc` | `grpc` |
//! | Retry a streaming upload | [`body`] | |
//! | Retry or resume a cut response | [`BufferResponseLayer`], [`ResumeLayer`] | |
//! | Detect block pages | `BlockLayer` | `block` |
//! | Read every page of a list | `paginate` | `paginate` |
//! | Share state between processes | `store` | `redis` |
//! | Read the settings from a file | `config` | `config` |
//! | Use reqwest | `reqwest::Stack::client` | `reqwest`, `reqwest-middleware` |
//!
//! The feature `metrics` reports to the `metrics` crate, and `test-util` lets a test build a
//! [`History`]. The default features, `hyper-util`, `h2` and `rustls`, teach the classifier those
//! libraries' errors. An error that it does not know is not retried. The layers need tokio's timer.
//!
//! [The manual](_documentation) starts with [recipes](_documentation::recipes), the
//! [terms](_documentation::terms) used here, and [why a request waited](_documentation::waiting).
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
pub mod redirect;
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
mod origin;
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

/// The manual. Start with the [recipes](_documentation::recipes) and the
/// [terms](_documentation::terms).
// Its code uses every feature, so it is tested only with all of them.
#[cfg(any(
    not(doctest),
    all(
        feature = "block",
        feature = "config",
        feature = "grpc",
        feature = "paginate",
        feature = "redis",
        feature = "reqwest-middleware",
        feature = "test-util"
    )
))]
#[cfg_attr(docsrs, doc(auto_cfg = false))]
pub mod _documentation {
    /// A label's first definition counts, so rustdoc's links win over those at the foot of a page.
    macro_rules! pages {
        ($($page:ident: $file:literal,)+) => {$(
            #[doc = include_str!("manual-links.md")]
            #[doc = include_str!(concat!("../docs/", $file))]
            pub mod $page {}
        )+};
    }

    pages! {
        benchmarks: "benchmarks.md",
        block_pages: "block-pages.md",
        bodies: "bodies.md",
        clients: "clients.md",
        configuration: "configuration.md",
        design: "design.md",
        grpc: "grpc.md",
        hooks: "hooks.md",
        layer_order: "layer-order.md",
        llm: "llm.md",
        migrating: "migrating.md",
        pagination: "pagination.md",
        recipes: "recipes.md",
        redis: "redis.md",
        replicas: "replicas.md",
        retries: "retries.md",
        telemetry: "telemetry.md",
        terms: "terms.md",
        throttling: "throttling.md",
        tool: "tool.md",
        waiting: "waiting.md",
    }

    #[cfg(doctest)]
    #[doc = include_str!("../README.md")]
    mod readme {}
}
