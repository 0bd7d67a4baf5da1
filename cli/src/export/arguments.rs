//! The command line, and the strategy that it names.

use super::graphql::Query;
use crate::settings::CommonOptions;
use std::path::PathBuf;
use tower::BoxError;
use tower_http_retry::paginate::{Next, ParamLocation};

/// Writes every item of a paginated JSON API, one to a line.
///
/// It finds the items and the paging by itself, and names the options that would pin them.
/// Exits 0 only when the list is complete, and otherwise 1.
#[derive(clap::Parser)]
#[command(name = "export", version)]
pub struct Arguments {
    /// The first page
    #[arg(required_unless_present = "demo")]
    pub url: Option<String>,
    /// In place of a URL, export a built-in API with made-up orders and faults
    #[arg(long, conflicts_with = "url")]
    pub demo: bool,
    /// Write to this file, not to stdout; a name in .gz is compressed. If it is stopped, the same command goes on
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The JSON pointer of the array of items; '' if the body is the array [default: found]
    #[arg(long, value_name = "POINTER")]
    pub items: Option<String>,
    #[arg(long, value_name = "STRATEGY", help = format!("{STRATEGIES} [default: found]"))]
    pub next: Option<String>,
    /// The name under which the page, cursor or offset is sent; in a body, it may be a pointer
    #[arg(long, value_name = "NAME")]
    pub param: Option<String>,
    /// Where it is sent [default: body if there is one, or else query]
    #[arg(long, value_name = "PLACE", ignore_case = true)]
    pub param_in: Option<Place>,
    /// The JSON pointer of a flag that is false on the last page
    #[arg(long, value_name = "POINTER")]
    pub has_more: Option<String>,
    /// The JSON pointer of a flag that is true on the last page
    #[arg(long, value_name = "POINTER", conflicts_with = "has_more")]
    pub last_page: Option<String>,
    /// The cursor or page number that means "no more"
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    pub end_value: Option<String>,
    /// The API ends a list by repeating its cursor or link
    #[arg(long)]
    pub repeat_is_end: bool,
    /// The API's count of all items, which the export must match: a JSON pointer, or header:NAME
    #[arg(long, value_name = "POINTER")]
    pub total: Option<String>,
    /// The field that tells records apart, such as /id; a record whose key came before is dropped
    #[arg(long, value_name = "POINTER")]
    pub key: Option<String>,
    /// The field that grows when a record changes, such as /updated_at; the next run adds what is new
    #[arg(long, value_name = "POINTER", requires_all = ["output", "since_param"])]
    pub since_field: Option<String>,
    /// The parameter that filters by it: NAME, NAME=TEXT with {} for the value, or a pointer into -d
    #[arg(long, value_name = "NAME", requires = "since_field")]
    pub since_param: Option<String>,
    /// A query parameter for every page, not yet encoded
    #[arg(long, value_name = "NAME=VALUE")]
    pub query: Vec<String>,
    /// POST this JSON, or that in @FILE. With --graphql, the query's variables
    #[arg(short, long, value_name = "JSON")]
    pub data: Option<String>,
    /// POST the GraphQL query in this file, and follow the Relay connection around --items
    #[arg(long, value_name = "FILE", requires = "items")]
    pub graphql: Option<PathBuf>,
    /// The POST changes nothing, so it may be retried
    #[arg(long)]
    pub read_only: bool,
    /// Where the pages after the first are, if not at the same URL
    #[arg(long, value_name = "URL")]
    pub next_url: Option<String>,
    /// The JSON, or @FILE, to POST there
    #[arg(long, value_name = "JSON", requires_all = ["next_url", "data"])]
    pub next_data: Option<String>,
    /// Follow links to this origin too, without credentials; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    pub allow_origin: Vec<String>,
    /// Follow links to this origin too, with all headers and parameters; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    pub trust_origin: Vec<String>,
    /// Ask the first page's origin for a link to any other, as behind a proxy
    #[arg(long)]
    pub rebase_links: bool,
    /// Read a page without the items' field as empty
    #[arg(long)]
    pub allow_missing_items: bool,
    /// Ignore signs that items are missing or doubled, and errors that a page reports
    #[arg(long)]
    pub no_check: bool,
    /// Fail if the list has more pages than this
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_pages: u64,
    #[command(flatten)]
    pub common: CommonOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Place {
    Query,
    Body,
    Header,
}

const STRATEGIES: &str = "link, page:POINTER, cursor:POINTER, url:POINTER, offset, number, \
    header:NAME, last:POINTER, scroll:POINTER or relay:POINTER";

pub struct Strategy {
    pub next: Next,
    pub can_resume: bool,
}

pub fn strategy(arguments: &Arguments, query: Option<&Query>) -> Result<Strategy, BoxError> {
    let text = arguments.next.as_deref().unwrap_or(if query.is_some() { "relay" } else { "" });
    let (name, at) =
        text.split_once(':').map_or((text, None), |(name, at)| (name, Some(at.trim())));
    let name = name.trim().to_ascii_lowercase();
    // In GraphQL a plain name is a variable's.
    let param = |default: &str| match arguments.param.as_deref().unwrap_or(default) {
        name if query.is_some() && !name.starts_with('/') => format!("/variables/{name}"),
        name => name.into(),
    };
    let mut next = match (name.as_str(), at) {
        ("", _) if arguments.next.is_none() => {
            arguments.param.as_ref().map_or_else(Next::detect, Next::detect_for)
        }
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
    if let Some(flag) = &arguments.last_page {
        next = next.last_page_flag(flag)?;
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
    let around_items = arguments
        .items
        .as_ref()
        .and_then(|it| it.rsplit_once('/'))
        .map_or("", |(parent, _)| parent);
    Ok(Next::relay(connection.unwrap_or(around_items), variable)?)
}
