//! Headers from the command line and from files. No message repeats one, as it may hold a token.

use crate::text_file;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use std::path::Path;

const AGENT: &str = concat!("http-retry/", env!("CARGO_PKG_VERSION"));

/// The headers of all `-H` arguments and of `-u`, and a `User-Agent` unless they have one.
pub fn collect(arguments: &[String], user: Option<&str>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    let mut add = |line: &str| {
        let (name, value) = parse(line)?;
        headers
            .try_append(name, value)
            .map(drop)
            .map_err(|_| "there are too many headers".to_owned())
    };
    for argument in arguments {
        let Some(path) = argument.strip_prefix('@') else {
            add(argument)?;
            continue;
        };
        let text = text_file::read(Path::new(path))?;
        // As a failed login leaves it. Without its token, an API may list only what is public.
        if text_file::lines(&text).next().is_none() {
            return Err(format!("{path} holds no header"));
        }
        for (number, line) in text_file::lines(&text) {
            add(line).map_err(|problem| format!("{path}, line {number}: {problem}"))?;
        }
    }
    if let Some(user) = user {
        if !user.contains(':') {
            return Err("-u must be USER:PASSWORD, or USER: for no password".into());
        }
        let (_, value) = parse(&format!("authorization: Basic {}", BASE64_STANDARD.encode(user)))?;
        if headers.try_append(AUTHORIZATION, value).map_err(|it| it.to_string())? {
            return Err("-u cannot go with an Authorization header".into());
        }
    }
    if !headers.contains_key(USER_AGENT) {
        headers
            .try_insert(USER_AGENT, HeaderValue::from_static(AGENT))
            .map_err(|it| it.to_string())?;
    }
    Ok(headers)
}

fn parse(line: &str) -> Result<(HeaderName, HeaderValue), String> {
    let (name, value) = line.split_once(':').ok_or("a header must be written as 'name: value'")?;
    let name: HeaderName =
        name.trim().parse().map_err(|_| "the text before a header's colon is not a valid name")?;
    let mut value: HeaderValue = (value.trim().parse())
        .map_err(|_| format!("the value of the header {name} holds a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}
