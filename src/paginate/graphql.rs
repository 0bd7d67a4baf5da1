//! GraphQL reports its failures in the body of a 200.

use super::document::Document;
use super::pointer::{self, Elements};
use super::{Error, ErrorKind};
use crate::attempt::{AttemptResult, Load, Outcome, Verdict};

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
pub(super) fn check(document: &Document) -> Result<(), Error> {
    let Some(errors) = errors(document.text()) else { return Ok(()) };
    let first = Elements(errors).next().unwrap_or(errors);
    let text = document.secrets.excerpt(member(first, "message").unwrap_or(first));
    let others = match Elements(errors).count() {
        0 | 1 => String::new(),
        count => format!(" (and {} more)", count - 1),
    };
    Err(Error::new(ErrorKind::GraphQl, format!("the reply has errors: {text}{others}")))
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
