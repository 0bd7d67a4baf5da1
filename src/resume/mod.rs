//! Continues a cut or stalled download with `Range` and `If-Range`, as one unbroken body.
//!
//! Put the layer outside the retry layer, and inside decompression, because ranges count encoded
//! bytes:
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::{BodyExt, Empty};
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http::decompression::DecompressionLayer;
//! use tower_http_retry::{RetryLayer, resume::ResumeLayer};
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let client = ServiceBuilder::new()
//!     .layer(DecompressionLayer::new())
//!     .layer(ResumeLayer::new())
//!     .layer(RetryLayer::new())
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//!
//! let request = http::Request::get("http://localhost:3000/big.iso").body(Empty::<Bytes>::new())?;
//! let mut body = client.oneshot(request).await?.into_body();
//! while let Some(frame) = body.frame().await {
//!     let frame = frame?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # What is resumed
//!
//! A 200, or a 206 of a single range, that answers a GET without a body and has a strong
//! validator: a strong `ETag`, or else no `ETag` and a `Last-Modified` at least 60 s before `Date`.
//!
//! A reply is accepted only if it repeats that validator, agrees on the `Content-Encoding` and the
//! total size, and leaves no gap. Bytes that the caller already has are skipped, so a server that
//! ignores `Range` works too. Any other reply is a body error: two versions are never spliced.
//!
//! # What is not
//!
//! - An HTTP/1 body with neither a length nor chunks ends when its connection closes, so a cut in
//!   one cannot be detected.
//! - A body that was resumed has no trailers, because those of a later reply may describe only
//!   its part.

mod body;
mod download;
mod event;
mod future;
mod layer;
mod part;
mod progress;
mod range;
mod service;
mod settings;
mod version;

pub use body::ResumeBody;
pub use event::ResumeEvent;
pub use future::ResponseFuture;
pub use layer::ResumeLayer;
pub use service::Resume;
