//! Reads small responses whole, so that a cut or stalled body is retried like any failed attempt.
//!
//! Put the layer inside the retry layer, whose classifiers can then read the body too:
//!
//! ```
//! use bytes::Bytes;
//! use http_body_util::Empty;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http_retry::{RetryLayer, buffer::BufferResponseLayer, classify::Verdict};
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let retry = RetryLayer::new().classify_response(|response| {
//!     let text = std::str::from_utf8(response.body()?).ok()?;
//!     (response.status() == 429 && text.contains("insufficient_quota")).then(Verdict::stop)
//! });
//! let client = ServiceBuilder::new()
//!     .layer(retry)
//!     .layer(BufferResponseLayer::new(1024 * 1024))
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//!
//! let request = http::Request::get("http://localhost:3000/").body(Empty::<Bytes>::new())?;
//! let response = client.oneshot(request).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | Response | Result |
//! |---|---|
//! | Complete within the limit | The response, and [`body`](crate::classify::ResponseView::body) for classifiers |
//! | Over the limit | The response, with what was read and then the rest, unchanged |
//! | A 2xx, cut or stalled | An error of the class [`MaybeProcessed`](crate::classify::ErrorClass::MaybeProcessed) |
//! | Any other status, cut or stalled | The response, with what was read and then the error |
//! | To HEAD or CONNECT; 1xx, 204, 304; an event stream; gRPC | The response at once |
//!
//! Inside a [`ResumeLayer`](crate::resume::ResumeLayer), a cut 2xx that can be continued is left
//! to that layer, so that what has arrived is not fetched again.
//!
//! An HTTP/1 body with neither a length nor chunks ends when its connection closes, so a cut in
//! one cannot be detected.

mod body;
mod future;
mod layer;
mod reading;
mod service;
mod settings;

pub use body::BufferedBody;
pub use future::ResponseFuture;
pub use layer::BufferResponseLayer;
pub use service::BufferResponse;

pub(crate) use {reading::End, reading::Reading, settings::Settings};
