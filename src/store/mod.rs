//! Shares state between processes through Redis.
//!
//! Without a store, each process keeps what it learns in memory. Give the same URL and namespace
//! to several processes, and they slow down and stop together:
//!
//! ```
//! use tower_http_retry::store::RedisStore;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), tower_http_retry::SettingError> {
//! let store = RedisStore::new("redis://localhost:6379", "nightly-crawl")?;
//! // Hand clones to the throttle and the block counters, and make requests. Then:
//! if !store.flush().await {
//!     eprintln!("the last counts did not reach Redis");
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Requests never wait for Redis: they use local state, which the store's own thread exchanges.
//! While Redis is slow or down they go on alone, one warning is logged, and sharing resumes by
//! itself. [The manual](crate::_documentation::redis) lists the keys.

mod connection;
mod key;
mod redis_store;
mod sharing;
mod thread;
mod url;
mod worker;

pub use redis_store::RedisStore;

pub(crate) use {connection::script, sharing::Sharing};
