//! The origin of a URL, spelled one way.

use super::SettingError;
use http::Uri;
use http::uri::Authority;

/// `scheme://host:port` in lower case, without user info or a default port.
pub(crate) fn origin(uri: &Uri) -> String {
    let mut text = String::new();
    write_origin(&mut text, uri.scheme_str(), uri.authority());
    text
}

/// Like [`origin`], into a buffer that can be reused. This runs for every request.
pub(crate) fn write_origin(text: &mut String, scheme: Option<&str>, authority: Option<&Authority>) {
    let scheme = scheme.unwrap_or("http");
    let authority = authority.map_or("", Authority::as_str);
    let address = authority
        .bytes()
        .rposition(|byte| byte == b'@')
        .map_or(authority, |at| &authority[at + 1..]);
    let (host, port) =
        match address.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':') {
            Some(host) => (host, address[host.len() + 1..].trim_start_matches('0')),
            None => (address, ""),
        };
    text.clear();
    text.push_str(scheme);
    text.push_str("://");
    text.push_str(host.trim_end_matches('.'));
    if !matches!((scheme, port), (_, "") | ("http", "80") | ("https", "443")) {
        text.extend([":", port]);
    }
    text.make_ascii_lowercase();
}

/// Reads `http(s)://host[:port]`. The message does not repeat the text, which may hold a password.
pub(crate) fn server_url(
    setting: &'static str,
    text: &str,
    allows_path: bool,
) -> Result<Uri, SettingError> {
    let is_server = |uri: &Uri| {
        let (Some(authority), Some(host)) = (uri.authority(), uri.host()) else { return false };
        matches!(uri.scheme_str(), Some("http" | "https"))
            && !host.is_empty()
            && !authority.as_str().contains('@')
            && (authority.port().is_some() || authority.as_str() == host)
            && (allows_path || uri.path() == "/")
            && uri.query().is_none()
            && !text.contains('#')
    };
    text.trim().parse().ok().filter(is_server).ok_or_else(|| {
        let form = if allows_path { "[/PATH], with no" } else { ", with no path," };
        let problem = format!("it must be http(s)://HOST[:PORT]{form} query or credentials");
        SettingError::new(setting, problem)
    })
}
