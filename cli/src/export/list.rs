//! Makes the paginator that the arguments describe.

use super::arguments::{Arguments, strategy};
use super::graphql::Query;
use super::output::note;
use crate::settings::Settings;
use crate::waits::Waits;
use crate::{decode, partial_file, redirect, text_file, transport};
use http::{HeaderValue, Request, Response, header::ACCEPT_ENCODING};
use serde_json::json;
use std::path::Path;
use std::time::Duration;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;
use tower_http_retry::paginate::{
    CompletenessCheck, Endpoint, JsonBody, Paginator, classify_graphql,
};
use tower_http_retry::retry::RetryOverride;
use tower_http_retry::{BufferResponseLayer, RetryLayer, StandardLayer, ThrottleLayer};

/// The buffer has the same limit, so that any page that is accepted is also retried if it is cut.
const MAX_PAGE_SIZE: usize = 64 * 1024 * 1024;
/// For the head and the body of one page together.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

pub struct List {
    pub paginator: Paginator,
    /// A digest of the options that decide which items come; the paginator's own checkpoint
    /// covers the headers. `None` if the list cannot be resumed.
    pub identity: Option<String>,
}

pub async fn open(arguments: &Arguments) -> Result<List, BoxError> {
    let settings = Settings::read(&arguments.common)?;
    let query = arguments.graphql.as_deref().map(Query::read).transpose()?;
    let [data, next_data] =
        [&arguments.data, &arguments.next_data].map(|data| data.as_deref().map(read_data));
    let (data, next_data) = (data.transpose()?, next_data.transpose()?);
    let strategy = strategy(arguments, query.as_ref())?;
    let (url, attempt_timeout, transport) = match &arguments.url {
        Some(url) => (url.clone(), ATTEMPT_TIMEOUT, transport::proxied::<String>()?),
        None => (super::demo::start().await?, super::demo::ATTEMPT_TIMEOUT, transport::unproxied()),
    };

    let waits = Waits::new(note);
    let mut standard = (StandardLayer::new().attempt_timeout(attempt_timeout))
        // The pages are one list, even where their paths differ.
        .throttle(ThrottleLayer::new().hold_whole_origin(true))
        .retry(RetryLayer::new().on_retry(waits.on_retry()));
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
        .map_request(ask_for_no_encoding)
        .layer(DecompressionLayer::new())
        .map_response(decode::prepare)
        .service(transport);

    let endpoint = endpoint(&url, arguments, &settings)?
        .extension(RetryOverride::new().max_retry_after(max_wait));
    let is_read_only = arguments.read_only || query.as_ref().is_some_and(Query::is_read_only);
    let body = match &query {
        Some(query) => Some(JsonBody::graphql(&query.text, data.as_deref().unwrap_or("{}"))?),
        None => data.as_ref().map(JsonBody::new).transpose()?,
    };
    let mut paginator = match body {
        Some(body) => {
            Paginator::post(client, endpoint, body.read_only(is_read_only), strategy.next)
        }
        None => Paginator::new(client, endpoint, strategy.next),
    };
    if let Some(url) = &arguments.next_url {
        paginator =
            paginator.continue_at(url, next_data.as_ref().map(JsonBody::new).transpose()?)?;
    }

    let Arguments { next, param, has_more, end_value, next_url, .. } = arguments;
    let identity = json!([
        [url, arguments.query, query.map(|query| query.text), data, next_url, next_data],
        [
            arguments.items(),
            next,
            param,
            arguments.param_in.map(|it| it as u8),
            has_more,
            end_value
        ],
    ]);
    let identity = strategy.can_resume.then(|| partial_file::digest(&identity.to_string()));
    Ok(List { paginator: with_checks(paginator, arguments)?, identity })
}

fn endpoint(url: &str, arguments: &Arguments, settings: &Settings) -> Result<Endpoint, BoxError> {
    let mut endpoint = Endpoint::new(url)?.max_body_size(MAX_PAGE_SIZE);
    for pair in &arguments.query {
        // Checked here because clap repeats a refused argument, which may hold a key.
        let (name, value) = pair.split_once('=').ok_or("--query must be NAME=VALUE")?;
        endpoint = endpoint.query(name, value);
    }
    for (name, value) in &settings.headers {
        endpoint = endpoint.header(name.clone(), value.clone());
    }
    Ok(endpoint)
}

fn with_checks(paginator: Paginator, arguments: &Arguments) -> Result<Paginator, BoxError> {
    let check = match arguments {
        Arguments { no_check: true, .. } => CompletenessCheck::Off,
        // The default strategy is a guess.
        Arguments { next: None, graphql: None, .. } => CompletenessCheck::Strict,
        _ => CompletenessCheck::Standard,
    };
    let paginator = (paginator.items_at(arguments.items())?.max_pages(arguments.max_pages)?)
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

/// Unless `-H` asks for one. Some servers compress all the same.
fn ask_for_no_encoding(mut request: Request<String>) -> Request<String> {
    request.headers_mut().entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
    request
}

/// The paginator does the waiting.
fn announce_redirect<B>(response: Response<B>, max_wait: Duration) -> Response<B> {
    if let Some(wait) = redirect::wait(&response).filter(|wait| *wait <= max_wait) {
        note(redirect::describe_wait(wait));
    }
    response
}
