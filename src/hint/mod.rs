//! Reads how long a server asked its client to wait.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//! use tower_http_retry::hint;
//!
//! let mut headers = http::HeaderMap::new();
//! headers.insert("retry-after", "1.5".parse()?);
//! assert_eq!(hint::retry_after(&headers, SystemTime::now()), Some(Duration::from_millis(1500)));
//! # Ok::<(), http::header::InvalidHeaderValue>(())
//! ```

mod amount;
mod body;
mod date;
mod family;
mod ietf;
mod moment;
mod name;
mod quota;
mod values;
mod wait;

pub use wait::retry_after;

pub(crate) use body::{MAX_BODY_SIZE, read_body};
pub(crate) use date::unix_time;
pub(crate) use quota::Quota;
pub(crate) use wait::{after_success, has_quota_header, likeliest_reset, quotas, shows_rate_limit};
