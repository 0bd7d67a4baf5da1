//! Failures that a server reports in the body of a 200.

use super::checkpoint::Trail;
use super::page::Document;
use super::pointer::{self, Elements, members};
use super::signs::{is_one_of, plain};
use super::{Error, ErrorKind, PageView};
use crate::attempt::{AttemptResult, Load, Outcome, Verdict};
use http::StatusCode;
use url::Url;

/// Parts of a status that mean failure.
const FAILURE_WORDS: &str = "error fail invalid denied forbidden unauthori unauthenti exceed \
    overlimit querylimit ratelimit expired timeout timedout unavailable throttl badrequest";
/// What APIs write in an error's field when there is none.
const NO_ERROR: &str = "ok success successful succeeded none null nil false noerror noerrors na";

/// A [classifier](crate::classify::Classify) that reads a rate limit in a GraphQL reply, so that it
/// is retried and slows the throttle. It needs a
/// [`BufferResponseLayer`](crate::BufferResponseLayer) inside it.
///
/// ```
/// use tower_http_retry::{BufferResponseLayer, StandardLayer, paginate::classify_graphql};
///
/// let layers = tower::ServiceBuilder::new()
///     .layer(StandardLayer::new().classify(classify_graphql))
///     .layer(BufferResponseLayer::new(64 * 1024 * 1024));
/// ```
pub fn classify_graphql(result: AttemptResult<'_>, default: Outcome) -> Outcome {
    let body = result.response().and_then(|response| str::from_utf8(response.body()?).ok());
    let Some(errors) = body.and_then(|body| errors(body.trim_ascii())) else { return default };
    let failed = default.with_success(false);
    if Elements(errors).next().is_some() && Elements(errors).all(is_rate_limit) {
        failed.with_verdict(Verdict::retry()).with_load(Load::Rejected)
    } else {
        failed
    }
}

/// Fails if the reply has errors, since any data beside them may have holes.
pub(super) fn check_graphql(document: &Document) -> Result<(), Error> {
    let Some(errors) = errors(document.text()) else { return Ok(()) };
    let first = Elements(errors).next().unwrap_or(errors);
    let text = document.secrets.excerpt(member(first, "message").unwrap_or(first));
    let others = match Elements(errors).count() {
        0 | 1 => String::new(),
        count => format!(" (and {} more)", count - 1),
    };
    Err(Error::new(ErrorKind::GraphQl, format!("the reply has errors: {text}{others}")))
}

/// Fails if the page is a notice, or has an error beside its items.
pub(super) fn check(page: &PageView, trail: &mut Trail) -> Result<(), Error> {
    let document = &page.document;
    if document.head.status == StatusCode::ACCEPTED {
        let message = "the server answered 202 Accepted, so the page is not ready; try again later";
        return Err(Error::new(ErrorKind::Reported, message).with_status(StatusCode::ACCEPTED));
    }
    let (text, path) = (page.text_without_items(), Vec::from_iter(page.items_pointer.tokens()));
    let reports = |has_worked| reports_failure(&text, Some(&path), &document.url, has_worked);
    if !reports(false) {
        return Ok(());
    }
    if (page.count > 0 || trail.sounds_failed) && !reports(true) {
        trail.sounds_failed = true;
        return Ok(());
    }
    let kind = if page.items.is_empty() { ErrorKind::Shape } else { ErrorKind::Reported };
    let message = format!("the page reports an error: {}", document.secrets.excerpt(text));
    Err(Error::new(kind, message))
}

/// Looks in the objects on the `path` to the items, and in those beside it that describe the reply.
/// If items show that the request `has_worked`, it takes a plainer word.
fn reports_failure(json: &str, path: Option<&[String]>, url: &Url, has_worked: bool) -> bool {
    let members = members(json);
    // A job or an order has a status of its own, and its list of steps is whole all the same.
    let is_record = has_worked && members.iter().any(|(key, _)| key == "id");
    members.iter().any(|(key, value)| match (path.and_then(<[_]>::split_first), plain(key)) {
        (Some((next, rest)), _) if next == key => {
            reports_failure(value, Some(rest), url, has_worked)
        }
        (Some(_), name) if value.starts_with('{') && is_one_of(&name, "meta metadata status") => {
            reports_failure(value, None, url, has_worked)
        }
        (_, name) => !is_record && is_failure(&name, value, url, has_worked),
    })
}

fn is_failure(name: &str, value: &str, url: &Url, has_worked: bool) -> bool {
    let text = value.trim_matches('"');
    match name {
        "ok" | "success" | "succeeded" | "issuccess" => text.eq_ignore_ascii_case("false"),
        "status" if value == "false" => !has_worked,
        "status" | "stat" | "result" | "statuscode" | "code" if !value.starts_with(['{', '[']) => {
            let word = plain(text);
            let is_bad = text.parse().is_ok_and(|code: u16| (400..600).contains(&code))
                || FAILURE_WORDS.split(' ').any(|part| word.contains(part));
            // An API may repeat a filter, as in `?status=failed`.
            let is_filter = url.query_pairs().any(|(_, it)| it.eq_ignore_ascii_case(text));
            is_bad && !is_filter && !is_one_of(&word, NO_ERROR) && (!has_worked || word == "error")
        }
        "error" | "errors" | "err" | "errno" | "errcode" | "errorcode" | "errmsg" | "errormsg"
        | "errormessage" | "errormessages" | "errordescription" | "haserror" | "haserrors"
        | "iserror" | "exception" | "fault" => {
            // A number of errors is a statistic.
            let is_tally = name == "errors" && text.parse::<u64>().is_ok();
            let is_warning = has_worked && value.to_lowercase().contains("warn");
            holds_error(value, 2) && !is_tally && !is_warning
        }
        _ => false,
    }
}

fn holds_error(json: &str, depth: usize) -> bool {
    let text = json.trim_matches('"');
    match json.as_bytes().first() {
        _ if pointer::is_blank(json) => false,
        Some(b'{') if depth > 0 => members(json).iter().any(|(_, it)| holds_error(it, depth - 1)),
        Some(b'[') if depth > 0 => Elements(json).any(|it| holds_error(it, depth - 1)),
        _ => !matches!(text.parse(), Ok(0 | 200)) && !is_one_of(&plain(text), NO_ERROR),
    }
}

fn errors(json: &str) -> Option<&str> {
    member(json, "errors").filter(|errors| !pointer::is_blank(errors))
}

fn is_rate_limit(error: &str) -> bool {
    let code = member(error, "extensions").and_then(|extensions| member(extensions, "code"));
    code.into_iter().chain(member(error, "type")).any(|code| {
        let code = code.to_ascii_lowercase().replace(['_', '-', ' '], "");
        ["throttl", "ratelimit", "toomanyrequests"].iter().any(|word| code.contains(word))
    })
}

fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    pointer::child(json, key).ok().flatten()
}
