//! The command line.

use crate::header::{Header, HeaderParser};
use http::{HeaderValue, header::USER_AGENT};
use tower::BoxError;
use tower_http_retry::paginate::{Endpoint, Next};

/// Writes every item of a paginated JSON API to stdout, one to a line.
///
/// Exits 0 only when the list is complete, and otherwise 1.
#[derive(clap::Parser)]
#[command(name = "export")]
pub struct Arguments {
    /// The first page. Without it, a built-in API with made-up orders and faults is exported
    pub url: Option<String>,

    /// The JSON pointer of the array of items; '' if the body is the array
    #[arg(long, value_name = "POINTER", default_value = "/items")]
    pub items: String,

    /// link, page:POINTER, cursor:POINTER, url:POINTER or offset [default: page:/next_page]
    #[arg(long, value_name = "STRATEGY")]
    pub next: Option<String>,

    /// The query parameter for the page, cursor or offset [default: the strategy's name]
    #[arg(long, value_name = "NAME")]
    param: Option<String>,

    /// The JSON pointer of the API's count of all items, which the export must match
    #[arg(long, value_name = "POINTER")]
    pub total: Option<String>,

    /// A query parameter for every page, not yet encoded
    #[arg(long, value_name = "NAME=VALUE")]
    query: Vec<String>,

    /// Fail if the list has more pages than this
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_pages: u64,

    /// A header for every page
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = HeaderParser)]
    headers: Vec<Header>,
}

impl Arguments {
    pub fn endpoint(&self, url: &str) -> Result<Endpoint, BoxError> {
        let mut endpoint = Endpoint::new(url)?;
        for pair in &self.query {
            // Checked here because clap repeats a refused argument, which may hold a key.
            let (name, value) = pair.split_once('=').ok_or("--query must be NAME=VALUE")?;
            endpoint = endpoint.query(name, value);
        }
        for (name, value) in &self.headers {
            endpoint = endpoint.header(name.clone(), value.clone());
        }
        // GitHub, for one, refuses a request without it.
        if !self.headers.iter().any(|(name, _)| name == USER_AGENT) {
            let agent = concat!("tower-http-retry-export/", env!("CARGO_PKG_VERSION"));
            endpoint = endpoint.header(USER_AGENT, HeaderValue::from_static(agent));
        }
        Ok(endpoint)
    }

    pub fn next(&self) -> Result<Next, BoxError> {
        let next = self.next.as_deref().unwrap_or("page:/next_page");
        let (name, pointer) =
            next.split_once(':').map_or((next, None), |(name, pointer)| (name, Some(pointer)));
        let name = name.trim().to_ascii_lowercase();
        let param = self.param.as_ref().unwrap_or(&name);
        Ok(match (name.as_str(), pointer.map(str::trim)) {
            ("link" | "url", _) if self.param.is_some() => {
                return Err(format!("--param has no meaning with --next {name}").into());
            }
            ("link", None) => Next::link(),
            ("page", Some(pointer)) => Next::page(pointer, param)?,
            ("cursor", Some(pointer)) => Next::cursor(pointer, param)?,
            ("url", Some(pointer)) => Next::url(pointer)?,
            ("offset", None) => Next::offset(param),
            _ => {
                let choices = "link, page:POINTER, cursor:POINTER, url:POINTER or offset";
                return Err(format!("--next must be {choices}").into());
            }
        })
    }
}
