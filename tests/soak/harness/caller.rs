//! Sends one request as a user would, and checks what comes back.

use super::job::{Job, Kind};
use super::ledger::{Event, ID, number};
use super::stack::{Download, Stack, Upload};
use futures_util::{StreamExt, stream};
use http::header::CONTENT_LENGTH;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;
use tower::ServiceExt;
use tower_http_retry::classify::ErrorClass;
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{Error, ErrorKind, History};

pub async fn call(stack: Stack, job: Job) {
    let (mut exchange, mut waits) = (pin!(exchange(&stack, &job)), 0);
    let outcome = poll_fn(|cx| {
        let polled = exchange.as_mut().poll(cx).map(Some);
        waits += 1;
        if polled.is_pending() && job.cancel_at == Some(waits) { Poll::Ready(None) } else { polled }
    });
    match outcome.await {
        None => stack.ledger.count(Event::Cancelled),
        Some(Ok(())) => stack.ledger.count(Event::Succeeded(job.kind)),
        Some(Err(reason)) => stack.ledger.failure(&job, reason),
    }
}

async fn exchange(stack: &Stack, job: &Job) -> Result<(), String> {
    match stack.service.clone().oneshot(request(&stack.urls[0], *job)).await {
        Ok(response) if response.status() == 200 => read(stack, job, response).await,
        Ok(response) => Err(reason(response.extensions().get())),
        Err(error) => {
            if error.class() == ErrorClass::Permanent {
                stack.ledger.violation(job, &format!("a passing fault was final: {error:?}"));
            }
            if error.class() == ErrorClass::NeverSent {
                stack.ledger.call_unsent(job);
            }
            if error.kind() == ErrorKind::Deadline {
                stack.ledger.count(Event::MetDeadline);
            }
            Err(reason(error.history()))
        }
    }
}

fn reason(history: Option<&History>) -> String {
    history.expect("a failure has a history").stop().to_string()
}

fn request(url: &str, job: Job) -> Request<Upload> {
    let mut request = Request::builder().method(job.method()).uri(url).header(ID, job.id);
    if let Some(deadline) = job.deadline {
        request = request.extension(RetryOverride::new().deadline(deadline));
    }
    if job.kind == Kind::Get {
        return request.body(Upload::default()).unwrap();
    }
    if job.kind == Kind::KeyedPost {
        request = request.header("idempotency-key", job.id);
    }
    if job.is_sized {
        request = request.header(CONTENT_LENGTH, job.upload().len());
    }
    let frames = stream::iter(job.frames(job.upload())).then(move |data| async move {
        if job.is_slow {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(Frame::data(data))
    });
    request.body(StreamBody::new(frames).boxed_unsync()).unwrap()
}

/// A body may fail, but it may not be wrong or end cleanly too soon.
async fn read(stack: &Stack, job: &Job, response: Response<Download>) -> Result<(), String> {
    let violation = |what: &str| {
        stack.ledger.violation(job, what);
        what.to_owned()
    };
    let (head, mut body) = response.into_parts();
    if !head.headers.contains_key("x-edition") {
        return Err(violation("a block page passed for content"));
    }
    let mut rest = job.download(number(&head.headers, "x-edition") as usize);
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| body_failure(stack, job, &error))?;
        let data = data.into_data().unwrap_or_default();
        rest = rest.strip_prefix(&*data).ok_or_else(|| violation("a download has wrong bytes"))?;
    }
    if !rest.is_empty() {
        return Err(violation("a short download ended cleanly"));
    }
    if stack.ledger.entry(job.id, |entry| entry.was_asked_for_rest) {
        stack.ledger.count(Event::Resumed);
    }
    Ok(())
}

/// A body that fails must have a reason that no layer could overcome.
fn body_failure(stack: &Stack, job: &Job, error: &Error) -> String {
    let (edition, attempts) = stack.ledger.entry(job.id, |entry| (entry.edition, entry.attempts));
    let reason = match job.kind {
        Kind::Get if !job.has_etag => "a body without a validator was cut",
        Kind::Get if edition > 0 => "the file changed",
        Kind::Get if attempts > 1 || has_history(error) => "the resumes failed too",
        _ => {
            stack.ledger.violation(job, &format!("a body was not saved: {error:?}"));
            "a body was not saved"
        }
    };
    reason.into()
}

/// An open circuit can refuse every resume before it counts as an attempt.
fn has_history(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|it| it.downcast_ref::<Error>());
    cause.is_some_and(|cause| cause.history().is_some())
}
