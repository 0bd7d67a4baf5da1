//! The layer: it waits for a response, reads as much of it as the rules need, and judges it.

use super::detector::{BodyRule, Content, Detector, text};
use super::{Blocked, Counters, Lane, Rule};
use crate::attempt::{ErrorClass, ErrorKind, Outcome, StatusSet};
use crate::body::{RemainingBytes, ended_early, method_gets_body, status_has_body};
use crate::buffer::{self, BufferedBody, End, Reading};
use crate::classify::cut_short;
use crate::error::Error;
use crate::util::SettingError;
use crate::util::headers::codings;
use http::{HeaderName, Request, Response, StatusCode, Uri, response::Parts};
use http_body::Body;
use pin_project_lite::pin_project;
use regex::bytes::RegexBuilder;
use std::fmt;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tower::{BoxError, Layer, Service};

/// How long to read a response that its head has flagged. The body may name a better rule, and
/// reading it frees the connection, but the throttle must hear of the block soon.
const FLAGGED_READ_TIME: Duration = Duration::from_millis(100);
/// How long to read a failure that names a wait. An attempt timeout would hide that wait.
const HINTED_READ_TIME: Duration = Duration::from_secs(1);

/// The body of a response that was not flagged: the same bytes and trailers.
pub type ResponseBody<B> = BufferedBody<B>;

type Judged<B> = Result<Response<ResponseBody<B>>, Error>;

#[derive(Clone, Debug)]
struct Settings {
    detector: Detector,
    scan_limit: usize,
    max_retries: u32,
    counters: Option<Counters>,
    /// How long a flagged response is recent, and how many of its own waits are added.
    recent_for: Option<(Duration, u32)>,
    lane: Lane,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            detector: Detector::default(),
            scan_limit: 1024 * 1024,
            max_retries: 4,
            counters: None,
            recent_for: None,
            lane: Lane::default(),
        }
    }
}

/// Turns block pages into errors. See the [module](super) for an example.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BlockLayer {
    settings: Arc<Settings>,
}

impl BlockLayer {
    /// A layer that flags 403, 429, 503 and the interstitials of well-known vendors.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the statuses that are flagged whatever else the response holds.
    pub fn statuses(self, is_flagged: impl Fn(StatusCode) -> bool) -> Self {
        self.with(|settings| settings.detector.statuses = StatusSet::matching(is_flagged))
    }

    /// Flags a response if `regex` matches, in any letter case, within a value of this header.
    /// An empty regex matches any value.
    ///
    /// # Errors
    ///
    /// If the regex is not valid.
    pub fn on_header(self, name: HeaderName, regex: &str) -> Result<Self, SettingError> {
        let compiled = (RegexBuilder::new(regex).case_insensitive(true).build())
            .map_err(|error| SettingError::new("header rule", format!("`{regex}`: {error}")))?;
        Ok(self.with(|settings| settings.detector.header_rules.push((name, compiled))))
    }

    /// Flags a text body that matches a rule written `REGEX`, or `REGEX:STATUS` for one status.
    ///
    /// Only a trailing `:100` to `:599` is a status, so a regex may hold colons. To end one in
    /// such a number, write its colon as `[:]`. The syntax is that of the [`regex`] crate, where
    /// `(?i)` ignores letter case.
    ///
    /// # Errors
    ///
    /// If the regex is not valid, is empty, or would flag every page.
    pub fn on_match(self, rule: &str) -> Result<Self, SettingError> {
        let rule = BodyRule::parse(rule)?;
        Ok(self.with(|settings| settings.detector.body_rules.push(rule)))
    }

    /// Whether to flag the interstitials of Akamai, Anubis, AWS WAF, Cloudflare, DataDome, F5,
    /// Fastly, Imperva, SiteGround and Vercel. On by default.
    pub fn built_in_rules(self, is_on: bool) -> Self {
        self.with(|settings| settings.detector.uses_built_in = is_on)
    }

    /// How many bytes at the start of a text body are scanned; 1 MiB by default. The response is
    /// held back until they have arrived. With 0, no body is read.
    pub fn scan_limit(self, bytes: usize) -> Self {
        self.with(|settings| settings.scan_limit = bytes)
    }

    /// How often an outer retry layer may repeat a flagged request; 4 by default, 0 for never.
    /// These retries do not count against that layer's own limit, but a
    /// [`RetryOverride`](crate::retry::RetryOverride) caps them.
    pub fn max_retries(self, retries: u32) -> Self {
        self.with(|settings| settings.max_retries = retries)
    }

    /// Lets an outer retry layer repeat a flagged request for as long as it takes.
    pub fn unlimited_retries(self) -> Self {
        self.max_retries(u32::MAX)
    }

    /// Reports flagged responses and successes to `counters`, and refuses requests in a lane
    /// that they have suspended, with an error that [`is_throttled`](crate::Error::is_throttled).
    pub fn counters(self, counters: Counters) -> Self {
        self.with(|settings| settings.counters = Some(counters))
    }

    /// Has the [counters](Self::counters) keep a flagged response recent for `window` plus `waits`
    /// times the wait that it names, up to a day.
    ///
    /// Without this it is recent only during that wait, in which a throttle sends nothing. For a
    /// threshold of M, pass M − 1: a site that refuses again after each wait then reaches it.
    pub fn recent_for(self, window: Duration, waits: u32) -> Self {
        self.with(|settings| settings.recent_for = Some((window, waits)))
    }

    /// The lane for requests that carry no [`Lane`] in their extensions.
    pub fn lane(self, lane: Lane) -> Self {
        self.with(|settings| settings.lane = lane)
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        self
    }
}

impl<S> Layer<S> for BlockLayer {
    type Service = Block<S>;

    fn layer(&self, inner: S) -> Block<S> {
        Block { inner, settings: self.settings.clone() }
    }
}

/// A service that turns block pages into errors. Made by [`BlockLayer`].
#[derive(Clone, Debug)]
pub struct Block<S> {
    inner: S,
    settings: Arc<Settings>,
}

impl<S> Block<S> {
    crate::util::inner_accessors!();
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Block<S>
where
    S: Service<Request<ReqBody>, Response = Response<ResBody>, Error: Into<BoxError>>,
    ResBody: Body<Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = Error;
    type Future = ResponseFuture<S::Future, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.inner.poll_ready(cx).map_err(Error::wrap)
    }

    fn call(&mut self, request: Request<ReqBody>) -> Self::Future {
        let lane = request.extensions().get().unwrap_or(&self.settings.lane);
        let exchange = Exchange {
            settings: self.settings.clone(),
            uri: request.uri().clone(),
            lane: lane.clone(),
            gets_body: method_gets_body(request.method()),
        };
        let left = self.settings.counters.as_ref().and_then(|counters| counters.suspension(lane));
        let refusal = left.map(|left| suspended(lane, left));
        let call = refusal.is_none().then(|| self.inner.call(request));
        ResponseFuture { call, refusal, scan: None, exchange }
    }
}

fn suspended(lane: &Lane, left: Duration) -> Error {
    Error::new(ErrorKind::Throttled, ErrorClass::NeverSent).with_retry_after(left).with_message(
        format!(
            "the lane {:?} is suspended for {left:.0?} after too many block pages",
            lane.name()
        ),
    )
}

pin_project! {
    /// The future of a [`Block`] service.
    pub struct ResponseFuture<F, B> {
        #[pin]
        call: Option<F>,
        refusal: Option<Error>,
        scan: Option<Box<Scan<B>>>,
        exchange: Exchange,
    }
}

struct Exchange {
    settings: Arc<Settings>,
    uri: Uri,
    lane: Lane,
    gets_body: bool,
}

struct Scan<B> {
    reading: Reading<B>,
    /// `None` if the body is only being drained.
    content: Option<Content>,
}

impl<F, B, E> Future for ResponseFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    type Output = Judged<B>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Some(error) = this.refusal.take() {
            return Poll::Ready(Err(error));
        }
        if let Some(call) = this.call.as_mut().as_pin_mut() {
            let response = ready!(call.poll(cx)).map_err(Error::wrap)?;
            this.call.set(None);
            match this.exchange.judge_head(response) {
                ControlFlow::Break(judged) => return Poll::Ready(judged),
                ControlFlow::Continue(scan) => *this.scan = Some(Box::new(scan)),
            }
        }
        let end = ready!(this.scan.as_mut().expect("polled after completion").reading.poll_end(cx));
        Poll::Ready(this.exchange.judge_body(*this.scan.take().expect("just polled"), end))
    }
}

impl Exchange {
    fn judge_head<B: Body<Error: Into<BoxError>>>(
        &self,
        response: Response<B>,
    ) -> ControlFlow<Judged<B>, Scan<B>> {
        let Settings { detector, scan_limit, .. } = &*self.settings;
        let (head, body) = response.into_parts();
        let has_body = self.gets_body && status_has_body(head.status);
        let is_flagged = detector.check(&head, None).is_some();
        let content = (has_body && *scan_limit > 0)
            .then(|| Content::of(&head.headers))
            .filter(|content| detector.wants_body(head.status, *content));
        let is_readable = codings(&head.headers).is_empty();
        if !is_flagged && (content.is_none() || !is_readable && body.is_end_stream()) {
            let remaining = if has_body { RemainingBytes::of(&body) } else { Default::default() };
            let body = BufferedBody::unread(body, remaining);
            return ControlFlow::Break(Ok(self.pass(Response::from_parts(head, body))));
        }
        if !is_flagged && !is_readable {
            return ControlFlow::Break(Err(unreadable()));
        }
        let response = Response::from_parts(head, body);
        // A failure cannot be taken for content, so it may pass with its body still arriving.
        let is_hinted =
            !response.status().is_success() && Outcome::of(&response).retry_after().is_some();
        let time = if is_flagged {
            Some(FLAGGED_READ_TIME)
        } else {
            is_hinted.then_some(HINTED_READ_TIME)
        };
        let limits = buffer::Settings {
            limit: *scan_limit,
            idle_timeout: None,
            error_body_wait: Duration::MAX,
        };
        let reading = Reading::new(response, &limits).within(time);
        ControlFlow::Continue(Scan { reading, content: content.filter(|_| is_readable) })
    }

    fn judge_body<B: Body<Error: Into<BoxError>>>(&self, scan: Scan<B>, end: End) -> Judged<B> {
        let (head, start) = scan.reading.seen(&end);
        let rule = self.settings.detector.check(head, scan.content.zip(Some(&*text(&start))));
        match (rule, end) {
            // A flagged response stays flagged, whatever becomes of its body.
            (Some(rule), end) => {
                let end = if matches!(end, End::Cut(_)) { End::Enough } else { end };
                Err(self.flag(scan.reading.finish(end, None)?.into_parts().0, rule))
            }
            (None, End::Cut(error)) => Err(cut_short(error, head)),
            // Only a flood of empty frames ends the reading before the limit.
            (None, End::Overflow(_)) if start.len() < self.settings.scan_limit => {
                Err(cut_short(ended_early(), head))
            }
            (None, end) => scan.reading.finish(end, None).map(|response| self.pass(response)),
        }
    }

    fn pass<B>(&self, response: Response<B>) -> Response<B> {
        // A redirect is no success: many lead to the block page.
        if let Some(counters) = &self.settings.counters
            && (response.status().is_success() || response.status() == StatusCode::NOT_MODIFIED)
        {
            counters.record_success(&self.uri, &self.lane);
        }
        response
    }

    fn flag(&self, head: Parts, rule: Rule) -> Error {
        let status = head.status;
        let error = Blocked::error(Response::from_parts(head, ()), rule, self.settings.max_retries);
        if let Some(counters) = &self.settings.counters {
            let extended = self.settings.recent_for.map(|(window, waits)| {
                window.saturating_add(error.retry_after().unwrap_or_default().saturating_mul(waits))
            });
            counters.record_flagged(
                &self.uri,
                &self.lane,
                status,
                extended.or(error.retry_after()),
            );
        }
        error
    }
}

fn unreadable() -> Error {
    Error::new(ErrorKind::InvalidResponse, ErrorClass::Permanent).with_message(
        "the body has a Content-Encoding that was not decoded, so it cannot be checked for a \
         block page; decompression belongs inside the block layer",
    )
}

impl<F, B> fmt::Debug for ResponseFuture<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
