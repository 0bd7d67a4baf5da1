//! How one page leads to the next.

use super::document::Document;
use super::pointer::Pointer;
use super::{Endpoint, Error, ErrorKind, PageView, Step, next_link, query};
use crate::util::SettingError;
use std::fmt;
use std::sync::Arc;
use tower::BoxError;

/// How to find the next page. Fields are named by [pointer](super#pointers).
///
/// A page number, cursor or URL that is absent, null, `false` or `""` ends the list. An empty page
/// that has one does not.
#[derive(Clone)]
#[must_use]
pub struct Next {
    strategy: Strategy,
    /// A field, and the value of it that means "there is more".
    flag: Option<(Pointer, bool)>,
    pub(super) repeat_is_end: bool,
}

#[derive(Clone)]
enum Strategy {
    Link,
    Page(Pointer, String),
    Cursor(Pointer, String),
    Url(Pointer),
    Offset(String),
    Custom(Arc<Custom>),
}

type Custom = dyn Fn(&PageView) -> Result<Option<Step>, BoxError> + Send + Sync;

impl Next {
    /// Follows `Link: <…>; rel="next"`, as GitHub's API has it.
    pub fn link() -> Self {
        Self::new(Strategy::Link)
    }

    /// Sends the page number found at `pointer` as the query parameter `param`.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn page(pointer: &str, param: impl Into<String>) -> Result<Self, SettingError> {
        Ok(Self::new(Strategy::Page(Pointer::new("next page", pointer)?, param.into())))
    }

    /// Sends the string or number found at `pointer`, unchanged, as the query parameter `param`.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn cursor(pointer: &str, param: impl Into<String>) -> Result<Self, SettingError> {
        Ok(Self::new(Strategy::Cursor(Pointer::new("cursor", pointer)?, param.into())))
    }

    /// Follows the absolute or relative URL found at `pointer`.
    ///
    /// # Errors
    ///
    /// If the pointer is malformed.
    pub fn url(pointer: &str) -> Result<Self, SettingError> {
        Ok(Self::new(Strategy::Url(Pointer::new("next URL", pointer)?)))
    }

    /// Sends the number of items received as the query parameter `param`, on top of the
    /// endpoint's own value for it. Set the limit with [`Endpoint::query`].
    ///
    /// The list ends with an empty page, not a short one, since servers cap the limit. A page with
    /// the same items as an earlier one is a repeat: the server is taken to ignore `param`.
    pub fn offset(param: impl Into<String>) -> Self {
        Self::new(Strategy::Offset(param.into()))
    }

    /// Asks a function, whose `None` ends the list. It is asked about a page again on resuming,
    /// so it should keep no state.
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

    fn new(strategy: Strategy) -> Self {
        Self { strategy, flag: None, repeat_is_end: false }
    }

    pub(super) fn is_offset(&self) -> bool {
        matches!(self.strategy, Strategy::Offset(_))
    }

    /// Whether only a request past the end can show that the list has ended.
    pub(super) fn needs_request_past_end(&self) -> bool {
        self.is_offset() && self.flag.is_none()
    }

    /// How many items the caller's own offset leaves out.
    pub(super) fn first_offset(&self, endpoint: &Endpoint) -> Result<u64, Error> {
        let Strategy::Offset(param) = &self.strategy else { return Ok(0) };
        let offset = query::value(&endpoint.url, param).map_or(Ok(0), |value| value.trim().parse());
        offset.map_err(|_| SettingError::new("offset", "it must be a whole number").into())
    }

    /// Whether the page's end flag says that there is more.
    pub(super) fn says_more(&self, document: &Document) -> Result<Option<bool>, Error> {
        let Some((pointer, more)) = &self.flag else { return Ok(None) };
        let Some(flag) = document.scalar(pointer)? else { return Ok(None) };
        match flag.trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(Some(*more)),
            "false" | "0" => Ok(Some(!more)),
            _ => Err(document.unexpected(ErrorKind::Shape, pointer, "true or false")),
        }
    }

    pub(super) fn step(&self, page: &PageView, first_offset: u64) -> Result<Option<Step>, Error> {
        let document = &page.document;
        Ok(match &self.strategy {
            Strategy::Link => next_link(page.headers())?.map(Step::url),
            Strategy::Url(pointer) => token(document, pointer, "a URL")?.map(Step::url),
            Strategy::Cursor(pointer, param) => {
                token(document, pointer, "a cursor")?.map(|cursor| Step::query([(param, cursor)]))
            }
            Strategy::Page(pointer, param) => {
                let expected = "a page number";
                let Some(number) = token(document, pointer, expected)? else { return Ok(None) };
                let number = whole_number(&number)
                    .ok_or_else(|| document.unexpected(ErrorKind::Next, pointer, expected))?;
                Some(Step::query([(param, number)]))
            }
            Strategy::Offset(param) => (page.item_count() > 0)
                .then(|| Step::query([(param, first_offset.saturating_add(page.items_so_far()))])),
            Strategy::Custom(next) => next(page).map_err(|error| {
                let problem = document.secrets.excerpt(error.to_string());
                let message = format!("the next page could not be found: {problem}");
                Error::new(ErrorKind::Next, message).with_source(error)
            })?,
        })
    }
}

/// The string or number that leads on, if there is one.
fn token(document: &Document, pointer: &Pointer, expected: &str) -> Result<Option<String>, Error> {
    match document.field(pointer)? {
        None | Some("false" | "\"\"") => Ok(None),
        Some(json) if json.starts_with('"') => document.decode(json, pointer).map(Some),
        Some(json) if json.starts_with(['{', '[', 't']) => {
            Err(document.unexpected(ErrorKind::Next, pointer, expected))
        }
        Some(number) => Ok(Some(number.into())),
    }
}

/// Some encoders write every number as a float.
pub(super) fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim();
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let strategy = match &self.strategy {
            Strategy::Link => "link".into(),
            Strategy::Page(pointer, param) => format!("page at {pointer} as {param}"),
            Strategy::Cursor(pointer, param) => format!("cursor at {pointer} as {param}"),
            Strategy::Url(pointer) => format!("url at {pointer}"),
            Strategy::Offset(param) => format!("offset as {param}"),
            Strategy::Custom(_) => "custom".into(),
        };
        f.debug_struct("Next")
            .field("strategy", &strategy)
            .field("flag", &self.flag)
            .field("repeat_is_end", &self.repeat_is_end)
            .finish()
    }
}
