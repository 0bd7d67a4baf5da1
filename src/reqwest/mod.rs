//! The layers around a reqwest 0.13 client.
//!
//! A [`Stack`] holds the layers, and [`Stack::client`] puts a reqwest client inside them. Build it
//! once, since it keeps what the layers learn. Requests are built as before, and a
//! `reqwest::Response` comes back:
//!
//! ```
//! use reqwest::redirect::Policy;
//! use tower_http_retry::{History, StandardLayer, reqwest::Stack};
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let builder = reqwest::Client::builder().user_agent("shop/1.0");
//! let client = Stack::new(StandardLayer::new()).client(builder, Policy::default())?;
//! let response = client.send(|http| http.post("http://localhost:3000/orders").json(&[7])).await?;
//! if let Some(history) = response.extensions().get::<History>() {
//!     println!("{}: {history}", response.status());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # A client built elsewhere
//!
//! [`Stack::send`] takes a request of any client. With the feature `reqwest-middleware`, a `Stack`
//! is also a middleware. Such a client does not say where its redirects lead, so a write whose
//! connection was refused is not retried, and a request with a secret header of its own follows no
//! redirect. [The manual](crate::_documentation::clients#a-client-built-elsewhere) has the details.

mod body;
#[cfg(feature = "reqwest-middleware")]
mod middleware;
mod redirects;
mod stack;
mod transport;

pub use body::RequestBody;
pub use stack::{Client, Stack};
pub use transport::Transport;
