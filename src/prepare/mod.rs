//! Work that each attempt needs: a signature, a time stamp, a fresh token.
//!
//! A hook runs after all queueing, just before the send, and may change the request's head:
//!
//! ```
//! use tower_http_retry::StandardLayer;
//! use tower_http_retry::prepare::{Outgoing, PrepareLayer};
//!
//! # async fn sign(_: &http::request::Parts, _: Option<&[u8]>) -> Result<http::HeaderValue, tower::BoxError> { todo!() }
//! let signing = PrepareLayer::new().hook(|mut attempt: Outgoing| async move {
//!     let signature = sign(attempt.head(), attempt.body()).await?;
//!     attempt.head_mut().headers.insert("x-signature", signature);
//!     Ok(attempt)
//! });
//! let layer = StandardLayer::new().prepare(signing);
//! ```
//!
//! Each attempt starts from the caller's head, so nothing that a hook adds piles up. A [`Token`]
//! is the ready-made hook for credentials that expire.
//!
//! In a stack of your own, put the layer inside the retry layer and the throttle.

mod future;
mod layer;
mod outgoing;
mod service;
mod steps;
mod token;

pub use future::ResponseFuture;
pub use layer::PrepareLayer;
pub use outgoing::Outgoing;
pub use service::Prepare;
pub use token::Token;
