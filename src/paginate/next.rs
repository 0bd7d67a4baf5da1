//! How one page leads to the next.

use super::document::Document;
use super::pointer::{self, Pointer};
use super::strategy::{Source, Strategy};
use super::{Error, ErrorKind, PageView, ParamLocation, Step};
use crate::util::SettingError;
use http::HeaderName;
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
    flag: Option<(Pointer, bool)>,
    pub(super) repeat_is_end: bool,
    pub(super) end_value: Option<String>,
    pub(super) location: Option<ParamLocation>,
    pub(super) is_relay: bool,
}

impl Next {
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
    /// value for `param`, or from 0 if the first page calls itself page 0.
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
            Some("true" | "1") => Ok(Some(*more)),
            Some("false" | "0") => Ok(Some(!more)),
            _ => Err(document.unexpected(ErrorKind::Shape, pointer, "true or false")),
        }
    }
}
