//! Makes the paginator that the arguments describe.

use super::arguments::{Arguments, Strategy, strategy};
use super::format::{self, Format};
use super::graphql::Query;
use super::output::note;
use super::{demo, mark};
use crate::settings::Settings;
use crate::transport::Transport;
use crate::waits::Waits;
use crate::{decode, partial_file, redirect, text_file, transport};
use http::{HeaderValue, Request, Response, header::ACCEPT_ENCODING};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;
use tower_http_retry::backoff::MAX_RETRY_AFTER;
use tower_http_retry::paginate::{
    CompletenessCheck, Endpoint, JsonBody, Paginator, classify_graphql,
};
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{BufferResponseLayer, StandardLayer, ThrottleLayer};
use url::{Url, form_urlencoded};

/// The buffer has the same limit, so that any page that is accepted is also retried if it is cut.
const MAX_PAGE_SIZE: usize = 64 * 1024 * 1024;
/// For the head and the body of one page together.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The arguments, with the files that they name read once.
pub struct List<'a> {
    arguments: &'a Arguments,
    settings: Settings,
    url: String,
    query: Option<Query>,
    data: Option<String>,
    next_data: Option<String>,
    strategy: Strategy,
    attempt_timeout: Duration,
    transport: Transport<String>,
}

impl<'a> List<'a> {
    pub async fn open(arguments: &'a Arguments) -> Result<Self, BoxError> {
        let settings = Settings::read(&arguments.common)?;
        let query = arguments.graphql.as_deref().map(Query::read).transpose()?;
        let [data, next_data] =
            [&arguments.data, &arguments.next_data].map(|data| data.as_deref().map(read_data));
        let (data, next_data) = (data.transpose()?, next_data.transpose()?);
        let strategy = strategy(arguments, query.as_ref())?;
        let (url, attempt_timeout, transport) = match &arguments.url {
            Some(url) => (url.clone(), ATTEMPT_TIMEOUT, transport::proxied(&settings.tls)?),
            None => (demo::start().await?, demo::ATTEMPT_TIMEOUT, transport::unproxied()),
        };
        let list = Self {
            arguments,
            settings,
            url,
            query,
            data,
            next_data,
            strategy,
            attempt_timeout,
            transport,
        };
        // A filter that cannot be set is better known now than on the second night.
        list.filtered(Some("0")).map(drop)?;
        Ok(list)
    }

    /// A digest of the options that decide which records are written; the paginator's own
    /// checkpoint covers the headers. `None` if the list cannot be resumed.
    pub fn identity(&self, mark: Option<&str>) -> Option<String> {
        let Self { arguments, url, data, next_data, .. } = self;
        let Arguments { items, next, param, has_more, end_value, next_url, .. } = arguments;
        let query = self.query.as_ref().map(|query| &query.text);
        let place = arguments.param_in.map(|it| it as u8);
        // Stored checkpoints have this form, so the later options count only where they are given.
        let mut parts = vec![
            json!([url, arguments.query, query, data, next_url, next_data]),
            json!([items.as_deref().unwrap_or("/items"), next, param, place, has_more, end_value]),
        ];
        let is_gzip = arguments.output.as_deref().map(Format::of) == Some(Ok(Format::Gzip));
        let Arguments { last_page, key, since_field, since_param, .. } = arguments;
        let later = [last_page, key, since_field, since_param];
        if is_gzip || later.iter().any(|option| option.is_some()) {
            parts.push(json!([later, is_gzip, mark]));
        }
        self.strategy.can_resume.then(|| partial_file::digest(&Value::from(parts).to_string()))
    }

    /// With a `mark`, it asks only for the records from that value on.
    pub fn paginator(&self, mark: Option<&str>) -> Result<Paginator, BoxError> {
        let Self { arguments, settings, query, .. } = self;
        let waits = Waits::new(note);
        let mut standard = (StandardLayer::new().attempt_timeout(self.attempt_timeout))
            // The pages are one list, even where their paths differ.
            .throttle(ThrottleLayer::new().hold_whole_origin(true))
            .retry(settings.retry_layer().on_retry(waits.on_retry()));
        if query.is_some() {
            standard = standard.classify(classify_graphql);
        }
        let (outer, max_wait) = (waits.clone(), settings.max_retry_after(MAX_RETRY_AFTER));
        let client = ServiceBuilder::new()
            .map_response(move |response| announce_redirect(response, max_wait))
            .map_future(move |request| outer.clone().explain(request))
            .layer(settings.apply(standard)?)
            .map_future(move |attempt| waits.clone().observe(attempt))
            .layer(
                BufferResponseLayer::new(MAX_PAGE_SIZE)
                    .idle_timeout(settings.timeout("idle", IDLE_TIMEOUT)),
            )
            // Within the buffer, so that the page limit counts decoded bytes.
            .map_request(ask_for_gzip)
            .layer(DecompressionLayer::new())
            .map_response(decode::prepare)
            .service(self.transport.clone());

        let (endpoint, data) = self.filtered(mark)?;
        let endpoint = endpoint.extension(RetryOverride::new().max_retry_after(max_wait));
        let is_read_only = arguments.read_only || query.as_ref().is_some_and(Query::is_read_only);
        let body = match query {
            Some(query) => Some(JsonBody::graphql(&query.text, data.as_deref().unwrap_or("{}"))?),
            None => data.as_ref().map(JsonBody::new).transpose()?,
        };
        let next = self.strategy.next.clone();
        let mut paginator = match body {
            Some(body) => Paginator::post(client, endpoint, body.read_only(is_read_only), next),
            None => Paginator::new(client, endpoint, next),
        };
        if let Some(url) = &arguments.next_url {
            let body = self.next_data.as_ref().map(JsonBody::new).transpose()?;
            paginator = paginator.continue_at(url, body)?;
        }
        with_checks(paginator, arguments)
    }

    /// The endpoint and the data of `-d`, one of which has the mark in place of the user's own value.
    fn filtered(&self, mark: Option<&str>) -> Result<(Endpoint, Option<String>), BoxError> {
        let endpoint = |filter| endpoint(&self.url, self.arguments, &self.settings, filter);
        let Some((param, mark)) = self.arguments.since_param.as_deref().zip(mark) else {
            return Ok((endpoint(None)?, self.data.clone()));
        };
        let (name, template) = param.split_once('=').map_or((param, None), |it| (it.0, Some(it.1)));
        if name.is_empty() || template.is_some_and(|template| !template.contains("{}")) {
            return Err("--since-param must be NAME, or NAME=TEXT with {} for the value".into());
        }
        let text = template.unwrap_or("{}").replace("{}", &mark::text(mark));
        if !name.starts_with('/') {
            return Ok((endpoint(Some((name, &text)))?, self.data.clone()));
        }
        let data = self.data.as_deref().unwrap_or("null");
        let old = format::field(data, name)
            .ok_or("--since-param points to no field of -d; give it a first value there")?;
        let start = old.as_ptr().addr() - data.as_ptr().addr();
        let new = template.map_or(mark.into(), |_| Value::from(text).to_string());
        Ok((endpoint(None)?, Some([&data[..start], &new, &data[start + old.len()..]].concat())))
    }
}

fn endpoint(
    url: &str,
    arguments: &Arguments,
    settings: &Settings,
    filter: Option<(&str, &str)>,
) -> Result<Endpoint, BoxError> {
    let is_replaced = |name: &str| filter.is_some_and(|filter| filter.0 == name);
    let mut endpoint = Endpoint::new(url)?;
    if let Ok(mut url) = Url::parse(url)
        && url.query_pairs().any(|(name, _)| is_replaced(&name))
    {
        let is_kept =
            |it: &&str| !form_urlencoded::parse(it.as_bytes()).any(|it| is_replaced(&it.0));
        let kept: Vec<_> = url.query().unwrap_or_default().split('&').filter(is_kept).collect();
        url.set_query(Some(&kept.join("&")));
        endpoint = Endpoint::new(url)?;
    }
    endpoint = endpoint.max_body_size(MAX_PAGE_SIZE).rebase_links(arguments.rebase_links);
    endpoint = filter.into_iter().fold(endpoint, |it, (name, value)| it.query(name, value));
    endpoint =
        arguments.allow_origin.iter().try_fold(endpoint, |it, origin| it.allow_origin(origin))?;
    endpoint =
        arguments.trust_origin.iter().try_fold(endpoint, |it, origin| it.trust_origin(origin))?;
    for pair in &arguments.query {
        // Checked here because clap repeats a refused argument, which may hold a key.
        let (name, value) = pair.split_once('=').ok_or("--query must be NAME=VALUE")?;
        if !is_replaced(name) {
            endpoint = endpoint.query(name, value);
        }
    }
    for (name, value) in &settings.headers {
        endpoint = endpoint.header(name.clone(), value.clone());
    }
    Ok(endpoint)
}

fn with_checks(paginator: Paginator, arguments: &Arguments) -> Result<Paginator, BoxError> {
    let check =
        if arguments.no_check { CompletenessCheck::Off } else { CompletenessCheck::Standard };
    let paginator = arguments.items.iter().try_fold(paginator, |it, items| it.items_at(items))?;
    let paginator = arguments.key.iter().try_fold(paginator, |it, key| it.key(key))?;
    let paginator = (paginator.max_pages(arguments.max_pages)?)
        .completeness_check(check)
        .allow_null_items(true)
        .allow_missing_items(arguments.allow_missing_items);
    Ok(match arguments.total.as_deref().map(|total| (total, total.strip_prefix("header:"))) {
        Some((_, Some(name))) => paginator.total_header(name.trim().parse()?),
        Some((pointer, None)) => paginator.total_at(pointer)?,
        None => paginator,
    })
}

fn read_data(argument: &str) -> Result<String, String> {
    argument.strip_prefix('@').map_or(Ok(argument.into()), |path| text_file::read(Path::new(path)))
}

/// Unless `-H` asks for something else.
fn ask_for_gzip(mut request: Request<String>) -> Request<String> {
    request.headers_mut().entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
    request
}

/// The paginator does the waiting.
fn announce_redirect<B>(response: Response<B>, max_wait: Duration) -> Response<B> {
    if let Some(wait) = redirect::wait(&response).filter(|wait| *wait <= max_wait) {
        note(redirect::describe_wait(wait));
    }
    response
}
