//! The rules by which the paginator and the `http-retry` program follow redirects, for a loop of your
//! own. Such a loop belongs outside the retry layer, since "never sent" is true of one hop only.
//!
//! ```
//! use http::header::{AUTHORIZATION, IF_MATCH};
//! use tower_http_retry::redirect::{Redirect, may_leave_origin};
//!
//! let response = http::Response::builder().status(307).header("location", "/new").body(())?;
//! let redirect = Redirect::of(&response).expect("a redirect");
//! assert_eq!((redirect.location(), redirect.wait()), ("/new", None));
//! assert!(may_leave_origin(&IF_MATCH) && !may_leave_origin(&AUTHORIZATION));
//! # Ok::<(), http::Error>(())
//! ```

use crate::hint;
use http::{HeaderName, Response, header::LOCATION};
use std::fmt;
use std::time::{Duration, SystemTime};

/// The most redirects in a row that are followed, as in browsers.
pub const MAX_REDIRECTS: usize = 20;

/// Where a response sends its client, and when.
#[derive(Clone)]
pub struct Redirect {
    location: String,
    wait: Option<Duration>,
}

impl Redirect {
    /// `None` unless this is a 301, 302, 303, 307 or 308 with a `Location`.
    pub fn of<B>(response: &Response<B>) -> Option<Self> {
        let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
        let location = response.headers().get(LOCATION).filter(|_| is_redirect)?;
        let wait = hint::retry_after(response.headers(), SystemTime::now());
        Some(Self {
            location: String::from_utf8_lossy(location.as_bytes()).into_owned(),
            wait: wait.filter(|wait| !wait.is_zero()),
        })
    }

    /// The URL as the server wrote it, which may be relative.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// How long the server asks its client to wait first (RFC 9110, 10.2.3).
    pub fn wait(&self) -> Option<Duration> {
        self.wait
    }
}

/// Leaves out the location, whose query may hold a secret.
impl fmt::Debug for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redirect").field("wait", &self.wait).finish_non_exhaustive()
    }
}

/// Whether a request's header may go to another origin. Any but these might be a credential, as API
/// keys go by many names: `Accept`, `Accept-Encoding`, `Accept-Language`, `Cache-Control`, `From`,
/// `Range`, `User-Agent`, every `Content-*`, and the [preconditions](is_precondition).
pub fn may_leave_origin(name: &HeaderName) -> bool {
    const PLAIN: [&str; 7] = [
        "accept",
        "accept-encoding",
        "accept-language",
        "cache-control",
        "from",
        "range",
        "user-agent",
    ];
    PLAIN.contains(&name.as_str()) || name.as_str().starts_with("content-") || is_precondition(name)
}

/// Whether the name has the word "if", as `If-Match` and `x-goog-if-generation-match` do. A write
/// that lost such a header on its way would overwrite what it was meant to spare.
pub fn is_precondition(name: &HeaderName) -> bool {
    name.as_str().split('-').any(|word| word == "if")
}
