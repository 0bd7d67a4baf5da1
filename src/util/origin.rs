//! The origin of a URL, spelled one way.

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
    text.extend([scheme, "://", host.trim_end_matches('.')]);
    if !matches!((scheme, port), (_, "") | ("http", "80") | ("https", "443")) {
        text.extend([":", port]);
    }
    text.make_ascii_lowercase();
}
