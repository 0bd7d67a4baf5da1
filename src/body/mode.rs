//! The ways in which a retry gets its body.

use super::{ReplayBody, Resend};
use http::Request;
use http_body::Body;
use tower::BoxError;

/// How a [`RetryLayer`](crate::RetryLayer) gets a request body of type `B` for each attempt.
///
/// This trait is sealed: [`CloneBodies`] and [`ReplayBodies`] are its only implementations.
///
/// ```compile_fail
/// # use tower_http_retry::body::{BodyMode, CloneBodies};
/// struct Own;
/// impl BodyMode<Own> for CloneBodies {
///     type Body = ();
/// #   fn convert(&self, _: http::Request<Own>) -> http::Request<()> { http::Request::new(()) }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a request body of type `{B}` cannot be sent again in the mode `{Self}`",
    note = "for an `http_body::Body` that is not `Clone`, use `RetryLayer::new().replay_bodies(limit)`",
    note = "the body must be an `http_body::Body`, such as a `String` or a `Full<Bytes>`",
    note = "for a `Clone` body, use `RetryLayer::new()` without `replay_bodies`"
)]
pub trait BodyMode<B>: sealed::Sealed<B> {
    /// The body that the inner service receives.
    type Body: Resend;

    /// Gives the request a body that can be sent again.
    #[doc(hidden)]
    fn convert(&self, request: Request<B>) -> Request<Self::Body>;
}

pub(super) mod sealed {
    /// Without `B`, another crate could implement a mode for a body type of its own.
    pub trait Sealed<B> {}
    impl<B: super::Resend> Sealed<B> for super::CloneBodies {}
    impl<B: http_body::Body> Sealed<B> for super::ReplayBodies {}
}

/// The mode of [`RetryLayer::new`](crate::RetryLayer::new): each attempt gets a clone.
///
/// A body that is not `Clone` does not compile, and the message names `replay_bodies`:
///
/// ```compile_fail,E0277
/// # use tower::{Layer, ServiceExt};
/// # fn send(request: http::Request<hyper::body::Incoming>) {
/// # let client = tower::service_fn(|_| async { http::Response::builder().body(String::new()) });
/// let client = tower_http_retry::RetryLayer::new().layer(client);
/// let response = ServiceExt::oneshot(client, request);
/// # }
/// ```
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
    fn convert(&self, request: Request<B>) -> Request<B> {
        request
    }
}

/// The mode of [`RetryLayer::replay_bodies`](crate::RetryLayer::replay_bodies): a body is
/// recorded as it is sent.
///
/// ```
/// # use tower::{Layer, ServiceExt};
/// # fn send(request: http::Request<hyper::body::Incoming>) {
/// # let client = tower::service_fn(|_| async { http::Response::builder().body(String::new()) });
/// let client = tower_http_retry::RetryLayer::new().replay_bodies(1024).layer(client);
/// let response = ServiceExt::oneshot(client, request);
/// # }
/// ```
///
/// The inner service has to take a [`ReplayBody`], and not the body as it came:
///
/// ```compile_fail,E0277
/// # use tower::{Layer, ServiceExt};
/// # use hyper::body::Incoming;
/// # fn send(request: http::Request<Incoming>) {
/// let client = tower::service_fn(|_: http::Request<Incoming>| async {
///     http::Response::builder().body(String::new())
/// });
/// let client = tower_http_retry::RetryLayer::new().replay_bodies(1024).layer(client);
/// let response = ServiceExt::oneshot(client, request);
/// # }
/// ```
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
impl<B: Body<Error: Into<BoxError>>> BodyMode<B> for ReplayBodies {
    type Body = ReplayBody<B>;

    fn convert(&self, request: Request<B>) -> Request<Self::Body> {
        let (head, body) = request.into_parts();
        let body = ReplayBody::recording(body, self.limit, &head.extensions);
        Request::from_parts(head, body)
    }
}
