//! Reads the way to the next page from a page.

use super::document::{Document, whole_number};
use super::pointer::Pointer;
use super::step::Position;
use super::{Error, ErrorKind, PageView, Step, next_link};
use http::HeaderName;
use std::fmt;
use std::sync::Arc;
use tower::BoxError;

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
struct Value {
    text: String,
    json: String,
}

impl Value {
    fn number(number: u64) -> Self {
        Self { text: number.to_string(), json: number.to_string() }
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
            Self::Link => to_link(next_link(page.headers())?),
            Self::Url(pointer) => {
                to_link(field(document, pointer, "a URL", false)?.map(|value| value.text))
            }
            Self::Param(source, name) => match source.read(page, context)? {
                None => Onward::End,
                Some(value) if is_end(&value.text) => Onward::DeclaredEnd,
                Some(Value { text, json }) => Onward::To(match context.location {
                    ParamLocation::Query => Position::Query(vec![(name.clone(), text)]),
                    ParamLocation::Body => Position::Body(vec![(name.clone(), json)]),
                    ParamLocation::Header => Position::Header(vec![(name.clone(), text)]),
                }),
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
        Some(json) if json.starts_with(['{', '[']) && super::pointer::is_blank(json) => {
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
            Self::Link => f.write_str("Link"),
            Self::Url(pointer) => write!(f, "Url({pointer:?})"),
            Self::Param(source, name) => write!(f, "{source:?} as {name:?}"),
            Self::Custom(_) => f.write_str("Custom"),
        }
    }
}
