//! The layers around a reqwest 0.13 client.
//!
//! A [`Stack`] holds the layers and what they learn, so build it once. Requests are built as
//! before, and a `reqwest::Response` comes back:
//!
//! ```
//! use tower_http_retry::{History, StandardLayer, reqwest::Stack};
//!
//! # async fn run(client: reqwest::Client) -> Result<(), tower::BoxError> {
//! let stack = Stack::new(StandardLayer::new());
//! let response = stack.send(client.put("http://localhost:3000/tags").json(&["new"])).await?;
//! if let Some(history) = response.extensions().get::<History>() {
//!     println!("{}: {history}", response.status());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! With the feature `reqwest-middleware`, a `Stack` is also a middleware, for
//! `.with(Stack::new(RetryLayer::new()))`.
//!
//! # Redirects
//!
//! reqwest follows redirects inside the layers and does not say which hop failed. A refused
//! connection may therefore come after a POST that was processed, and is retried only for an
//! idempotent request. A [`Client`], which [`Stack::client`] builds, can tell, and retries any
//! request whose first hop was never sent.
//!
//! [`retry_writes_on_429`](crate::RetryLayer::retry_writes_on_429) does not apply to a 429 from
//! another URL. Only a [`Client`] sees a redirect back to the same URL. No redirect is seen in a
//! response that a block layer has flagged.

mod body;
mod client;
mod failure;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
mod redirects;
#[cfg(feature = "reqwest-middleware")]
mod relay;
mod stack;
mod transport;

pub use body::RequestBody;
pub use client::Client;
pub use stack::Stack;
pub use transport::Transport;
