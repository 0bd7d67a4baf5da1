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
//! let mut orders = Paginator::new(client, endpoint, Next::cursor("/next_cursor", "cursor")?)
//!     .items_at("/orders")?
//!     .items::<Order>();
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

mod body;
mod checkpoint;
mod credentials;
mod document;
mod endpoint;
mod error;
mod escapes;
mod excerpt;
mod fetch;
mod fingerprint;
mod graphql;
mod items;
mod json;
mod link;
mod next;
mod origins;
mod pager;
mod pages;
mod paginator;
mod pointer;
mod query;
mod reader;
mod settings;
mod signs;
mod step;
mod strategy;
mod total;
mod view;

pub use body::JsonBody;
pub use checkpoint::Checkpoint;
pub use endpoint::Endpoint;
pub use error::{Error, ErrorKind};
pub use graphql::classify_graphql;
pub use items::Items;
pub use json::get_json;
pub use link::next_link;
pub use next::Next;
pub use pages::{Page, Pages};
pub use paginator::Paginator;
pub use signs::CompletenessCheck;
pub use step::Step;
pub use strategy::ParamLocation;
pub use view::PageView;
