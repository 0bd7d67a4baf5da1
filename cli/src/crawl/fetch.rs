//! One attempt at one page.

use super::folder::{Entry, Folder, file_name};
use super::list::Page;
use super::miss::Miss;
use super::options::Options;
use super::robots::{self, Robots, Turn};
use super::sitemap;
use crate::decode::{self, RawBody};
use crate::redirect::{self, Hop};
use crate::settings::Settings;
use crate::transport::Transport;
use bytes::Bytes;
use http::header::{
    ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
    USER_AGENT,
};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Empty};
use std::collections::HashSet;
use std::io::Write;
use std::sync::{PoisonError, RwLock};
use std::time::Duration;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};
use tower::util::BoxCloneSyncService;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::decompression::{DecompressionBody, DecompressionLayer};
use tower_http_retry::block::ResponseBody;
use tower_http_retry::{BlockLayer, Error, ThrottleLayer, classify::Outcome};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BODY_TIME: Duration = Duration::from_secs(3600);
/// For `robots.txt` with all its redirects.
const MAX_RULES_TIME: Duration = Duration::from_secs(120);

type PageResponse = Response<ResponseBody<DecompressionBody<RawBody>>>;
type Client = BoxCloneSyncService<Request<Empty<Bytes>>, PageResponse, Error>;

/// There is no retry layer: the queue retries, so that no worker sleeps. The timeout is for
/// the head and the scanned start of the body.
fn client(
    throttle: ThrottleLayer,
    timeout: Duration,
    block: BlockLayer,
    transport: Transport<Empty<Bytes>>,
) -> Client {
    ServiceBuilder::new()
        .layer(BoxCloneSyncService::layer())
        .layer(throttle)
        .timeout(timeout)
        .layer(block)
        .layer(DecompressionLayer::new())
        .map_response(decode::prepare)
        .service(transport)
}

pub struct Fetcher {
    client: Client,
    /// With a client that flags no status, since a 403 for `robots.txt` means that there is none.
    robots: Option<(Robots, Client)>,
    pub stopped: StoppedOrigins,
    headers: HeaderMap,
    idle_timeout: Duration,
    options: Options,
}

impl Fetcher {
    pub fn new(
        (throttle, block, transport): (ThrottleLayer, BlockLayer, Transport<Empty<Bytes>>),
        options: &Options,
        settings: &Settings,
    ) -> Self {
        let limit = |key| settings.timeout(key, TIMEOUT).unwrap_or(Duration::MAX);
        let client_with =
            |block| client(throttle.clone(), limit("attempt"), block, transport.clone());
        let mut headers = settings.headers.clone();
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        let agent = String::from_utf8_lossy(headers[USER_AGENT].as_bytes());
        let robots = options.robots.then(|| {
            (
                Robots::new(&agent, settings.retries()),
                client_with(BlockLayer::new().statuses(|_| false)),
            )
        });
        Self {
            client: client_with(block),
            robots,
            stopped: StoppedOrigins::default(),
            headers,
            idle_timeout: limit("idle"),
            options: options.clone(),
        }
    }

    /// Saves the page, and gives the URL at which its redirects ended. `None` if it has not changed.
    pub async fn fetch(&self, page: &mut Page, folder: &Folder) -> Result<Option<Url>, Miss> {
        let (final_url, response) = self.follow_redirects(page).await?;
        if response.status() == StatusCode::NOT_MODIFIED && !conditions(page, &final_url).is_empty()
        {
            return Ok(None);
        }
        check_head(&response)?;
        redirect::check_login(&page.url, &final_url).map_err(Miss::Permanent)?;
        (timeout(MAX_BODY_TIME, self.save(&page.url, &final_url, response, folder)).await)
            .map_err(|_| Miss::Permanent("the body had not ended after an hour".into()))??;
        Ok(Some(final_url))
    }

    /// The URL at which its redirects ended, and its content.
    pub async fn read_sitemap(&self, page: &mut Page) -> Result<(Url, Vec<u8>), Miss> {
        let (final_url, mut response) = self.follow_redirects(page).await?;
        check_head(&response)?;
        let bytes = timeout(MAX_BODY_TIME, self.read(&mut response, sitemap::MAX_SIZE + 1)).await;
        match bytes.map_err(|_| Miss::Permanent("it had not ended after an hour".into()))?? {
            bytes if bytes.len() > sitemap::MAX_SIZE => Err(Miss::Permanent(sitemap::too_large())),
            bytes => Ok((final_url, bytes)),
        }
    }

    /// The body, or a little over `limit` bytes of it.
    async fn read(&self, response: &mut PageResponse, limit: usize) -> Result<Vec<u8>, Miss> {
        let mut bytes = Vec::new();
        while bytes.len() < limit
            && let Some(data) = self.next_piece(response).await?
        {
            bytes.extend(data);
        }
        Ok(bytes)
    }

    /// Done here, not in a layer, to know which hop was held.
    async fn follow_redirects(&self, page: &mut Page) -> Result<(Url, PageResponse), Miss> {
        let mut hop = match page.waiting_at.take() {
            Some(hop) => *hop,
            None if self.options.trusts(&page.url) => Hop::first(page.url.clone()),
            None => Hop::foreign(page.url.clone()),
        };
        loop {
            let is_own_origin = hop.url.origin() == page.url.origin();
            if self.stopped.contains(&hop.url) {
                return Err(Miss::Stopped);
            }
            if let Err(miss) = self.obey_robots(&hop, is_own_origin).await {
                page.waiting_at = Some(Box::new(hop));
                return Err(miss);
            }
            let result =
                self.send(&self.client, &hop, is_own_origin, conditions(page, &hop.url)).await;
            self.robots.iter().for_each(|(robots, _)| robots.answered(&hop.url));
            let response = result?;
            match hop.next(&response).map_err(Miss::Permanent)? {
                Some(next) => hop = next,
                None => return Ok((hop.url, response)),
            }
            if let Some(wait) = redirect::wait(&response) {
                page.waiting_at = Some(Box::new(hop));
                return Err(Miss::Redirected(wait));
            }
        }
    }

    async fn obey_robots(&self, hop: &Hop, is_own_origin: bool) -> Result<(), Miss> {
        let Some((robots, client)) = &self.robots else { return Ok(()) };
        while let Turn::Rules = robots.take_turn(&hop.url, is_own_origin)? {
            let text = timeout(MAX_RULES_TIME, self.read_rules(client, hop)).await;
            robots
                .learn(&hop.url, text.unwrap_or_else(|_| Err(Miss::transient("it took too long"))));
        }
        Ok(())
    }

    async fn read_rules(&self, client: &Client, page: &Hop) -> Result<Vec<u8>, Miss> {
        let mut hop = page.at_path("/robots.txt");
        let mut response = self.send(client, &hop, true, HeaderMap::new()).await?;
        while let Some(next) = hop.next(&response).map_err(Miss::Permanent)? {
            sleep(redirect::wait(&response).unwrap_or_default()).await;
            hop = next;
            response = self.send(client, &hop, true, HeaderMap::new()).await?;
        }
        match check_head(&response) {
            Err(Miss::Permanent(_)) if response.status().is_client_error() => return Ok(Vec::new()),
            checked => checked?,
        }
        let mut text = self.read(&mut response, robots::MAX_SIZE).await?;
        if text.len() >= robots::MAX_SIZE {
            // Half a rule would be another rule.
            let line_end = text[..robots::MAX_SIZE].iter().rposition(|byte| b"\r\n".contains(byte));
            text.truncate(line_end.unwrap_or(0));
        }
        Ok(text)
    }

    async fn send(
        &self,
        client: &Client,
        hop: &Hop,
        is_own_origin: bool,
        conditions: HeaderMap,
    ) -> Result<PageResponse, Miss> {
        let request = Request::get(hop.url.as_str()).body(Empty::new());
        let mut request = request.map_err(|error| Miss::Permanent(error.to_string()))?;
        *request.headers_mut() = hop.headers(&self.headers);
        request.headers_mut().extend(conditions);
        client.clone().oneshot(request).await.map_err(|error| Miss::of(error, is_own_origin))
    }

    async fn next_piece(&self, response: &mut PageResponse) -> Result<Option<Bytes>, Miss> {
        let frame = timeout(self.idle_timeout, response.body_mut().frame()).await;
        let frame = frame.map_err(|_| Miss::transient("the body stalled"))?.transpose();
        Ok(frame
            .map_err(|error| Miss::of(error, false))?
            .map(|it| it.into_data().unwrap_or_default()))
    }

    async fn save(
        &self,
        url: &Url,
        final_url: &Url,
        mut response: PageResponse,
        folder: &Folder,
    ) -> Result<(), Miss> {
        let (mut page, mut bytes) = (folder.begin_page().map_err(Miss::Disk)?, 0);
        while let Some(data) = self.next_piece(&mut response).await? {
            bytes += data.len() as u64;
            if bytes > self.options.max_page_size {
                let limit = self.options.max_page_size;
                return Err(Miss::Permanent(format!("it is over --max-page-size, {limit} bytes")));
            }
            block_in_place(|| page.write_all(&data)).map_err(Miss::Disk)?;
        }
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let entry = Entry {
            url: url.to_string(),
            file: file_name(url),
            bytes,
            final_url: final_url.to_string(),
            status: response.status().as_u16(),
            content_type: header(CONTENT_TYPE),
            etag: header(ETAG),
            // A page can change again within the second in which it was sent.
            last_modified: header(LAST_MODIFIED)
                .filter(|time| Some(time) != header(http::header::DATE).as_ref()),
        };
        block_in_place(|| folder.keep_page(page, &entry)).map_err(Miss::Disk)
    }
}

/// What asks for a saved page only if it has changed. A validator holds for the URL that gave it.
fn conditions(page: &Page, url: &Url) -> HeaderMap {
    let saved = page.saved.iter().filter(|saved| saved.final_url == url.as_str());
    // Some servers go by the time although the tag has changed, so only one is sent.
    let condition = |saved: &Entry| match (&saved.etag, &saved.last_modified) {
        (Some(tag), _) => Some((IF_NONE_MATCH, tag.parse().ok()?)),
        (None, time) => Some((IF_MODIFIED_SINCE, time.as_ref()?.parse().ok()?)),
    };
    saved.filter_map(|saved| condition(saved)).collect()
}

/// Fails unless the body is a whole page that can be decoded.
fn check_head(response: &PageResponse) -> Result<(), Miss> {
    let (status, outcome) = (response.status(), Outcome::of(response));
    let (cause, not_ready) =
        (format!("the server answered {status}"), redirect::not_ready(response));
    match status.as_u16() {
        _ if outcome.verdict().is_retry() => {
            Err(Miss::Transient { cause, retry_after: outcome.retry_after() })
        }
        _ if not_ready.is_some() => Err(Miss::Transient { cause, retry_after: not_ready }),
        ..200 | 206 | 300.. => Err(Miss::Permanent(cause)),
        _ if response.headers().contains_key(CONTENT_ENCODING) => {
            Err(Miss::Permanent("its Content-Encoding cannot be decoded".into()))
        }
        _ => Ok(()),
    }
}

/// The origins that have reached their own interrupt.
#[derive(Default)]
pub struct StoppedOrigins(RwLock<HashSet<String>>);

impl StoppedOrigins {
    /// Takes an origin as the counters spell it, and says whether it is new.
    pub fn insert(&self, origin: &str) -> bool {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(origin.into())
    }

    pub fn contains(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let origin = format!("{}://{host}{port}", url.scheme());
        self.0.read().unwrap_or_else(PoisonError::into_inner).contains(&origin)
    }
}
