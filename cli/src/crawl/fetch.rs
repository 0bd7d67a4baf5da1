//! One attempt at one page. The queue does the retrying, so that no worker sleeps.

use super::counting::Counting;
use super::folder::{Entry, Folder, file_name};
use super::list;
use super::miss::Miss;
use super::options::Options;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;
use tokio::time::timeout;
use tower::util::BoxCloneSyncService;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::decompression::{DecompressionBody, DecompressionLayer};
use tower_http_retry::block::{BlockLayer, ResponseBody};
use tower_http_retry::{Error, ThrottleLayer, classify::Outcome};
use url::Url;

const MAX_REDIRECTS: usize = 20;
/// For the head and the scanned start of a body, and then for each further piece.
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BODY_TIME: Duration = Duration::from_secs(3600);
const AGENT: &str = concat!("tower-http-retry-crawl/", env!("CARGO_PKG_VERSION"));

type PageResponse = Response<ResponseBody<DecompressionBody<Incoming>>>;

#[derive(Clone)]
pub struct Fetcher {
    client: BoxCloneSyncService<Request<Empty<Bytes>>, PageResponse, Error>,
    counting: Counting,
    folder: Arc<Folder>,
    max_page_size: u64,
}

impl Fetcher {
    pub fn new(
        throttle: ThrottleLayer,
        block: BlockLayer,
        counting: Counting,
        folder: Folder,
        options: &Options,
    ) -> Self {
        let client = ServiceBuilder::new()
            .layer(BoxCloneSyncService::layer())
            .layer(throttle)
            .timeout(TIMEOUT)
            .layer(block)
            .layer(DecompressionLayer::new())
            .map_response(respell_encoding)
            .service(crate::transport::direct());
        Self { client, counting, folder: Arc::new(folder), max_page_size: options.max_page_size }
    }

    pub async fn fetch(&self, url: &Url) -> Result<(), Miss> {
        let (final_url, response) = self.follow_redirects(url).await?;
        let (status, headers) = (response.status(), response.headers());
        let cause = format!("the server answered {status}");
        let outcome = Outcome::of(&response);
        match status.as_u16() {
            _ if outcome.verdict().is_retry() => {
                Err(Miss::Transient { cause, retry_after: outcome.retry_after() })
            }
            ..200 | 206 | 300.. => Err(Miss::Permanent(cause)),
            _ if headers.contains_key(CONTENT_ENCODING) => {
                Err(Miss::Permanent("its Content-Encoding cannot be decoded".into()))
            }
            _ => (timeout(MAX_BODY_TIME, self.save(url, final_url, response)).await)
                .map_err(|_| Miss::Permanent("the body had not ended after an hour".into()))?,
        }
    }

    /// Done here, not in a layer, to know which hop was held.
    async fn follow_redirects(&self, start: &Url) -> Result<(Url, PageResponse), Miss> {
        let mut url = start.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request =
                Request::get(url.as_str()).header(USER_AGENT, AGENT).header(ACCEPT, "*/*");
            let request = request.body(Empty::new()).expect("`fetchable` has checked the URL");
            let uri = request.uri().clone();
            let result = self.client.clone().oneshot(request).await;
            self.counting.record(&uri, &result);
            let response =
                result.map_err(|error| Miss::of(error, url.origin() == start.origin()))?;
            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = response.headers().get(LOCATION).filter(|_| is_redirect) else {
                return Ok((url, response));
            };
            url = (url.join(&String::from_utf8_lossy(location.as_bytes())))
                .map_err(|error| error.to_string())
                .and_then(list::fetchable)
                .map_err(|cause| Miss::Permanent(format!("it redirects to a bad URL: {cause}")))?;
        }
        Err(Miss::Permanent(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn save(&self, url: &Url, final_url: Url, response: PageResponse) -> Result<(), Miss> {
        let (head, mut body) = response.into_parts();
        let (mut page, mut bytes) = (self.folder.begin_page().map_err(Miss::Disk)?, 0);
        let stalled = |_| Miss::Transient { cause: "the body stalled".into(), retry_after: None };
        while let Some(frame) = timeout(TIMEOUT, body.frame()).await.map_err(stalled)? {
            let data =
                frame.map_err(|error| Miss::of(error, false))?.into_data().unwrap_or_default();
            bytes += data.len() as u64;
            if bytes > self.max_page_size {
                let limit = self.max_page_size;
                return Err(Miss::Permanent(format!("it is over --max-page-size, {limit} bytes")));
            }
            block_in_place(|| page.write_all(&data)).map_err(Miss::Disk)?;
        }
        let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let entry = Entry {
            url: url.to_string(),
            file: file_name(url),
            bytes,
            final_url: final_url.into(),
            status: head.status.as_u16(),
            content_type: content_type.map(str::to_owned),
        };
        block_in_place(|| self.folder.keep_page(page, &entry)).map_err(Miss::Disk)
    }
}

/// The decompression layer knows each coding by one spelling.
fn respell_encoding(mut response: Response<Incoming>) -> Response<Incoming> {
    let lines = response.headers().get_all(CONTENT_ENCODING).iter();
    let all = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).to_ascii_lowercase());
    let all = all.collect::<Vec<_>>().join(",");
    let codings = all.split(',').map(|coding| coding.trim().trim_start_matches("x-"));
    let codings = codings.filter(|coding| !["", "identity", "none", "utf-8"].contains(coding));
    match HeaderValue::try_from(codings.collect::<Vec<_>>().join(",")) {
        Ok(value) if value.is_empty() => drop(response.headers_mut().remove(CONTENT_ENCODING)),
        Ok(value) => drop(response.headers_mut().insert(CONTENT_ENCODING, value)),
        Err(_) => {}
    }
    response
}
