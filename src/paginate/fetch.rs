//! Gets one JSON document through the user's service.

use super::document::Document;
use super::excerpt::{self, Secrets};
use super::{Endpoint, Error, ErrorKind};
use bytes::{Buf, BufMut, Bytes};
use http::{Request, Response, header::LOCATION};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::time::Duration;
use tower::{BoxError, Service, ServiceExt, util::BoxService};
use url::Url;

const MAX_REDIRECTS: usize = 10;
/// A bad status is reported without its excerpt rather than wait longer than this for it.
const EXCERPT_WAIT: Duration = Duration::from_secs(1);

type AnyBody = UnsyncBoxBody<Bytes, crate::error::Error>;

/// The service with its type erased, so that a stream is named by its item type alone.
pub(super) struct Client(BoxService<Request<()>, Response<AnyBody>, crate::error::Error>);

impl Client {
    pub(super) fn new<S, B, R>(service: S) -> Self
    where
        S: Service<Request<B>, Response = Response<R>, Error: Into<BoxError>> + Send + 'static,
        S::Future: Send + 'static,
        B: Default + 'static,
        R: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let erase = |body: R| {
            body.map_frame(|frame| frame.map_data(|mut data| data.copy_to_bytes(data.remaining())))
                .map_err(crate::error::Error::of_body)
                .boxed_unsync()
        };
        let service = service
            .map_request(|request: Request<()>| request.map(|()| B::default()))
            .map_response(move |response: Response<R>| response.map(erase))
            .map_err(crate::error::Error::wrap);
        Self(BoxService::new(service))
    }

    pub(super) async fn get(
        &mut self,
        endpoint: &Endpoint,
        mut url: Url,
    ) -> Result<Document, Error> {
        let secrets = endpoint.secrets();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(endpoint.request(&url)?).await.map_err(|error| {
                Error::new(ErrorKind::Transport, error.to_string()).with_source(error)
            })?;
            if let Some(location) = redirect(&response) {
                url = endpoint.origins.admit("a redirect", &url, &location)?;
            } else if response.status().is_success() {
                let (head, body) = response.into_parts();
                let body = read(body, endpoint.max_body_size).await?;
                return Document::new(url, head, body, secrets);
            } else {
                return Err(bad_status(response, &secrets).await);
            }
        }
        Err(Error::new(ErrorKind::Repeat, format!("more than {MAX_REDIRECTS} redirects in a row")))
    }

    async fn send(
        &mut self,
        request: Request<()>,
    ) -> Result<Response<AnyBody>, crate::error::Error> {
        std::future::poll_fn(|cx| self.0.poll_ready(cx)).await?;
        self.0.call(request).await
    }
}

fn redirect(response: &Response<AnyBody>) -> Option<String> {
    let location = response.headers().get(LOCATION)?;
    matches!(response.status().as_u16(), 301..=303 | 307 | 308)
        .then(|| String::from_utf8_lossy(location.as_bytes()).into_owned())
}

async fn read(mut body: AnyBody, limit: usize) -> Result<Vec<u8>, Error> {
    let too_large = || {
        Error::new(ErrorKind::TooLarge, format!("the body is over the size limit of {limit} bytes"))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| {
            let message = format!("the body broke off after {} bytes: {error}", bytes.len());
            Error::new(ErrorKind::Transport, message).with_source(error)
        })?;
        let data = frame.into_data().unwrap_or_default();
        if data.len() > limit - bytes.len() {
            return Err(too_large());
        }
        bytes.put(data);
    }
    Ok(bytes)
}

async fn bad_status(response: Response<AnyBody>, secrets: &Secrets) -> Error {
    let (mut head, mut body) = response.into_parts();
    let mut start = Vec::new();
    let read_start = async {
        while start.len() < excerpt::WINDOW
            && let Some(Ok(frame)) = body.frame().await
        {
            start.put(frame.into_data().unwrap_or_default().take(excerpt::WINDOW));
        }
    };
    // The status is the news; whatever arrived of the body will do.
    let _ = tokio::time::timeout(EXCERPT_WAIT, read_start).await;
    let excerpt = secrets.excerpt(start);
    let colon = if excerpt.is_empty() { "" } else { ": " };
    Error::new(ErrorKind::Status, format!("the server answered {}{colon}{excerpt}", head.status))
        .with_status(head.status)
        .with_history(head.extensions.remove())
}
