//! Borrowed access to the error types that a `Policy` can meet.

use std::error::Error as StdError;

/// An error type that [`RetryLayer`](crate::RetryLayer) can inspect when it is used as a
/// [`Policy`](tower::retry::Policy).
///
/// A policy only borrows the error, and no standard trait covers both concrete errors and
/// [`BoxError`](tower::BoxError). Implement this one for an error type of your own, or put
/// `.map_err(BoxError::from)` inside the policy.
#[diagnostic::on_unimplemented(
    message = "`RetryLayer` cannot inspect `{Self}` when it is used as a `Policy`",
    note = "use `.layer(RetryLayer::new())`, or put `.map_err(tower::BoxError::from)` inside `.retry(..)`"
)]
pub trait AsError: 'static {
    /// The error, with its chain of sources.
    fn as_error(&self) -> &(dyn StdError + 'static);
}

impl AsError for tower::BoxError {
    fn as_error(&self) -> &(dyn StdError + 'static) {
        &**self
    }
}

macro_rules! as_itself {
    ($($(#[$condition:meta])? $error:ty),* $(,)?) => {$(
        $(#[$condition])?
        impl AsError for $error {
            fn as_error(&self) -> &(dyn StdError + 'static) {
                self
            }
        }
    )*};
}

as_itself! {
    super::Error,
    std::convert::Infallible,
    std::io::Error,
    #[cfg(feature = "hyper")] hyper::Error,
    #[cfg(feature = "hyper-util")] hyper_util::client::legacy::Error,
    #[cfg(feature = "reqwest")] reqwest::Error,
}
