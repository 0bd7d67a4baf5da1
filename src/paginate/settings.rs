//! Everything that a paginator can be told, and the requests that follow from it.

use super::credentials;
use super::document::whole_number;
use super::fetch::PageRequest;
use super::pointer::Pointer;
use super::step::Position;
use super::strategy::{Source, Strategy};
use super::total::Total;
use super::view::ItemsField;
use super::{CompletenessCheck, Endpoint, Error, ErrorKind, JsonBody, Next, ParamLocation, query};
use crate::util::SettingError;
use http::{Extensions, HeaderName, HeaderValue, Uri};
use url::Url;

/// Parameters that say where a list begins, in lower case and letters only.
const PAGE_PARAMS: [&str; 4] = ["page", "pagenumber", "start", "startindex"];
const OFFSET_PARAMS: [&str; 5] = ["offset", "pageoffset", "startat", "skip", "from"];
const CURSOR_PARAMS: [&str; 8] = [
    "cursor",
    "pagecursor",
    "after",
    "pageafter",
    "startingafter",
    "pagetoken",
    "continue",
    "marker",
];
/// A larger `from` or `start` is a Unix time.
const MAX_POSITION: u64 = 1_000_000_000;

pub(super) struct Settings {
    pub(super) endpoint: Endpoint,
    pub(super) body: Option<JsonBody>,
    /// The URL and the body for the pages after the first, if they differ.
    pub(super) later: Option<(Url, Option<JsonBody>)>,
    pub(super) next: Next,
    pub(super) items: ItemsField,
    pub(super) total: Option<Total>,
    pub(super) check: CompletenessCheck,
    pub(super) max_pages: u64,
    pub(super) final_uri: fn(&Extensions) -> Option<&Uri>,
}

impl Settings {
    pub(super) fn param_location(&self) -> ParamLocation {
        let usual = if self.body.is_some() { ParamLocation::Body } else { ParamLocation::Query };
        self.next.location.unwrap_or(usual)
    }

    /// Whether `errors` in a reply is a failure. Other APIs put mere warnings there.
    pub(super) fn is_graphql(&self) -> bool {
        let looks_so =
            self.check != CompletenessCheck::Off && self.items.pointer.is_within("/data");
        self.next.is_relay || self.body.as_ref().is_some_and(|body| body.is_graphql) || looks_so
    }

    /// The caller's own offset or page number, if the strategy counts on from one.
    pub(super) fn first_number(&self) -> Result<Option<u64>, Error> {
        let setting = match self.next.source() {
            Some(Source::Offset) => "offset",
            Some(Source::Number) => "page number",
            _ => return Ok(None),
        };
        let invalid = || SettingError::new(setting, "it must be a whole number").into();
        self.own_value().map(|value| whole_number(&value).ok_or_else(invalid)).transpose()
    }

    /// Whether the caller has left out an unknown number of items, so that no count can match.
    pub(super) fn begins_midway(&self) -> bool {
        let own = match self.next.source() {
            Some(Source::Offset) => return false,
            Some(Source::Number | Source::Page(_)) => "page",
            _ => "cursor",
        };
        self.own_value().is_some_and(|value| skips_items(own, &value))
            || self.endpoint.url.query_pairs().any(|(name, value)| skips_items(&name, &value))
    }

    /// What the first request has in place of the strategy's parameter.
    fn own_value(&self) -> Option<String> {
        let Strategy::Param(_, name) = &self.next.strategy else { return None };
        match self.param_location() {
            ParamLocation::Query => query::value(&self.endpoint.url, name),
            ParamLocation::Header => Some(self.endpoint.headers.get(name)?.to_str().ok()?.into()),
            ParamLocation::Body => {
                let json = Pointer::of_field(name).ok()?.find(&self.body.as_ref()?.text).ok()??;
                (json != "null").then(|| json.trim_matches('"').into())
            }
        }
    }

    /// The request for a page. With `completes_links`, a link gets the parameters that it lacks.
    pub(super) fn request(
        &self,
        position: &Position,
        completes_links: bool,
    ) -> Result<PageRequest, Error> {
        let is_first = *position == Position::First;
        let (url, body) = match self.later.as_ref().filter(|_| !is_first) {
            Some((url, body)) => (url, body.as_ref().or(self.body.as_ref())),
            None => (&self.endpoint.url, self.body.as_ref()),
        };
        let mut request = PageRequest::get(url.clone());
        request.body = body.map(|body| body.text.clone());
        request.credentials =
            self.body.iter().chain(body).flat_map(|it| credentials::in_json(&it.text)).collect();
        if let Some((url, _)) = &self.later {
            request.credentials.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        }
        request.is_idempotent = match self.next.source() {
            // Each request moves the server on, even if its reply is lost.
            Some(Source::Scroll(_)) if !is_first => Some(false),
            _ => self.body.iter().chain(body).any(|body| body.is_read_only).then_some(true),
        };
        match position {
            Position::First => {}
            Position::Query(pairs) => query::replace(&mut request.url, pairs),
            Position::Url(link) => {
                // Admitted here too, since it may have come from a stored checkpoint.
                request.url = self.endpoint.follow("the next link", link, completes_links)?;
            }
            Position::Body(fields) => {
                let no_body = || SettingError::new("parameter", "only a POST has a body for it");
                request.body = Some(body.ok_or_else(no_body)?.with_fields(fields)?);
            }
            Position::Header(pairs) => {
                for (name, value) in pairs {
                    let name = HeaderName::try_from(name)
                        .map_err(|_| SettingError::new("parameter", "it is no header's name"))?;
                    let value = HeaderValue::try_from(value).map_err(|_| {
                        Error::new(ErrorKind::Next, "no header can hold the cursor")
                    })?;
                    request.headers.insert(name, value);
                }
            }
        }
        Ok(request)
    }
}

/// A filter, such as `after=2026-01-01`, skips none: the API's count allows for it.
fn skips_items(name: &str, value: &str) -> bool {
    let name = &*name.replace(|c: char| !c.is_ascii_alphabetic(), "").to_lowercase();
    let number = whole_number(value).filter(|number| *number < MAX_POSITION).unwrap_or(0);
    let is_date = value
        .split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && whole_number(year).is_some());
    PAGE_PARAMS.contains(&name) && number > 1
        || OFFSET_PARAMS.contains(&name) && number > 0
        || CURSOR_PARAMS.contains(&name) && !["", "0", "-1", "*"].contains(&value) && !is_date
}
