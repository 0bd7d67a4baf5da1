//! Turns `--next` and the options around it into a strategy.

use super::arguments::{Arguments, Place};
use super::graphql::Query;
use tower::BoxError;
use tower_http_retry::paginate::{Next, ParamLocation};

pub const STRATEGIES: &str = "link, page:POINTER, cursor:POINTER, url:POINTER, offset, number, \
    header:NAME, last:POINTER, scroll:POINTER or relay:POINTER";

pub struct Strategy {
    pub next: Next,
    pub can_resume: bool,
}

pub fn choose(arguments: &Arguments, query: Option<&Query>) -> Result<Strategy, BoxError> {
    let default = if query.is_some() { "relay" } else { "page:/next_page" };
    let text = arguments.next.as_deref().unwrap_or(default);
    let (name, at) =
        text.split_once(':').map_or((text, None), |(name, at)| (name, Some(at.trim())));
    let name = name.trim().to_ascii_lowercase();
    // In GraphQL a plain name is a variable's.
    let param = |default: &str| match arguments.param.as_deref().unwrap_or(default) {
        name if query.is_some() && !name.starts_with('/') => format!("/variables/{name}"),
        name => name.into(),
    };
    let mut next = match (name.as_str(), at) {
        ("link" | "url", _) if arguments.param.is_some() || arguments.param_in.is_some() => {
            return Err(format!("--param has no meaning with --next {name}").into());
        }
        ("link", None) => Next::link(),
        ("url", Some(pointer)) => Next::url(pointer)?,
        ("page", Some(pointer)) => Next::page(pointer, param("page"))?,
        ("cursor", Some(pointer)) => Next::cursor(pointer, param("cursor"))?,
        ("offset", None) => Next::offset(param("offset")),
        ("number", None) => Next::number(param("page")),
        ("header", Some(name)) => Next::header(name.parse()?, param("cursor")),
        ("last", Some(pointer)) => Next::last_item(pointer, param("starting_after"))?,
        ("scroll", Some(pointer)) => Next::scroll(pointer, param("scroll_id"))?,
        ("relay", connection) => relay(arguments, connection, query)?,
        _ => return Err(format!("--next must be {STRATEGIES}").into()),
    };
    if let Some(flag) = &arguments.has_more {
        next = next.has_more(flag)?;
    }
    if let Some(value) = &arguments.end_value {
        next = next.end_value(value);
    }
    next = match arguments.param_in {
        None => next,
        Some(Place::Query) => next.send_in(ParamLocation::Query),
        Some(Place::Header) => next.send_in(ParamLocation::Header),
        Some(Place::Body) if arguments.data.is_some() || query.is_some() => next,
        Some(Place::Body) => return Err("--param-in body needs -d or --graphql".into()),
    };
    Ok(Strategy { next: next.repeat_is_end(arguments.repeat_is_end), can_resume: name != "scroll" })
}

fn relay(
    arguments: &Arguments,
    connection: Option<&str>,
    query: Option<&Query>,
) -> Result<Next, BoxError> {
    let variable = match (&arguments.param, query) {
        (Some(name), _) => name.trim_start_matches('$'),
        (None, Some(query)) => query.cursor_variable()?,
        (None, None) if arguments.data.is_some() => "after",
        (None, None) => return Err("--next relay needs --graphql FILE".into()),
    };
    let around_items = arguments.items().rsplit_once('/').map_or("", |(parent, _)| parent);
    Ok(Next::relay(connection.unwrap_or(around_items), variable)?)
}
