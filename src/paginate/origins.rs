//! Where a server's links may lead, and where credentials may go.

use super::{Error, ErrorKind};
use crate::util::SettingError;
use url::{Origin, Position, Url};

#[derive(Clone, Debug)]
pub(super) struct Origins {
    pub(super) home: Origin,
    /// Followed without credentials.
    pub(super) allowed: Vec<Origin>,
    /// Followed with them.
    pub(super) trusted: Vec<Origin>,
    pub(super) rebase: bool,
}

impl Origins {
    pub(super) fn new(home: &Url) -> Self {
        Self { home: home.origin(), allowed: Vec::new(), trusted: Vec::new(), rebase: false }
    }

    pub(super) fn trusts(&self, url: &Url) -> bool {
        let origin = url.origin();
        origin == self.home || self.trusted.contains(&origin)
    }

    /// The URL to request for a link that was found at `base`. Messages call the link `what`.
    pub(super) fn admit(&self, what: &str, base: &Url, link: &str) -> Result<Url, Error> {
        let malformed = |problem: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Next, format!("{what} is malformed: {problem}"))
        };
        let url = base.join(link).map_err(|error| malformed(&error))?;
        if !is_http(&url) {
            return Err(malformed(&"it is not an http or https URL"));
        }
        let mut origin = url.origin();
        if !self.trusts(&url) && !self.allowed.contains(&origin) {
            if !self.rebase {
                let (there, here) = (origin.ascii_serialization(), self.home.ascii_serialization());
                let message = format!("{what} leads to another origin, {there:.300}, from {here}");
                return Err(Error::new(ErrorKind::OtherOrigin, message));
            }
            origin = self.home.clone();
        }
        // This drops a fragment, and user info that a client might send as credentials.
        let target = &url[Position::BeforePath..Position::AfterQuery];
        Url::parse(&(origin.ascii_serialization() + target)).map_err(|error| malformed(&error))
    }
}

/// A URL that the user gave.
pub(super) fn parse(setting: &'static str, url: &str) -> Result<Url, SettingError> {
    let refuse = |problem: &str| SettingError::new(setting, problem);
    match Url::parse(url) {
        Ok(url) if is_http(&url) && (!url.username().is_empty() || url.password().is_some()) => {
            Err(refuse("a user name and password belong in an Authorization header"))
        }
        Ok(mut url) if is_http(&url) => {
            url.set_fragment(None);
            Ok(url)
        }
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(refuse("it must begin with http:// or https://"))
        }
        Err(error) => Err(refuse(&error.to_string())),
    }
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
