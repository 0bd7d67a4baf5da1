//! The two ways in which a retry gets its body.

use super::ReplayBody;
use crate::attempt::Stop;
use http::Extensions;
use http_body::Body;

/// How a [`RetryLayer`](crate::RetryLayer) gets a request body of type `B` for each attempt.
///
/// This trait is sealed: [`CloneBodies`] and [`ReplayBodies`] are its only implementations.
///
/// ```compile_fail
/// # use tower_http_retry::{body::{BodyMode, CloneBodies}, retry::Stop};
/// struct Own;
/// impl BodyMode<Own> for CloneBodies {
///     type Body = ();
/// #   fn split(&self, _: Own, _: &http::Extensions) -> ((), ()) { ((), ()) }
/// #   fn rewind(_: &()) -> Result<(), Stop> { Ok(()) }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a request body of type `{B}` cannot be sent again in the mode `{Self}`",
    note = "for an `http_body::Body` that is not `Clone`, use `RetryLayer::new().replay_bodies(limit)`",
    note = "for a `Clone` body, use `RetryLayer::new()` without `replay_bodies`"
)]
pub trait BodyMode<B>: sealed::Sealed<B> {
    /// The body that the inner service receives.
    type Body;

    /// The body of the first attempt, and a spare to rewind.
    #[doc(hidden)]
    fn split(&self, body: B, request: &Extensions) -> (Self::Body, Self::Body);

    /// The body of the next attempt.
    #[doc(hidden)]
    fn rewind(spare: &Self::Body) -> Result<Self::Body, Stop>;
}

pub(super) mod sealed {
    use super::{Extensions, Stop};

    /// A body that [`CloneBodies`](super::CloneBodies) can send again. A second impl of `BodyMode`
    /// in its place would stop rustc from inferring body types once its feature was turned on.
    pub trait Resend: Sized {
        fn split(self, request: &Extensions) -> (Self, Self);
        fn rewind(&self) -> Result<Self, Stop>;
    }

    impl<B: Clone> Resend for B {
        #[inline]
        fn split(self, _: &Extensions) -> (B, B) {
            let spare = self.clone();
            (self, spare)
        }

        fn rewind(&self) -> Result<B, Stop> {
            Ok(self.clone())
        }
    }

    /// Without `B`, another crate could implement a mode for a body type of its own.
    pub trait Sealed<B> {}
    impl<B: Resend> Sealed<B> for super::CloneBodies {}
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
impl<B: sealed::Resend> BodyMode<B> for CloneBodies {
    type Body = B;

    #[inline]
    fn split(&self, body: B, request: &Extensions) -> (B, B) {
        body.split(request)
    }

    fn rewind(spare: &B) -> Result<B, Stop> {
        spare.rewind()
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

    fn rewind(spare: &Self::Body) -> Result<Self::Body, Stop> {
        spare.rewind()
    }
}
