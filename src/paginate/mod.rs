//! Follows a paginated JSON API to its end: every item once and in order, or an error.
//!
//! ```
//! use futures_util::TryStreamExt;
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//! use tower::ServiceBuilder;
//! use tower_http_retry::RetryLayer;
//! use tower_http_retry::paginate::{Endpoint, Next, Paginator};
//!
//! #[derive(serde::Deserialize)]
//! struct Order {
//!     id: u64,
//! }
//!
//! # async fn run() -> Result<(), tower::BoxError> {
//! let client = ServiceBuilder::new()
//!     .layer(RetryLayer::new())
//!     .service(Client::builder(TokioExecutor::new()).build_http::<String>());
//!
//! let endpoint = Endpoint::new("http://localhost:3000/orders")?.query("status", "open");
//! let mut orders = Paginator::new(client, endpoint, Next::detect()).items::<Order>();
//! while let Some(order) = orders.try_next().await? {
//!     println!("{}", order.id);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! An [`Endpoint`] says what to ask for, a [`Next`] how one page leads to another, and a
//! [`Paginator`] joins them to a service. Retrying is that service's job. An [`Error`] ends the
//! stream, and carries the [`Checkpoint`] from which a new one goes on. For a single document
//! there is [`get_json`], and for searches and GraphQL [`Paginator::post`].
//!
//! # Pointers
//!
//! Fields are named by JSON pointer (RFC 6901), such as `/meta/next_cursor`. The empty pointer is
//! the whole body. In an array, `-` is the last element, so `/data/-/id` is the last item's id.

mod checkpoint;
mod detect;
mod doubles;
mod endpoint;
mod error;
mod failure;
mod fetch;
mod keys;
mod layout;
mod link;
mod next;
mod page;
mod pager;
mod paginator;
mod pointer;
mod secrets;
mod settings;
mod signs;
mod streams;

pub use checkpoint::Checkpoint;
pub use endpoint::Endpoint;
pub use error::{Error, ErrorKind};
pub use failure::classify_graphql;
pub use fetch::get_json;
pub use layout::Layout;
pub use link::next_link;
pub use next::{Next, ParamLocation, Step};
pub use page::PageView;
pub use paginator::Paginator;
pub use settings::JsonBody;
pub use signs::CompletenessCheck;
pub use streams::{Items, Page, Pages};
