//! Follows redirects, with `-L`.

use super::arguments::Arguments;
use super::progress::Progress;
use super::request::{self, Payload};
use crate::redirect::{self, Hop};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, Request, Response, StatusCode};
use std::time::Duration;
use tower::util::BoxCloneService;
use tower::{BoxError, Service};
use tower_http_retry::Error;

#[derive(Clone)]
pub struct Redirects {
    pub arguments: Arguments,
    pub max_wait: Duration,
    pub progress: Progress,
}

impl Redirects {
    pub async fn follow<B>(
        self,
        mut client: BoxCloneService<Request<Payload>, Response<B>, Error>,
        request: Request<Payload>,
    ) -> Result<Response<B>, BoxError> {
        let (mut head, mut body) = request.into_parts();
        let (mut hop, mut headers) =
            (Hop::first(head.uri.to_string().parse()?), head.headers.clone());
        let mut has_body = true;
        loop {
            std::future::poll_fn(|cx| client.poll_ready(cx)).await?;
            let response = client.call(Request::from_parts(head.clone(), body)).await?;
            if !self.arguments.follows_redirects {
                return Ok(response);
            }
            let Some(next) = hop.next(&response)? else { return Ok(response) };
            let (status, wait) = (response.status(), redirect::wait(&response));
            drop(response);
            if becomes_get(status, &head.method) {
                (head.method, has_body) = (Method::GET, false);
                headers.remove(CONTENT_LENGTH);
                headers.remove(CONTENT_TYPE);
            }
            body = if has_body {
                request::body_again(&self.arguments).await?
            } else {
                Payload::default()
            };
            (head.uri, head.headers) = (next.url.as_str().parse()?, next.headers(&headers));
            hop = next;
            if let Some(wait) = wait {
                self.wait(wait).await?;
            }
        }
    }

    async fn wait(&self, wait: Duration) -> Result<(), String> {
        if wait > self.max_wait {
            return Err(format!(
                "a redirect asks for a wait of {wait:.0?}, which is over the maximum"
            ));
        }
        self.progress.note(redirect::describe_wait(wait));
        tokio::time::sleep(wait).await;
        Ok(())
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
