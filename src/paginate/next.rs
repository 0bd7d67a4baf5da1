//! How one page leads to the next.

use super::checkpoint::Position;
use super::page::{Document, whole_number};
use super::pointer::{self, Pointer};
use super::{Error, ErrorKind, PageView, next_link};
use crate::util::SettingError;
use http::HeaderName;
use std::fmt;
use std::sync::Arc;
use tower::BoxError;

/// How to find the next page. Fields are named by [pointer](super#pointers).
///
/// A page number, cursor or URL that is absent, null, `false` or `""` ends the list. An empty page
/// that has one does not.
///
/// A `param` goes in the query of a GET and in the body of a [POST](super::Paginator::post),
/// unless [`send_in`](Self::send_in) says otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Next {
    pub(super) strategy: Strategy,
    /// A field, and the value of it that means "there is more".
    pub(super) flag: Option<(Pointer, bool)>,
    pub(super) repeat_is_end: bool,
    pub(super) end_value: Option<String>,
    pub(super) location: Option<ParamLocation>,
    pub(super) is_relay: bool,
}

impl Next {
    /// Finds the strategy: the first page suggests some, and the second shows which one works. If
    /// two lead to different items, or none works and the list seems to go on, that is an error.
    /// [`Checkpoint::layout`](super::Checkpoint::layout) says what was found.
    pub fn detect() -> Self {
        Self::new(Strategy::Detect(None))
    }

    /// Like [`detect`](Self::detect), for an API whose parameter is known to be `param`.
    pub fn detect_for(param: impl Into<String>) -> Self {
        Self::new(Strategy::Detect(Some(param.into())))
    }

    /// Follows `Link: <…>; rel="next"`, as GitHub's API has it.
    pub fn link() -> Self {
        Self::new(Strategy::Link)
    }

    /// Sends the page number found at `pointer` as `param`.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn page(pointer: &str, param: impl Into<String>) -> Result<Self, SettingError> {
        Ok(Self::sending(Source::Page(Pointer::new("next page", pointer)?), param))
    }

    /// Sends the string or number found at `pointer`, unchanged, as `param`. A JSON body can
    /// carry an array or an object too.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn cursor(pointer: &str, param: impl Into<String>) -> Result<Self, SettingError> {
        Ok(Self::sending(Source::Cursor(Pointer::new("cursor", pointer)?), param))
    }

    /// Follows the absolute or relative URL found at `pointer`.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn url(pointer: &str) -> Result<Self, SettingError> {
        Ok(Self::new(Strategy::Url(Pointer::new("next URL", pointer)?)))
    }

    /// Sends the number of items received as `param`, on top of the
    /// endpoint's own value for it. Set the limit with [`Endpoint::query`](super::Endpoint::query).
    ///
    /// The list ends with an empty page, not a short one, since servers cap the limit. A page with
    /// the same items as an earlier one is a repeat: the server is taken to ignore `param`.
    pub fn offset(param: impl Into<String>) -> Self {
        Self::sending(Source::Offset, param)
    }

    /// Sends 2, 3 and so on as `param`, until a page is empty. It counts on from the endpoint's own
    /// value for `param`, or from 0 if the first page calls itself page 0. If nothing shows whether
    /// the API counts from 0 or 1, it asks for page 1 at the end, and fails if that was skipped.
    pub fn number(param: impl Into<String>) -> Self {
        Self::sending(Source::Number, param)
    }

    /// Sends the value of the response header `name` as `param`. A header that is absent, empty or
    /// `null` ends the list.
    pub fn header(name: HeaderName, param: impl Into<String>) -> Self {
        Self::sending(Source::Header(name), param)
    }

    /// Sends a field of the last item as `param`, until a page is empty or a
    /// [flag](Self::has_more) ends the list. The pointer starts at the item.
    ///
    /// ```
    /// # use tower_http_retry::paginate::Next;
    /// let stripe = Next::last_item("/id", "starting_after")?.has_more("/has_more")?;
    /// # Ok::<(), tower::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn last_item(pointer: &str, param: impl Into<String>) -> Result<Self, SettingError> {
        Ok(Self::sending(Source::LastItem(Pointer::new("item's cursor", pointer)?), param))
    }

    /// Like [`cursor`](Self::cursor), where the server keeps the place: the cursor may repeat, and
    /// an empty page ends the list.
    ///
    /// A second request would skip a page. So one that may have arrived is not retried, and the
    /// list cannot be [resumed](super::Paginator::resume).
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn scroll(pointer: &str, param: impl Into<String>) -> Result<Self, SettingError> {
        Ok(Self::sending(Source::Scroll(Pointer::new("scroll cursor", pointer)?), param))
    }

    /// Follows the Relay connection at `connection`, such as `/data/repository/issues`. The query
    /// must select `pageInfo { hasNextPage endCursor }`, and take the cursor as `variable`.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn relay(connection: &str, variable: &str) -> Result<Self, SettingError> {
        let info = Pointer::new("connection", connection)?.join("/pageInfo");
        let param = format!("/variables/{}", pointer::escape(variable));
        Ok(Self {
            flag: Some((info.join("/hasNextPage"), true)),
            location: Some(ParamLocation::Body),
            is_relay: true,
            ..Self::sending(Source::Cursor(info.join("/endCursor")), param)
        })
    }

    /// Asks a function, whose `None` ends the list even if the page shows that it goes on. It is
    /// asked about a page again on resuming, so it should keep no state.
    ///
    /// ```
    /// # use tower_http_retry::paginate::{Next, Step};
    /// let next = Next::custom(|page| {
    ///     let pages: u64 = page.field("/total_pages")?.ok_or("total_pages is missing")?;
    ///     Ok((page.number() < pages).then(|| Step::query([("page", page.number() + 1)])))
    /// });
    /// ```
    pub fn custom(
        next: impl Fn(&PageView) -> Result<Option<Step>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Strategy::Custom(Arc::new(next)))
    }

    /// Names a flag that is false on the last page. If it is true and there is no way to a next
    /// page, that is an error. A page without the flag leaves the decision to the strategy.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn has_more(self, pointer: &str) -> Result<Self, SettingError> {
        Ok(Self { flag: Some((Pointer::new("end flag", pointer)?, true)), ..self })
    }

    /// Like [`has_more`](Self::has_more), for a flag that is true on the last page.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn last_page_flag(self, pointer: &str) -> Result<Self, SettingError> {
        Ok(Self { flag: Some((Pointer::new("end flag", pointer)?, false)), ..self })
    }

    /// Declares that this API ends a list by repeating a cursor or link, which is otherwise an
    /// error.
    pub fn repeat_is_end(self, repeat_is_end: bool) -> Self {
        Self { repeat_is_end, ..self }
    }

    /// Names the cursor or page number that means "no more", such as 0 or `"END"`. It is compared
    /// as text, and never sent.
    pub fn end_value(self, value: impl ToString) -> Self {
        Self { end_value: Some(value.to_string()), ..self }
    }

    /// Says where a request carries the strategy's parameter.
    pub fn send_in(self, location: ParamLocation) -> Self {
        Self { location: Some(location), ..self }
    }

    fn new(strategy: Strategy) -> Self {
        Self {
            strategy,
            flag: None,
            repeat_is_end: false,
            end_value: None,
            location: None,
            is_relay: false,
        }
    }

    fn sending(source: Source, param: impl Into<String>) -> Self {
        Self::new(Strategy::Param(source, param.into()))
    }

    pub(super) fn source(&self) -> Option<&Source> {
        match &self.strategy {
            Strategy::Param(source, _) => Some(source),
            _ => None,
        }
    }

    /// Whether only a request past the end can show that the list has ended.
    pub(super) fn needs_request_past_end(&self) -> bool {
        self.source().is_some_and(Source::ends_at_empty_page) && self.flag.is_none()
    }

    /// Whether the page's end flag says that there is more.
    pub(super) fn says_more(&self, document: &Document) -> Result<Option<bool>, Error> {
        let Some((pointer, more)) = &self.flag else { return Ok(None) };
        let flag = document.scalar(pointer)?.map(|flag| flag.trim().to_ascii_lowercase());
        match flag.as_deref() {
            None if !self.is_relay => Ok(None),
            Some("true" | "1" | "yes" | "y") => Ok(Some(*more)),
            Some("false" | "0" | "no" | "n") => Ok(Some(!more)),
            _ => Err(document.unexpected(ErrorKind::Shape, pointer, "true or false")),
        }
    }
}

/// Where a [custom](super::Next::custom) strategy goes next.
#[derive(Clone)]
pub struct Step(pub(super) Position);

impl Step {
    /// To a URL, which may be relative to the current page. The endpoint's rules on origins apply.
    pub fn url(link: impl Into<String>) -> Self {
        Self(Position::Url(link.into()))
    }

    /// To the endpoint's URL, with these parameters in place of any of the same names.
    pub fn query(pairs: impl IntoIterator<Item = (impl Into<String>, impl ToString)>) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.to_string()));
        Self(Position::Query(pairs.collect()))
    }

    /// To the endpoint's URL, with these fields set in the [body](super::JsonBody). A field is a
    /// pointer or a top-level name, and its value a number, a string or any other JSON value.
    pub fn body(
        fields: impl IntoIterator<Item = (impl Into<String>, impl Into<serde_json::Value>)>,
    ) -> Self {
        let fields =
            fields.into_iter().map(|(field, value)| (field.into(), value.into().to_string()));
        Self(Position::Body(fields.collect()))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").finish_non_exhaustive()
    }
}

/// Where a request carries its page number, cursor or offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParamLocation {
    /// In the query parameter of that name.
    Query,
    /// In the JSON body: at that pointer, or in the top-level member of that name.
    Body,
    /// In the header of that name.
    Header,
}

#[derive(Clone)]
pub(super) enum Strategy {
    /// Yet to be found, perhaps for a given parameter. It stays so for a list of one page.
    Detect(Option<String>),
    Link,
    Url(Pointer),
    /// Sends a value under this name.
    Param(Source, String),
    Custom(Arc<Custom>),
}

/// Where a parameter's value comes from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Page(Pointer),
    Cursor(Pointer),
    Scroll(Pointer),
    /// The pointer starts at the item.
    LastItem(Pointer),
    Header(HeaderName),
    Offset,
    Number,
}

type Custom = dyn Fn(&PageView) -> Result<Option<Step>, BoxError> + Send + Sync;

/// What a strategy needs to know besides the page.
pub(super) struct Context<'a> {
    pub(super) location: ParamLocation,
    pub(super) end_value: Option<&'a str>,
    pub(super) first_offset: u64,
    /// The page's number, as the API counts.
    pub(super) page_number: u64,
}

pub(super) enum Onward {
    To(Position),
    /// Nothing leads on.
    End,
    /// The page shows an end that the user has described.
    DeclaredEnd,
}

/// A value as a URL and as a JSON body would carry it.
pub(super) struct Value {
    text: String,
    json: String,
}

impl Value {
    pub(super) fn number(number: u64) -> Self {
        Self { text: number.to_string(), json: number.to_string() }
    }

    pub(super) fn sent_as(self, name: &str, location: ParamLocation) -> Position {
        match location {
            ParamLocation::Query => Position::Query(vec![(name.into(), self.text)]),
            ParamLocation::Body => Position::Body(vec![(name.into(), self.json)]),
            ParamLocation::Header => Position::Header(vec![(name.into(), self.text)]),
        }
    }
}

impl Strategy {
    pub(super) fn onward(&self, page: &PageView, context: &Context<'_>) -> Result<Onward, Error> {
        let document = &page.document;
        let is_end = |text: &str| context.end_value == Some(text);
        let to_link = |link: Option<String>| match link {
            Some(link) if is_end(&link) => Onward::DeclaredEnd,
            Some(link) => Onward::To(Position::Url(link)),
            None => Onward::End,
        };
        Ok(match self {
            Self::Detect(_) => Onward::End,
            Self::Link => to_link(next_link(page.headers())?),
            Self::Url(pointer) => {
                to_link(field(document, pointer, "a URL", false)?.map(|value| value.text))
            }
            Self::Param(source, name) => match source.read(page, context)? {
                None => Onward::End,
                Some(value) if is_end(&value.text) => Onward::DeclaredEnd,
                Some(value) => Onward::To(value.sent_as(name, context.location)),
            },
            Self::Custom(next) => {
                let step = next(page).map_err(|error| {
                    let problem = document.secrets.excerpt(error.to_string());
                    let message = format!("the next page could not be found: {problem}");
                    Error::new(ErrorKind::Next, message).with_source(error)
                })?;
                step.map_or(Onward::End, |step| Onward::To(step.0))
            }
        })
    }
}

impl Source {
    pub(super) fn ends_at_empty_page(&self) -> bool {
        matches!(self, Self::Offset | Self::Number | Self::Scroll(_) | Self::LastItem(_))
    }

    fn read(&self, page: &PageView, context: &Context<'_>) -> Result<Option<Value>, Error> {
        let (document, in_body) = (&page.document, context.location == ParamLocation::Body);
        if self.ends_at_empty_page() && page.item_count() == 0 {
            return Ok(None);
        }
        Ok(match self {
            Self::Cursor(pointer) | Self::Scroll(pointer) => {
                field(document, pointer, "a cursor", in_body)?
            }
            Self::LastItem(pointer) => {
                let pointer = page.pointer_into_last_item(pointer);
                let missing = || document.unexpected(ErrorKind::Next, &pointer, "a cursor");
                Some(field(document, &pointer, "a cursor", in_body)?.ok_or_else(missing)?)
            }
            Self::Page(pointer) => {
                let expected = "a page number";
                let Some(value) = field(document, pointer, expected, false)? else {
                    return Ok(None);
                };
                match whole_number(&value.text) {
                    _ if context.end_value == Some(&value.text) => Some(value),
                    Some(number) => Some(Value::number(number)),
                    None => return Err(document.unexpected(ErrorKind::Next, pointer, expected)),
                }
            }
            Self::Header(name) => header(page, name)?,
            Self::Offset => {
                Some(Value::number(context.first_offset.saturating_add(page.items_so_far())))
            }
            Self::Number => Some(Value::number(context.page_number.saturating_add(1))),
        })
    }
}

/// The value that leads on, if there is one. Only a JSON body can carry an array or an object.
fn field(
    document: &Document,
    pointer: &Pointer,
    expected: &str,
    may_be_compound: bool,
) -> Result<Option<Value>, Error> {
    let json = match document.field(pointer)? {
        None | Some("false" | "\"\"") => return Ok(None),
        Some(json) if json == "true" || json.starts_with(['{', '[']) && !may_be_compound => {
            return Err(document.unexpected(ErrorKind::Next, pointer, expected));
        }
        Some(json) if json.starts_with(['{', '[']) && pointer::is_blank(json) => {
            return Ok(None);
        }
        Some(json) => json,
    };
    let text = if json.starts_with('"') { document.decode(json, pointer)? } else { json.into() };
    Ok(Some(Value { text, json: json.into() }))
}

fn header(page: &PageView, name: &HeaderName) -> Result<Option<Value>, Error> {
    let refuse = |problem| Error::new(ErrorKind::Next, format!("the header {name} {problem}"));
    let mut values = page.headers().get_all(name).iter().map(|value| value.as_bytes().trim_ascii());
    let Some(first) = values.next() else { return Ok(None) };
    if values.any(|other| other != first) {
        return Err(refuse("appears twice, with different values"));
    }
    let text = str::from_utf8(first).map_err(|_| refuse("is not UTF-8"))?;
    let json = serde_json::Value::from(text).to_string();
    Ok((!matches!(text, "" | "null")).then(|| Value { text: text.into(), json }))
}

impl fmt::Debug for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Detect(_) => f.write_str("Detect"),
            Self::Link => f.write_str("Link"),
            Self::Url(pointer) => write!(f, "Url({pointer:?})"),
            Self::Param(source, name) => write!(f, "{source:?} as {name:?}"),
            Self::Custom(_) => f.write_str("Custom"),
        }
    }
}
