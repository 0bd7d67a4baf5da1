//! Sends one attempt: through the layers, or directly while they would do nothing to it.
//!
//! A direct attempt is only counted as it leaves. Its route and credential are worked out
//! afterwards, from the retry layer's copy of its head, and only if its result calls for them.

use super::ResponseBody;
use super::stack::{Layers, StackFuture};
use super::timeout::TimeoutFuture;
use crate::attempt::{Resent, Snapshot};
use crate::body::{Carried, Resend};
use crate::error::Error;
use crate::retry::{Sender, Settings};
use crate::throttle::Permit;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use tower::{BoxError, Service};

#[derive(Clone, Debug)]
pub(super) struct StandardSender<S> {
    pub(super) client: S,
    pub(super) layers: Arc<Layers>,
}

pin_project! {
    #[project = Projection]
    pub(super) enum Attempt<S, F, ReqBody, ResBody> {
        Direct { #[pin] response: TimeoutFuture<F, ResBody>, permit: Permit, is_resent: bool },
        Layered { #[pin] response: StackFuture<S, F, ReqBody, ResBody> },
    }
}

impl<S, ReqBody, ResBody> Sender<ReqBody> for StandardSender<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>> + Clone,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Attempt = Attempt<S, S::Future, ReqBody, ResBody>;
    type ResBody = ResponseBody<ResBody>;

    #[inline]
    fn settings(&self) -> &Settings {
        &self.layers.retry
    }

    /// Each of the layers is ready when its inner service is.
    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.client.poll_ready(cx).map_err(Error::wrap)
    }

    #[inline]
    fn send(&mut self, request: Request<ReqBody>, spare: &Carried<ReqBody>) -> Self::Attempt {
        let Self { client, layers } = self;
        if !layers.has_optional()
            && layers.breaker.allows_direct()
            && let Some(permit) = layers.throttle.admit_direct(&request)
        {
            let is_resent = request.extensions().get::<Resent>().is_some();
            let response = layers.limits.send(client, request, spare.progress());
            return Attempt::Direct { response, permit, is_resent };
        }
        // The instance that is ready goes along, with whatever it has reserved.
        let clone = client.clone();
        let mut stack = layers.around(std::mem::replace(client, clone));
        Attempt::Layered { response: stack.call(request.map(|body| spare.beside(body))) }
    }

    #[inline]
    fn poll_attempt(
        &self,
        attempt: Pin<&mut Self::Attempt>,
        head: &Snapshot,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Response<Self::ResBody>, Error>> {
        match attempt.project() {
            Projection::Direct { response, permit, is_resent } => {
                let mut result = ready!(response.poll(cx));
                self.layers.classify.apply(&mut result);
                permit.settle(&mut result, Some(head));
                self.layers.breaker.report(head, *is_resent, &result);
                Poll::Ready(result)
            }
            Projection::Layered { response } => response.poll(cx),
        }
    }
}
