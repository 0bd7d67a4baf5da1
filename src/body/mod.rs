//! Request bodies that can be sent again.
//!
//! [`RetryLayer::new`](crate::RetryLayer::new) takes bodies that are `Clone`. For any other, such
//! as a stream or a body that a proxy received, turn replay on:
//!
//! ```
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::{ServiceBuilder, ServiceExt};
//! use tower_http_retry::RetryLayer;
//!
//! # async fn forward(request: http::Request<hyper::body::Incoming>) -> Result<(), tower::BoxError> {
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new().replay_bodies(1024 * 1024))
//!     .service(Client::builder(TokioExecutor::new()).build_http());
//! let response = client.oneshot(request).await?;
//! # Ok(())
//! # }
//! ```

mod frames;
mod mode;
mod progress;
mod remake;
mod replay;
mod replay_buffer;
mod resend;

pub use mode::{BodyMode, CloneBodies, ReplayBodies};
pub use remake::RemakeBody;
pub use replay::ReplayBody;

pub(crate) use frames::{RemainingBytes, Stall, method_gets_body, status_has_body};
pub(crate) use frames::{append_within, ended_early, into_bytes, plus};
pub(crate) use progress::{Progress, Upload};
#[cfg(feature = "grpc")]
pub(crate) use replay::{ReaderId, Recording};
pub(crate) use resend::{Carried, Resend, collect};
