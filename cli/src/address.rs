//! URLs that can be fetched. No message repeats one, because its query may hold a secret.

use url::{ParseError, Url};

const NOT_HTTP: &str = "it does not start with http:// or https://";

/// The URL without its fragment, or why it cannot be fetched. With a `base` it may be relative.
pub fn parse(text: &str, base: Option<&Url>) -> Result<Url, String> {
    let mut url = Url::options().base_url(base).parse(text).map_err(|error| match error {
        ParseError::RelativeUrlWithoutBase => NOT_HTTP.into(),
        other => other.to_string(),
    })?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(NOT_HTTP.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("it holds a user name or password; send credentials with -H".into());
    }
    url.set_fragment(None);
    url.as_str().parse::<http::Uri>().map_err(|error| error.to_string())?;
    Ok(url)
}
