//! A server's address, as a user gives it in a setting.

use super::SettingError;
use http::Uri;

/// Reads `http(s)://host[:port]`. The message does not repeat the text, which may hold a password.
pub(crate) fn server_url(setting: &'static str, text: &str) -> Result<Uri, SettingError> {
    let is_server = |uri: &Uri| {
        let (Some(authority), Some(host)) = (uri.authority(), uri.host()) else { return false };
        matches!(uri.scheme_str(), Some("http" | "https"))
            && !host.is_empty()
            && !authority.as_str().contains('@')
            && (authority.port().is_some() || authority.as_str() == host)
            && (uri.path(), uri.query()) == ("/", None)
            && !text.contains('#')
    };
    text.trim().parse().ok().filter(is_server).ok_or_else(|| {
        let problem = "it must be http(s)://HOST[:PORT], with no path, query or credentials";
        SettingError::new(setting, problem)
    })
}
