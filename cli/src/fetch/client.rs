//! The layers of `fetch`.

use super::arguments::Arguments;
use super::progress::Progress;
use super::redirects::Redirects;
use super::request::Payload;
use super::upload;
use crate::settings::Settings;
use crate::transport;
use crate::waits::Waits;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::io;
use std::time::Duration;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http_retry::{BufferResponseLayer, Error, ResumeLayer, RetryLayer, StandardLayer};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const REPLAY_LIMIT: usize = 8 * 1024 * 1024;
const BUFFER_LIMIT: usize = 1024 * 1024;

pub type Reply = Response<UnsyncBoxBody<Bytes, Error>>;

pub async fn send(
    request: Request<Payload>,
    arguments: &Arguments,
    settings: &Settings,
    progress: &Progress,
) -> Result<Reply, BoxError> {
    let (attempt, idle) = (settings.timeout("attempt", TIMEOUT), settings.timeout("idle", TIMEOUT));
    let max_wait = settings.max_retry_after(MAX_RETRY_AFTER);
    let [notes, resumes, uploads] = [(); 3].map(|()| progress.clone());
    let waits = Waits::new(move |line| notes.note(line));

    // The standard timeout spares an upload, but it would also cover the buffer's reading, and so
    // cut a slow download. Without an upload, one for the head alone takes its place.
    let has_body = arguments.data.is_some() || arguments.upload.is_some();
    let (upload_timeout, head_timeout) = if has_body { (attempt, None) } else { (None, attempt) };
    let buffer_limit = if has_body && !request.method().is_idempotent() { 0 } else { BUFFER_LIMIT };

    let retry = RetryLayer::new().replay_bodies(REPLAY_LIMIT).on_retry(waits.on_retry());
    let standard = (settings.apply(StandardLayer::new().retry(retry))?)
        .attempt_timeout(upload_timeout)
        .wait_for_body_source(true)
        .idle_timeout(idle);
    let (outer, transport) = (waits.clone(), transport::proxied()?);
    let one_hop = ServiceBuilder::new()
        .boxed_clone()
        .map_response(|response: Response<_>| response.map(BodyExt::boxed_unsync))
        .map_future(move |request| outer.clone().explain(request))
        .layer(standard)
        .map_future(move |attempt| waits.clone().observe(attempt))
        .layer(BufferResponseLayer::new(buffer_limit).idle_timeout(idle))
        .map_future(move |head| within(head_timeout, head))
        .service_fn(move |request| upload::send(transport.clone(), request, uploads.clone()));

    // Redirects are the inner layer, so that each resume asks the first URL, which signs a new one.
    let redirects =
        Redirects { arguments: arguments.clone(), max_wait, progress: progress.clone() };
    let resume = (ResumeLayer::new().idle_timeout(idle).max_retry_after(max_wait))
        .max_retries(settings.retries())
        .on_resume(move |event| resumes.note(event));
    let client = (ServiceBuilder::new().layer(resume))
        .service_fn(move |request| redirects.clone().follow(one_hop.clone(), request));
    Ok(client.oneshot(request).await?.map(BodyExt::boxed_unsync))
}

async fn within<T>(
    limit: Option<Duration>,
    head: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    let limit = limit.unwrap_or(Duration::MAX);
    let silence = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer for {limit:?}"));
    tokio::time::timeout(limit, head).await.map_err(silence)?
}
