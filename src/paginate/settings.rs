//! Everything that a paginator can be told, and the requests that follow from it.

use super::checkpoint::{Fingerprint, Position};
use super::endpoint::{
    OFFSET_PARAMS, PAGE_PARAMS, is_place, is_renewed, query_value, replace_query,
};
use super::fetch::PageRequest;
use super::next::{Source, Strategy};
use super::page::{Document, ItemsField, whole_number};
use super::pointer::{Pointer, members};
use super::signs::{is_one_of, plain};
use super::{CompletenessCheck, Endpoint, Error, ErrorKind, Next, ParamLocation, secrets};
use crate::util::SettingError;
use crate::util::headers::ContentRange;
use http::{Extensions, HeaderName, HeaderValue, Uri};
use serde::de::IgnoredAny;
use std::fmt;
use url::Url;

const CURSOR_PARAMS: &str =
    "cursor pagecursor after pageafter startingafter pagetoken continue marker next";
const PAGE_SIZES: &str = "limit size pagesize perpage maxresults top";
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

    pub(super) fn checks(&self) -> bool {
        self.check != CompletenessCheck::Off
    }

    pub(super) fn is_by_number(&self) -> bool {
        matches!(self.next.source(), Some(Source::Number))
    }

    /// Whether the page after `reached` items is found by counting, so that a change can move it.
    pub(super) fn is_counted(&self, position: &Position, reached: u64) -> bool {
        let counts = |name: &str, value: &str| {
            // `start` and `from` also take ids and times.
            let is_offset = |at: u64| is_one_of(name, "start from") && at.abs_diff(reached) <= 1;
            whole_number(value)
                .is_some_and(|at| is_place(name) && at < MAX_POSITION || is_offset(at))
        };
        match (self.next.source(), position) {
            (Some(Source::Offset | Source::Number | Source::Page(_)), _) => true,
            (Some(Source::LastItem(_) | Source::Scroll(_)), _) => false,
            (_, Position::Url(link)) => Url::parse(link)
                .is_ok_and(|url| url.query_pairs().any(|(name, value)| counts(&name, &value))),
            _ => position.param().is_some_and(|(name, value)| counts(name, value)),
        }
    }

    /// Of the parameters, headers and body, as far as they choose the items.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        let body = self.body.as_ref().map_or("", |body| &body.text);
        let credentials = secrets::in_json(body);
        let fields = members(body).into_iter().map(|(name, json)| {
            (name, credentials.iter().fold(json.to_owned(), |json, it| json.replace(it, "")))
        });
        let query = self.endpoint.url.query_pairs().map(|(name, it)| (name.into(), it.into()));
        let headers = (self.endpoint.headers.iter())
            .map(|(name, it)| (name.to_string(), String::from_utf8_lossy(it.as_bytes()).into()));
        let mut parts: Vec<(String, String)> = fields.chain(query).chain(headers).collect();
        // Another size moves every numbered page.
        let is_paged = matches!(self.next.source(), Some(Source::Number | Source::Page(_)));
        let is_limit = |name: &str| is_one_of(&plain(name), PAGE_SIZES) && !is_paged;
        parts.retain(|(name, _)| !is_renewed(name) && !is_limit(name));
        parts.sort();
        parts.iter().fold(Fingerprint::default(), |all, (name, value)| all.add(name).add(value))
    }

    /// Whether any `errors` in a reply is a failure. Other APIs put warnings there too.
    pub(super) fn is_graphql(&self) -> bool {
        let looks_so = self.checks() && self.items.pointer.is_within("/data");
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

    /// Whether the strategy's parameter would take the place of a filter or a credential.
    pub(super) fn overrides_own_value(&self) -> bool {
        let Strategy::Param(_, name) = &self.next.strategy else { return false };
        let is_for_paging =
            ["cursor", "page", "continu", "marker", "next"].map(|it| plain(name).contains(it));
        let is_place = |value: &str| {
            value.is_empty() || whole_number(value).is_some_and(|it| it < MAX_POSITION)
        };
        !is_for_paging.contains(&true) && self.own_value().is_some_and(|value| !is_place(&value))
    }

    /// What the first request has in place of the strategy's parameter.
    pub(super) fn own_value(&self) -> Option<String> {
        let Strategy::Param(_, name) = &self.next.strategy else { return None };
        match self.param_location() {
            ParamLocation::Query => query_value(&self.endpoint.url, name),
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
            self.body.iter().chain(body).flat_map(|it| secrets::in_json(&it.text)).collect();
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
            Position::Query(pairs) => replace_query(&mut request.url, pairs),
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
    let name = &*plain(name);
    let number = whole_number(value).filter(|number| *number < MAX_POSITION).unwrap_or(0);
    let is_date = value
        .split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && whole_number(year).is_some());
    (is_one_of(name, PAGE_PARAMS) || name == "start") && number > 1
        || (is_one_of(name, OFFSET_PARAMS) || name == "from") && number > 0
        || is_one_of(name, CURSOR_PARAMS) && !["", "0", "-1", "*"].contains(&value) && !is_date
}

/// The JSON that [`Paginator::post`](super::Paginator::post) sends for each page, with the cursor
/// or offset put in. The rest is sent as it was written.
#[derive(Clone)]
#[must_use]
pub struct JsonBody {
    /// Valid and trimmed.
    pub(super) text: String,
    pub(super) is_read_only: bool,
    pub(super) is_graphql: bool,
}

impl JsonBody {
    /// A body of this JSON text.
    ///
    /// # Errors
    ///
    /// If the text is not JSON.
    pub fn new(json: impl AsRef<str>) -> Result<Self, SettingError> {
        let text = valid("JSON body", json.as_ref())?.into();
        Ok(Self { text, is_read_only: false, is_graphql: false })
    }

    /// A GraphQL request. `variables` is a JSON object, such as `{}`. A reply with `errors` fails,
    /// whatever its status.
    ///
    /// # Errors
    ///
    /// If `variables` is not a JSON object.
    pub fn graphql(query: &str, variables: &str) -> Result<Self, SettingError> {
        let variables = valid("variables", variables)?;
        if !variables.starts_with('{') {
            return Err(SettingError::new("variables", "they must be a JSON object"));
        }
        let text =
            format!(r#"{{"query":{},"variables":{variables}}}"#, serde_json::Value::from(query));
        Ok(Self { text, is_read_only: false, is_graphql: true })
    }

    /// Declares that the request only reads, so that a retry layer may send it again. Without
    /// this, a POST that may have reached the server is not retried.
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    /// The text with each field set. A field is a pointer, or the name of a top-level member.
    pub(super) fn with_fields(&self, fields: &[(String, String)]) -> Result<String, SettingError> {
        fields.iter().try_fold(self.text.clone(), |text, (field, json)| {
            let json = valid("value for the body", json)?;
            Pointer::of_field(field)?.set(&text, json).ok_or_else(|| {
                SettingError::new("JSON body", format!("it has no object to hold {field:?}"))
            })
        })
    }
}

fn valid<'a>(setting: &'static str, json: &'a str) -> Result<&'a str, SettingError> {
    let json = json.trim_start_matches('\u{feff}');
    match serde_json::from_str::<IgnoredAny>(json) {
        Ok(_) => Ok(json.trim_ascii()),
        Err(error) => Err(SettingError::new(setting, format!("it is not JSON: {error}"))),
    }
}

/// Leaves out the text, which may hold credentials.
impl fmt::Debug for JsonBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonBody").field("is_read_only", &self.is_read_only).finish_non_exhaustive()
    }
}

/// Where the API has its own count of its items.
#[derive(Debug)]
pub(super) enum Total {
    Field(Pointer),
    Header(HeaderName),
}

impl Total {
    /// The total on this page. Some APIs state it on one page only.
    pub(super) fn read(&self, document: &Document) -> Result<Option<u64>, Error> {
        let text = match self {
            Self::Field(pointer) => document.scalar(pointer)?,
            Self::Header(name) => document.head.headers.get(name).map(|value| {
                match ContentRange::parse(value.as_bytes()).and_then(|range| range.total) {
                    Some(total) => total.to_string(),
                    None => String::from_utf8_lossy(value.as_bytes()).into(),
                }
            }),
        };
        let Some(text) = text else { return Ok(None) };
        whole_number(&text).map(Some).ok_or_else(|| {
            let found = document.secrets.excerpt(text);
            Error::new(ErrorKind::Total, format!("the total in {self} is not a count: {found}"))
        })
    }

    pub(super) fn mismatch(&self, stated: Option<u64>, counted: u64) -> Error {
        let message = match stated {
            Some(stated) => {
                format!("the list ended at {counted}, but the total in {self} is {stated}")
            }
            None => format!("the list ended, and no page had a total in {self}"),
        };
        Error::new(ErrorKind::Total, message)
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(pointer) => write!(f, "the field {pointer}"),
            Self::Header(name) => write!(f, "the header {name}"),
        }
    }
}
