//! The layers of `fetch`, and its redirects.

use super::progress::{Progress, send_watched};
use super::request::{Payload, Recipe};
use crate::redirect::{self, Hop};
use crate::settings::Settings;
use crate::transport;
use crate::waits::Waits;
use bytes::Bytes;
use http::{HeaderName, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::io;
use std::time::Duration;
use tower::util::BoxCloneService;
use tower::{BoxError, Service, ServiceBuilder};
use tower_http_retry::backoff::MAX_RETRY_AFTER;
use tower_http_retry::body::RemakeBody;
use tower_http_retry::classify::Verdict;
use tower_http_retry::redirect::is_precondition;
use tower_http_retry::{BufferResponseLayer, Error, ResumeLayer, StandardLayer};
use url::Url;

pub const TIMEOUT: Duration = Duration::from_secs(10);
const REPLAY_LIMIT: usize = 8 * 1024 * 1024;
const BUFFER_LIMIT: usize = 1024 * 1024;

pub type Reply = Response<UnsyncBoxBody<Bytes, Error>>;
pub type Client = BoxCloneService<Request<Payload>, Reply, Error>;

/// Response extension: a 202 to a GET, with the wait after which to ask again.
#[derive(Clone)]
pub struct NotReady(Duration);

/// Response extension: where the redirects ended.
#[derive(Clone)]
pub struct FinalUrl(pub Url);

pub fn build(
    recipe: &Recipe,
    follows_redirects: bool,
    settings: &Settings,
    progress: &Progress,
) -> Result<Client, BoxError> {
    let (attempt, idle) = (settings.timeout("attempt", TIMEOUT), settings.timeout("idle", TIMEOUT));
    let max_wait = settings.max_retry_after(MAX_RETRY_AFTER);
    let [notes, resumes, uploads] = [(); 3].map(|()| progress.clone());
    let waits = Waits::new(move |line| notes.note(line));

    // The standard timeout spares an upload, but it would also cover the buffer's reading, and so
    // cut a slow download. Without an upload, one for the head alone takes its place.
    let has_body = recipe.has_body();
    let (upload_timeout, head_timeout) = if has_body { (attempt, None) } else { (None, attempt) };
    let buffer_limit = if has_body && !recipe.method.is_idempotent() { 0 } else { BUFFER_LIMIT };

    let retry = (settings.retry_layer().replay_bodies(REPLAY_LIMIT).on_retry(waits.on_retry()))
        .classify_response(|response| {
            response.extensions().get().map(|NotReady(wait)| Verdict::retry().after(*wait))
        });
    let standard = (settings.apply(StandardLayer::new().retry(retry))?)
        .attempt_timeout(upload_timeout)
        .wait_for_body_source(true)
        .idle_timeout(idle);
    let (outer, transport) = (waits.clone(), transport::proxied(&settings.tls)?);
    let one_hop = ServiceBuilder::new()
        .boxed_clone()
        .map_response(|response: Response<_>| response.map(BodyExt::boxed_unsync))
        .map_future(move |request| outer.clone().explain(request))
        .layer(standard)
        // No wait lifts a challenge, so one that shows in its head ends the retries.
        .layer(super::screen::detector().scan_limit(0))
        .map_future(move |attempt| waits.clone().observe(attempt))
        .layer(BufferResponseLayer::new(buffer_limit).idle_timeout(idle))
        .map_future(move |head| within(head_timeout, head))
        .service_fn(move |request: Request<_>| {
            let is_get = request.method() == Method::GET;
            let sending = send_watched(transport.clone(), request, uploads.clone());
            async move {
                let mut response = sending.await?;
                if is_get && let Some(wait) = redirect::not_ready(&response) {
                    response.extensions_mut().insert(NotReady(wait));
                }
                Ok(response)
            }
        });

    // Redirects are the inner layer, so that each resume asks the first URL, which signs a new one.
    let redirects = Redirects {
        client: one_hop,
        recipe: recipe.clone(),
        are_followed: follows_redirects,
        max_wait,
        progress: progress.clone(),
    };
    let resume = (ResumeLayer::new().idle_timeout(idle).max_retry_after(max_wait))
        .max_retries(settings.retries())
        .on_resume(move |event| resumes.note(event));
    Ok(ServiceBuilder::new()
        .boxed_clone()
        .map_response(|response: Response<_>| response.map(BodyExt::boxed_unsync))
        .layer(resume)
        .service_fn(move |request| redirects.clone().follow(request)))
}

async fn within<T>(
    limit: Option<Duration>,
    head: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    let limit = limit.unwrap_or(Duration::MAX);
    let silence = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer for {limit:?}"));
    tokio::time::timeout(limit, head).await.map_err(silence)?
}

#[derive(Clone)]
struct Redirects {
    client: Client,
    recipe: Recipe,
    are_followed: bool,
    max_wait: Duration,
    progress: Progress,
}

impl Redirects {
    async fn follow(mut self, request: Request<Payload>) -> Result<Reply, BoxError> {
        let (mut head, mut body) = request.into_parts();
        let (mut hop, mut has_body) = (Hop::first(self.recipe.url.clone()), true);
        loop {
            std::future::poll_fn(|cx| self.client.poll_ready(cx)).await?;
            let mut response = self.client.call(Request::from_parts(head.clone(), body)).await?;
            let next = if self.are_followed { hop.next(&response)? } else { None };
            let Some(next) = next else {
                response.extensions_mut().insert(FinalUrl(hop.url));
                return Ok(response);
            };
            let (status, wait) = (response.status(), redirect::wait(&response));
            drop(response);
            (head.uri, head.headers) = (next.url.as_str().parse()?, next.headers(&head.headers));
            hop = next;
            if becomes_get(status, &head.method) {
                // A write's preconditions were about what it changed, not about its result.
                let was_write = std::mem::replace(&mut head.method, Method::GET) != Method::GET;
                let is_spent = |name: &HeaderName| {
                    name.as_str().starts_with("content-") || was_write && is_precondition(name)
                };
                let kept = head.headers.iter().filter(|(name, _)| !is_spent(name));
                head.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
                head.extensions.remove::<RemakeBody>();
                has_body = false;
            }
            body = if has_body { self.recipe.body_again().await? } else { Payload::default() };
            match wait {
                Some(wait) if wait > self.max_wait => {
                    return Err(format!(
                        "a redirect asks for a wait of {wait:.0?}, which is over the maximum"
                    )
                    .into());
                }
                Some(wait) => {
                    self.progress.note(redirect::describe_wait(wait));
                    tokio::time::sleep(wait).await;
                }
                None => {}
            }
        }
    }
}

/// As in browsers and curl.
fn becomes_get(status: StatusCode, method: &Method) -> bool {
    match status {
        StatusCode::SEE_OTHER => method != Method::HEAD,
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => method == Method::POST,
        _ => false,
    }
}
