//! The settings of a [`StandardLayer`](crate::StandardLayer), read from any format that serde has.
//!
//! ```
//! use tower_http_retry::config::Config;
//!
//! let config: Config = toml::from_str(
//!     r#"
//!     [retry]
//!     max_retries = 2
//!     deadline = "1m 30s"
//!
//!     [timeouts]
//!     attempt = "1.5s"
//!     idle = "off"
//!     "#,
//! )?;
//! let layer = config.layer()?;
//! # Ok::<(), tower::BoxError>(())
//! ```
//!
//! Every key is optional. [The manual](crate::_documentation::configuration) lists them.

mod document;
mod limits;
mod replicas;
mod retry;
mod values;

pub use document::Config;
