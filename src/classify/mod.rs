//! Reads each attempt once, for all layers.
//!
//! An attempt's [`Outcome`] says whether to retry, what the breaker and the throttle learn, and
//! how long the server wants its client to wait. A classifier changes the built-in reading:
//!
//! ```
//! use tower_http_retry::StandardLayer;
//! use tower_http_retry::classify::{AttemptResult, Load, Outcome, Verdict};
//!
//! // This API reports its rate limit with a 400.
//! let layer = StandardLayer::new().classify(|result: AttemptResult<'_>, default: Outcome| {
//!     match result.response() {
//!         Some(response) if response.headers().contains_key("x-throttled") => {
//!             default.with_verdict(Verdict::retry_unprocessed()).with_load(Load::Rejected)
//!         }
//!         _ => default,
//!     }
//! });
//! ```
//!
//! In a stack of your own, put a [`ClassifyLayer`] inside the layers that are to follow it. Where
//! a verdict is all that you have to say, a rule is shorter:
//!
//! ```
//! use tower_http_retry::{RetryLayer, classify::Verdict};
//!
//! let layer = RetryLayer::new().classify_response(|response| {
//!     let is_locked = response.status() == 409 && response.headers().contains_key("x-lock-owner");
//!     is_locked.then(Verdict::retry)
//! });
//! ```

mod built_in;
mod layer;
mod rules;

pub use crate::attempt::{AttemptResult, ErrorClass, Health, Load, Outcome, ResponseView, Verdict};
pub use crate::error::AsError;
pub use layer::{Classified, ClassifyLayer, ResponseFuture};
pub use rules::Classify;

pub(crate) use built_in::{asked_wait, cut_short};
pub(crate) use rules::Rules;
