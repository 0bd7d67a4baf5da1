//! Sends one attempt: through the layers, or directly while they would do nothing to it.
//!
//! A direct attempt is only counted as it leaves. Its route and credential are worked out
//! afterwards, from the retry layer's copy of its head, and only if its result calls for them.

use super::ResponseBody;
use super::stack::{Layers, StackFuture};
use super::timed_response::TimedResponse;
use crate::attempt::Snapshot;
use crate::body::{Resend, method_gets_body};
use crate::error::Error;
use crate::retry::{AttemptContext, Sender, Settings};
use crate::throttle::DirectPermit;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower::{BoxError, Service};

#[derive(Clone, Debug)]
pub(super) struct StandardSender<S> {
    pub(super) client: S,
    pub(super) layers: Arc<Layers>,
}

pin_project! {
    #[project = Projection]
    pub(super) enum Attempt<S, F, ReqBody, ResBody> {
        Direct { #[pin] response: TimedResponse<F, ResBody>, permit: DirectPermit },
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
    fn send(
        &mut self,
        request: Request<ReqBody>,
        context: AttemptContext<'_, ReqBody>,
    ) -> Self::Attempt {
        let Self { client, layers } = self;
        let AttemptContext { head, spare_body, deadline } = context;
        if !layers.has_optional()
            && layers.breaker.allows_direct()
            && let Some(permit) = layers.throttle.admit_direct(head)
        {
            deadline.or_else(|| head.extensions.get()).inspect(|it| it.mark_sent());
            let upload = spare_body.progress();
            let response = TimedResponse::new(client.call(request), upload);
            return Attempt::Direct { response, permit };
        }
        // The instance that is ready goes along, with whatever it has reserved.
        let clone = client.clone();
        let mut stack = layers.around(std::mem::replace(client, clone));
        Attempt::Layered { response: stack.call(request.map(|body| spare_body.beside(body))) }
    }

    #[inline]
    fn poll_attempt(
        &self,
        attempt: Pin<&mut Self::Attempt>,
        head: &Snapshot,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Response<Self::ResBody>, Error>> {
        match attempt.project() {
            Projection::Direct { response, .. } => {
                let limits = self.layers.limits.for_request(&head.extensions);
                response.poll(cx, &limits, method_gets_body(&head.method))
            }
            Projection::Layered { response } => response.poll(cx),
        }
    }

    #[inline]
    fn finish(
        &self,
        attempt: Pin<&mut Self::Attempt>,
        head: &Snapshot,
        is_retry: bool,
        result: &mut Result<Response<Self::ResBody>, Error>,
    ) {
        if let Projection::Direct { permit, .. } = attempt.project() {
            self.layers.classify.apply(result);
            self.layers.throttle.settle_direct(permit, head, result);
            self.layers.breaker.report(head, is_retry, result);
        }
    }
}
