//! The two ways in which a retry gets its body.

use super::{ReplayBody, Resend};
use http::Extensions;
use http_body::Body;

/// How a [`RetryLayer`](crate::RetryLayer) gets a request body of type `B` for each attempt.
///
/// This trait is sealed: [`CloneBodies`] and [`ReplayBodies`] are its only implementations.
///
/// ```compile_fail
/// # use tower_http_retry::body::{BodyMode, CloneBodies};
/// struct Own;
/// impl BodyMode<Own> for CloneBodies {
///     type Body = ();
/// #   fn split(&self, _: Own, _: &http::Extensions) -> ((), ()) { ((), ()) }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a request body of type `{B}` cannot be sent again in the mode `{Self}`",
    note = "for an `http_body::Body` that is not `Clone`, use `RetryLayer::new().replay_bodies(limit)`",
    note = "for a `Clone` body, use `RetryLayer::new()` without `replay_bodies`"
)]
pub trait BodyMode<B>: sealed::Sealed<B> {
    /// The body that the inner service receives.
    type Body: Resend;

    /// The body of the first attempt, and a spare to rewind.
    #[doc(hidden)]
    fn split(&self, body: B, request: &Extensions) -> (Self::Body, Self::Body);
}

pub(super) mod sealed {
    /// Without `B`, another crate could implement a mode for a body type of its own.
    pub trait Sealed<B> {}
    impl<B: super::Resend> Sealed<B> for super::CloneBodies {}
    impl<B: http_body::Body> Sealed<B> for super::ReplayBodies {}
}

/// The mode of [`RetryLayer::new`](crate::RetryLayer::new): each attempt gets a clone.
#[derive(Clone, Copy, Debug)]
pub struct CloneBodies(());

impl CloneBodies {
    pub(crate) const fn new() -> Self {
        Self(())
    }
}

#[diagnostic::do_not_recommend]
impl<B: Resend> BodyMode<B> for CloneBodies {
    type Body = B;

    #[inline]
    fn split(&self, body: B, request: &Extensions) -> (B, B) {
        body.split(request)
    }
}

/// The mode of [`RetryLayer::replay_bodies`](crate::RetryLayer::replay_bodies): a body is
/// recorded as it is sent.
#[derive(Clone, Copy, Debug)]
pub struct ReplayBodies {
    limit: usize,
}

impl ReplayBodies {
    pub(crate) const fn new(limit: usize) -> Self {
        Self { limit }
    }
}

#[diagnostic::do_not_recommend]
impl<B: Body> BodyMode<B> for ReplayBodies {
    type Body = ReplayBody<B>;

    fn split(&self, body: B, request: &Extensions) -> (Self::Body, Self::Body) {
        ReplayBody::pair(body, self.limit, request.get())
    }
}
